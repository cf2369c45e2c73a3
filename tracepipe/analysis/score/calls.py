"""The device time of one call of an operator, from a profile that may hold any number of calls."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.analysis.figures.costs import average_step
from tracepipe.analysis.figures.units import Measured, measure
from tracepipe.analysis.score.elapsed import NOT_PROFILED, run_flags, unlike_repeats
from tracepipe.analysis.score.naming import Subject
from tracepipe.analysis.score.results import CoreShare, Unit
from tracepipe.digest.loading import load_digests
from tracepipe.digest.model import Digest, Signature
from tracepipe.errors import InputError
from tracepipe.phrases import phrase
from tracepipe.problems import Problem, Scoring
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

# Operators with less of the time than this may be set-up, which runs once however many calls follow.
_MAIN_SHARE = 0.05


class CallTime(Struct, frozen=True):
    """`calls_in_step` is above 1 where each of a step's kernels repeats, so that a step may be several calls."""

    us: float | None = None
    unit: Unit | None = None
    calls_in_step: int = 1
    cores: tuple[CoreShare, ...] = ()
    flags: tuple[Problem, ...] = ()


class _Operator(Struct):
    """An operator type on one core: in the whole run, and in a typical unit."""

    op_type: str
    core: str
    calls: int = 0
    time_us: float = 0.0
    unit_calls: float = 0.0
    unit_us: float = 0.0


def call_times(
    store: Catalog, subjects: Sequence[Subject], *, side: str, calls: int | None = None
) -> list[CallTime]:
    """`side` is "NPU" or "GPU". `calls` is how many each run holds, if the user has said."""
    digests = load_digests(store, [run for subject in subjects for run in subject.runs])
    times = []
    for subject in subjects:
        repeats = [_of_run(run, measure(run, digests), side, calls) for run in subject.runs if run.captures]
        if subject.is_batch:
            message = phrase("A batched profile holds many cases. Score it with --baseline.")
            repeats = [CallTime(flags=(Scoring.BATCH_UNKNOWN.problem(message),))]
        times.append(_of_repeats(repeats))
    return times


def _of_run(run: Run, measured: Measured | None, side: str, calls: int | None) -> CallTime:
    flags, rows = run_flags(run), _operators(measured.digest) if measured else []
    cores = {row.core for row in rows}
    if measured is None or "CPU" in cores or not measured.total.kernel_time_us:
        message = phrase("No {side} kernel in the profile. Time on the host is never scored.", side=side)
        flags.append(Scoring.NO_DEVICE_KERNEL.problem(message))
    elif side == "NPU" and "GPU" in cores:
        message = phrase("This is a GPU's trace. The NPU's profile comes first, the GPU's after --reference.")
        flags.append(Scoring.NO_DEVICE_KERNEL.problem(message))
    elif side == "GPU" and "GPU" not in cores:
        flags.append(Scoring.REFERENCE_NOT_GPU.problem(phrase("The reference ran on an NPU, not a GPU.")))
    if measured is None or any(flag.withholds for flag in flags):
        return CallTime(flags=tuple(flags))
    if (devices := measured.shape.devices) > 1:
        message = phrase("The {side} time is the mean of {count} devices.", side=side, count=devices)
        flags.append(Scoring.SEVERAL_DEVICES.problem(message))

    flushes = sum(map(_flushes, measured.digest.signatures)) // devices
    unit: Unit = "step" if measured.unit == "step" or flushes else "iteration"
    us, in_step = measured.typical.kernel_time_us, 1
    if calls:
        if calls * devices > (launches := sum(row.calls for row in rows)):
            raise InputError(
                f"--iterations gives the {side} {calls} calls, but its profile of {run.case!r} has too few kernel "
                f"launches for that: {launches // devices}. Give each side its own count, as NPU,GPU."
            )
        us, unit = measured.total.kernel_time_us / calls, "call"
    elif flushes and measured.units != flushes:
        us = measured.total.kernel_time_us / flushes
    elif measured.unit == "run":
        calls = _common_count([(row.calls, row.time_us) for row in rows], devices)
        us, unit = us / calls, "call" if calls > 1 else "run"
        flags += _assumed_calls(rows, side, calls, devices)
    elif unit == "iteration":
        flags += _assumed_calls(rows, side, measured.units, devices)
    elif not flushes:
        in_step = _common_count([(row.unit_calls, row.unit_us) for row in rows], devices)
    # Per device, so that a missing rank does not look like a speed-up.
    us /= devices
    return CallTime(us or None, unit, in_step, _cores(rows, us), tuple(flags))


def _operators(digest: Digest) -> list[_Operator]:
    """Returns the run's operators, longest first, without CANN-Bench's marker kernels."""
    typical = {spent.signature: spent for spent in average_step(digest.kinds).kernels}
    rows: dict[tuple[str, str], _Operator] = {}
    for kernel in (kernel for kernel in digest.signatures if kernel.excluded_by is None):
        row = rows.setdefault((kernel.op_type, kernel.core), _Operator(kernel.op_type, kernel.core))
        row.calls, row.time_us = row.calls + kernel.calls, row.time_us + kernel.total_us
        if spent := typical.get(kernel.signature):
            row.unit_calls, row.unit_us = row.unit_calls + spent.calls, row.unit_us + spent.us
    return sorted(rows.values(), key=lambda row: (-row.time_us, row.op_type, row.core))


def _flushes(kernel: Signature) -> int:
    """Calls of the marker that precedes each step."""
    is_flush = "CannBenchCacheClean" in kernel.op_type or kernel.op_type == "ReduceMax"
    return kernel.calls if kernel.excluded_by and is_flush else 0


def _common_count(launches_and_times: Sequence[tuple[float, float]], devices: int) -> int:
    """Guesses the number of calls, as the greatest common divisor of the main operators' launch counts."""
    least = _MAIN_SHARE * sum(time for _, time in launches_and_times)
    main = [pair for pair in launches_and_times if pair[1] >= least] or launches_and_times
    return max(1, math.gcd(*(round(launches / devices) for launches, _ in main)))


def _assumed_calls(rows: Sequence[_Operator], side: str, calls: int, devices: int) -> Iterator[Problem]:
    if calls > 1:
        message = phrase(
            "The {side} profile has no steps; its launches suggest {calls} calls. If not, use --iterations.",
            side=side,
            calls=calls,
        )
        yield Scoring.CALLS_ASSUMED.problem(message)
    elif any(row.calls > devices for row in rows):
        message = phrase(
            "The {side} profile shows no steps or iterations, so all of it is counted as one call. If not, "
            "use --iterations.",
            side=side,
        )
        yield Scoring.UNIT_IN_DOUBT.problem(message)


def _cores(rows: Sequence[_Operator], us: float) -> tuple[CoreShare, ...]:
    by_core: dict[str, list[_Operator]] = defaultdict(list)
    for row in rows:
        by_core[row.core].append(row)
    whole = sum(row.time_us for row in rows)
    shares = {core: sum(row.time_us for row in own) / whole for core, own in by_core.items()}
    return tuple(
        CoreShare(core, share * us, share, tuple(row.op_type for row in by_core[core]))
        for core, share in sorted(shares.items(), key=lambda item: -item[1])
    )


def _of_repeats(runs: Sequence[CallTime]) -> CallTime:
    flags = [flag for run in runs for flag in run.flags] if runs else [NOT_PROFILED]
    timed = sorted((run for run in runs if run.us), key=lambda run: run.us or 0)
    if not timed:
        return CallTime(flags=tuple(dict.fromkeys(flags)))
    times, middle = [run.us or 0 for run in timed], timed[len(timed) // 2]
    flags += unlike_repeats(times, ({op for core in run.cores for op in core.op_types} for run in timed))
    return CallTime(
        statistics.median(times), middle.unit, middle.calls_in_step, middle.cores, tuple(dict.fromkeys(flags))
    )
