import os
import platform
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import TRACEPIPE, lacking, write

STANDINS = Path(__file__).parent / "standins"


@dataclass
class Done:
    out: str
    err: str


class Capturing:
    """`tracepipe capture`, with what the command writes to the streams that it inherits."""

    def __init__(self, folder, cli, capfd):
        self.folder, self._cli, self._capfd = folder, cli, capfd

    def script(self, *parts, name="job.py"):
        write(self.folder / name, "\n".join(map(textwrap.dedent, parts)))
        return [sys.executable, name]

    def __call__(self, *args, status=0):
        self._capfd.readouterr()
        result = self._cli("capture", *args, status=None)
        streams = self._capfd.readouterr()
        done = Done(streams.out + result.stdout, streams.err + result.stderr)
        assert result.exit_code == status, f"exit {result.exit_code}\n{done.out}\n{done.err}"
        return done

    def start(self, *args, **popen):
        """In a process of its own, for signals and standard input."""
        command = [*TRACEPIPE, "capture", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, encoding="utf-8", **pipes, **popen)

    def piped(self, text, *args):
        process = self.start(*args)
        done = Done(*process.communicate(text, timeout=280))
        assert process.returncode == 0, done
        return done

    @property
    def raw(self):
        (folder,) = (self.folder / ".tracepipe/raw").iterdir()
        return folder

    @property
    def runs(self):
        from tracepipe.store.catalog import Catalog

        return list(Catalog.open(str(self.folder / ".tracepipe")).runs())


@pytest.fixture
def capture(cli, tmp_path, monkeypatch, capfd):
    """On a machine with no CANN, whatever this one has."""
    folders = [os.path.dirname(sys.executable), *os.environ["PATH"].split(os.pathsep)]
    plain = [folder for folder in folders if not os.path.exists(os.path.join(folder, "msprof"))]
    monkeypatch.setenv("PATH", os.pathsep.join(plain))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "PYTHONPATH", "RANK"):
        monkeypatch.delenv(name, raising=False)
    return Capturing(tmp_path, cli, capfd)


@pytest.fixture
def warm(capture, warm_python, monkeypatch):
    """Makes that the Python of scripts, wrappers and bench workers."""
    monkeypatch.setattr(sys, "executable", warm_python)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(warm_python), os.environ["PATH"]]))


@pytest.fixture
def cann(capture, tmp_path_factory, monkeypatch):
    """A stand-in toolkit, set up as set_env.sh would."""
    home = shutil.copytree(STANDINS / "cann", tmp_path_factory.mktemp("ascend") / "cann")
    write(home / "tools/profiler/profiler_tool/analysis/msprof/msprof.py", "")
    write(home / f"{platform.machine()}-linux/ascend_toolkit_install.info", "package_name=x\nversion=9.0.0\n")
    programs = home / "tools/profiler/bin"
    write(home / "set_env.sh", f"export ASCEND_HOME_PATH={home} PATH={programs}:$PATH\n")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    return home


@pytest.fixture
def use_wheel(warm, cann, monkeypatch):
    def use(version):
        wheel = Path(_WHEELS or "", version)
        if not _WHEELS or not wheel.is_dir():
            lacking("torch-npu wheels: run .ci/wheels FOLDER and set TRACEPIPE_NPU_WHEELS to it")
        monkeypatch.setenv("STANDIN_WHEEL", str(wheel))
        monkeypatch.setenv("PYTHONPATH", str(STANDINS / "python"))

    return use


_WHEELS = os.environ.get("TRACEPIPE_NPU_WHEELS") and os.path.abspath(os.environ["TRACEPIPE_NPU_WHEELS"])
