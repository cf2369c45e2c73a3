"""What only the profiled process knows: what it loaded, its rank, its chip and what it compiled."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
from typing import Any

from .journal import Journal, Settings


def gather(journal: Journal, settings: Settings) -> None:
    """Records these facts in the journal, without importing anything or initialising a device."""
    found = {"python": platform.python_version(), "path.python": sys.executable}
    for name in ("torch", "torch_npu", "triton"):
        module = sys.modules.get(name)
        if getattr(module, "__version__", None):
            found[name] = str(module.__version__)  # type: ignore[union-attr]
        if getattr(module, "__file__", None):
            found[f"path.{name}"] = os.path.dirname(module.__file__)  # type: ignore
    for name in ("cuda", "npu"):
        if is_awake(name) and "chip" not in journal.facts:
            with contextlib.suppress(Exception):
                found["chip"] = str(device_module(name).get_device_name())
    with contextlib.suppress(Exception):
        found["compiles"] = str(compiles())
        found["recompiles"] = str(_recompiles())
    journal.facts.update(found)
    journal.used_npu = journal.used_npu or is_awake("npu")
    journal.variables = {
        name: value
        for name, value in os.environ.items()
        if name in settings.variables or name.startswith(tuple(settings.variable_prefixes))
    }
    note_rank(journal)


def device_module(name: str) -> Any:
    return sys.modules.get("torch_npu.npu" if name == "npu" else "torch.cuda")


def is_awake(name: str) -> bool:
    module = device_module(name)
    return module is not None and bool(module.is_initialized())


def note_rank(journal: Journal) -> None:
    group: Any = sys.modules.get("torch.distributed")
    rank, size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    if rank.isdigit():
        journal.rank, journal.world_size = int(rank), int(size) if size.isdigit() else None
    elif group and group.is_available() and group.is_initialized():
        journal.rank, journal.world_size = group.get_rank(), group.get_world_size()


def compiles() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("stats", {}).get("unique_graphs", 0))


def _recompiles() -> int:
    utils: Any = sys.modules.get("torch._dynamo.utils")
    if utils is None or not compiles():
        return 0
    # An id is `frame/attempt`. A backward pass and a refusal to compile again add records with no guards.
    ids = [str(m.compile_id) for m in utils.get_compilation_metrics() if m.guard_count is not None]
    return sum(not compile_id.endswith("/0") for compile_id in ids)


def backend_name(options: dict[str, Any]) -> str:
    """Names the backend of a `torch.compile` call. Ask just after its first run, when it has been loaded."""
    backend = options.get("backend") or "inductor"
    if not isinstance(backend, str):
        while isinstance(backend, functools.partial):
            backend = backend.func
        package = str(getattr(backend, "__module__", ""))
        if "torchair" in package or "npugraph_ex" in package:
            return "torchair" if "torchair" in package else "npugraph_ex"
        return str(getattr(backend, "__name__", type(backend).__name__))
    # The variable that selects this is no proof: old wheels ignore it, and an option overrides it.
    registry = getattr(sys.modules.get("torch_npu.utils._dynamo"), "_InductorNpuRegistry", None)
    loaded = getattr(registry, "_loaded_backend", None)
    if backend != "inductor" or loaded in (None, "default"):
        return backend
    # torch_npu falls back on Triton, in silence, for a name that it has no loader for.
    loaders = getattr(sys.modules.get("torch_npu._inductor"), "_BACKEND_LOADERS", [loaded])
    return str(loaded) if loaded in loaders else backend
