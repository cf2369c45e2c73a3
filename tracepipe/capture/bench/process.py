"""Runs one job in a process of its own, with a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tracepipe.capture.analyse import last_words
from tracepipe.capture.bench.messages import WORKER_VARIABLE, MeasureJob, SurveyJob, receive, send
from tracepipe.capture.secrets import scrub
from tracepipe.phrases import phrase

CACHE_VARIABLES = (
    "ASCEND_CACHE_PATH",
    "TORCHAIR_CACHE_HOME",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCHINDUCTOR_NPU_EXT_CACHE_DIR",
    "TRITON_CACHE_DIR",
)


@dataclass(frozen=True)
class Ending:
    """The last message that the process sent, if any, and why it ended badly, if it did."""

    message: object
    fault: str | None


def cache_variables(root: Path) -> dict[str, str]:
    folders = {name: root / name.lower() for name in CACHE_VARIABLES}
    for folder in folders.values():
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    return {name: str(folder) for name, folder in folders.items()}


def run_job(job: SurveyJob | MeasureJob, variables: Mapping[str, str], log: Path, timeout_s: float) -> Ending:
    with tempfile.TemporaryDirectory(prefix="tracepipe-") as mailbox:
        question, answer = Path(mailbox, "job"), Path(mailbox, "answer")
        send(job, question)
        status = _run_worker([str(question), str(answer)], variables, log, timeout_s)
        message, failure = receive(answer), receive(answer.with_suffix(".failure"))
    if isinstance(failure, str):
        return Ending(message, failure)
    if status is None:
        return Ending(message, phrase("stopped at the time limit of {seconds:g} s", seconds=timeout_s))
    if status < 0:
        return Ending(message, phrase("killed by a signal: {name}", name=signal.strsignal(-status)))
    if status or message is None:
        words = scrub(last_words(log))
        return Ending(message, phrase("exited with status {status}: {words}", status=status, words=words))
    return Ending(message, None)


def _run_worker(files: list[str], variables: Mapping[str, str], log: Path, timeout_s: float) -> int | None:
    """The exit status, or None past the time limit."""
    # The worker ends itself when this pipe closes, so it cannot outlive us and keep the device.
    lifeline, held = os.pipe()
    try:
        with log.open("ab") as output:
            worker = subprocess.Popen(
                [sys.executable, "-u", "-m", "tracepipe.capture.bench.worker", *files, str(lifeline)],
                env={**os.environ, **variables, WORKER_VARIABLE: "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        try:
            return worker.wait(timeout_s)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # Compile workers are in its group, and must not run on into the next measurement.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
    finally:
        os.close(lifeline)
        os.close(held)
