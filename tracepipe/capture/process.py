"""Runs the user's command with its streams untouched, and passes on the signals meant for it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracepipe.errors import TracepipeError

POLL_S = 0.5
GRACE_S = 15
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Outcome:
    """`status` is as a shell gives it: 128 plus the signal for a command that died of one."""

    status: int
    interrupted: bool
    overdue: bool


def run(
    command: Sequence[str],
    overdue: Callable[[], bool],
    receiver: Callable[[], int | None] = lambda: None,
    **popen: Any,
) -> Outcome:
    """Ends the command once `overdue` says so. `receiver` names another process to pass signals to."""
    received: list[int] = []
    family: set[tuple[int, str]] = set()
    ended = False
    try:
        # Descriptors that the shell opened for the command, as in `<(...)`, must reach it.
        child = subprocess.Popen(command, close_fds=False, **popen)
    except OSError as error:
        raise TracepipeError(
            f"{command[0]}: cannot run it: {error.strerror}. Check its first line."
        ) from None

    def pass_on(number: int, _frame: Any) -> None:
        received.append(number)
        if number != signal.SIGINT:
            family.update(_descendants(child.pid))
        if number != signal.SIGINT or not _in_foreground():  # A terminal sends Ctrl-C to the whole job.
            _signal(receiver() or child.pid, number)

    with _handling(pass_on):
        while child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(POLL_S)
            if child.returncode is None and overdue():
                ended = True
                _end({(child.pid, _stat(child.pid)[2]), *_descendants(child.pid)})
                child.kill()
                child.wait()
        # A shell dies of SIGTERM and leaves what it started holding the device.
        _end(family)
    return Outcome(shell_status(child.returncode), bool(received), ended)


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


def after(seconds: float, condition: Callable[[], bool]) -> Callable[[], bool]:
    """True once `condition` has held for that long."""
    since: float | None = None

    def overdue() -> bool:
        nonlocal since
        since = (since or time.monotonic()) if condition() else None
        return since is not None and time.monotonic() - since > seconds

    return overdue


@contextlib.contextmanager
def _handling(handler: Callable[[int, Any], None]) -> Iterator[None]:
    main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _PASSED_ON if main and signal.getsignal(n) != signal.SIG_IGN]
    before = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, earlier in zip(numbers, before, strict=True):
            signal.signal(number, earlier)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _end(processes: set[tuple[int, str]]) -> None:
    """A process is its id and its start time, so that an id used again is left alone."""

    def alive() -> list[int]:
        return [pid for pid, born in processes if (now := _stat(pid))[2] == born and now[0] not in "Z"]

    for pid in alive():
        _signal(pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_S
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in alive():
        _signal(pid, signal.SIGKILL)


def _descendants(root: int) -> set[tuple[int, str]]:
    table = {int(path.name): _stat(int(path.name)) for path in Path("/proc").glob("[0-9]*")}
    found: set[tuple[int, str]] = set()
    parents = {str(root)}
    while parents:
        children = {(pid, born) for pid, (_, parent, born) in table.items() if parent in parents} - found
        found |= children
        parents = {str(pid) for pid, _ in children}
    return found


def _stat(pid: int) -> tuple[str, str, str]:
    """State, parent and start time. A process that is gone reads as a zombie."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return fields[0], fields[1], fields[19]
    except (OSError, IndexError):
        return "Z", "", ""


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
