"""What another program's log says."""

import re
from pathlib import Path

from tracepipe.secrets import scrub

_TAIL_BYTES = 4000


def read_log(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""


def last_words(log: Path) -> str:
    """The line most likely to say what went wrong."""
    lines = [line.strip() for line in read_log(log).splitlines()]
    # torch_npu ends with a list of the tasks that did not run, which hides the cause.
    errors = [line for line in lines if re.search("ERROR|Error", line) and " Task " not in line]
    return (errors or [line for line in lines if line] or ["it printed nothing"])[-1][:300]


def tail(log: Path) -> str:
    """The end of the log, long enough for a traceback, with secrets hidden."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return scrub(file.read().decode("utf-8", "replace"))
