"""`msprof op` as the launcher: it replays each kernel alone, and reads the counters of every core."""

from __future__ import annotations

from pathlib import Path

from tracepipe.capture.logs import last_words
from tracepipe.capture.msprof import MSPROF_LOG
from tracepipe.capture.options import Options
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing, Problem
from tracepipe.readers import launch_folders

# By itself it measures the first kernel alone, which often only makes an input.
_DEFAULTS = {"--kernel-name": "*", "--launch-count": "50"}


def _chosen(options: Options) -> dict[str, str]:
    chosen = dict(_DEFAULTS)
    if options.counters:
        chosen["--aic-metrics"] = "BasicInfo" if options.counters == "none" else options.counters
    if options.warmup is not None:
        chosen["--warm-up"] = str(options.warmup)
    chosen.update(flag.partition("=")[::2] for flag in options.msprof_flags)
    return chosen


def flags(options: Options) -> list[str]:
    return [f"{name}={value}" for name, value in _chosen(options).items()]


def launcher(options: Options, folder: Path) -> list[str]:
    # It asks for a folder that only its owner can write in.
    folder.chmod(folder.stat().st_mode & ~0o022)
    return ["msprof", "op", f"--output={folder}", *flags(options)]


def check(folder: Path, options: Options, overdue: bool) -> list[Problem]:
    """Checks the files that msprof op left, since it reports success whatever happened."""
    log, chosen = folder / MSPROF_LOG, _chosen(options)
    if overdue:
        raise TracepipeError(
            f"{folder}: msprof op's parsing was stopped after {options.parse_timeout_s:g} s. "
            "Raise --parse-timeout, or lower --msprof-flag=--launch-count."
        )
    launches = launch_folders.tables(launch_folders.below(folder), launch_folders.BASIC_INFO)
    if not launches:
        raise TracepipeError(
            f"msprof op measured no kernel: {last_words(log)}\nCheck that the command launches one on the AI "
            f"Cores whose name begins as --kernel-name={chosen['--kernel-name']} says. See {log}."
        )
    problems = []
    if chosen["--kernel-name"] == "*":
        message = phrase(
            "Kernels of any name were measured, those that only make inputs included. For yours alone, add "
            "--msprof-flag=--kernel-name=PREFIX."
        )
        problems.append(Capturing.WHOLE_RUN.problem(message))
    if chosen["--launch-count"].isdigit() and len(launches) >= int(chosen["--launch-count"]):
        message = phrase(
            "msprof op reached its limit of {count} launch(es), and measured no later one. For more, add "
            "--msprof-flag=--launch-count=N, up to 5000.",
            count=chosen["--launch-count"],
        )
        problems.append(Capturing.LAUNCH_LIMIT.problem(message))
    return problems
