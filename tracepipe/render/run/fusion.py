"""What a run fused, and what it could."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.explanation import chain
from tracepipe.analysis.run.description import RunDescription
from tracepipe.render.document import (
    Block,
    Row,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import share
from tracepipe.render.language import Translator


def fusion(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not (found := run.fusion) or not (found.kernels or found.candidates or found.passes):
        return

    def rest(shown: Sequence[Row]) -> str:
        fused_us = (found.fused_time_share or 0) * (run.kernel_time_us or 0)
        covered = sum(k.time_us for k in found.kernels[: len(shown)]) / fused_us if fused_us else 1
        text = _("These {count} cover {share} of the fused time.", count=len(shown), share=share(covered))
        return text if covered < 0.9995 else ""

    kernels: list[list[Content]] = [
        [
            k.name,
            _.term(k.source),
            chain(k.members) + ("" if k.members_complete else " …") if k.members else None,
            cells.count(k.calls),
            cells.time(k.time_us),
        ]
        for k in found.kernels
    ]
    candidates: list[list[Content]] = [
        [
            chain(c.operators),
            cells.count(c.occurrences),
            *map(cells.time, (c.time_us, c.saving_bound_us)),
            c.library_operator,
        ]
        for c in found.candidates
    ]
    shares = {"kernels": share(found.fused_count_share), "time": share(found.fused_time_share)}
    blocks: list[Block] = [
        _("Fused: {kernels} of the kernels and {time} of the time.", **shares),
        Table(
            [_("Fused kernel"), _("Fused by"), _("Fused from"), _("Calls"), _("Time")],
            kernels,
            rest,
            widest=48,
        ),
        Table(
            [_("Could be fused"), _("Times"), _("Time"), _("Saves at most"), _("Library operator")],
            candidates,
            widest=72,
        ),
        Table([_("Fusion pass"), _("Times")], [[name, cells.count(n)] for name, n in found.passes.items()]),
    ]
    lead = _("Times are for the whole run. Those of a chain are from the rank where it costs most.")
    yield Section(_("Fusion"), blocks, lead, queries=["views/fused_kernels", "summary/sequences"])
