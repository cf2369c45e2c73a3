"""Builds what is stored with a run about how it was recorded: its environment and its problems."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tracepipe.capture.hook.journal import Journal, Recording, Settings
from tracepipe.capture.hook.window import BATCHES_PER_STEP
from tracepipe.capture.provenance import cann_version, variable_environment
from tracepipe.capture.selection import Part, best_recordings, has_steps, rare_seen
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Capturing, Problem


def process_environment(journal: Journal) -> dict[str, str]:
    """The environment as the profiled process saw it, which a wrapper or the script may have changed."""
    found = {**journal.facts, **variable_environment(journal.variables)}
    home = journal.variables.get("ASCEND_HOME_PATH")
    cann = cann_version(Path(home)) if home else None
    return found | ({"cann": cann} if cann else {})


def profiler_environment(profiler: str, settings: Settings) -> dict[str, str]:
    found = {"profiler": profiler}
    if profiler != "torch":
        found |= {"profiler_level": f"Level{settings.level}", "counters": settings.counters or "none"}
    if profiler != "msprof":
        found["module_ranges"] = "on" if settings.module_ranges else "off"
    extras = [name for name, on in (("stacks", settings.stacks), ("memory", settings.memory)) if on]
    return found | ({"profiler_options": ",".join(extras)} if extras else {})


def run_environment(run: Sequence[Part], settings: Settings) -> dict[str, str]:
    journal, recording = run[0].journal, run[0].recording
    found = process_environment(journal)
    if recording.kind == "own":
        found["profiler"] = recording.profiler
    else:
        found |= profiler_environment(recording.profiler, replace(settings, stacks=recording.stacks))
    if has_steps(recording):
        found |= {"warmup": str(recording.warmup), "steps": str(recording.steps)}
    if has_steps(recording) and recording.leader:
        found["step_source"] = step_source(recording)
    if recording.device == "cpu":
        found["chip"] = "CPU"
    return found | {"compile_backend": backend(recording.backends) or "none"}


def backend(names: Sequence[str]) -> str | None:
    return "+".join(sorted(set(names))) or None


def step_source(recording: Recording) -> str:
    if recording.source == "script":
        return "tracepipe.step()"
    if recording.source == "optimizer":
        return f"{recording.leader}.step()"
    return f"compiled {recording.leader}()" if recording.source == "compiled" else f"{recording.leader}()"


def run_problems(run: Sequence[Part], settings: Settings) -> list[Problem]:
    problems = [problem for part in run for problem in _part_problems(part, settings)]
    if len({(part.recording.kind, part.recording.warmup, part.recording.steps) for part in run}) > 1:
        message = phrase(
            "The ranks did not all record the same steps, so do not compare or add up their times."
        )
        problems.append(Capturing.RANKS_DIFFER.problem(message))
    return list(dict.fromkeys(problems))


def command_problems(journals: Sequence[Journal], helpers: Sequence[Journal]) -> list[Problem]:
    problems = []
    present = {None} | {journal.rank for journal in journals if best_recordings(journal)}
    lost = [j for j in journals if j.rank not in present or (j.recording and j.steps_seen)]
    if lost:
        message = phrase(
            "These processes were killed or ran no kernel, so their data is missing: {processes}.",
            processes=listing(sorted({j.script if j.rank is None else f"rank {j.rank}" for j in lost})),
        )
        problems.append(Capturing.PROCESS_LOST.problem(message))
    if helpers:
        message = phrase(
            "Processes that used torch but made no steps were left out: {processes}.",
            processes=listing(sorted({journal.script for journal in helpers})),
        )
        problems.append(Capturing.HELPERS_LEFT_OUT.problem(message))
    return problems


def whole_run_problem() -> Problem:
    message = phrase("There were no steps, so the whole run was recorded, set-up and warm-up included.")
    return Capturing.WHOLE_RUN.problem(message)


def _part_problems(part: Part, settings: Settings) -> Iterator[Problem]:
    journal, recording = part.journal, part.recording
    if recording.kind == "own":
        message = phrase(
            "The script ran its own profiler, so what that recorded was stored, with its settings."
        )
        yield Capturing.OWN_PROFILER.problem(message)
    elif not has_steps(recording):
        yield _windowless(journal, recording, settings)
    elif recording.steps < settings.steps:
        message = phrase(
            "Only {steps} of the {wanted} steps asked for were recorded.",
            steps=recording.steps,
            wanted=settings.steps,
        )
        yield Capturing.SHORT_WINDOW.problem(message)
    if recording.kind != "own" and settings.step_on != "none":
        yield from _rare_problems(part, settings)
    if settings.stacks and not recording.stacks and recording.kind == "whole":
        message = phrase("Stacks were not recorded. For those of a whole run, add --step-on none.")
        yield Capturing.NO_STACKS.problem(message)
    if recording.waited:
        message = phrase(
            "The steps replay graphs, so capture waited for the NPU after each one, to tell their kernels "
            "apart. Some of the idle time between steps comes from that."
        )
        yield Capturing.WAITED_BETWEEN_STEPS.problem(message)
    if recording.compiles > 0:
        message = phrase(
            "torch.compile was compiling during the recorded steps (graphs: {count}), which slows "
            "them. Raise --warmup, or keep the input shapes the same.",
            count=recording.compiles,
        )
        yield Capturing.COMPILED_IN_WINDOW.problem(message)
    if journal.backends and not recording.backends and recording.kind != "own":
        message = phrase("The command ran compiled code, but none of it while the profiler was recording.")
        yield Capturing.COMPILED_OUTSIDE_WINDOW.problem(message)
    if journal.raised:
        message = phrase(
            "The script ended with an uncaught {error}, though the command reported success.",
            error=journal.raised,
        )
        yield Capturing.SCRIPT_RAISED.problem(message)
    if journal.own_left_out:
        message = phrase(
            "The script ran its own profiler too many times to store them all. Left out: the last {count}.",
            count=journal.own_left_out,
        )
        yield Capturing.PROFILES_LEFT_OUT.problem(message)
    if recording.device == "cpu" and journal.used_npu:
        message = phrase(
            "The script used an NPU, but torch's profiler sees only the host. Use --profiler torch_npu."
        )
        yield Capturing.HOST_ONLY.problem(message)
    if recording.device == "cpu" and journal.other_threads:
        message = phrase("Modules also ran on other threads, whose CPU operators are not recorded.")
        yield Capturing.OTHER_THREADS.problem(message)


def _rare_problems(part: Part, settings: Settings) -> Iterator[Problem]:
    recordings = part.recordings
    if part.recording.kind == "early":
        message = phrase("The script ended within the warm-up, so its first steps were recorded, cold.")
        yield Capturing.COLD_STEP.problem(message)
    for kind, seen in rare_seen(part.journal).items() if has_steps(part.recording) else ():
        numbers = [number for recording in recordings for number in recording.rare.get(kind, ())]
        if not numbers:
            message = phrase(
                "Seen but not recorded: {kind} (times: {seen}). To record it, add --warmup 0.",
                kind=kind,
                seen=seen,
            )
            yield Capturing.KIND_NOT_RECORDED.problem(message)
            continue
        if numbers == [0] and settings.warmup:
            message = phrase(
                "The {kind} was recorded cold: it was the script's first, so its time may include one-off "
                "set-up. {advice}",
                kind=kind,
                advice=phrase("For a warm one, raise --warmup.")
                if seen > 1
                else phrase("For a warm one, make the script do it twice."),
            )
            yield Capturing.COLD_STEP.problem(message)
        message = phrase(
            "Recorded {recorded} of {seen} {kind} steps and {steps} of {others} ordinary ones. Shares of "
            "time are shares of what was recorded; --steps records more.",
            recorded=len(numbers),
            seen=max(seen, len(numbers)),
            kind=kind,
            steps=part.recording.steps if part.recording.kind != "rare" else 0,
            others=part.journal.steps_seen,
        )
        yield Capturing.KINDS_SAMPLED.problem(message)
    if any(recording.cut_short for recording in recordings):
        message = phrase(
            "Only the first {batches} batches of an evaluation were recorded. For more, raise --steps.",
            batches=BATCHES_PER_STEP * settings.steps,
        )
        yield Capturing.KINDS_SAMPLED.problem(message)


def _windowless(journal: Journal, recording: Recording, settings: Settings) -> Problem:
    if not journal.steps_seen:
        return whole_run_problem()
    if recording.late_start:
        message = phrase(
            "The script ended after step {seen}, and the warm-up alone takes {warmup}. So the time "
            "after compilation was recorded as one piece (steps in it: {steps}). Lower --warmup.",
            seen=journal.steps_seen,
            warmup=settings.warmup,
            steps=recording.steps,
        )
    else:
        message = phrase(
            "The script ended after step {seen}, and the warm-up alone takes {warmup}. So the run was "
            "recorded from its start as one piece, set-up included (steps in it: {steps}). Lower "
            "--warmup.",
            seen=journal.steps_seen,
            warmup=settings.warmup,
            steps=recording.steps,
        )
    return Capturing.TOO_FEW_STEPS.problem(message)
