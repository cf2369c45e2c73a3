"""The page of a bisection: the answer, the commits that were tried, and the comparison that explains it."""

from __future__ import annotations

from tracepipe.analysis.compare.experiments import Bisection, Step
from tracepipe.render import common, compare
from tracepipe.render.document import Document, Row, Section, Table, cells
from tracepipe.render.language import Translator


def document(result: Bisection, _: Translator) -> Document:
    explained = compare.document(result.comparison, _)
    header = [_("Commit"), _("Result"), _("Change"), _("Runs"), _("Subject")]
    table = Table(
        header, [_row(step, result, _) for step in result.steps], whole=True, sortable=False, prose=True
    )
    lead = _("Oldest first. Each was compared with the good commit.")
    tone = (
        "bad" if result.first_bad else "warn" if result.candidates or not result.steps[-1].sure else "plain"
    )
    return Document(
        _("Bisection"),
        [Section(_("Commits tried"), [table], lead, anchor="commits"), *explained.blocks],
        _(result.summary),
        [
            common.problem_notes(result.caveats, _),
            f"{explained.verdict}: {explained.title}",
            *explained.summary,
        ],
        tone,
        # All but the comparison's own verdict.
        explained.status[1:],
    )


def _row(step: Step, result: Bisection, _: Translator) -> Row:
    words = {
        ("good", True): cells.badge("good", _("good"), "="),
        ("good", False): cells.badge("warn", _("probably good"), "?"),
        ("bad", True): cells.badge("bad", _("bad"), "▲"),
        ("bad", False): cells.badge("warn", _("probably bad"), "?"),
        ("skip", True): cells.badge("plain", _("skipped")),
    }
    return Row(
        [
            cells.code(step.commit[:12]),
            words[step.result, step.sure],
            cells.change(step.change),
            cells.count(step.repeats or None),
            f"{step.subject} ({_(step.reason)})" if step.reason else step.subject,
        ],
        look="marked" if step.commit == result.first_bad else "",
    )
