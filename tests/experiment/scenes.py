"""Small repositories whose script writes a synthetic profile, and notes each of its runs."""

import os
import signal
import subprocess
import time
from pathlib import Path

from fixtures.project import TRAIN, model
from tests.support import TRACEPIPE

# Waits to be killed in the run that $TERM_HANG_AT counts. A terminal's variable is no reason to start anew.
NOTE_THE_RUN = """
with open(os.environ["RUN_LOG"], "a+") as log:
    print(model.NAME, os.getpid(), os.environ["TORCHINDUCTOR_CACHE_DIR"], file=log, flush=True)
    log.seek(0)
    count = len(log.readlines())
if str(count) == os.environ.get("TERM_HANG_AT"):
    time.sleep(600)
"""
SCRIPT = TRAIN + NOTE_THE_RUN
COMMAND = ("--profiler", "msprof", "--", "python", "run.py")
# These profiles have no noise, and each run costs a test over a second.
ONCE = ("--max-repeats", "1", "--format", "json")


def named(name, **changes):
    return f"NAME = {name!r}\n{model(**changes)}"


def version(project, name, **changes):
    return project.commit(name, {"run.py": SCRIPT, "model.py": named(name, **changes)})


def snapshot(project):
    """Every file, those of git included."""
    return {path: path.read_bytes() for path in project.top.rglob("*") if path.is_file()}


def runs_made():
    """The model's name, the process and the compile cache of each run so far."""
    log = Path(os.environ["RUN_LOG"])
    return [line.split(" ", 2) for line in log.read_text("utf-8").splitlines()] if log.exists() else []


def order():
    return [name for name, *_ in runs_made()]


def leftovers():
    return [path.name for path in Path(os.environ["TMPDIR"]).glob("tracepipe-*")]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def interrupt(args, *, in_run, by=signal.SIGKILL):
    """Sends tracepipe alone the signal during that run, and waits until the run and its checkouts are gone."""
    with subprocess.Popen(
        [*TRACEPIPE, *args],
        env=os.environ | {"TERM_HANG_AT": str(in_run)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(runs_made()) == in_run or process.poll() is not None)
        process.send_signal(by)
        said = process.stderr.read()
    assert process.returncode in (-by, 128 + by), said
    wait_until(lambda: not _is_running(runs_made()[-1][1]) and not leftovers())
    return said


def _is_running(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text("utf-8")
    except OSError:
        return False
