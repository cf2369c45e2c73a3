"""Why a case changed, in sentences, and what qualifies that."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    OperatorChange,
)
from tracepipe.analysis.fusion import Fusion
from tracepipe.phrases import listing
from tracepipe.render import blocks as model_blocks
from tracepipe.render import common, sentences
from tracepipe.render.compare import modules
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import (
    Block,
    Note,
    Notes,
    Section,
    cells,
)
from tracepipe.render.figures import duration
from tracepipe.render.language import Translator

MOST_CAUSES = 5


def errors(view: CaseView, _: Translator) -> Iterator[Block]:
    yield common.errors(view.own_caveats, _)


def caveats(view: CaseView, _: Translator) -> Iterator[Block]:
    yield common.caveats(view.own_caveats, _)


def findings(view: CaseView, _: Translator) -> Iterator[Block]:
    case = view.case
    if case.base and case.head:
        doubt = _("The sides cannot be compared, so what follows may reflect the data and not the code.")
        blocks: list[Block] = [
            doubt if case.is_blocked else "",
            Notes([*_causes(case, _), *_others(case, _)]),
        ]
        queries = ["run/signatures", "step/kernels"] if view.is_alone else []
        yield Section(_("What changed in the kernels"), blocks, queries=queries)


def _causes(case: CaseComparison, _: Translator) -> Iterator[Note]:
    causes = sentences.causes(case)
    for fallback in case.fallbacks:
        yield Note(sentences.fallback_in_full(fallback, case.unit, _), cells.badge("bad", _("Fallback"), "▲"))
    fusions = [_fusion(fusion, case, _) for fusion in case.fusions]
    rows = [_cause(row, case, _) for row in causes[:MOST_CAUSES]]
    yield from (*rows, *fusions) if case.calls_lead else (*fusions, *rows)
    if rest := causes[MOST_CAUSES:]:
        delta = sentences.each(duration(sum(row.delta_us for row in rest), signed=True), case.unit, _)
        text = _("{count} more operator(s) changed, by {delta} in all.", count=len(rest), delta=delta)
        yield Note(text, cells.badge("plain", _("Note")))
    if not (case.fallbacks or case.fusions or causes):
        yield Note(_("No operator changed beyond its noise."), cells.badge("plain", _("Note")))
    yield from modules.culprit(case, _)
    yield from model_blocks.culprit(case, _)


def _fusion(fusion: Fusion, case: CaseComparison, _: Translator) -> Note:
    badge = cells.badge(common.direction(-fusion.saved_us), _("Fusion"), "▼" if fusion.saved_us > 0 else "▲")
    return Note(sentences.fusion_line(fusion, case.unit, _), badge, [_(fact) for fact in fusion.evidence])


def _cause(row: OperatorChange, case: CaseComparison, _: Translator) -> Note:
    badge = cells.badge(
        common.direction(row.delta_us), _("More time") if row.delta_us > 0 else _("Less time")
    )
    return Note(sentences.cause_line(row, case.unit, _), badge)


def _others(case: CaseComparison, _: Translator) -> Iterator[Note]:
    if case.head and (ranks := case.head.ranks) and ranks.stragglers:
        text = _(
            "Ranks with much more kernel time in the head: {ranks}. The most is {time}, and the median {median}.",
            ranks=listing(ranks.stragglers),
            time=duration(ranks.max_us),
            median=duration(ranks.median_us),
        )
        yield Note(text, cells.badge("warn", _("Stragglers")))
    if case.fallbacks_unknown:
        text = _("AI_CPU fallbacks: {note}.", note=case.fallbacks_unknown)
        if any(core.core == "AI_CPU" for core in case.cores):
            text = _(
                "Other AI_CPU fallbacks may not show: some kernels' cores were not recorded. Capture at Level1."
            )
        yield Note(text, cells.badge("warn", _("Unknown"), "?"))
    for rule in case.exclusions:
        times = {"base": duration(rule.base_us), "head": duration(rule.head_us)}
        text = _("Left out by {rule}: {base} of the base and {head} of the head.", rule=rule.rule, **times)
        yield Note(text, cells.badge("plain", _("Left out")))
