"""Builds the history: each case's line across revisions, its shifts, and the operators behind each."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.environment import affects_timing, environment_caveats, settings_of
from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.compare.step_words import main_cause
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.units import unknown_kind, usable
from tracepipe.analysis.history.lines import LATENCY, Stretch, Track, tracks
from tracepipe.analysis.history.order import Axis, order_runs
from tracepipe.analysis.history.result import History, Level, Line, Point, Series, Shift, gravity
from tracepipe.analysis.history.screening import Where, compared, screened
from tracepipe.analysis.stats.change_points import LASTING, SHORTEST, Cut, Segmentation, find_shifts
from tracepipe.digest.loading import Digests, load_digests
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, natural, phrase
from tracepipe.problems import Comparing, Ranking
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection

MOST_FINDINGS = 5
# A shift is explained from this many revisions on each side, so that later, smaller changes stay out of it.
_WINDOW = 5


def history(
    store: Catalog, selection: Selection, settings: Settings | None = None, *, repo: Path | None = None
) -> History:
    settings = settings or Settings()
    if settings.iterations and len(set(settings.iterations)) > 1:
        raise TracepipeError("A history has no base and head. Give --iterations one count, for every run.")
    runs = sorted((r for r in selection.runs if r.captures or r.measurement), key=lambda run: run.created)
    if not runs:
        raise TracepipeError(
            f"There is no run among {selection.name!r}. Store some with `tracepipe ingest PATH --commit HASH`."
        )
    return history_of(
        load_digests(store, runs, settings.scope), selection.name, runs, order_runs(runs, repo), settings
    )


def history_of(
    digests: Digests, selector: str, runs: Sequence[Run], axis: Axis, settings: Settings
) -> History:
    measured = {run.run.run_id: run for run in usable(runs, digests, settings)}
    series = _follow(tracks(runs, axis.positions, measured, settings), axis, settings)
    if settings.step_kind and not series:
        raise unknown_kind(
            settings.step_kind, [k.name for run in measured.values() for k in run.digest.kinds]
        )
    by_step = replace(settings, metric="step") if settings.metric != "step" and not settings.module else None
    steps = _step_series(digests, runs, axis, by_step) if by_step else {}
    shared = tuple(c for c in series[0].caveats if all(c in each.caveats for each in series))
    series = [
        replace(
            each,
            caveats=tuple(c for c in each.caveats if c not in shared),
            step=_summed_up(replace(steps[each.name], caveats=()), axis) if each.name in steps else None,
        )
        for each in series
    ]
    series = [_summed_up(each, axis) for each in series]
    series.sort(
        key=lambda each: (
            -max((s.change for s in (*each.all_shifts, each.recent) if s), default=-1),
            natural(each.name),
        )
    )
    return History(
        selector=selector,
        headline=_headline(series, axis),
        order=axis.order,
        order_reason=axis.reason,
        settings=settings,
        revisions=axis.revisions,
        series=tuple(series),
        caveats=(*axis.caveats, *shared),
    )


def _step_series(digests: Digests, runs: Sequence[Run], axis: Axis, by_step: Settings) -> dict[str, Series]:
    # Without steps, and in a benchmark, the pauses between launches need not be the program's own.
    timed = {
        m.run.run_id: m for m in usable(runs, digests, by_step) if m.unit == "step" and not m.run.measurement
    }
    found = [t for t in tracks(runs, axis.positions, timed, by_step) if t.stretches and t.metric != LATENCY]
    return {each.name: each for each in _follow(found, axis, by_step)}


def _follow(found: Sequence[Track], axis: Axis, settings: Settings) -> list[Series]:
    found = screened(found, settings)
    stretches = {(t, s): each for t, track in enumerate(found) for s, each in enumerate(track.stretches)}
    tested = max(1, sum(len(stretch.readings) >= SHORTEST for stretch in stretches.values()))
    fits = {
        key: find_shifts([r.values for r in stretch.readings], settings.thresholds.threshold, tested)
        for key, stretch in stretches.items()
    }
    pairs = {
        (t, s, cut.first): _pair(f"{t}/{s}/{cut.first}", stretches[t, s], cut)
        for (t, s), fit in fits.items()
        for cut in fit.cuts
        if found[t].metric != LATENCY
    }
    comparisons = compared(found, pairs, settings)
    return [_series(number, track, fits, comparisons, axis) for number, track in enumerate(found)]


def _pair(name: str, stretch: Stretch, cut: Cut) -> Pair:
    before, after = (
        tuple(run for index in indices for run in stretch.readings[index].runs)
        for indices in (cut.before[-_WINDOW:], cut.after[:_WINDOW])
    )
    return Pair(name, before, after)


def _series(
    number: int,
    track: Track,
    fits: Mapping[tuple[int, int], Segmentation],
    comparisons: Mapping[Where, CaseComparison],
    axis: Axis,
) -> Series:
    lines: list[Line] = []
    shifts = []
    for index, stretch in enumerate(track.stretches):
        fit, breaks = fits[number, index], {}
        for cut in fit.cuts:
            case = comparisons.get((number, index, cut.first))
            if case and case.is_blocked:
                # The two levels do not measure the same work, so the jump between them is no finding.
                breaks[cut.first] = case.reason
            else:
                shifts.append(_explained(_shift(stretch, cut, axis), case, track))
        lines += _lines(stretch, fit, breaks)
    series = Series(
        track.name, track.case, track.backend, track.metric, "", tuple(lines), tuple(shifts), track.gaps
    )
    return replace(series, caveats=track.caveats, step_kind=track.step_kind)


def _lines(stretch: Stretch, fit: Segmentation, breaks: Mapping[int, str]) -> Iterator[Line]:
    points = [
        Point(
            reading.position,
            median(reading.values),
            reading.values,
            reading.kernel_count,
            index in fit.outliers,
            tuple(run.run_id for run in reading.runs),
        )
        for index, reading in enumerate(stretch.readings)
    ]
    for start, end in itertools.pairwise([0, *breaks, len(points)]):
        edges = [start, *(cut.first for cut in fit.cuts if start < cut.first < end), end]
        levels = tuple(_level(points[first:stop]) for first, stop in itertools.pairwise(edges))
        why = (breaks[start], ()) if start else (stretch.reason, stretch.differences)
        yield Line(stretch.unit, tuple(points[start:end]), levels, fit.noise, *why)


def _level(points: Sequence[Point]) -> Level:
    usual = [point for point in points if not point.outlier] or points
    return Level(points[0].position, points[-1].position, median(point.time_us for point in usual))


def _shift(stretch: Stretch, cut: Cut, axis: Axis) -> Shift:
    readings = stretch.readings
    before, after = (median(median(readings[i].values) for i in level) for level in (cut.before, cut.after))
    position, previous = readings[cut.first].position, readings[cut.first - 1].position
    candidates = tuple(axis.revisions[readings[index].position].name for index in cut.candidates)
    pair = _pair("", stretch, cut)
    caveats = environment_caveats(list(filter(affects_timing, settings_of(pair.base, pair.head))))
    if cut.gradual:
        message = phrase(
            "A gradual trend fits better than a sudden change, so no single revision may be the cause."
        )
        caveats.append(Ranking.GRADUAL.problem(message))
    return Shift(
        position=position,
        revision=axis.revisions[position].name,
        after=axis.revisions[previous].name,
        direction="slower" if after > before else "faster",
        lasting=len(cut.after) >= LASTING,
        unit=stretch.unit,
        before_us=before,
        after_us=after,
        change=after / before - 1,
        interval=cut.interval,
        candidates=candidates if len(candidates) > 1 else (),
        untested=axis.untested(previous, position),
        caveats=tuple(caveats),
    )


def _explained(shift: Shift, compared: CaseComparison | None, track: Track) -> Shift:
    if compared is None:
        return shift
    if track.is_scaled and compared.base_us:
        # The operators' times are for the sizes just before the shift, which need not be the line's.
        shift = replace(shift, before_us=compared.base_us, after_us=compared.base_us * (1 + shift.change))
    operators = tuple(row for row in compared.explanation if row.notable)[:MOST_FINDINGS]
    said = {caveat.code for caveat in (*shift.caveats, *track.caveats)} - {Comparing.DIFFERENT_ITERATIONS}
    caveats = [c for c in compared.caveats if c.code not in said and c.is_notable]
    return replace(
        shift,
        operators=operators,
        other_us=shift.after_us - shift.before_us - sum(row.delta_us for row in operators),
        fusions=compared.fusions[:MOST_FINDINGS],
        fallbacks=compared.fallbacks,
        caveats=(*shift.caveats, *caveats),
        step_cause=main_cause(compared.step_time) if compared.step_time and track.metric == "step" else None,
    )


def _joined(sentences: Sequence[str]) -> str:
    first, *rest = sentences
    return phrase("{first} {rest}", first=first, rest=_joined(rest)) if rest else first


def _is_tested(series: Series) -> bool:
    return any(line.noise is not None for line in series.lines)


def _too_recent(series: Series, axis: Axis) -> tuple[float, str] | None:
    """Returns the worst change that is too recent to be called lasting, and a sentence about it."""
    if not (recent := series.recent):
        return None
    facts = {"case": series.name, "change": recent.change, "revision": axis.revisions[recent.position].name}
    return recent.change, (
        phrase(
            "The step time of {case} moved by {change:+.1%} at {revision}, too recently to tell if it lasts.",
            **facts,
        )
        if recent.is_of_step
        else phrase(
            "The time of {case} moved by {change:+.1%} at {revision}, too recently to tell if it lasts.",
            **facts,
        )
    )


def _is_current(series: Series, axis: Axis) -> bool:
    return bool(series.lines) and series.lines[-1].points[-1].position == len(axis.revisions) - 1


def _is_new_work(series: Series, among: Sequence[Series]) -> bool:
    """Whether this kind of step first appears after the case's others. It shows no shift, yet may slow the job."""
    starts = (
        other.lines[0].points[0].position
        for other in among
        if other.lines
        and (other.case, other.backend) == (series.case, series.backend)
        and other.step_kind != series.step_kind
    )
    return bool(series.lines) and any(start < series.lines[0].points[0].position for start in starts)


def _summed_up(series: Series, axis: Axis) -> Series:
    return replace(series, summary=_joined(list(_summary(series, axis))))


def _summary(series: Series, axis: Axis) -> Iterator[str]:
    points = sum(len(line.points) for line in series.lines)
    if series.recent and series.recent.is_of_step and (found := _too_recent(series, axis)):
        yield found[1]
    if lasting := sum(shift.lasting for shift in series.all_shifts):
        yield phrase("Lasting shifts in {points} revisions: {count}.", count=lasting, points=points)
    elif _is_tested(series):
        yield phrase("No lasting shift in {points} revisions.", points=points)
    else:
        yield phrase(
            "Too few comparable revisions to find a shift: at least {least} are needed.", least=SHORTEST
        )
    if not all(shift.lasting for shift in series.shifts):
        yield phrase("One shift is too new to be called lasting.")
    if (jump := series.newest_jump) is not None:
        yield phrase(
            "The newest revision differs by {jump:+.1%}; the next will show whether that lasts.", jump=jump
        )
    if not _is_current(series, axis):
        yield phrase("It has no measurement at the newest revision, {name}.", name=axis.revisions[-1].name)


def _headline(series: Sequence[Series], axis: Axis) -> str:
    lasting = [(shift, each) for each in series for shift in each.all_shifts if shift.lasting]
    if not any(map(_is_tested, series)):
        return phrase(
            "Too few comparable revisions to find a shift: at least {least} are needed. For two, use "
            "--compare.",
            least=SHORTEST,
        )
    moves: list[tuple[float, str]] = []
    if lasting:
        slower = sum(shift.direction == "slower" for shift, _ in lasting)
        shift, owner = max(lasting, key=lambda item: gravity(item[0].change))
        facts = {"case": owner.name, "change": shift.change, "revision": shift.revision}
        first = (
            phrase("The time of {case} moved by {change:+.1%} from {revision}.", **facts)
            if shift in owner.shifts
            else phrase(
                "The step time of {case} moved by {change:+.1%} from {revision}, mostly outside its kernels.",
                **facts,
            )
        )
        counts = phrase(
            "Lasting shifts over {revisions} revisions: {slower} slower, {faster} faster.",
            revisions=len(axis.revisions),
            slower=slower,
            faster=len(lasting) - slower,
        )
        moves.append((shift.change, _joined([first, counts])))
    recent = [found for each in series if (found := _too_recent(each, axis))]
    moves += sorted(recent, key=lambda move: gravity(move[0]))[-1:]
    sentences = [sentence for _, sentence in sorted(moves, key=lambda move: gravity(move[0]), reverse=True)]
    if not lasting:
        sentences.append(
            phrase("No lasting shift over {revisions} revisions.", revisions=len(axis.revisions))
        )
    if len(recent) > 1:
        sentences.append(
            phrase("Cases that moved too recently to tell if it lasts: {count}.", count=len(recent))
        )
    if count := sum(len(each.lines) > 1 for each in series):
        sentences.append(
            phrase("Cases whose history has a break, across which nothing is compared: {count}.", count=count)
        )
    if new := [each.name for each in series if _is_new_work(each, series)]:
        lacked = phrase("Kinds of step that the oldest revisions lack: {names}.", names=listing(new))
        sentences.insert(len(sentences) if moves else 0, lacked)
    if count := sum(not (_is_tested(each) and _is_current(each, axis)) for each in series):
        sentences.append(
            phrase("Cases that have too few revisions, or lack the newest: {count}.", count=count)
        )
    return _joined(sentences)
