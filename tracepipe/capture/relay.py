"""What msprof launches in place of the command. Run as a file; standard library only.

msprof drops empty arguments, takes at most 512, shares its standard output with the program, and does not
pass on its exit status. So the command arrives in a variable, and the status leaves in a file.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys

VARIABLE = "TRACEPIPE_RELAY"
PID_FILE = "command.pid"
STATUS_FILE = "command.status"


def _note(folder: str, name: str, number: int) -> None:
    path = os.path.join(folder, name)
    with open(path + ".part", "w", encoding="utf-8") as file:
        file.write(str(number))
    os.replace(path + ".part", path)


def _real_output(descriptor: int, inode: int, owner: int) -> int:
    try:
        if os.fstat(descriptor).st_ino == inode:
            os.set_inheritable(descriptor, False)
            return descriptor
    except OSError:
        pass
    return os.open(f"/proc/{owner}/fd/{descriptor}", os.O_WRONLY | os.O_APPEND)


def main() -> int:
    order = json.loads(os.environ.pop(VARIABLE))
    # A signal to the whole job is the command's to answer, and its status must still be noted.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    child = subprocess.Popen(order["command"], stdout=_real_output(*order["output"]), close_fds=False)
    _note(order["folder"], PID_FILE, child.pid)
    status = child.wait()
    status = 128 - status if status < 0 else status
    _note(order["folder"], STATUS_FILE, status)
    return status


if __name__ == "__main__":
    sys.exit(main())
