"""Checks a request, and asks one process what the machine and the workload file offer."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.bench.backends import ALL, DEVICES, Backend, load_backends
from tracepipe.capture.bench.jobs import cache_variables, run_job
from tracepipe.capture.bench.messages import WORKER_VARIABLE, Settings, Source, Survey, SurveyJob
from tracepipe.errors import InputError, TracepipeError

# Importing torch from a network disk takes longer than a tight limit meant for one measurement.
_SHORTEST_SURVEY_S = 300


class Plan(Struct, frozen=True):
    """`functions` names each case's function, and `unavailable` each missing backend's reason."""

    source: Source
    settings: Settings
    device: str
    functions: Mapping[str, str]
    backends: Sequence[Backend]
    unavailable: Mapping[str, str]
    environment: Mapping[str, str]


def make_plan(
    source: Source, names: Sequence[str], cases: Sequence[str], files: Sequence[Path], settings: Settings
) -> Plan:
    if os.environ.get(WORKER_VARIABLE):
        raise TracepipeError('it starts a bench when imported. Move that under `if __name__ == "__main__":`')
    _check_settings(settings)
    _check_file(source.file)
    defined = load_backends(files)
    # Any other name may still be one that torch, or the workload file, registers with Dynamo.
    asked = [defined.get(name) or Backend(name, compile=name) for name in dict.fromkeys(names) if name != ALL]
    others = [backend for backend in defined.values() if ALL in names and backend not in asked]
    survey = _survey(SurveyJob(source, settings.device, [*asked, *others]), settings)
    for backend in asked:
        if backend.name not in defined and backend.name in survey.unavailable:
            raise TracepipeError(
                f"Unknown backend {backend.name!r}. Choose from {', '.join(defined)} or {ALL}, "
                "or define it in a --backend-file."
            )
    for case in cases:
        if case not in survey.functions:
            raise TracepipeError(
                f"{source.file}: no case {case!r}. Choose from {', '.join(survey.functions)}."
            )
    backends = [*asked, *(backend for backend in others if backend.name not in survey.unavailable)]
    if not backends:
        raise TracepipeError(f"No backend to run. Name one, such as eager, or {ALL}.")
    functions = {case: survey.functions[case] for case in cases or survey.functions}
    return Plan(source, settings, survey.device, functions, backends, survey.unavailable, survey.environment)


def _check_settings(settings: Settings) -> None:
    for name, least in (("warmup", 0), ("steps", 1), ("repeat", 1)):
        count = getattr(settings, name)
        if not isinstance(count, int) or count < least:
            raise TracepipeError(f"{name} is {count!r}. Give a whole number, {least} or more.")
    for name in ("rtol", "atol"):
        tolerance = getattr(settings, name)
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise TracepipeError(f"{name} is {tolerance!r}. Give a number, zero or more.")
    if not 0 < settings.timeout_s < math.inf:
        raise TracepipeError(f"timeout is {settings.timeout_s!r}. Give a positive number of seconds.")
    for name, choices in (("cache", ("cold", "warm")), ("device", (*DEVICES, None))):
        if getattr(settings, name) not in choices:
            known = ", ".join(filter(None, choices))
            raise TracepipeError(f"{name} is {getattr(settings, name)!r}. Choose from {known}.")


def _check_file(file: Path) -> None:
    try:
        compile(file.read_bytes(), str(file), "exec", dont_inherit=True)
    except OSError as error:
        raise InputError(
            f"{file}: {error.strerror}. Name a Python file that defines workload(device)."
        ) from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}: not valid Python: {error}. Correct it, or name another file.") from None


def _survey(job: SurveyJob, settings: Settings) -> Survey:
    with tempfile.TemporaryDirectory(prefix="tracepipe-", ignore_cleanup_errors=True) as scratch:
        timeout_s = max(settings.timeout_s, _SHORTEST_SURVEY_S)
        ending = run_job(job, cache_variables(Path(scratch)), Path(scratch, "log"), timeout_s)
    if not isinstance(ending.message, Survey):
        raise InputError(f"{job.source.file}: {ending.fault}.")
    return ending.message
