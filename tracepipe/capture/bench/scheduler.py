"""Runs every case under every backend, one process at a time, and stores each result as it comes."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.capture.analyse import analyse
from tracepipe.capture.bench.backends import NPU_BACKEND_VARIABLE, Backend
from tracepipe.capture.bench.jobs import CACHE_VARIABLES, cache_variables, run_job
from tracepipe.capture.bench.messages import MeasureJob, Outcome, Settings
from tracepipe.capture.bench.plan import Plan
from tracepipe.capture.folders import RawFolder, default_parent
from tracepipe.capture.logs import tail
from tracepipe.capture.provenance import (
    checked_repos,
    code_environment,
    head_commit,
    machine_environment,
    variable_environment,
)
from tracepipe.capture.runfile import write_run_file
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing, Problem
from tracepipe.records import Filing, Measurement, Run

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog

LOG = "bench.log"
PROFILE = "profile"
_NOT_RECORDED = {f"env.{name}" for name in (*CACHE_VARIABLES, NPU_BACKEND_VARIABLE)}


class Turn(Struct, frozen=True):
    """One process's work. Repeat 0 fills the caches of a warm bench, and is not kept unless it fails."""

    case: str
    backend: Backend
    repeat: int


def turns(case: str, backends: Sequence[Backend], settings: Settings) -> Iterator[Turn]:
    """Each round starts one backend further on, so that drift and order favour none of them."""
    if settings.cache == "warm":
        yield from (Turn(case, backend, 0) for backend in backends)
    for round_ in range(settings.repeat):
        first = round_ % len(backends)
        yield from (Turn(case, backend, round_ + 1) for backend in [*backends[first:], *backends[:first]])


class Scheduler:
    def __init__(
        self,
        store: Catalog,
        plan: Plan,
        filing: Filing,
        repos: Sequence[Path],
        progress: Callable[[str], None],
    ) -> None:
        self._store, self._plan, self._progress = store, plan, progress
        repos = checked_repos(repos)
        commit = filing.commit or head_commit(repos[0])
        self._filing = replace(filing, label=filing.label or plan.source.file.stem, commit=commit)
        self._raw = default_parent(store.local_root)
        self._machine = machine_environment(repos) | code_environment(repos, [str(plan.source.file)])
        self._workload_hash = hashlib.sha256(plan.source.file.read_bytes()).hexdigest()[:16]

    def runs(self) -> Iterator[Run]:
        """Yields each run once it is stored. A backend that fails on a case is not tried on it again."""
        plan = self._plan
        for case in plan.functions:
            given_up: set[str] = set()
            # Not below the store: Inductor's build commands break on some paths, and a store may be remote.
            with tempfile.TemporaryDirectory(prefix="tracepipe-cache-", ignore_cleanup_errors=True) as caches:
                for order, turn in enumerate(turns(case, plan.backends, plan.settings)):
                    if turn.backend.name in given_up:
                        continue
                    name = f"{case[:20]}-{turn.backend.name}"
                    raw = RawFolder.create(self._raw, name, ascend=plan.device == "npu")
                    cache = Path(caches, str(plan.backends.index(turn.backend)))
                    try:
                        outcome = self._measure(turn, raw, cache)
                    finally:
                        raw.bring_home()
                    if outcome.measurement.status != "ok":
                        given_up.add(turn.backend.name)
                    elif turn.repeat == 0:
                        shutil.rmtree(raw.home)
                        continue
                    yield self._keep(turn, order, raw.home, outcome)

    def _measure(self, turn: Turn, raw: RawFolder, cache: Path) -> Outcome:
        plan, backend, log = self._plan, turn.backend, raw.work / LOG
        if reason := plan.unavailable.get(backend.name):
            self._progress(f"{turn.case}, {backend.name}: unavailable: {reason}")
            problem = Capturing.BACKEND_UNAVAILABLE.problem(phrase("Unavailable: {reason}.", reason=reason))
            return Outcome(Measurement("unavailable", reason), (problem,))
        round_ = f"repeat {turn.repeat} of {plan.settings.repeat}" if turn.repeat else "filling the caches"
        self._progress(f"{turn.case}, {backend.name} on {plan.device}: {round_}")
        settings = replace(plan.settings, profile=bool(turn.repeat))
        job = MeasureJob(
            plan.source, plan.functions[turn.case], plan.device, backend, settings, raw.work / PROFILE
        )
        if settings.cache == "cold":
            cache = cache.with_name(f"{cache.name}-{turn.repeat}")
        ending = run_job(
            job, cache_variables(cache) | backend.variables(plan.device), log, settings.timeout_s
        )
        if settings.cache == "cold":
            shutil.rmtree(cache, ignore_errors=True)
        if isinstance(ending.message, Outcome):
            return (
                self._with_profile(ending.message, ending.fault, job, raw.home / LOG)
                if turn.repeat
                else ending.message
            )
        self._progress(f"{turn.case}, {backend.name}: failed: {ending.fault}")
        message = phrase("Failed: {fault}. See {log}", fault=ending.fault, log=str(raw.home / LOG))
        measurement = Measurement("failed", ending.fault, details={"log_tail": tail(log)})
        return Outcome(measurement, (Capturing.BACKEND_FAILED.problem(message),))

    def _with_profile(self, outcome: Outcome, fault: str | None, job: MeasureJob, log: Path) -> Outcome:
        """Parses the profile. If profiling failed, the outcome keeps its latencies and gains a problem."""
        if not outcome.profiled:
            # Part of a profile would read as fewer kernels.
            shutil.rmtree(job.profile_folder, ignore_errors=True)
            message = phrase(
                "No kernel figures: the profiler pass failed: {fault}. See {log}", fault=fault, log=str(log)
            )
            return _with_problem(outcome, Capturing.PROFILE_FAILED.problem(message))
        try:
            analyse(job.profile_folder, sys.executable, job.settings.timeout_s)
        except TracepipeError as error:
            return _with_problem(outcome, Capturing.PROFILE_FAILED.problem(str(error)))
        return outcome

    def _keep(self, turn: Turn, order: int, folder: Path, outcome: Outcome) -> Run:
        from tracepipe.ingest.ingest import ingest

        log = folder / LOG
        details = {
            **outcome.measurement.details,
            "repeat": turn.repeat,
            "order": order,
            "workload_sha256": self._workload_hash,
            "log": str(log) if log.exists() else None,
        }
        measurement = replace(outcome.measurement, details=details)
        filing = replace(self._filing, backend=turn.backend.name, case=turn.case)
        write_run_file(folder, filing, self._environment(turn, outcome), outcome.problems, measurement)
        result = ingest(self._store, [folder])
        if len(result.runs) != 1:
            causes = (
                "; ".join(refusal.message for refusal in result.refused)
                or f"it holds {len(result.runs)} runs"
            )
            raise TracepipeError(f"{folder}: cannot store the result: {causes}")
        for refusal in result.refused:
            self._progress(f"Warning: no kernel figures: {refusal.message}")
        for note in result.notes():
            self._progress(note)
        return result.runs[0]

    def _environment(self, turn: Turn, outcome: Outcome) -> dict[str, str]:
        plan = self._plan
        found = {
            **self._machine,
            **plan.environment,
            **variable_environment(turn.backend.env),
            **outcome.environment,
            "compile_backend": turn.backend.name,
            "warmup": str(plan.settings.warmup),
            "steps": str(plan.settings.steps),
            "cache": plan.settings.cache,
            "command": shlex.join(["tracepipe", "bench", plan.source.file.name, "--case", turn.case]),
        }
        return {key: value for key, value in found.items() if key not in _NOT_RECORDED}


def _with_problem(outcome: Outcome, problem: Problem) -> Outcome:
    return replace(outcome, problems=(*outcome.problems, problem))
