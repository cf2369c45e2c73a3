"""The page of a comparison. A section is a function of a `CaseView`, listed below."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Comparison,
)
from tracepipe.render import common, sentences
from tracepipe.render.compare import (
    evidence,
    findings,
    inside,
    kinds,
    modules,
    operators,
    outcome,
    step_time,
    summary,
)
from tracepipe.render.compare.case import CaseView, case_labels
from tracepipe.render.document import (
    Block,
    Cell,
    Document,
    Entries,
    Entry,
    Section,
    anchor,
    cells,
    further,
)
from tracepipe.render.language import Translator

_Section = Callable[[CaseView, Translator], Iterable[Block]]


def _named(blocks: Iterable[Block], subject: str, _: Translator) -> Iterator[Block]:
    for block in blocks:
        if subject and isinstance(block, Section):
            title = _("{subject}: {said}", subject=block.title, said=subject)
            yield replace(block, title=title, in_menu=block.title)
        else:
            yield block


def _of_the_leading_kind(*sections: _Section) -> _Section:
    def blocks(view: CaseView, _: Translator) -> Iterator[Block]:
        for section in sections:
            yield from _named(section(view.of(view.case.leading), _), summary.scope(view.case, _), _)

    return blocks


def _other_kinds(case: CaseComparison) -> list[tuple[str, CaseComparison]]:
    others = [] if case.is_blocked else [kind for kind in case.step_kinds if kind is not case.leading_kind]
    return [(kind.name, kind.detail) for kind in others if kind.detail]


def _findings_of_other_kinds(view: CaseView, _: Translator) -> Iterator[Block]:
    """Yields what changed in the kinds of step other than the leading one.

    If there is no leading kind, the section for the whole case has already listed the fallbacks and fusions.
    """
    for name, own in _other_kinds(view.case):
        if own.verdict in ("slower", "faster") or (view.case.leading_kind and (own.fallbacks or own.fusions)):
            yield from _named(findings.findings(view.of(own), _), kinds.label(name, _), _)


def _other_kinds_folded(view: CaseView, _: Translator) -> Iterator[Block]:
    sections = step_time.leading, operators.waterfall, modules.calls, modules.tree, step_time.following
    for name, own in _other_kinds(view.case):
        blocks = [
            replace(block, anchor="") if isinstance(block, Section) else block
            for section in (*sections, operators.operators)
            for block in section(view.of(own), _)
        ]
        metric = view.comparison.settings.metric
        told = f"{outcome.line(own, metric, _)} {outcome.reason(own, metric, _)}"
        title = _("{subject} in detail", subject=kinds.title(name, _))
        yield Section(title, [told.strip(), *blocks], weight="detail")


def _other_figures(view: CaseView, _: Translator) -> Iterator[Block]:
    return _named(
        evidence.other_figures(view, _),
        _("all steps, in the base's proportions") if view.case.deciding_kinds else "",
        _,
    )


# Every case has these.
BRIEF = (
    findings.errors,
    kinds.table,
    _of_the_leading_kind(step_time.leading, findings.findings),
    _findings_of_other_kinds,
    inside.changes,
    findings.caveats,
)
# The first cases have these too, if both sides were measured. The terminal shows only their findings.
SECTIONS = (
    kinds.costs_by_size,
    _of_the_leading_kind(operators.waterfall, modules.calls, modules.tree, step_time.following),
    step_time.changed_findings,
    _of_the_leading_kind(evidence.repeats, evidence.by_core),
    evidence.timeline,
    _of_the_leading_kind(operators.operators, evidence.ranks),
    _other_kinds_folded,
    _other_figures,
)


def document(result: Comparison, _: Translator) -> Document:
    if len(result.cases) == 1:
        view = CaseView(result.cases[0], result, is_alone=True)
        top, blocks = summary.one_case(view, _), [*_brief(view, _), *_full(view, _)]
    else:
        top = summary.many_cases(result, _)
        blocks = [
            common.errors(result.caveats, _),
            summary.overview(result, _),
            common.caveats(result.caveats, _),
            Section(_("Cases"), [case_entries(result.cases, result, _)], anchor="cases"),
        ]
    table = common.settings_table([_("Base"), _("Head")], result.environment, _)
    lead = _("What each side recorded. Differences come first, marked ≠.")
    blocks.append(Section(_("Environment"), [table], lead, anchor="environment", weight="aside", half=True))
    status = [outcome.badge(result.cases, result.settings.metric, _)]
    verdict, tone = status[0].text.upper(), common.TONES[result.outcome]
    if any(case.provisional for case in result.cases):
        status.append(cells.badge("warn", _("provisional")))
        verdict += f" ({_('provisional')})"
    status += case_labels(result.cases, _)
    return Document(_("Comparison"), blocks, summary.headline(result, _), top, tone, status, verdict)


def case_entries(
    cases: Sequence[CaseComparison], result: Comparison, _: Translator, *, all_news: bool = False
) -> Entries:
    entries: list[Entry] = []
    metric = result.settings.metric
    for case in cases:
        view = CaseView(case, result, is_alone=False)
        told = f"{outcome.line(case, metric, _)} {outcome.reason(case, metric, _)}"
        entries.append(
            Entry(
                case.case,
                anchor("case", case.case),
                _marks(case, metric, _),
                [
                    summary.answer(case, metric, _),
                    kinds.about(case.leading_kind, told.strip(), _),
                    *_brief(view, _),
                ],
                _full(view, _),
                news=all_news or summary.has_news(case, result),
                is_open=not entries and (case.outcome != "unchanged" or step_time.is_news(case)),
            )
        )
    return Entries(entries, sentences.one_case_hint(_))


def _marks(case: CaseComparison, metric: str, _: Translator) -> list[Cell]:
    marks = [outcome.badge([case], metric, _), summary.change_cell(case, metric, _)]
    if kind := case.leading_kind:
        marks.append(cells.small(kinds.label(kind.name, _)))
    return [*marks, cells.cores(["AI_CPU"])] if case.fallbacks else marks


def _brief(view: CaseView, _: Translator) -> Iterator[Block]:
    for section in BRIEF:
        yield from section(view, _)


def _full(view: CaseView, _: Translator) -> Iterator[Block]:
    if view.case.base and view.case.head:
        for section in SECTIONS:
            blocks = section(view, _)
            yield from blocks if section is step_time.changed_findings else further(blocks)
