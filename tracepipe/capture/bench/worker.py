"""The measured process: `python -m tracepipe.capture.bench.worker JOB ANSWER`.

This module and those that it imports late are the only ones that import torch.
"""

from __future__ import annotations

import faulthandler
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tracepipe.capture.bench.messages import MeasureJob, Outcome, Survey, SurveyJob, receive, send
from tracepipe.errors import TracepipeError


def main(job_file: str, answer_file: str) -> int:
    faulthandler.enable()
    job, answer = receive(Path(job_file)), Path(answer_file)
    assert isinstance(job, (SurveyJob, MeasureJob))
    # `-m` put the working folder first. In a checkout of torch_npu, that hides the installed package.
    if sys.path[0] == os.getcwd() and not getattr(sys.flags, "safe_path", False):
        del sys.path[0]
    sys.argv[:] = [str(job.source.file)]
    try:
        _import_torch()
        for message in [_survey(job)] if isinstance(job, SurveyJob) else _measure(job):
            send(message, answer)
    except Exception as error:
        traceback.print_exc()
        send(_failure(error), answer.with_suffix(".failure"))
        return 1
    return 0


def _import_torch() -> None:
    try:
        import torch  # noqa: F401
    except Exception as error:
        advice = (
            "Install torch there" if getattr(error, "name", None) == "torch" else "Run `tracepipe doctor`"
        )
        raise TracepipeError(f"{sys.executable} cannot import torch: {error}. {advice}") from error


def _failure(error: Exception) -> str:
    if isinstance(error, TracepipeError):
        message: str = error.args[0]
        return message
    from tracepipe.capture.bench.workload import one_line

    return one_line(error)


def _survey(job: SurveyJob) -> Survey:
    from tracepipe.capture.bench import selection, workload
    from tracepipe.capture.bench.profiling import process_environment

    device = selection.choose_device(job.device)
    try:
        module = workload.load(job.source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == str(job.source.file)), 1)
        raise TracepipeError(
            f"line {line}: {workload.one_line(error)}. The file must import without an error"
        ) from error
    reasons = {backend.name: selection.why_unavailable(backend, device) for backend in job.backends}
    unavailable = {name: reason for name, reason in reasons.items() if reason}
    return Survey(device, workload.functions(module, job.source), unavailable, process_environment(device))


def _measure(job: MeasureJob) -> Iterator[Outcome]:
    from tracepipe.capture.bench import profiling, selection
    from tracepipe.capture.bench.protocol import TimingPass

    selection.choose_device(job.device)
    timing_pass = TimingPass(job)
    measurement = timing_pass.run()
    outcome = Outcome(measurement, tuple(timing_pass.problems), profiling.process_environment(job.device))
    yield outcome
    if job.settings.profile:
        settings = profiling.profiler_pass(timing_pass, job)
        yield replace(outcome, environment={**outcome.environment, **settings}, profiled=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
