"""Run by the target interpreter, to say what it has. Standard library of Python 3.8 only.

With the argument `load` it also imports torch and torch_npu and counts the devices.
"""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import sys
from typing import Any

MARK = "tracepipe-probe:"


def _installed(name: str) -> dict[str, Any] | None:
    from importlib import metadata

    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        return None
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        version = None
    return {"version": version, "path": os.path.dirname(spec.origin)}


def _load(name: str, package: dict[str, Any]) -> None:
    try:
        module = importlib.import_module(name)
        package["version"] = str(module.__version__)
        if name != "triton":
            package["devices"] = (module.npu if name == "torch_npu" else module.cuda).device_count()
    except Exception as error:
        cause = error.__cause__ or error
        package["error"] = f"{type(cause).__name__}: {cause}".splitlines()[0]


def main() -> None:
    packages = {name: found for name in ("torch", "torch_npu", "triton") if (found := _installed(name))}
    if "load" in sys.argv[1:]:
        # Apart, so that a broken torch_npu is not reported as a broken torch.
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        for name, package in packages.items():
            _load(name, package)
    answer = {"version": platform.python_version(), "hooked": "_tracepipe_hook" in sys.modules}
    print("\n" + MARK + json.dumps({**answer, "packages": packages}), flush=True)


if __name__ == "__main__":
    main()
