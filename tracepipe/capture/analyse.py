"""Turns a profiler's raw output into tables, in a separate process with a time limit.

torch_npu's parser fails in a daemon process and at exit, waits for ever when msprof exports nothing, and
exits with 0 when it fails. So it runs apart, and is judged by the files it leaves.
"""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.logs import last_words, read_log
from tracepipe.errors import TracepipeError
from tracepipe.processes import run_apart

PARSE_LOG = "parse.log"
PARSED = "ASCEND_PROFILER_OUTPUT"
_DONE = "analyse.done"
# Without one of these messages, a capture with no kernel table was parsed, and simply has no kernels.
_GAVE_UP = re.compile("Failed to export|run failed|has not run successfully")

# The default number of workers is half the cores, which is none on a machine with one.
_PROGRAM = """\
import os, sys
sys.path[:] = filter(None, sys.path)
from torch_npu.profiler.profiler import analyse
for path in sys.argv[1:]:
    analyse(path, max_process_number=max(1, (os.cpu_count() or 1) // 2))
"""


class Parse(Struct, frozen=True):
    status: int
    output: str

    @property
    def was_killed(self) -> bool:
        """Whether a worker was killed, as for lack of memory. That leaves half the files, and still an exit
        status of 0.
        """
        begun, ended = map(self.output.count, ("Start parsing profiling data", "All profiling data parsed"))
        return self.status < 0 or begun > ended or "[KernelViewParser] run failed" in self.output


def analyse(folder: Path, python: str, timeout_s: float, variables: Mapping[str, str] | None = None) -> None:
    """Parses, with `python`'s torch_npu, each capture below `folder` that has not been parsed to the end."""
    waiting = [c for c in raw_captures(folder) if not (has_kernels(c) and is_parsed(c))]
    if not waiting:
        return
    # Given a parent, the vendor parses its captures side by side, but wipes any that were parsed before.
    parents = {capture.parent for capture in waiting}
    whole = all(capture in waiting for parent in parents for capture in raw_captures(parent))
    paths = [str(path.resolve()) for path in (sorted(parents) if whole else waiting)]
    call = f"from torch_npu.profiler.profiler import analyse; analyse({paths[0]!r})"
    retry = shlex.join([python, "-c", call])
    try:
        parse = run_parser([python, "-u", "-c", _PROGRAM, *paths], folder, timeout_s, retry, variables)
        if parse.was_killed:
            in_turn = [str(capture.resolve()) for capture in waiting]  # One at a time takes less memory.
            parse = run_parser([python, "-u", "-c", _PROGRAM, *in_turn], folder, timeout_s, retry, variables)
    except (TracepipeError, KeyboardInterrupt):
        _discard_output(waiting)
        raise
    complained = _GAVE_UP.search(parse.output)
    unparsed = [c for c in waiting if not (c / PARSED).is_dir() or (complained and not has_kernels(c))]
    if parse.status or parse.was_killed or unparsed:
        cause = last_words(folder / PARSE_LOG)
        if parse.was_killed:
            cause = f"its parser stopped midway twice, perhaps for want of memory. It last said: {cause}"
            _discard_output(waiting)
        raise TracepipeError(
            f"{folder}: torch_npu could not parse the capture: {cause}\n"
            f"See {folder / PARSE_LOG}. The raw data is kept; to parse it again, run\n  {retry}"
        )
    for capture in waiting:
        mark_parsed(capture)


def is_parsed(capture: Path) -> bool:
    return (capture / PARSED / _DONE).exists()


def mark_parsed(capture: Path) -> None:
    """Writes the marker of a finished parse, which not every release of torch_npu does itself."""
    (capture / PARSED / _DONE).touch()


def _discard_output(captures: Sequence[Path]) -> None:
    """Deletes partial output, since half a table would look like fewer kernels, and so like a speed-up."""
    for capture in captures:
        shutil.rmtree(capture / PARSED, ignore_errors=True)


def raw_captures(folder: Path) -> list[Path]:
    return sorted(path for path in [folder, *folder.rglob("*_ascend_pt")] if _is_capture(path))


def run_parser(
    command: Sequence[str],
    folder: Path,
    timeout_s: float,
    retry: str,
    variables: Mapping[str, str] | None = None,
) -> Parse:
    """Runs a vendor's parser, and adds its output to `folder`'s log."""
    earlier = len(read_log(folder / PARSE_LOG))
    try:
        status = run_apart(command, folder / PARSE_LOG, timeout_s, variables)
    except OSError as error:
        raise TracepipeError(
            f"{command[0]}: cannot run it to parse {folder}: {error.strerror}. "
            f"The raw data is kept; to parse it, run\n  {retry}"
        ) from None
    if status is None:
        raise TracepipeError(
            f"{folder}: parsing was stopped after {timeout_s:g} s; see {folder / PARSE_LOG}. "
            f"The raw data is kept; to parse it with no limit, run\n  {retry}"
        )
    return Parse(status, read_log(folder / PARSE_LOG)[earlier:])


def _is_capture(path: Path) -> bool:
    return path.name.endswith("_ascend_pt") and path.is_dir()


def has_kernels(capture: Path) -> bool:
    return any(any((capture / PARSED).glob(name)) for name in ("kernel_details.csv", "ascend_pytorch*.db"))
