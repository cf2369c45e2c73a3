"""`tracepipe doctor`: what capture would find on this machine, and how to mend it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct

from tracepipe import __version__
from tracepipe.capture import folders, hooking, provenance, target
from tracepipe.capture.target import Interpreter
from tracepipe.errors import TracepipeError

Status = Literal["ok", "absent", "warning", "error"]
# msprof's documentation asks for twenty times the raw data, and a few steps come to some tens of MB.
LEAST_FREE_BYTES = 2**30
_SLOWING = {
    "ASCEND_LAUNCH_BLOCKING": ("1",),
    "ASCEND_GLOBAL_LOG_LEVEL": ("0", "1"),
    "CUDA_LAUNCH_BLOCKING": ("1",),
}


class Check(Struct, frozen=True):
    """`absent` is something that capture can do without on this machine. `fix` is a shell command."""

    name: str
    status: Status
    found: str
    fix: str | None = None


class Diagnosis(Struct, frozen=True):
    VIEW: ClassVar[str] = "doctor"

    profiler: str | None
    reason: str
    checks: tuple[Check, ...]


def diagnose(python: str | None, raw_parent: Path) -> Diagnosis:
    if python and not shutil.which(python):
        raise TracepipeError(f"--python {python}: no such program. Give the path of an interpreter.")
    python = shutil.which(python or "python") or shutil.which("python3") or sys.executable
    # The folder has no settings: this only tests that the hook loads, and it must not attach to torch.
    with tempfile.TemporaryDirectory(prefix="tracepipe-") as notes:
        listed = target.inspect_python(python, variables=hooking.hooked_variables(Path(notes)))
    loaded = listed and target.inspect_python(python, load=True)
    found = loaded or listed
    ascend = bool(provenance.driver_version() or provenance.installed_cann())
    ascend = ascend or bool(found and "torch_npu" in found.packages)
    checks = [
        Check("tracepipe", "ok", f"{__version__} under {sys.executable}"),
        *_python_checks(python, listed, loaded, ascend),
        *_ascend_checks(ascend),
        *_variable_checks(),
        _folder_check(raw_parent, ascend),
    ]
    choice = target.pick(python, found) if found else None
    if choice is None:
        return Diagnosis(None, f"{python} has no torch, and msprof is not on PATH", tuple(checks))
    return Diagnosis(choice.profiler, choice.reason, tuple(checks))


def _python_checks(
    python: str, listed: Interpreter | None, loaded: Interpreter | None, ascend: bool
) -> Iterator[Check]:
    if listed is None:
        yield Check(
            "python",
            "error",
            f"{python} does not run, or is older than 3.8",
            "tracepipe doctor --python python3",
        )
        return
    yield Check("python", "ok", f"{listed.version} at {python}")
    if listed.hooked:
        yield Check("hook", "ok", "loads at start-up")
    else:
        fix = "tracepipe capture --profiler msprof -- COMMAND"
        yield Check("hook", "error", f"{python} ignores sitecustomize on PYTHONPATH", fix)
    if loaded is None:
        fix = shlex.join([python, "-X", "faulthandler", "-c", "import torch"])
        yield Check("import", "error", "importing torch or torch_npu crashes or hangs", fix)
    packages = (loaded or listed).packages
    install = f"{shlex.quote(python)} -m pip install"
    release = _release(packages["torch"].version) if "torch" in packages else None
    matching = f"{install} 'torch-npu=={release}.*'" if release else f"{install} torch torch-npu"
    fixes = {"torch": f"{install} torch", "torch_npu": matching if ascend else None, "triton": None}
    for name, fix_absent in fixes.items():
        package = packages.get(name)
        if package is None:
            yield Check(name, "warning" if fix_absent else "absent", "not installed", fix_absent)
        elif package.error:
            needs_cann = name == "torch_npu" and not provenance.cann_home()
            mend = _source() if needs_cann else shlex.join([python, "-c", f"import {name}"])
            yield Check(name, "error", f"cannot be imported: {package.error}", mend)
        else:
            yield Check(name, "ok", f"{package.version or 'unknown version'} at {package.path}")
    npu = packages.get("torch_npu")
    if npu and release and _release(npu.version) not in (None, release):
        yield Check(
            "versions", "error", f"torch_npu {npu.version} was not built for torch {release}", matching
        )
    if npu and npu.devices == 0:
        hidden = "ASCEND_RT_VISIBLE_DEVICES" in os.environ
        mend = "unset ASCEND_RT_VISIBLE_DEVICES" if hidden else "npu-smi info"
        yield Check("devices", "error", "torch_npu sees no NPU", mend)
    elif npu and npu.devices:
        yield Check("devices", "ok", f"NPUs visible: {npu.devices}")
    elif "torch" in packages and packages["torch"].devices:
        yield Check("devices", "ok", f"GPUs visible: {packages['torch'].devices}")


def _ascend_checks(ascend: bool) -> Iterator[Check]:
    lacking: Status = "error" if ascend else "absent"
    home = provenance.installed_cann()
    if home is None:
        yield Check("CANN", lacking, "not found", _source() if ascend else None)
    elif home != provenance.cann_home():
        yield Check("CANN", "error", f"installed at {home}, but not set up in this shell", _source())
    else:
        yield Check("CANN", "ok", f"{provenance.cann_version() or 'unknown version'} at {home}")
    unsure: Status = "warning" if ascend else "absent"
    driver, chip = provenance.driver_version(), provenance.chip_name()
    look = "npu-smi info" if ascend else None
    if driver:
        yield Check("driver", "ok", driver)
    else:
        yield Check("driver", unsure, f"no version in {provenance.DRIVER_INFO}", look)
    yield Check("chip", "ok", chip) if chip else Check("chip", unsure, "npu-smi names none", look)
    msprof = shutil.which("msprof")
    if msprof is None:
        yield Check("msprof", lacking, "not on PATH", _source() if ascend else None)
    elif provenance.tool_output("msprof", "--help") is None:
        yield Check("msprof", "error", f"{msprof} does not run; it needs the driver", "npu-smi info")
    else:
        yield Check("msprof", "ok", msprof)
        if "--launch-count" in (provenance.tool_output("msprof", "op", "--help") or ""):
            yield Check("msprof op", "ok", "for --profiler msprof-op")
        else:
            yield Check(
                "msprof op",
                "absent",
                "`msprof op --help` fails or has no --launch-count; only msprof-op needs it",
            )


def _variable_checks() -> Iterator[Check]:
    for name in target.rivals(os.environ):
        yield Check(name, "error", "switches on another Ascend profiler", f"unset {name}")
    for name, values in _SLOWING.items():
        if os.environ.get(name) in values:
            yield Check(name, "warning", f"is {os.environ[name]}, which slows every launch", f"unset {name}")


def _folder_check(parent: Path, ascend: bool) -> Check:
    parent = parent.resolve()
    existing = next(path for path in (parent, *parent.parents) if os.path.exists(path))
    elsewhere = "tracepipe capture --output-dir DIR -- COMMAND"
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return Check("raw output", "error", f"cannot write in {existing}", elsewhere)
    free = shutil.disk_usage(existing).free
    if free < LEAST_FREE_BYTES:
        return Check("raw output", "warning", f"{parent} has only {free // 2**20} MiB free", elsewhere)
    if ascend and not folders.accepted(parent):
        found = f"Ascend's tools refuse the path {parent}, so captures pass through {tempfile.gettempdir()}"
        return Check("raw output", "warning", found, elsewhere)
    return Check("raw output", "ok", f"{parent}, {free // 2**30} GiB free")


def _source() -> str:
    return f"source {shlex.quote(str(target.set_env_script() or 'CANN_FOLDER/set_env.sh'))}"


def _release(version: str | None) -> str | None:
    match = re.match(r"\d+\.\d+", version or "")
    return match[0] if match else None
