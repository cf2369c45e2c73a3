"""CANN's msprof as the launcher, for any program."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from tracepipe import processes
from tracepipe.capture import relay
from tracepipe.capture.analyse import PARSE_LOG, run_parser
from tracepipe.capture.logs import last_words, read_log
from tracepipe.capture.options import Options
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing, Problem

MSPROF_LOG = "msprof.log"
_EXPORT_CRASHED = re.compile("exception has occurred in process Export|Export profiling data failed")
_TABLES = ("mindstudio_profiler_output/*.csv", "device_*/summary/*")
_TIMELINES = ("mindstudio_profiler_output/msprof_*.json", "device_*/timeline/*")


def flags(options: Options) -> list[str]:
    """msprof's flags for these options. Level 1 is written `on`, which every release knows."""
    chosen = {"--task-time": "on" if options.level else "l0"}
    if options.counter_group:
        chosen |= {"--ai-core": "on", "--aic-metrics": options.counter_group}
    elif not any(flag.startswith("--aic-") for flag in options.msprof_flags):
        # msprof collects counters unless told not to, even at level 0.
        chosen["--ai-core"] = "off"
    if options.level == 2:
        chosen |= {"--aicpu": "on", "--runtime-api": "on"}
    if options.memory:
        chosen["--task-memory"] = "on"
    chosen.update(flag.partition("=")[::2] for flag in options.msprof_flags)
    return [f"{name}={value}" for name, value in chosen.items()]


def launcher(options: Options, folder: Path) -> list[str]:
    return ["msprof", f"--output={folder}", *flags(options)]


def launch(
    words: list[str], options: Options, folder: Path, notes: Path, variables: Mapping[str, str]
) -> processes.Exit:
    """Runs the command under the launcher `words`, through `relay`. The exit status returned is the command's own."""
    output = os.dup(1)
    os.set_inheritable(output, True)
    order = {
        "command": options.command,
        "folder": str(notes),
        "output": [output, os.fstat(output).st_ino, os.getpid()],
    }
    status_file = notes / relay.STATUS_FILE
    try:
        with (folder / MSPROF_LOG).open("ab") as log:
            outcome = processes.run_attached(
                [*words, sys.executable, "-I", "-S", relay.__file__],
                overdue=processes.after(options.parse_timeout_s, status_file.exists),
                receiver=lambda: None if status_file.exists() else _number(notes / relay.PID_FILE),
                env={**variables, relay.VARIABLE: json.dumps(order)},
                stdout=log,
            )
    finally:
        os.close(output)
    status = _number(status_file)
    if status is None and not outcome.interrupted:
        raise TracepipeError(
            f"msprof ended with status {outcome.status} before the command did: "
            f"{last_words(folder / MSPROF_LOG)}\nSee {folder / MSPROF_LOG}, and run `tracepipe doctor`."
        )
    return replace(outcome, status=(outcome.status or 130) if status is None else status)


def export(folder: Path, options: Options, overdue: bool) -> list[Problem]:
    """msprof exports by itself, but reports success when that fails. What it left undone is tried again.

    One process writes the timeline and another the tables, so either can be there without the other.
    """
    profiles, given = sorted(folder.glob("PROF_*")), dict(flag.split("=", 1) for flag in flags(options))
    if not profiles:
        cause = "the command never used the NPU."
        if delay := given.get("--delay"):
            cause = (
                f"the command ended, or was done with the NPU, before the --delay of {delay} s. Shorten it."
            )
        raise TracepipeError(f"msprof recorded nothing: {cause} See {folder / MSPROF_LOG}.")
    as_database = given.get("--type") == "db"
    tables, timelines = (("msprof_*.db",),) * 2 if as_database else (_TABLES, _TIMELINES)
    crashed = _EXPORT_CRASHED.search(read_log(folder / MSPROF_LOG))
    problems = []
    for profile in profiles:
        command = ["msprof", "--export=on", f"--output={profile}", *["--type=db"] * as_database]
        retry = shlex.join(command)
        if overdue:
            raise TracepipeError(
                f"{folder}: msprof's export was stopped after {options.parse_timeout_s:g} s. "
                f"The raw data is kept; to export it with no limit, run\n  {retry}"
            )
        said = ""
        if crashed or not (_has(profile, tables) and _has(profile, timelines)):
            said = run_parser(command, folder, options.parse_timeout_s, retry).output
        if not any(profile.glob("device_*")):
            continue
        if not _has(profile, tables) or re.search("process Export (summary|db|all)|data failed", said):
            raise TracepipeError(
                f"{profile}: msprof could not export the capture: {last_words(folder / PARSE_LOG)}\n"
                f"The raw data is kept; to export it again, run\n  {retry}"
            )
        if not _has(profile, timelines):
            message = phrase("msprof could not export its timeline, so what the host was doing is not known.")
            problems = [Capturing.HALF_EXPORTED.problem(message)]
    return problems


def executions(folder: Path) -> list[list[Path]]:
    """Profiles with kernels, in groups that share no device. Two on one device ran one after the other."""
    tables = ("mindstudio_profiler_output/op_summary*", "device_*/summary/op_summary*")
    groups: list[tuple[set[str], list[Path]]] = []
    for profile in sorted(folder.glob("PROF_*"), key=lambda path: path.name.split("_")[2:]):
        only_database = not any(profile.glob("mindstudio_profiler_output/*")) and any(profile.glob("*.db"))
        if not only_database and not _has(profile, tables):
            continue
        devices = {path.name for path in profile.glob("device_*")}
        if not groups or groups[-1][0] & devices:
            groups.append((set(), []))
        groups[-1][0].update(devices)
        groups[-1][1].append(profile)
    return [profiles for _, profiles in groups]


def _has(profile: Path, patterns: Iterable[str]) -> bool:
    return any(any(profile.glob(pattern)) for pattern in patterns)


def _number(file: Path) -> int | None:
    return int(file.read_text(encoding="utf-8")) if file.exists() else None
