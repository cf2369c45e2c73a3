"""Runs other programs: for their output, in the background with a log and a time limit, or on the user's terminal."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import TracepipeError
from tracepipe.scratch import scratch_folder

POLL_S = 0.5
GRACE_S = 15
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A shell script that cleans up after tracepipe. Each input line names the running process group, or none. The
# input ends when tracepipe does, even by SIGKILL. It then kills the group's leader at once, so that half a
# run is never stored, and gives the other processes time to exit.
_JANITOR = """
while read -r line; do group=$line; done
if [ -n "$group" ]; then
    kill -s KILL "$group"
    kill -s TERM -- "-$group"
    rm -rf -- "$1"
    left=$2
    while [ "$left" -gt 0 ] && kill -s 0 -- "-$group"; do sleep 0.1; left=$((left - 1)); done
    kill -s KILL -- "-$group"
fi
rm -rf -- "$1"
"""


def ask(
    command: Sequence[str | Path],
    timeout_s: float | None,
    variables: Mapping[str, str] | None = None,
    given: str = "",
) -> subprocess.CompletedProcess[bytes] | None:
    """Runs a command and captures its output. Returns None if it cannot start or times out."""
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        text = given.encode(errors="replace")
        return subprocess.run(command, input=text, capture_output=True, timeout=timeout_s, env=variables)
    return None


class Janitor(Struct, frozen=True):
    """A helper process that removes `folder` and kills the watched process group when tracepipe ends, however
    it ends.
    """

    folder: Path
    pipe: int

    def watch(self, group: int | None) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self.pipe, f"{group or ''}\n".encode())


@contextlib.contextmanager
def janitor_on_duty(grace_s: int = GRACE_S) -> Iterator[Janitor]:
    with scratch_folder() as folder:
        command = ["sh", "-c", _JANITOR, "tracepipe-janitor", str(folder.resolve()), str(grace_s * 10)]
        with _start_apart(command, subprocess.PIPE, subprocess.DEVNULL) as shell:
            assert shell.stdin
            yield Janitor(folder.resolve(), shell.stdin.fileno())


def run_apart(
    command: Sequence[str],
    log: Path,
    timeout_s: float | None,
    variables: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    janitor: Janitor | None = None,
) -> int | None:
    """Runs a command in its own session, appending its output to `log`. Returns its code, or None on a timeout."""
    with log.open("ab") as output:
        child = _start_apart(command, subprocess.DEVNULL, output, cwd=cwd, env=variables)
    # Leftover processes would disturb the next run, so the group is killed. After Ctrl-C the janitor does that gently.
    left_to_janitor = None
    try:
        if janitor:
            janitor.watch(child.pid)
        return child.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return None
    except KeyboardInterrupt:
        left_to_janitor = janitor
        raise
    finally:
        _signal(child.pid if left_to_janitor else -child.pid, signal.SIGKILL)
        child.wait()
        if janitor and not left_to_janitor:
            janitor.watch(None)


def _start_apart(command: Sequence[str], stdin: int, output: Any, **popen: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command, stdin=stdin, stdout=output, stderr=output, start_new_session=True, **popen
    )


class Exit(Struct, frozen=True):
    """`status` is as a shell gives it: 128 plus the signal for a command that died of one."""

    status: int
    interrupted: bool
    overdue: bool


def run_attached(
    command: Sequence[str],
    overdue: Callable[[], bool],
    receiver: Callable[[], int | None] = lambda: None,
    **popen: Any,
) -> Exit:
    """Runs a command on the user's terminal, and ends it once `overdue()` is true.

    Signals are passed on to the command, or to the process that `receiver` returns.
    """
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

    with handling(pass_on):
        while child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(POLL_S)
            if child.returncode is None and overdue():
                ended = True
                _end({(child.pid, _stat(child.pid)[2]), *_descendants(child.pid)})
                child.kill()
                child.wait()
        # A shell dies of SIGTERM without ending its children, which would keep holding the device.
        _end(family)
    return Exit(shell_status(child.returncode), bool(received), ended)


def shell_status(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode


def after(seconds: float, condition: Callable[[], bool]) -> Callable[[], bool]:
    """Returns a function that is true once `condition` has held for `seconds` without a break."""
    since: float | None = None

    def overdue() -> bool:
        nonlocal since
        since = (since or time.monotonic()) if condition() else None
        return since is not None and time.monotonic() - since > seconds

    return overdue


@contextlib.contextmanager
def handling(handler: Callable[[int, Any], None]) -> Iterator[None]:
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
    """Sends SIGTERM, then SIGKILL. Each process is an id and a start time, so that a reused id is left alone."""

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
