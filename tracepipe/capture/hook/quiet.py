"""Keeps the profilers' chatter out of the command's own output, and loses nothing else."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from .journal import append_log

_KINETO_PREFIXES = (b"USDT:", b"STAGE:")


class _Diverted:
    """A stream that holds back what one thread writes."""

    def __init__(self, stream: Any, held: list[str]) -> None:
        self.stream = stream
        self.held = held
        self.thread: int | None = threading.get_ident()

    def write(self, text: str) -> Any:
        if threading.get_ident() != self.thread:
            return self.stream.write(text)
        self.held.append(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextlib.contextmanager
def printed_to(log: str) -> Iterator[list[str]]:
    """For torch_npu, which prints its warnings and errors on standard output. Yields what was printed."""
    held: list[str] = []
    diverted: Any = _Diverted(sys.stdout, held)
    try:
        with contextlib.redirect_stdout(diverted), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield held
    finally:
        diverted.thread = None
        append_log(log, "".join(held))


@contextlib.contextmanager
def without_kineto_lines() -> Iterator[None]:
    """Filters out the lines with which Kineto announces each start and stop, from C++ on descriptor 2."""
    try:
        real = os.dup(2)
    except OSError:
        yield
        return
    with open(real, "wb") as stream, tempfile.TemporaryFile() as held, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real, 2)
            held.seek(0)
            stream.writelines(line for line in held if not line.startswith(_KINETO_PREFIXES))
