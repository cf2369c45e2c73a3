import os
import venv
from pathlib import Path

import pytest

from tests.support import write

BARE = "bare/bin/python"


@pytest.fixture(autouse=True)
def bare(capture):
    venv.create("bare")


def checks(cli):
    result = cli.json("doctor", "--python", BARE)
    return result["profiler"], {check["name"]: check for check in result["checks"]}


def pretend(name, version, code):
    (site,) = Path("bare").glob("lib/*/site-packages")
    write(site / name / "__init__.py", f"__version__ = {version!r}\n{code}")
    write(site / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")


def test_machine_with_nothing(cli):
    text = cli("doctor", "--python", BARE).stdout

    assert "capture has no profiler to use" in text and "-m pip install torch" in text
    assert not os.path.exists(".tracepipe")


def test_healthy_ascend_machine(cli, cann):
    pretend("torch", "2.9.0+cpu", "class cuda: device_count = lambda: 0")
    pretend("torch_npu", "2.9.0.post1", "class npu: device_count = lambda: 8")

    profiler, found = checks(cli)

    assert profiler == "torch_npu"
    assert {
        found[name]["status"] for name in ("hook", "torch_npu", "devices", "CANN", "msprof", "msprof op")
    } == {"ok"}
    assert found["CANN"]["found"].startswith("9.0.0") and "versions" not in found


def test_each_fault_comes_with_its_fix(cli, cann, monkeypatch):
    pretend("torch", "2.9.0", "class cuda: device_count = lambda: 0")
    pretend("torch_npu", "2.7.1", "raise ImportError('libhccl.so: cannot open shared object file')")
    Path("Ascend").mkdir()
    cann.rename("Ascend/cann")
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.delenv("ASCEND_HOME_PATH")
    monkeypatch.setenv("PROFILING_MODE", "dynamic")

    _, found = checks(cli)

    assert "libhccl.so" in found["torch_npu"]["found"] and found["torch"]["status"] == "ok"
    assert all(found[name]["fix"].endswith("/set_env.sh") for name in ("torch_npu", "CANN", "msprof"))
    assert found["versions"]["fix"].endswith("install 'torch-npu==2.9.*'")
    assert found["PROFILING_MODE"]["fix"] == "unset PROFILING_MODE"


def test_msprof_without_a_driver(cli, cann, monkeypatch):
    monkeypatch.setenv("STANDIN_MSPROF", "no-driver")

    profiler, found = checks(cli)

    assert (profiler, found["msprof"]["status"]) == ("msprof", "error")
