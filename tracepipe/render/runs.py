"""The list of stored runs."""

from __future__ import annotations

from tracepipe.analysis.run.listing import Listing
from tracepipe.render.document import Document, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.language import Translator


def document(result: Listing, _: Translator) -> Document:
    if not result.runs:
        return Document(
            _("Runs", sense="a heading"), [_("No runs are stored. Start with `tracepipe ingest PATH`.")]
        )
    rows: list[list[Content]] = [
        [
            cells.code(run.run_id),
            *(value or None for value in (run.label, (run.commit or "")[:12], run.backend, run.case)),
            cells.count(run.captures),
            _.listed(map(_.term, run.sources)) or None,
            ", ".join(dict.fromkeys(problem.code for problem in run.problems if problem.is_notable)),
        ]
        for run in result.runs
    ]
    header = [_("Run"), _("Label"), _("Commit"), _("Backend"), _("Case"), _("Captures"), _("Source")]
    return Document(
        _("Runs", sense="a heading"), [Table([*header, _("Problems")], rows, whole=True, widest=None)]
    )
