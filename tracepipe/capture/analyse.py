"""Turns a profiler's raw output into tables, in a separate process with a time limit.

torch_npu's parser fails in a daemon process and at exit, waits for ever when msprof exports nothing, and
exits with 0 when it fails. So it runs apart, and is judged by the files it leaves.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracepipe.errors import TracepipeError

PARSE_LOG = "parse.log"
PARSED = "ASCEND_PROFILER_OUTPUT"
# Without one of these, a capture with no kernel table was parsed and has no kernels.
_GAVE_UP = re.compile("Failed to export|run failed|has not run successfully")

# The default number of workers is half the cores, which is none on a machine with one.
_PROGRAM = """\
import os, sys
sys.path[:] = filter(None, sys.path)
from torch_npu.profiler.profiler import analyse
for path in sys.argv[1:]:
    analyse(path, max_process_number=max(1, (os.cpu_count() or 1) // 2))
"""


def analyse(folder: Path, python: str, timeout_s: float, variables: Mapping[str, str] | None = None) -> None:
    """Parses, with `python`'s torch_npu, each capture below `folder` that has no kernel table yet."""
    waiting = [capture for capture in raw_captures(folder) if not _has_kernels(capture)]
    if not waiting:
        return
    # Given a parent, the vendor parses its captures side by side, but wipes any that were parsed before.
    parents = {capture.parent for capture in waiting}
    whole = all(capture in waiting for parent in parents for capture in raw_captures(parent))
    paths = [str(path.resolve()) for path in (sorted(parents) if whole else waiting)]
    call = f"from torch_npu.profiler.profiler import analyse; analyse({paths[0]!r})"
    retry = shlex.join([python, "-c", call])
    status = run_parser([python, "-c", _PROGRAM, *paths], folder, timeout_s, retry, variables)
    complained = _GAVE_UP.search((folder / PARSE_LOG).read_text(encoding="utf-8", errors="replace"))
    unparsed = [c for c in waiting if not (c / PARSED).is_dir() or (complained and not _has_kernels(c))]
    if status or unparsed:
        raise TracepipeError(
            f"{folder}: torch_npu could not parse the capture: {last_words(folder / PARSE_LOG)}\n"
            f"See {folder / PARSE_LOG}. The raw data is kept; to parse it again, run\n  {retry}"
        )


def raw_captures(folder: Path) -> list[Path]:
    return sorted(path for path in [folder, *folder.rglob("*_ascend_pt")] if _is_capture(path))


def run_parser(
    command: Sequence[str],
    folder: Path,
    timeout_s: float,
    retry: str,
    variables: Mapping[str, str] | None = None,
) -> int:
    """Runs a vendor's parser with its output in `folder`'s log, and returns its exit status."""
    with (folder / PARSE_LOG).open("ab") as log:
        try:
            parser = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=variables,
                start_new_session=True,
            )
        except OSError as error:
            raise TracepipeError(
                f"{command[0]}: cannot run it to parse {folder}: {error.strerror}. "
                f"The raw data is kept; to parse it, run\n  {retry}"
            ) from None
    try:
        return parser.wait(timeout_s)
    except subprocess.TimeoutExpired:
        raise TracepipeError(
            f"{folder}: parsing was stopped after {timeout_s:g} s; see {folder / PARSE_LOG}. "
            f"The raw data is kept; to parse it with no limit, run\n  {retry}"
        ) from None
    finally:
        if parser.returncode is None:
            # Its workers are in the group that it leads.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(parser.pid, signal.SIGKILL)
            parser.wait()


def last_words(log: Path) -> str:
    """The line of a log most likely to say what went wrong."""
    try:
        lines = [line.strip() for line in log.read_text(encoding="utf-8", errors="replace").splitlines()]
    except OSError:
        lines = []
    # torch_npu ends with a list of the tasks that did not run, which hides the cause.
    errors = [line for line in lines if re.search("ERROR|Error", line) and " Task " not in line]
    return (errors or [line for line in lines if line] or ["it printed nothing"])[-1][:300]


def _is_capture(path: Path) -> bool:
    return path.name.endswith("_ascend_pt") and path.is_dir()


def _has_kernels(capture: Path) -> bool:
    return any(any((capture / PARSED).glob(name)) for name in ("kernel_details.csv", "ascend_pytorch*.db"))
