"""What a command can be profiled with."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, convert

from tracepipe.capture import probe
from tracepipe.capture.options import LAUNCHERS
from tracepipe.capture.provenance import installed_cann
from tracepipe.errors import TracepipeError
from tracepipe.processes import ask

PROBE_TIMEOUT_S = 120
_PYTHON = re.compile(r"python[\d.]*t?")
_WRAPPERS = {"sh", "bash", "dash", "zsh", "ksh", "make", "uv", "poetry", "conda", "micromamba", "pixi"}
# Each hands the device's one profiling channel to something else.
_RIVALS = ("PROFILER_SAMPLECONFIG", "PROFILING_MODE", "PROF_CONFIG_PATH")
_RIVAL_SWITCHES = ("MSMONITOR_USE_DAEMON", "KINETO_USE_DAEMON")


class Package(Struct, frozen=True):
    path: str
    version: str | None = None
    devices: int | None = None
    error: str | None = None


class Interpreter(Struct, frozen=True):
    version: str
    hooked: bool
    packages: Mapping[str, Package]


class Choice(Struct, frozen=True):
    profiler: str
    reason: str


def inspect_python(
    python: str, *, load: bool = False, variables: Mapping[str, str] | None = None
) -> Interpreter | None:
    """Asks an interpreter what it has installed. None if it is missing, hangs, crashes or is older than 3.8."""
    # With -c, as Python would put the file's own folder first on the path.
    source = Path(probe.__file__).read_text(encoding="utf-8")
    done = ask([python, "-c", source, *["load"] * load], PROBE_TIMEOUT_S, variables)
    answer = re.search(f"^{probe.MARK}(.*)".encode(), done.stdout if done else b"", re.MULTILINE)
    return convert(json.loads(answer[1]), Interpreter) if answer else None


def choose(command: Sequence[str], asked: str) -> Choice:
    """Chooses the profiler, and raises if it is missing. Behind a wrapper this is a guess, which the hook corrects."""
    if not shutil.which(command[0]):
        hint = f"python {command[0]}" if command[0].endswith(".py") else "its full path"
        raise TracepipeError(f"{command[0]}: no such command, or it is not executable. Try {hint}.")
    if asked in LAUNCHERS:
        if not shutil.which("msprof"):
            raise TracepipeError(f"The profiler msprof is not on PATH. {source_cann()}")
        return Choice(asked, "as asked")
    direct = _python_of(command[0])
    python = direct or next(filter(None, map(_python_of, command[1:])), None)
    wrapped = python is None and any(map(_is_wrapper, command))
    if wrapped:
        python = shutil.which("python") or shutil.which("python3")
    found = inspect_python(python) if python and (direct or asked == "auto") else None
    choice = Choice(asked, "as asked") if asked != "auto" else _automatic(command[0], python, found, wrapped)
    if direct and found and choice.profiler != "msprof" and choice.profiler not in found.packages:
        package = choice.profiler.replace("_", "-")
        raise TracepipeError(
            f"The profiler {choice.profiler} is not installed for {direct}. Install it with "
            f"`{direct} -m pip install {package}`, or run `tracepipe doctor --python {direct}`."
        )
    return choice


def pick(python: str, found: Interpreter) -> Choice | None:
    """The best profiler for a script run by `python`."""
    if "torch_npu" in found.packages:
        return Choice("torch_npu", f"{python} has torch_npu")
    if "torch" in found.packages:
        return Choice("torch", f"{python} has torch but not torch_npu")
    if shutil.which("msprof"):
        return Choice("msprof", f"{python} has no torch, and msprof is on PATH")
    return None


def rivals(variables: Mapping[str, str]) -> list[str]:
    """Variables that start another Ascend profiler."""
    names = [name for name in _RIVALS if variables.get(name, "").lower() not in ("", "false")]
    return names + [name for name in _RIVAL_SWITCHES if variables.get(name) == "1"]


def source_cann() -> str:
    """The next step for someone whose shell lacks CANN."""
    script = set_env_script()
    return f"Run `source {script}`." if script else "Install the CANN toolkit and source its set_env.sh."


def set_env_script() -> Path | None:
    home = installed_cann()
    scripts = [home / "set_env.sh", home.parent / "set_env.sh"] if home else []
    return next(filter(os.path.isfile, scripts), None)


def _automatic(program: str, python: str | None, found: Interpreter | None, wrapped: bool) -> Choice:
    choice = pick(python, found) if python and found else None
    if wrapped and shutil.which("msprof") and (choice is None or choice.profiler != "torch_npu"):
        return Choice("msprof", f"{program} may run anything, and the python on PATH has no torch_npu")
    if choice:
        return choice
    if wrapped or (python and found is None):
        return Choice("torch", f"msprof is not on PATH, and {program} may start PyTorch")
    if python:
        return Choice("torch", "msprof is not on PATH")
    if shutil.which("msprof"):
        return Choice("msprof", f"{program} is not a Python program")
    raise TracepipeError(
        f"{program} is not a Python program, and the profiler msprof is not on PATH. {source_cann()} "
        "If it starts PyTorch, pass --profiler torch_npu or --profiler torch."
    )


def _python_of(word: str) -> str | None:
    """The Python interpreter that a command word is, or that its #! line names."""
    path = shutil.which(word)
    if path is None:
        return None
    if _PYTHON.fullmatch(os.path.basename(path)):
        return path
    named = [part for part in _first_line(path) if _PYTHON.fullmatch(os.path.basename(part))]
    return shutil.which(named[0]) if named else None


def _is_wrapper(word: str) -> bool:
    path = shutil.which(word)
    return path is not None and (os.path.basename(path) in _WRAPPERS or bool(_first_line(path)))


def _first_line(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            line = file.readline(1024)
    except OSError:
        return []
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
