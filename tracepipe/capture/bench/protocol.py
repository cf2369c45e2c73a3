"""The timing pass: the first calls, the steady state beside eager, then further calls. No profiler runs."""

from __future__ import annotations

import gc
import importlib
import statistics
import time
import traceback
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import torch

from tracepipe.capture.bench import selection, workload
from tracepipe.capture.bench.compiles import Compiles, graph_count
from tracepipe.capture.bench.messages import MeasureJob
from tracepipe.capture.bench.referee import Referee, finite
from tracepipe.capture.bench.runner import Runner
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing, Problem
from tracepipe.records import Measurement

# Calls that one side makes in a row. It is enough that the median call finds the caches warm.
CALLS_PER_TURN = 5
# An interquartile range above this share of the median.
NOISY = 0.5


class TimingPass:
    """Times the backend (`subject`) beside eager. Each has its own copy of the workload, built from the same seed."""

    def __init__(self, job: MeasureJob) -> None:
        self.job = job
        self.problems: list[Problem] = []
        self._compiles: Compiles | None = None
        module = workload.load(job.source)
        self._eager = self._build(module)
        self.subject = self._build(workload.reload(job.source, module))
        instance, settings = self.subject.instance, job.settings
        if isinstance(instance.function, torch.nn.Module) and not instance.function.training:
            torch.set_grad_enabled(False)
        self._grad_enabled = torch.is_grad_enabled()
        self._referee = Referee(
            instance.rtol if settings.rtol is None else settings.rtol,
            instance.atol if settings.atol is None else settings.atol,
        )

    def run(self) -> Measurement:
        job, eager, subject = self.job, self._eager, self.subject
        expected = eager.observe(eager.instance.args)
        eager.overwritten = subject.overwritten = expected.written
        self._check_eager_is_eager()

        setup_us = self._compile({})
        subject.restore_inputs()
        first = subject.observe(subject.instance.args)
        first_call_us = setup_us + first.elapsed_us
        self._referee.judge(phrase("The first call"), first, expected)
        # Collecting a compiler's garbage takes longer than many calls.
        gc.collect()
        eager.time_calls(job.settings.warmup)
        warmup_times = subject.time_calls(job.settings.warmup)
        earlier = self._recompiles()
        eager_times, steady_times = self._timed_loop()
        timed_recompiles = self._recompiles(after=earlier)
        self._check_steady_state()
        selection.verify(job.backend, job.device, self._compiles.graphs() if self._compiles else 0)
        if job.backend.is_eager:
            # One figure, not two that differ by noise. The first call of all pays for lazy set-up.
            eager_times, first_call_us = steady_times, expected.elapsed_us

        details = {
            "device": job.device,
            "synchronisation": _synchronisation(job.device),
            "grad_enabled": self._grad_enabled,
            "cache": job.settings.cache,
            "warmup_us": warmup_times,
            "eager_quartiles_us": _quartiles(eager_times),
            "steady_quartiles_us": _quartiles(steady_times),
            "timed_recompiles": None if timed_recompiles is None else len(timed_recompiles),
            **self._compile_counts(),
        }
        if deprecation := selection.deprecation(job.backend, job.device):
            self._warn(Capturing.BACKEND_DEPRECATED, deprecation)
        self._warn_of_compiles(timed_recompiles)
        self._warn_if_noisy(eager_times, steady_times)
        details["calls"] = [self._further_call(name) for name in subject.instance.calls]
        details["recompile_reasons"] = recompiles = self._recompiles()
        self.problems[:0] = self._referee.problems()
        verdict = self._referee.verdict()
        eager_us, steady_us = statistics.median(eager_times), statistics.median(steady_times)
        return Measurement(
            eager_us=eager_us,
            first_call_us=first_call_us,
            steady_us=steady_us,
            speedup=None if verdict.get("correct") is False else eager_us / steady_us,
            recompiles=None if recompiles is None else len(recompiles),
            details=details,
            **verdict,
        )

    def rebuild(self, options: Mapping[str, Any]) -> None:
        """Builds, compiles and warms up the subject afresh, with further compile `options`."""
        if self._compiles:
            torch._dynamo.reset()
        torch.set_grad_enabled(True)
        module = workload.reload(self.job.source, self.subject.instance.module)
        overwritten = self.subject.overwritten
        self.subject = self._eager = self._build(module)
        self.subject.overwritten = overwritten
        torch.set_grad_enabled(self._grad_enabled)
        self._compile(options)
        self.subject.time_calls(1 + self.job.settings.warmup)

    def _timed_loop(self) -> tuple[list[float], list[float]]:
        """Times the two sides alternately, or the later one would gain from a warmer allocator and a faster chip."""
        eager_times, steady_times, steps = [], [], self.job.settings.steps
        for done in range(0, steps, CALLS_PER_TURN):
            count = min(CALLS_PER_TURN, steps - done)
            eager_times += self._eager.time_calls(count)
            steady_times += self.subject.time_calls(count)
        return eager_times, steady_times

    def _build(self, module: ModuleType) -> Runner:
        return Runner(workload.build(module, self.job.function, self.job.device), self.job.device)

    def _compile(self, further_options: Mapping[str, Any]) -> float:
        """The microseconds spent in torch.compile itself, where some backends set themselves up."""
        if self.job.backend.is_eager:
            return 0.0
        # With errors suppressed, a backend that fails would be timed as eager.
        importlib.import_module("torch._dynamo").config.suppress_errors = False
        self._compiles = Compiles()
        instance = self.subject.instance
        options = {**(instance.compile.get("options") or {}), **further_options}
        if options.get("guard_filter_fn"):
            options["guard_filter_fn"] = self._compiles.counting(options["guard_filter_fn"])
        start = time.perf_counter_ns()
        own = {**instance.compile, "options": options}
        keywords = selection.compile_keywords(self.job.backend, own, instance.module)
        self.subject.function = torch.compile(instance.function, **keywords)
        return (time.perf_counter_ns() - start) / 1000

    def _check_eager_is_eager(self) -> None:
        if not graph_count():
            return
        if hasattr(self._eager.function, "get_compiler_config"):
            raise TracepipeError(phrase("the callable is compiled already. Return it without torch.compile"))
        self._warn(
            Capturing.EAGER_COMPILES,
            phrase("The workload calls torch.compile itself, so its eager time includes compiled code."),
        )

    def _check_steady_state(self) -> None:
        """Checks one more call after the timed ones, since a backend that replays graphs runs the first differently."""
        self._eager.adopt_state(self.subject)
        seen = []
        for runner in (self._eager, self.subject):
            runner.restore_inputs()
            seen.append(runner.observe(runner.instance.args))
        self._referee.judge(phrase("The call after the timed loop"), seen[1], seen[0])

    def _further_call(self, name: str) -> dict[str, Any]:
        eager, subject, call = self._eager, self.subject, phrase("Call {name!r}", name=name)
        eager.adopt_state(subject)
        eager.restore_inputs()
        expected = eager.observe(eager.instance.further_args(name))
        earlier = self._recompiles()
        subject.restore_inputs()
        args, elapsed_us = subject.instance.further_args(name), None
        try:
            actual = subject.observe(args)
        except Exception as error:
            # If a filter dropped a guard, a graph may be run on input that it cannot take.
            traceback.print_exc()
            check = self._referee.raised(call, workload.one_line(error))
        else:
            check, elapsed_us = self._referee.judge(call, actual, expected), actual.elapsed_us
        reasons = self._recompiles(after=earlier)
        self._warn_if_abandoned()
        return {
            "name": name,
            "time_us": elapsed_us,
            "eager_us": expected.elapsed_us,
            "recompiled": None if reasons is None else bool(reasons),
            "reason": reasons[0] if reasons else None,
            "correct": not check.fault if check.compared or check.fault else None,
            "max_abs_diff": finite(check.largest) if check.compared else None,
        }

    def _recompiles(self, after: list[str] | None = None) -> list[str] | None:
        reasons = self._compiles.recompiles() if self._compiles else []
        return None if reasons is None else reasons[len(after or ()) :]

    def _compile_counts(self) -> dict[str, Any]:
        compiles = self._compiles
        if compiles is None:
            return {"graphs": 0, "graph_breaks": 0, "guards": 0}
        breaks = compiles.graph_breaks()
        return {
            "graphs": compiles.graphs(),
            "graph_breaks": sum(breaks.values()),
            "graph_break_reasons": list(breaks),
            "guards": compiles.guards(),
            "cache_hits": compiles.inductor("fxgraph_cache_hit"),
            "cache_misses": compiles.inductor("fxgraph_cache_miss"),
        }

    def _warn_of_compiles(self, timed_recompiles: list[str] | None) -> None:
        if timed_recompiles:
            message = phrase(
                "Recompiles inside the timed loop: {count}, so this is no steady state. Cause: {reason}",
                count=len(timed_recompiles),
                reason=timed_recompiles[0],
            )
            self._warn(Capturing.TIMED_RECOMPILE, message)
        self._warn_if_abandoned()
        if self._compiles and (skipped := self._compiles.inductor("cudagraph_skips")):
            self._warn(
                Capturing.REPLAY_SKIPPED,
                phrase(
                    "Some graphs ({count}) could not be captured for replay, so they ran in the usual way.",
                    count=skipped,
                ),
            )
        if self._compiles and self.job.settings.cache == "cold" and self._compiles.starts_with_cache_hit():
            self._warn(
                Capturing.CACHE_NOT_COLD,
                phrase(
                    "The first call found its graph in a cache, so its time leaves out some of the compiling."
                ),
            )

    def _warn_if_noisy(self, *samples: list[float]) -> None:
        for times in samples:
            low, high = _quartiles(times) or (0, 0)
            if high - low > NOISY * statistics.median(times):
                message = phrase("The timed calls vary widely. Is something else using this machine?")
                self._warn(Capturing.NOISY_TIMING, message)

    def _warn_if_abandoned(self) -> None:
        if self._compiles and (reason := self._compiles.gave_up()):
            message = phrase(
                "Dynamo stopped recompiling, so part of the workload then ran eagerly. Cause: {reason}",
                reason=reason,
            )
            self._warn(Capturing.RECOMPILE_LIMIT, message)

    def _warn(self, code: Capturing, message: str) -> None:
        if all(problem.code != code for problem in self.problems):
            self.problems.append(code.problem(message))


def _synchronisation(device: str) -> str:
    if device == "cpu":
        return "none (CPU calls are synchronous)"
    return f"torch.{device}.synchronize() before and after each call"


def _quartiles(times: list[float]) -> list[float] | None:
    return statistics.quantiles(times, n=4, method="inclusive")[::2] if len(times) > 1 else None
