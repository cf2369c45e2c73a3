"""A Python whose torch is already imported, since that import is most of what a test with torch costs.

`python warm.py FOLDER` imports torch once and writes `FOLDER/python`. Each run of that is a fork of this
process, with the caller's arguments, variables, folder and descriptors. Its `import torch` still passes through
the import system, so the capture hook attaches as usual. Tests of start-up, of shut-down, of
signals and of spawned workers use the real Python.
"""

import atexit
import contextlib
import copy
import fcntl
import gc
import importlib.abc
import os
import pickle
import runpy
import select
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

CLIENT = """#!/bin/sh
'''exec' {python!r} -I -S "$0" "$@"
'''
import os, pickle, socket, sys
numbers = [n for n in map(int, os.listdir("/dev/fd")) if os.path.exists(f"/dev/fd/{{n}}")]
server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
server.connect({address!r})
socket.send_fds(server, [pickle.dumps((sys.argv[1:], dict(os.environ), os.getcwd(), numbers))], numbers)
status = int(server.recv(16))
if status < 0:
    os.kill(os.getpid(), -status)
sys.exit(status)
"""


class Imported(importlib.abc.Loader):
    """Hands out a module that is already loaded."""

    def __init__(self, name):
        self.module = sys.modules.pop(name)

    def find_spec(self, name, path=None, target=None):
        if name != self.module.__name__:
            return None
        spec = copy.copy(self.module.__spec__)
        spec.loader = self
        return spec

    def create_module(self, spec):
        return self.module

    def exec_module(self, module):
        pass


def serve(address):
    """Returns in each new process, with its caller's connection. The server ends when its input does."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(address)
        server.listen()
        print("ready", flush=True)
        while server in select.select([server, sys.stdin], [], [])[0]:
            caller, _ = server.accept()
            if os.fork() == 0:
                return caller
            caller.close()
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    os._exit(0)


def fork_for(caller):
    """Returns in the child. The parent reports how that ended, or ends it if the caller is killed."""
    if child := os.fork():
        os.closerange(0, 2)
        while not (ending := os.waitpid(child, os.WNOHANG))[0]:
            if select.select([caller], [], [], 0.02)[0]:
                os.killpg(child, signal.SIGKILL)
                time.sleep(0.02)
        with contextlib.suppress(OSError):
            caller.send(b"%d" % os.waitstatus_to_exitcode(ending[1]))
        os._exit(0)
    os.setsid()


def become(caller):
    """Takes on the caller's surroundings, and returns its arguments."""
    message, received, _, _ = socket.recv_fds(caller, 2**20, 200)
    arguments, variables, folder, numbers = pickle.loads(message)
    fork_for(caller)
    caller.close()
    aside = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 500) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(aside, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    return arguments


def run(arguments):
    if arguments[0] == "-u":
        sys.stdout.reconfigure(line_buffering=True)
        del arguments[0]
    first, *rest = arguments
    sys.path[:1] = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    sys.meta_path.insert(0, Imported("torch"))
    sys.modules.pop("sitecustomize", None)
    sys.path_importer_cache.clear()
    with contextlib.suppress(ModuleNotFoundError):
        __import__("sitecustomize")
    if first == "-c":
        sys.argv[:] = [first, *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    elif first == "-m":
        sys.argv[:] = rest
        sys.path.insert(0, os.getcwd())
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv[:] = arguments
        sys.path.insert(0, os.path.dirname(os.path.abspath(first)))
        runpy.run_path(first, run_name="__main__")


def run_and_leave(arguments):
    """As Python ends, but for taking torch's modules apart, which costs more than most scripts."""
    status = 0
    try:
        run(arguments)
    except SystemExit as ending:
        status = ending.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except Exception as error:
        sys.last_value, status = error, 1
        traceback.print_exc()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def main(folder):
    __import__("torch._dynamo")
    gc.freeze()
    python, address = folder / "python", str(folder / "socket")
    python.write_text(CLIENT.format(python=sys.executable, address=address), encoding="utf-8")
    python.chmod(0o755)
    sys.executable = str(python)
    run_and_leave(become(serve(address)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
