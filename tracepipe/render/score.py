"""The page of a CANN-Bench score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from tracepipe.analysis.score.results import CaseRatio, CaseScore, OperatorScore, Points, Score
from tracepipe.analysis.score.rules import Rules
from tracepipe.phrases import listing
from tracepipe.problems import Problem
from tracepipe.queries import queries_in
from tracepipe.render import common
from tracepipe.render.document import (
    Block,
    Chart,
    Document,
    Notes,
    Section,
    Table,
    Tile,
    Tiles,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Bar
from tracepipe.render.figures import MISSING, count, ratio
from tracepipe.render.language import Translator

_MOST_NAMES = 40
_FULL_MARKS = 100


def document(result: Score, _: Translator) -> Document:
    title, *lines = headlines(result, _)
    selector, baseline = common.short_names(result.selector, result.baseline)
    top: list[Block] = [
        cells.small(_("{selector} against {baseline}", selector=selector, baseline=baseline)),
        Notes(lines, whole=True),
        *([_tiles(result.operators[0], result.rules, _)] if len(result.operators) == 1 else []),
        _rules_used(result.rules, _),
    ]
    status = [cells.badge("bad", _("fail"), "×")] if result.failed else []
    status += common.labels([*result.caveats, *(flag for case in result.cases for flag in case.flags)], _)
    blocks = [block for section in SECTIONS for block in section(result, _)]
    return Document(
        _("Score"), blocks, title, top, "bad" if result.failed else "warn" if lines else "plain", status
    )


def _rules_used(rules: Rules, _: Translator) -> str:
    if rules.source is None:
        return _(
            "Scored by the rules of CANN-Bench tasks 1.x, because no version was found. For 2.x, add --rules 2."
        )
    return _(
        "Scored by the rules of CANN-Bench tasks {version}.x, as {source} says.",
        version=rules.version,
        source=rules.source,
    )


def _tiles(operator: OperatorScore, rules: Rules, _: Translator) -> Tiles:
    def points(title: str, earned: float | None, most: int) -> Tile:
        if earned is None:
            return Tile(title, None)
        text = _("{points:.2f} of {most}", points=earned, most=most)
        return Tile(title, cells.figure(earned, text), tone="warn" if earned > most else "")

    own = operator.current
    total = points(_("Total"), own.total, _FULL_MARKS)
    if own.total is None and own.total_if_correct is not None:
        total = points(_("Total if correct"), own.total_if_correct, _FULL_MARKS)
    return Tiles(
        [
            Tile(_("Operator"), operator.operator),
            total,
            points(_("Performance"), own.performance, rules.performance),
            Tile(_("Mean speedup"), ratio(operator.mean_speedup)),
        ]
    )


def errors(result: Score, _: Translator) -> Iterator[Block]:
    yield common.errors(_problems(result, _), _)


def caveats(result: Score, _: Translator) -> Iterator[Block]:
    yield common.caveats(_problems(result, _), _)


def _problems(result: Score, _: Translator) -> list[Problem]:
    return [*result.caveats, *_flags(result.cases, _)]


def speedups(result: Score, _: Translator) -> Iterator[Block]:
    timed = sorted(
        (case.speedup, case.case) for case in result.cases if case.speedup and case.correct is not False
    )
    if bars := [Bar(name, value, ratio(value), "bad" if value < 1 else "good") for value, name in timed]:
        caption = _("Speedup over {baseline}; higher is better", baseline=_("baseline"))
        legend = [("good", _("At or above the baseline")), ("bad", _("Slower than the baseline"))]
        chart = Chart("bars", bars=bars, caption=caption, unit="x", legend=legend)
        yield Section(_("Speedup"), [chart], _("Worst first."), queries_in("score"))


def points(result: Score, _: Translator) -> Iterator[Block]:
    def earned(value: float | None) -> Content:
        return cells.figure(None, _("not known")) if value is None else cells.number(value, ".2f")

    def totals(own: Points) -> list[Content]:
        return [earned(own.performance), *(cells.number(t, ".2f") for t in (own.total, own.total_if_correct))]

    rules, operators = result.rules, result.operators
    if not operators:
        return
    parts = [
        _("Builds and runs /{most}", most=rules.compilation),
        _("Correct /{most}", most=rules.function),
        *([_("All-correct bonus /{most}", most=rules.bonus)] if rules.bonus else []),
    ]
    sums = [_("Performance /{most}", most=rules.performance), _("Total /100"), _("Total if correct")]
    rows: list[list[Content]] = [
        [
            op.operator,
            cells.figure(op.scored, f"{op.scored}/{op.cases}"),
            cells.ratio(op.mean_speedup),
            *map(earned, (op.compilation, op.function, op.bonus)[: len(parts)]),
            *totals(op.current),
        ]
        for op in operators
    ]
    blocks: list[Block] = [
        Table([_("Operator"), _("Cases timed"), _("Mean speedup"), *parts, *sums], rows, whole=True),
        Notes(list(_operator_notes(operators, _)), whole=True),
    ]
    if rules.version == 1:
        blocks.append(_("Older write-ups score a case by its SOL (speed of light), which would give:"))
        by_sol: list[list[Content]] = [[op.operator, *totals(op.sol)] for op in operators]
        blocks.append(Table([_("Operator"), *sums], by_sol, whole=True))
    yield Section(_("Points of each operator"), blocks)


def cases(result: Score, _: Translator) -> Iterator[Block]:
    rows: list[list[Content]] = [
        [
            cells.join(case.case, cells.badge("bad", _("FAILED"), "×"))
            if case.correct is False
            else case.case,
            *map(cells.time, (case.elapsed_us, case.baseline_perf_us, case.t_hw_us)),
            cells.ratio(case.speedup),
            cells.share(case.sol),
            cells.number(0 if case.correct is False else case.perf_score, ".3f"),
            _kernels(case, _),
        ]
        for case in sorted(result.cases, key=lambda case: common.natural(case.case))
    ]
    header = [_("Case"), _("Elapsed"), _("Baseline"), _("Hardware bound"), _("Speedup"), "SOL"]
    table = Table([*header, _("Performance score"), _("Kernels of a step")], rows, whole=True, widest=120)
    legend = _(
        "SOL is the hardware bound over the elapsed time. "
        "The performance score is 0.5 at the baseline and 1 at the hardware bound."
    )
    yield Section(_("Scores of each case"), [table, cells.small(legend)])


def limits(result: Score, _: Translator) -> Iterator[Block]:
    rows: list[list[Content]] = [
        [case.case, cells.ratio(case.speedup), _(case.limit)]
        for case in sorted(result.cases, key=lambda case: case.speedup or 0)
        if case.limit
    ]
    table = Table([_("Case"), _("Speedup"), _("What limits it")], rows, widest=None, prose=True)
    yield Section(_("The worst cases"), [table])


SECTIONS = (errors, points, caveats, limits, speedups, cases)


def names(cases: Iterable[str]) -> str:
    """Lists cases without repeating their operator: `exp/6, exp/12` becomes `exp/6, 12`."""
    shown, above = [], None
    for parent, _, own in (case.rpartition("/") for case in cases):
        shown.append(own if parent == above or not parent else f"{parent}/{own}")
        above = parent if own.isdecimal() else None
    return listing(shown, _MOST_NAMES)


def _flags(cases: Iterable[CaseScore | CaseRatio], _: Translator) -> list[Problem]:
    """Returns each flag once, with the names of its cases before the message."""
    flagged: dict[Problem, list[str]] = {}
    for case in cases:
        for flag in case.flags:
            flagged.setdefault(flag, []).append(case.case)
    return [replace(flag, message=f"{names(own)}: {_(flag.message)}") for flag, own in flagged.items()]


def flag_lines(cases: Iterable[CaseScore | CaseRatio], _: Translator) -> list[str]:
    return [flag.message for flag in sorted(_flags(cases, _), key=lambda flag: not flag.withholds)]


def headlines(result: Score, _: Translator) -> Iterator[str]:
    cases = result.cases
    unscored = [case.case for case in cases if case.elapsed_us is None or case.baseline_case is None]
    scored, expected = len(cases) - len(unscored), len(cases) + len(result.absent)
    yield _("{scored} of {cases} cases scored.", scored=scored, cases=expected)
    if result.absent:
        yield _("NO PROFILE: {names}.", names=names(result.absent))
    if unscored:
        yield _("NOT SCORED: {names}.", names=names(unscored))
    if impossible := [case.case for case in cases if case.sol and case.sol > 1]:
        yield _(
            "Faster than the hardware allows: {names}. That can lift the points above their maximum, "
            "so check these before you trust the score.",
            names=names(impossible),
        )
    if zeroed := [operator.operator for operator in result.operators if operator.zeroed]:
        yield _("FAIL: a CPU fallback takes every point from {names}.", names=listing(zeroed))
    if wrong := [case.case for case in cases if case.correct is False]:
        yield _("Failed their own checks, and earn no points: {names}.", names=names(wrong))
    if unfused := [case.case for case in cases if case.unfused]:
        yield _("Did not fuse: {names}.", names=names(unfused))
    several = [case for case in cases if not case.unfused and (case.launches or 0) > 1]
    if like_baseline := [case.case for case in several if case.expectation]:
        yield _(
            "More than one kernel a step, but no more than the baseline: {names}.", names=names(like_baseline)
        )
    if others := [case.case for case in several if not case.expectation]:
        yield _("More than one kernel a step: {names}.", names=names(others))
    if slower := [case.case for case in cases if case.speedup and case.speedup < 1]:
        yield _("Slower than the baseline: {names}.", names=names(slower))


def _operator_notes(operators: Sequence[OperatorScore], _: Translator) -> Iterator[str]:
    if any(operator.function is None for operator in operators):
        yield _("A profile does not show correctness. Add CANN-Bench's report with --eval-report.")
    for operator in (operator for operator in operators if operator.missing and not operator.zeroed):
        yield _(
            "There is no total until every case has a time. Still to come: {names}.",
            names=names(operator.missing),
        )


def _kernels(case: CaseScore, _: Translator) -> str:
    launches: dict[str, float] = {}
    for kernel in case.kernels:
        launches[kernel.op_type] = launches.get(kernel.op_type, 0) + kernel.launches
    text = _terms(launches) or MISSING
    if case.expectation and not case.expectation.met:
        text = _(
            "{kernels}; the baseline has {expected}", kernels=text, expected=_terms(case.expectation.expected)
        )
    return _("NOT FUSED: {kernels}", kernels=text) if case.unfused else text


def _terms(launches: Mapping[str, float]) -> str:
    return " + ".join(f"{op_type}×{count(number)}" for op_type, number in launches.items())
