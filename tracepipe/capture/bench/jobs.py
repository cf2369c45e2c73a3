"""Runs one job in a process of its own, with a time limit."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.bench.messages import WORKER_VARIABLE, MeasureJob, SurveyJob, receive, send
from tracepipe.capture.logs import last_words
from tracepipe.phrases import phrase
from tracepipe.processes import janitor_on_duty, run_apart
from tracepipe.secrets import scrub

CACHE_VARIABLES = (
    "ASCEND_CACHE_PATH",
    "TORCHAIR_CACHE_HOME",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCHINDUCTOR_NPU_EXT_CACHE_DIR",
    "TRITON_CACHE_DIR",
)


class Ending(Struct, frozen=True):
    """The last message that the process sent, if any, and why it ended badly, if it did."""

    message: object
    fault: str | None


def cache_variables(root: Path) -> dict[str, str]:
    folders = {name: root / name.lower() for name in CACHE_VARIABLES}
    for folder in folders.values():
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    return {name: str(folder) for name, folder in folders.items()}


def run_job(job: SurveyJob | MeasureJob, variables: Mapping[str, str], log: Path, timeout_s: float) -> Ending:
    # The worker must not outlive us and keep the device.
    with janitor_on_duty(grace_s=0) as janitor:
        question, answer = janitor.folder / "job", janitor.folder / "answer"
        send(job, question)
        command = [sys.executable, "-u", "-m", "tracepipe.capture.bench.worker", str(question), str(answer)]
        variables = {**os.environ, **variables, WORKER_VARIABLE: "1"}
        status = run_apart(command, log, timeout_s, variables, janitor=janitor)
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
