"""A user's workload file, as the measured process sees it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import itertools
import math
import random
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import torch
from msgspec import Struct

from tracepipe.capture.bench.messages import Source
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.records import DEFAULT_CASE
from tracepipe.secrets import scrub

SEED = 0
_EXTRAS = ("calls", "compile", "rtol", "atol")
_loads = itertools.count()


class Instance(Struct, frozen=True):
    """What one call of a workload function returned."""

    module: ModuleType
    function: Callable[..., Any]
    args: tuple[Any, ...]
    calls: Mapping[str, Any]
    compile: Mapping[str, Any]
    rtol: float | None
    atol: float | None

    def further_args(self, name: str) -> tuple[Any, ...]:
        """The arguments of a further call. One that is given as a function is called, and may change a flag first."""
        seed()
        call = self.calls[name]
        return _arguments(
            call() if callable(call) else call, phrase("the arguments of call {name!r}", name=name)
        )


def seed() -> None:
    random.seed(SEED)
    torch.manual_seed(SEED)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(SEED)


def one_line(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    # Dynamo's first line only introduces the cause.
    words = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1])
    return scrub(f"{type(error).__name__}: {words}".removesuffix(": "))[:400]


def load(source: Source) -> ModuleType:
    """Executes the file. Each load is a new module, with globals of its own."""
    folders = source.search_path or [str(source.file.parent)]
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    name = ".".join(filter(None, [source.package, f"tracepipe_workload_{next(_loads)}"]))
    loader = importlib.machinery.SourceFileLoader(name, str(source.file))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if source.package:
        importlib.import_module(source.package)
    seed()
    # Not through the loader, whose bytecode cache misses an edit made within the same second.
    exec(compile(source.file.read_bytes(), str(source.file), "exec", dont_inherit=True), vars(module))
    return module


def reload(source: Source, earlier: ModuleType) -> ModuleType:
    try:
        return load(source)
    except Exception as error:
        # Registering an operator or a backend works once in a process.
        print(f"{source.file} cannot be loaded twice ({one_line(error)}); its globals are shared.")
        return earlier


def functions(module: ModuleType, source: Source) -> dict[str, str]:
    """The name of each case's function, by case."""
    names = [name for name, value in vars(module).items() if callable(value)]
    if source.function:
        names = [name for name in names if name == source.function]
    else:
        names = [name for name in names if name == "workload" or name.startswith("workload_")]
    cases = {DEFAULT_CASE if name == "workload" else name.removeprefix("workload_"): name for name in names}
    if not cases:
        name = source.function or "workload"
        raise TracepipeError(f"no workload. Define `def {name}(device)`, which returns (callable, args)")
    if len(cases) < len(names) or "" in cases:
        raise TracepipeError(f"each of {', '.join(names)} must name a case of its own. Rename one")
    return cases


def build(module: ModuleType, name: str, device: str) -> Instance:
    seed()
    parts = getattr(module, name)(device)
    if not isinstance(parts, (tuple, list)) or len(parts) not in (2, 3) or not callable(parts[0]):
        raise TracepipeError(
            phrase("{name}() must return (callable, args) or (callable, args, extras)", name=name)
        )
    extras = parts[2] if len(parts) == 3 else {}
    if not isinstance(extras, Mapping) or not set(extras) <= set(_EXTRAS):
        raise TracepipeError(
            phrase(
                "the extras of {name}() must be a dict with some of {keys}",
                name=name,
                keys=", ".join(_EXTRAS),
            )
        )
    calls, options = extras.get("calls", {}), extras.get("compile", {})
    if isinstance(calls, (list, tuple)):
        calls = dict(enumerate(calls, 1))
    if not isinstance(calls, Mapping):
        raise TracepipeError(phrase("the calls of {name}() must be a list, or a dict by name", name=name))
    if not isinstance(options, Mapping) or "backend" in options:
        raise TracepipeError(
            phrase(
                "compile, in {name}(), must be a dict of torch.compile's keywords, less backend", name=name
            )
        )
    rtol, atol = (
        _tolerance(extras.get(key), phrase("{key} of {name}()", key=key, name=name))
        for key in ("rtol", "atol")
    )
    args = _arguments(parts[1], phrase("the args of {name}()", name=name))
    return Instance(module, parts[0], args, {str(k): v for k, v in calls.items()}, options, rtol, atol)


def _arguments(value: Any, what: str) -> tuple[Any, ...]:
    # `(x)` for `(x,)` is a common slip, and unpacking the tensor would call with its rows.
    if isinstance(value, torch.Tensor):
        return (value,)
    if not isinstance(value, (tuple, list)):
        raise TracepipeError(
            phrase("{what} must be a tuple, not {type}", what=what, type=type(value).__name__)
        )
    return tuple(value)


def _tolerance(value: Any, what: str) -> float | None:
    if value is not None and not (isinstance(value, (int, float)) and 0 <= value < math.inf):
        raise TracepipeError(phrase("{what} must be a number, zero or more", what=what))
    return None if value is None else float(value)
