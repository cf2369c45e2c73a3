"""What a comparison's page opens with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Comparison,
)
from tracepipe.analysis.compare.shown import WORST_FIRST
from tracepipe.render import common, sentences
from tracepipe.render.compare import kinds, step_time
from tracepipe.render.compare.case import CaseView, change_cell, interval_cell
from tracepipe.render.document import (
    Block,
    Chart,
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


def headline(result: Comparison, _: Translator) -> str:
    """The verdict in a sentence."""
    names = dict(zip(("base", "head"), common.short_names(result.base, result.head), strict=True))
    if len(result.cases) > 1:
        counts = ", ".join(f"{n} {sentences.verdict_word(word, _)}" for word, n in _tally(result) if n)
        line = _(
            "{head} against {base}, {cases} cases: {counts}.", cases=len(result.cases), counts=counts, **names
        )
        if slower := _slower_steps(result):
            line += " " + _("By the clock, the step is slower in {count} more.", count=slower)
        return line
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
    """What the case's verdict and change do not say: how its kinds of step did, or its step time."""
    return kinds.answer(case, _) or step_time.both(case, metric, _)


def reason_of(case: CaseComparison, _: Translator) -> str:
    return _(case.reason if case.verdict == "inconclusive" else case.leading.reason)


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
    case, reason = view.case.leading, reason_of(view.case, _)
    if not (case.base and case.head):
        return [reason]
    what = sentences.measure(view.comparison.settings.metric, case.unit, _, on_host=case.is_host_time)
    sides = zip(
        (_("Base"), _("Head")), view.names, (case.base_us, case.head_us), (case.base, case.head), strict=True
    )
    tiles = [
        Tile(f"{role} ({name})", duration(us), _("{what}, {count} run(s)", what=what, count=len(side.values)))
        for role, name, us, side in sides
    ]
    interval = "" if case.is_blocked else f"{_('90% interval')} {interval_cell(case).say()}"
    kernels = " → ".join(count(side.per_unit.kernel_count) for side in (case.base, case.head))
    tiles.append(Tile(_("Change"), change_cell(case, _), interval, common.TONES[case.verdict]))
    if step := step_time.told_step(case, view.comparison.settings.metric):
        times = f"{duration(step.base_us)} → {duration(step.head_us)}"
        tiles.append(Tile(_("Step time"), step_time.change_cell(case), times, common.TONES[step.verdict]))
    tiles.append(Tile(_("Kernels"), kernels, sentences.per_unit(case.unit, _)))
    if whose := scope(view.case, _):
        tiles = [replace(t, title=_("{what}, {subject}", what=t.title, subject=whose)) for t in tiles]
    return [cause(view.case, view.comparison.settings.metric, _), Tiles(tiles), reason]


def scope(case: CaseComparison, _: Translator) -> str:
    """Which steps the leading figures are of, where there are several kinds."""
    if case.leading_kind:
        return kinds.label(case.leading_kind.name, _)
    return _("the base's mix") if case.deciding_kinds else ""


def many_cases(result: Comparison, _: Translator) -> list[Block]:
    tiles = [
        Tile(sentences.verdict_word(word, _).capitalize(), count(n), tone=common.TONES[word] if n else "")
        for word, n in _tally(result)
    ]
    if slower := _slower_steps(result):
        tiles.append(Tile(_("slower by the clock").capitalize(), count(slower), tone="bad"))
    if fallen := sum(bool(case.fallbacks) for case in result.cases):
        tiles.append(Tile(_("With a new AI_CPU fallback"), count(fallen), tone="bad"))
    return [*worst_case(result.cases, result, _), Tiles(tiles)]


def worst_case(cases: Sequence[CaseComparison], result: Comparison, _: Translator) -> Iterator[Block]:
    """The first of the cases and its largest cause, in a line."""
    metric = result.settings.metric
    for case in cases[:1]:
        said, why = answer(case, metric, _), cause(case, metric, _)
        if case.verdict in ("slower", "faster"):
            said = said or sentences.figures_line(case, metric, _)
        elif case.verdict == "inconclusive":
            said = said or _(case.reason)
        if said or why:
            yield cells.join(common.case_link(case.case), f"{said} {why}".strip(), by=": ")


def overview(cases: Sequence[CaseComparison], _: Translator) -> Section:
    scale = axis([-0.05, 0.05, *(case.leading.change for case in cases if not case.is_blocked)], 6)
    rows: list[list[Content]] = []
    for whole in cases:
        case = whole.leading
        name, changed = common.case_link(case.case), change_cell(case, _)
        interval = interval_cell(case)
        if changed.value is not None:
            tone = common.TONES[case.verdict]
            interval = interval.but(
                extra=(Chart("interval", axis=scale, change=case.change, ends=case.interval, tone=tone),)
            )
        runs = [cells.count(len(side.values)) for side in (case.base, case.head) if side]
        rows.append(
            [
                name.but(extra=(cells.cores(["AI_CPU"]),)) if whole.fallbacks else name,
                step_time.verdict_badge(whole, _),
                scope(whole, _) or None,
                changed,
                interval,
                *map(cells.time, (case.base_us, case.head_us)),
                step_time.change_cell(case),
                sentences.per_unit(case.unit, _) if case.unit else None,
                cells.join(*runs, by=" / ") if runs else None,
            ]
        )
    header = [
        _("Case"),
        _("Verdict"),
        _("Figures of"),
        _("Change"),
        _("90% interval"),
        _("Base"),
        _("Head"),
        _("Step time"),
        _("Unit"),
        _("Runs"),
    ]
    lead = _("Worst first. Each name leads to its case.")
    table = Table(header, rows, whole=True, widest=72)
    return Section(_("Overview"), [table], lead, ["step/kinds"], "overview")


def _slower_steps(result: Comparison) -> int:
    return sum(
        c.verdict != "slower" and bool(c.step_time and c.step_time.verdict == "slower") for c in result.cases
    )


def _tally(result: Comparison) -> list[tuple[str, int]]:
    return [(word, sum(case.verdict == word for case in result.cases)) for word in WORST_FIRST]
