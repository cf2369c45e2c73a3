"""Computes CANN-Bench's `elapsed_us` for each case, with flags for anything that makes it doubtful."""

from __future__ import annotations

import functools
import operator
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.score.naming import Subject
from tracepipe.analysis.score.results import KernelTime
from tracepipe.digest.harness import Median, Profile, load_terms
from tracepipe.phrases import duration, listing, phrase
from tracepipe.problems import Comparing, Effect, Input, Problem, Scoring, Storing
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

_MOST_COPIES = 5
# Repeats further apart than this are more likely two versions of the code, or two cases.
_REPEATS_DIFFER = 1.2
NOT_PROFILED = Comparing.NOT_PROFILED.problem(phrase("No profile. Clock times are never scored."))
_NO_NPU = Scoring.NO_NPU_KERNEL.problem(
    phrase("No NPU kernel in the profile. Time on a host or a GPU is never scored.")
)


class Batch(Struct, frozen=True):
    """The cases that share one profile, in order, and the steps that each of them ran."""

    cases: tuple[str, ...]
    warmup: int
    repeat: int


class Elapsed(Struct, frozen=True):
    us: float | None = None
    kernels: tuple[KernelTime, ...] = ()
    steps: int | None = None
    flags: tuple[Problem, ...] = ()
    repeats: int = 0


def measure(store: Catalog, cases: Sequence[tuple[Subject, Batch | None]]) -> list[list[Elapsed]]:
    """Returns a list for each subject: one time, or for a batch one time for each of its cases."""
    steps = [
        (run, (b.warmup, b.repeat) if b else None)
        for subject, b in cases
        for run in subject.runs
        if run.captures
    ]
    terms = load_terms(store, steps)

    def of_run(run: Run, batch: Batch | None, part: int) -> Elapsed:
        profiles = {profile.capture_id: profile for profile in terms[run.run_id].profiles}
        medians = defaultdict(list)
        for row in filter(lambda row: row.part == part, terms[run.run_id].medians):
            medians[row.capture_id].append(row)
        return _of_run(
            run, [_of_capture(profiles.get(c.capture_id), medians[c.capture_id], batch) for c in run.captures]
        )

    return [
        [
            _of_repeats([of_run(run, batch, part) for run in subject.runs if run.captures])
            for part in range(len(batch.cases) if batch else 1)
        ]
        for subject, batch in cases
    ]


def _of_capture(profile: Profile | None, rows: Sequence[Median], batch: Batch | None) -> Elapsed:
    if profile is None:
        return Elapsed(flags=(_NO_NPU,))
    if profile.is_totals:
        message = phrase("op_statistic has no steps to take medians over. Ingest kernel_details.csv.")
        return Elapsed(flags=(Input.TOTALS_ONLY.problem(message).withholding(),))
    if batch and profile.flushes != len(batch.cases) * (batch.warmup + batch.repeat):
        message = phrase(
            "The batched profile has {found} steps, not {cases} cases x ({warmup} + {repeat}). "
            "Say what ran with --batch and --batch-steps.",
            found=profile.flushes,
            cases=len(batch.cases),
            warmup=batch.warmup,
            repeat=batch.repeat,
        )
        return Elapsed(flags=(Scoring.BATCH_MISMATCH.problem(message),))
    if not rows:
        message = phrase(
            "Only CANN-Bench's own kernels ran on the NPU, and none of the operator's. CANN-Bench treats that "
            "as a CPU fallback."
        )
        fallback = Scoring.CPU_FALLBACK.problem(message)
        return Elapsed(flags=(_NO_NPU, fallback) if profile.markers else (_NO_NPU,))
    terms = [round(row.time_us, 2) if batch else row.time_us for row in rows]
    # Not `sum`, which rounds differently from one Python to the next.
    us = round(functools.reduce(operator.add, terms), 2)
    kernels = tuple(KernelTime(row.name, row.op_type, row.core, row.launches, row.time_us) for row in rows)
    flags = tuple(_doubts(profile, rows, batch)) if us else (_NO_NPU,)
    return Elapsed(us or None, kernels, rows[0].all_steps, flags)


def _doubts(profile: Profile, rows: Sequence[Median], batch: Batch | None) -> Iterator[Problem]:
    if (profile.copies or 0) > _MOST_COPIES:
        message = phrase(
            "{count} calls of aclrtMemcpy. In one case's profile, CANN-Bench treats more than 5 as a CPU "
            "fallback.",
            count=profile.copies,
        )
        # The limit means nothing for a profile that the harness did not take, or took of many cases.
        is_fallback = profile.markers and not batch
        yield (Scoring.CPU_FALLBACK.problem(message) if is_fallback else Scoring.COPIES.problem(message))
    if not profile.markers and not profile.has_steps:
        message = phrase(
            "The profile does not mark its steps, so each kernel counts once, at its median time. If "
            "one call launches a kernel several times, the elapsed time is too low."
        )
        yield Scoring.NO_STEPS.problem(message)
    elif uneven := [row.name for row in rows if row.steps < row.all_steps]:
        message = phrase(
            "Not in every step, yet counted in full: {names}. If several cases share this profile, use --batch.",
            names=listing(uneven, 3),
        )
        yield Scoring.UNEVEN_STEPS.problem(message)
    if on_cpu := [row.op_type for row in rows if row.core == "AI_CPU"]:
        yield Scoring.AI_CPU.problem(phrase("Runs on AI_CPU: {names}.", names=listing(on_cpu)))


def run_flags(run: Run) -> list[Problem]:
    """Returns the problems found at ingest that affect the time. An error among them means that it is too low."""
    wanted = (Storing.MISSING_RANKS, Input.REPLAYED_KERNELS, Input.SYNTHETIC)
    return [
        problem
        for problem in run.all_problems
        if problem.code in wanted or problem.effect is Effect.DATA_LOST
    ]


def _of_run(run: Run, captures: Sequence[Elapsed]) -> Elapsed:
    flags = [flag for capture in captures for flag in capture.flags] + run_flags(run)
    if any(capture.us is None for capture in captures) or any(f.effect is Effect.DATA_LOST for f in flags):
        return Elapsed(flags=tuple(flags))
    if len(captures) > 1:
        message = phrase("{count} ranks ran; the slowest is scored.", count=len(captures))
        flags.append(Scoring.SEVERAL_RANKS.problem(message))
    return replace(max(captures, key=lambda capture: capture.us or 0), flags=tuple(flags))


def _of_repeats(runs: Sequence[Elapsed]) -> Elapsed:
    flags = [flag for run in runs for flag in run.flags] if runs else [NOT_PROFILED]
    timed = sorted((run for run in runs if run.us), key=lambda run: run.us or 0)
    if not timed:
        return Elapsed(flags=tuple(dict.fromkeys(flags)))
    times = [run.us or 0 for run in timed]
    flags += unlike_repeats(times, ({k.op_type for k in run.kernels} for run in timed))
    us = round(statistics.median(times), 2)
    return replace(timed[len(timed) // 2], us=us, flags=tuple(dict.fromkeys(flags)), repeats=len(timed))


def unlike_repeats(times: Sequence[float], op_types: Iterable[set[str]]) -> list[Problem]:
    if max(times) <= _REPEATS_DIFFER * min(times) and len(set(map(frozenset, op_types))) <= 1:
        return []
    message = phrase(
        "The median of {count} repeats that differ in kernels or in time ({low} to {high}). "
        "If they are not the same code and case, select one.",
        count=len(times),
        low=duration(min(times)),
        high=duration(max(times)),
    )
    return [Comparing.UNLIKE_REPEATS.problem(message)]


def shared(flags: Sequence[Sequence[Problem]]) -> tuple[Problem, ...]:
    """Returns the flags to show once as caveats, instead of beside each case."""
    return tuple(dict.fromkeys(flag for own in flags for flag in own if flag.code == Input.SYNTHETIC))
