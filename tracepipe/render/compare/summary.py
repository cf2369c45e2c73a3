"""What a comparison's page opens with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Comparison,
)
from tracepipe.analysis.compare.shown import WORST_FIRST
from tracepipe.render import common, sentences
from tracepipe.render.compare import kinds, outcome, step_time
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import (
    Block,
    Cell,
    Chart,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import axis
from tracepipe.render.figures import count, duration
from tracepipe.render.language import Translator

# With more cases than this, the terminal leaves out those that have no news.
_FEW_CASES = 12


def headline(result: Comparison, _: Translator) -> str:
    """The verdict in a sentence."""
    names = dict(zip(("base", "head"), common.short_names(result.base, result.head), strict=True))
    if len(result.cases) > 1:
        counts = _.listed(f"{n} {badge.text}" for badge, n in _tally(result, _))
        return _(
            "{head} against {base}, {cases} cases: {counts}.", cases=len(result.cases), counts=counts, **names
        )
    (case,) = result.cases
    if said := answer(case, result.settings.metric, _):
        return said
    size = f"{abs(case.change or 0):,.1%}"
    if case.verdict == "slower":
        return _("{head} is {size} slower than {base}.", size=size, **names)
    if case.verdict == "faster":
        return _("{head} takes {size} less time than {base}.", size=size, **names)
    if case.verdict == "unchanged":
        return _("{head} is as fast as {base}.", **names)
    return _("These runs cannot tell whether {head} differs from {base}.", **names)


def answer(case: CaseComparison, metric: str, _: Translator) -> str:
    """Returns what the case's verdict and change do not say: how its kinds of step did, or its step time."""
    return kinds.answer(case, metric, _) or step_time.both(case, metric, _)


def cause(case: CaseComparison, metric: str, _: Translator) -> str:
    own = case.leading
    lines = [step_time.both(own, metric, _) if case.leading_kind else "", step_time.cause(own, metric, _)]
    lines.append(sentences.hidden_shape(own, _))
    return kinds.about(case.leading_kind, " ".join(filter(None, lines)), _) or (
        sentences.fallback_line(case.fallbacks[0], case.unit, _)
        if case.leading_kind and case.fallbacks
        else ""
    )


def one_case(view: CaseView, _: Translator) -> list[Block]:
    case, metric = view.case.leading, view.comparison.settings.metric
    reason = outcome.reason(view.case, metric, _)
    if not (case.base and case.head):
        return [reason]
    first, *others = outcome.figures(view.case, metric, _)
    times = first.judged.base_us, first.judged.head_us
    sides = zip((_("Base"), _("Head")), view.names, times, (case.base, case.head), strict=True)
    tiles = [
        Tile(
            role if name == role.lower() else f"{role} ({name})",
            duration(us),
            _("{what}, {count} run(s)", what=first.measure, count=len(side.values)),
        )
        for role, name, us, side in sides
    ]
    interval = "" if case.is_blocked else f"{_('90% interval')} {_interval(first).say()}"
    tiles.append(
        Tile(_("Change"), change_cell(view.case, metric, _), interval, common.TONES[view.case.outcome])
    )
    for other in others:
        both = f"{duration(other.judged.base_us)} → {duration(other.judged.head_us)}"
        tiles.append(Tile(other.name.capitalize(), other.change, both, common.TONES[other.judged.verdict]))
    kernels = " → ".join(count(side.per_unit.kernel_count) for side in (case.base, case.head))
    tiles.append(Tile(_("Kernels"), kernels, sentences.per_unit(case.unit, _)))
    if whose := scope(view.case, _):
        tiles = [replace(t, title=_("{what}, {subject}", what=t.title, subject=whose)) for t in tiles]
    return [cause(view.case, metric, _), Tiles(tiles), reason]


def change_cell(case: CaseComparison, metric: str, _: Translator) -> Cell:
    """Returns the change, or "not comparable" if a caveat withholds it: missing data would look like a gain."""
    if case.is_blocked:
        return cells.figure(None, _("not comparable"))
    return cells.change(outcome.figures(case, metric, _)[0].judged.change)


def _interval(figure: outcome.Figure) -> Cell:
    return cells.join(*map(cells.change, figure.judged.interval or [None]), by=" … ")


def scope(case: CaseComparison, _: Translator) -> str:
    """Names the steps that the figures shown are for, if there are several kinds."""
    if case.leading_kind:
        return kinds.label(case.leading_kind.name, _)
    return _("all steps, in the base's proportions") if case.deciding_kinds else ""


def many_cases(result: Comparison, _: Translator) -> list[Block]:
    tiles = []
    if fallen := sum(bool(case.fallbacks) for case in result.cases):
        tiles.append(Tile(_("With a new AI_CPU fallback"), count(fallen), tone="bad"))
    return [*worst_case(result.cases, result, _), Tiles(tiles)]


def worst_case(cases: Sequence[CaseComparison], result: Comparison, _: Translator) -> Iterator[Block]:
    """The first of the cases and its largest cause, in a line."""
    metric = result.settings.metric
    for case in cases[:1]:
        said, why = answer(case, metric, _), cause(case, metric, _)
        if case.outcome in ("slower", "faster"):
            said = said or outcome.line(case, metric, _)
        elif case.outcome == "inconclusive":
            said = said or _(case.reason)
        if said or why:
            yield cells.join(common.case_link(case.case), f"{said} {why}".strip(), by=": ")


def overview(result: Comparison, _: Translator) -> Section:
    """A row's change, interval and times are those of the figure that gave its verdict."""
    metric = result.settings.metric
    told = [(case, outcome.figures(case, metric, _)) for case in result.cases]
    scale = axis([-0.05, 0.05, *(own[0].judged.change for case, own in told if not case.is_blocked)], 6)
    rows = []
    for case, (first, *others) in told:
        name, judged = common.case_link(case.case), first.judged
        interval = cells.change(None) if case.is_blocked else _interval(first)
        if not case.is_blocked and judged.change is not None:
            tone = common.TONES[case.outcome]
            chart = Chart("interval", axis=scale, change=judged.change, ends=judged.interval, tone=tone)
            interval = interval.but(extra=(chart,))
        runs = [cells.count(len(side.values)) for side in (case.base, case.head) if side]
        contents: list[Content] = [
            name.but(extra=(cells.cores(["AI_CPU"]),)) if case.fallbacks else name,
            outcome.badge([case], metric, _),
            _.listed(filter(None, (first.measure, scope(case, _)))) if case.unit else None,
            change_cell(case, metric, _),
            interval,
            *map(cells.time, (judged.base_us, judged.head_us)),
            cells.join(others[0].name, others[0].change) if others else None,
            cells.join(*runs, by=" / ") if runs else None,
        ]
        is_quiet = len(told) > _FEW_CASES and not has_news(case, result)
        rows.append(Row(contents, look="quiet" if is_quiet else ""))

    def rest(shown: Sequence[Row]) -> str:
        left = count(len(rows) - len(shown))
        return _("{count} more cases. --all lists them.", count=left) if len(shown) < len(rows) else ""

    header = [_("Case"), _("Verdict"), _("Figure"), _("Change"), _("90% interval"), _("Base"), _("Head")]
    table = Table([*header, _("Other figure"), _("Runs")], rows, rest, whole=True, widest=72)
    return Section(
        _("Overview"), [table], _("Worst first. Each name leads to its case."), ["step/kinds"], "overview"
    )


def has_news(case: CaseComparison, result: Comparison) -> bool:
    return bool(
        case.outcome != "unchanged"
        or case.fallbacks
        or any(row.by_shape for row in case.operators)
        or case.fusions
        or any(kind.is_slower for kind in case.step_kinds)
        or case.caveats != result.caveats
        or step_time.is_news(case)
    )


def _tally(result: Comparison, _: Translator) -> list[tuple[Cell, int]]:
    """Counts the cases by their badge, so that each is counted once."""
    cases = sorted(result.cases, key=lambda case: WORST_FIRST.index(case.outcome))
    return list(Counter(outcome.badge([case], result.settings.metric, _) for case in cases).items())
