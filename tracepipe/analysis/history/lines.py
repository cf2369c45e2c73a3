"""Groups the runs of each case into stretches: consecutive revisions that can be compared with each other."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.caveats import run_caveats
from tracepipe.analysis.compare.comparison import Setting
from tracepipe.analysis.compare.doubts.missing import lost_rows
from tracepipe.analysis.compare.environment import PROFILER_SETTINGS, affects_timing, settings_of
from tracepipe.analysis.compare.kinds import vary_in_size
from tracepipe.analysis.figures.settings import METRICS, Settings
from tracepipe.analysis.figures.units import Measured, choose_basis
from tracepipe.analysis.history.kinds import Followed, followed_kinds, on_common_scales
from tracepipe.analysis.history.result import Gap
from tracepipe.analysis.repeats import repeats_by
from tracepipe.analysis.stats.change_points import LASTING
from tracepipe.digest.loading import Digests
from tracepipe.digest.model import USUAL_KIND
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem
from tracepipe.records import Run

# The metric of `bench` results that have no profile.
LATENCY = "clock"
_RECORDED = ("chip", "chip_family", "ai_cores", "cann")
_NAMES = {
    "chip": phrase("The chip"),
    "chip_family": phrase("The chip"),
    "ai_cores": phrase("The number of AI cores"),
    "cann": "CANN",
    "device": phrase("The device"),
    "timing": phrase("The kind of time"),
    "devices": phrase("The number of devices"),
    **dict.fromkeys(PROFILER_SETTINGS, phrase("A profiler setting")),
}
_SENTENCES = {
    "unit": phrase("Only one side has steps or iterations. --unit run compares whole runs."),
    "steps": phrase("One side has a single step, and so lacks the gap between two steps."),
    "sizes": phrase(
        "Its steps are of quite different sizes from those before. Run inputs of similar length."
    ),
}


class Reading(Struct, frozen=True):
    """One future point of a line: the repeats of one revision under one set of `conditions`, such as chip and CANN.

    A change in the conditions starts a new stretch.
    """

    position: int
    runs: tuple[Run, ...]
    values: tuple[float, ...]
    kernel_count: float | None
    conditions: Mapping[str, str]


class Stretch(Struct):
    unit: str
    reason: str | None = None
    differences: tuple[Setting, ...] = ()
    readings: list[Reading] = []


class Track(Struct, frozen=True):
    """A series before its shifts are known. Its `digests` hold only the kind of step that it follows."""

    name: str
    case: str
    backend: str | None
    metric: str
    stretches: Sequence[Stretch]
    gaps: tuple[Gap, ...]
    caveats: tuple[Problem, ...]
    digests: Digests
    step_kind: str | None = None
    # Its figures were converted to common step sizes, so they differ from the runs' own.
    is_scaled: bool = False


def tracks(
    runs: Sequence[Run], positions: Mapping[str, int], measured: Mapping[str, Measured], settings: Settings
) -> list[Track]:
    in_order = sorted(runs, key=lambda run: positions[run.run_id])
    groups = repeats_by(in_order, lambda run: (run.case, run.filing.backend))
    several = len({backend for _, backend in groups}) > 1
    found = []
    for (case, backend), group in groups.items():
        for chip, own in _by_chip(group).items():
            kinds = _kinds(own, positions, measured, settings)
            for kind in kinds:
                is_named = kind and (kind.name != USUAL_KIND and (len(kinds) > 1 or settings.step_kind))
                marks = [backend if several else None, chip, kind.name if kind and is_named else None]
                name = f"{case} [{', '.join(filter(None, marks))}]" if any(marks) else case
                found.append(_track(name, own, positions, measured, settings, kind))
    return found


def _kinds(
    runs: Sequence[Run], positions: Mapping[str, int], measured: Mapping[str, Measured], settings: Settings
) -> Sequence[Followed | None]:
    """Returns the kinds of step to follow, or [None] if no run has steps."""
    sound = [
        measured[r.run_id]
        for r in runs
        if not _fault(r, measured.get(r.run_id), False, settings) and r.run_id in measured
    ]
    stepped = [run for run in sound if choose_basis([run], settings).unit == "step"]
    if not stepped:
        return [] if settings.step_kind else [None]
    by_position = itertools.groupby(stepped, lambda run: positions[run.run.run_id])
    kinds = list(followed_kinds([list(own) for _, own in by_position], settings))
    if settings.step_kind:
        return kinds[:1]
    others = {run.run.run_id: run for run in sound if choose_basis([run], settings).unit != "step"}
    return [replace(kinds[0], runs={**others, **kinds[0].runs}), *kinds[1:]]


def _by_chip(runs: Sequence[Run]) -> dict[str | None, Sequence[Run]]:
    """Splits the runs by chip if chips alternate, which would otherwise break the line at every revision."""
    chips = [run.environment.get("chip") or run.environment.get("chip_family") for run in runs]
    turns = [chip for chip, _ in itertools.groupby(filter(None, chips))]
    if len(turns) <= len(set(turns)) + 1:
        return {None: runs}
    return {
        chip: [r for r, own in zip(runs, chips, strict=True) if own == chip] for chip in dict.fromkeys(chips)
    }


def _track(
    name: str,
    runs: Sequence[Run],
    positions: Mapping[str, int],
    measured: Mapping[str, Measured],
    settings: Settings,
    kind: Followed | None,
) -> Track:
    shown = kind.runs if kind else measured
    by_latency = not any(run.captures for run in runs)
    readings, gaps, usable, left_out = [], [], [], 0
    for position, repeats in repeats_by(runs, lambda run: positions[run.run_id]).items():
        faults = [_fault(run, measured.get(run.run_id), by_latency, settings) for run in repeats]
        good = [run for run, fault in zip(repeats, faults, strict=True) if not fault]
        failure = next(filter(None, map(_failure, repeats)), None)
        if failure or not good:
            gaps.append(Gap(position, failure or faults[0] or ""))
            continue
        left_out += len(repeats) - len(good)
        if kind and not (good := [run for run in good if run.run_id in shown]):
            gaps.append(
                Gap(position, phrase("It has no time in steps of the kind “{kind}”.", kind=kind.name))
            )
            continue
        usable += good
        alike = defaultdict(list)
        for run in good:
            alike[tuple(_conditions(run, measured.get(run.run_id), settings).items())].append(run)
        readings += [_reading(position, own, dict(key), shown, settings) for key, own in alike.items()]
    is_scaled = bool(kind and readings) and vary_in_size(
        [k for run in shown.values() if (k := run.digest.kinds[0]).sizes]
    )
    if is_scaled:
        readings, odd = _at_common_sizes(readings, shown, settings)
        gaps += odd
    stretches = _stretches(readings)
    for stretch in () if by_latency else stretches:
        own = [measured[run.run_id] for reading in stretch.readings for run in reading.runs]
        stretch.unit = choose_basis(own, settings).unit
    caveats = tuple(_caveats(usable, left_out, measured, settings))
    metric = LATENCY if by_latency else settings.metric
    digests = {run.run_id: shown[run.run_id].digest for run in usable if run.run_id in shown}
    case, backend = runs[0].case, runs[0].filing.backend
    return Track(
        name,
        case,
        backend,
        metric,
        stretches,
        tuple(gaps),
        caveats,
        digests,
        kind.name if kind else None,
        is_scaled,
    )


def _at_common_sizes(
    readings: Sequence[Reading], measured: Mapping[str, Measured], settings: Settings
) -> tuple[list[Reading], list[Gap]]:
    """Converts the readings to common step sizes.

    A lasting change to very different sizes breaks the line. One that lasts a revision or two leaves gaps.
    """
    kinds = [[measured[run.run_id].digest.kinds[0] for run in reading.runs] for reading in readings]
    scaled = on_common_scales(kinds, settings)
    counts = Counter(each.scale for each in scaled)
    kept, gaps = [], []
    for reading, each in zip(readings, scaled, strict=True):
        if counts[each.scale] < LASTING <= max(counts.values()):
            gaps.append(Gap(reading.position, _SENTENCES["sizes"]))
        else:
            conditions = {**reading.conditions, "sizes": str(each.scale)}
            kept.append(replace(reading, values=each.values, conditions=conditions))
    return kept, gaps


def _failure(run: Run) -> str | None:
    """Returns why a run failed or gave wrong output. One such repeat makes its whole revision a gap."""
    if run.measurement and run.measurement.status == "failed":
        return phrase("It failed: {message}", message=run.measurement.message or "-")
    if run.measurement and run.measurement.correct is False:
        return phrase("Its output differs from eager's.")
    return None


def _fault(run: Run, measured: Measured | None, by_latency: bool, settings: Settings) -> str | None:
    """Returns why a run cannot be drawn, if it cannot. One that lost rows would look like a speed-up."""
    if run.measurement and run.measurement.status == "unavailable":
        return phrase("The backend was unavailable.")
    if lost := next((problem for problem in run.all_problems if problem.withholds), None):
        return lost.message
    if by_latency:
        return None if run.measurement and run.measurement.steady_us else phrase("It was not timed.")
    if not measured:
        return phrase("Its runs have nothing to compare. Check --metric, --skip-steps and --exclude.")
    return next((problem.message for problem in lost_rows(measured)), None)


def _conditions(run: Run, measured: Measured | None, settings: Settings) -> dict[str, str]:
    # Profiling slows the host, so step times compare only under the same settings.
    recorded = (*_RECORDED, *(PROFILER_SETTINGS if settings.metric == "step" else ()))
    found = {key: run.environment[key] for key in recorded if run.environment.get(key)}
    if run.measurement and run.measurement.details.get("device"):
        found["device"] = str(run.measurement.details["device"])
    if measured:
        found["timing"] = phrase("host") if measured.is_host_time else phrase("device")
        found["devices"] = str(measured.shape.devices)
        found["unit"] = "run" if choose_basis([measured], settings).unit == "run" else "part"
        if settings.metric == "step":
            found["steps"] = "one" if measured.units == 1 else "several"
    return found


def _reading(
    position: int,
    runs: Sequence[Run],
    conditions: Mapping[str, str],
    measured: Mapping[str, Measured],
    settings: Settings,
) -> Reading:
    if not runs[0].captures:
        steady = (run.measurement.steady_us for run in runs if run.measurement)
        return Reading(position, tuple(runs), tuple(filter(None, steady)), None, conditions)
    repeats = [measured[run.run_id] for run in runs]
    basis = choose_basis(repeats, settings)
    figures = [basis.figures(run, 0) for run in repeats]
    values = tuple(getattr(run, METRICS[settings.metric]) for run in figures)
    return Reading(position, tuple(runs), values, median(run.kernel_count for run in figures), conditions)


def _stretches(readings: Sequence[Reading]) -> list[Stretch]:
    """Starts a new stretch wherever a condition changes. One that a run did not record keeps its last known value."""
    stretches: list[Stretch] = []
    known: dict[str, str] = {}
    for reading in readings:
        changed = [key for key, value in reading.conditions.items() if known.get(key, value) != value]
        if not stretches:
            stretches.append(Stretch("call"))
        elif changed:
            key = changed[0]
            reason = _SENTENCES.get(key) or phrase(
                "{what} changed from {before} to {after}.",
                what=_NAMES[key],
                before=known[key],
                after=reading.conditions[key],
            )
            differences = settings_of(stretches[-1].readings[-1].runs, reading.runs)
            stretches.append(Stretch("call", reason, tuple(filter(affects_timing, differences))))
        known |= reading.conditions
        stretches[-1].readings.append(reading)
    return stretches


def _caveats(
    runs: Sequence[Run], left_out: int, measured: Mapping[str, Measured], settings: Settings
) -> Iterator[Problem]:
    """Yields each caveat's code once, with the message of the newest run that has it."""
    profiled = [measured[run.run_id] for run in runs if run.run_id in measured]
    problems = [p for run in runs for p in run.all_problems if p.is_passed_on]
    for run in profiled:
        problems += run_caveats(run)
    # These do not apply: warm-up is left out anyway, and only kernel time counts overlapping kernels twice.
    irrelevant = {
        Comparing.SLOW_FIRST_STEP,
        *([] if settings.metric == "kernel" else [Comparing.OVERLAPPING_KERNELS]),
    }
    problems = [problem for problem in problems if problem.code not in irrelevant]
    yield from {problem.code: problem for problem in problems}.values()
    if left_out:
        message = phrase(
            "{count} of the repeats lost data or had no measurement, and were left out.", count=left_out
        )
        yield Comparing.UNMEASURED_REPEATS.problem(message)
    inferred = settings.unit == "auto" and any(run.unit == "iteration" for run in profiled)
    counts = sorted({run.units for run in profiled})
    if (
        len(counts) > 1
        and not (settings.iterations or settings.iterations_by_name)
        and (inferred or settings.unit == "run")
    ):
        message = phrase(
            "The runs seem to hold different numbers of steps or iterations ({counts}). "
            "Check both --unit iteration and --unit run.",
            counts=listing(counts, 4),
        )
        yield Comparing.DIFFERENT_ITERATIONS.problem(message, harmless=True)
