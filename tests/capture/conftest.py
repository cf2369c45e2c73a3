import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support import TRACEPIPE, lacking, write

STANDINS = Path(__file__).parent / "standins"


class Capturing:
    """`tracepipe capture` in a process of its own, since the command inherits its streams."""

    def __init__(self, folder):
        self.folder = folder

    def script(self, *parts, name="job.py"):
        write(self.folder / name, "\n".join(map(textwrap.dedent, parts)))
        return [sys.executable, name]

    def start(self, *args, **popen):
        command = [*TRACEPIPE, "capture", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, encoding="utf-8", **pipes, **popen)

    def __call__(self, *args, status=0, input=""):
        process = self.start(*args)
        process.out, process.err = process.communicate(input, timeout=280)
        assert process.returncode == status, f"exit {process.returncode}\n{process.out}\n{process.err}"
        return process

    @property
    def raw(self):
        (folder,) = (self.folder / ".tracepipe/raw").iterdir()
        return folder

    @property
    def runs(self):
        from tracepipe.store.catalog import Catalog

        return list(Catalog.open(str(self.folder / ".tracepipe")).runs())


@pytest.fixture
def capture(cli, tmp_path, monkeypatch):
    """On a machine with no CANN, whatever this one has."""
    folders = [os.path.dirname(sys.executable), *os.environ["PATH"].split(os.pathsep)]
    plain = [folder for folder in folders if not os.path.exists(os.path.join(folder, "msprof"))]
    monkeypatch.setenv("PATH", os.pathsep.join(plain))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "PYTHONPATH", "RANK"):
        monkeypatch.delenv(name, raising=False)
    return Capturing(tmp_path)


@pytest.fixture
def needs_torch():
    if importlib.util.find_spec("torch") is None:
        lacking("torch: pip install '.[torch]'")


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
def use_wheel(needs_torch, cann, monkeypatch):
    def use(version):
        wheel = Path(_WHEELS or "", version)
        if not _WHEELS or not wheel.is_dir():
            lacking("torch-npu wheels: run .ci/wheels FOLDER and set TRACEPIPE_NPU_WHEELS to it")
        monkeypatch.setenv("STANDIN_WHEEL", str(wheel))
        monkeypatch.setenv("PYTHONPATH", str(STANDINS / "python"))

    return use


_WHEELS = os.environ.get("TRACEPIPE_NPU_WHEELS") and os.path.abspath(os.environ["TRACEPIPE_NPU_WHEELS"])
