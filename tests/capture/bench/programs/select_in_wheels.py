"""Prints how each backend fares with each unzipped torch-npu wheel below the folder given.

A wheel cannot be imported without CANN. So the vendor's own selection code is cut out of it and run, with
the loaders, which need a device, replaced by recorders.
"""

import ast
import configparser
import functools
import json
import os
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import torch._dynamo

from tracepipe.capture.bench import selection
from tracepipe.capture.bench.backends import Backend, load_backends
from tracepipe.errors import TracepipeError


@functools.cache
def parse(file):
    return ast.parse(file.read_bytes()).body if file.exists() else []


def cut_out(file, *names, **namespace):
    """A module that holds the named top-level definitions of `file`, less their imports."""
    module = ModuleType(file.stem)
    vars(module).update(namespace, os=os, sys=sys)
    for node in parse(file):
        name = getattr(node, "name", None) or getattr(getattr(node, "targets", [None])[0], "id", None)
        if name in names:
            if isinstance(node, ast.FunctionDef):
                node.body = [part for part in node.body if not isinstance(part, ast.ImportFrom)]
            exec(compile(ast.Module([node], []), str(file), "exec"), vars(module))
    return module


@functools.cache
def registered_names(package):
    """What the wheel registers with Dynamo, in code or by an entry point."""
    entry_points = configparser.ConfigParser()
    entry_points.read(package.parent.glob("*.dist-info/entry_points.txt"), encoding="utf-8")
    names = set(dict(entry_points).get("torch_dynamo_backends", ()))
    for file in (package / "dynamo/__init__.py", package / "utils/_graph_tree.py"):
        constants = vars(cut_out(file, "NPUGRAPH_EX_BACKEND"))
        for node in (node for top in parse(file) for node in ast.walk(top)):
            if isinstance(node, ast.Call) and "register_" in ast.unparse(node.func):
                for arg in [*node.args, *(keyword.value for keyword in node.keywords)]:
                    names.add(getattr(arg, "value", None) or constants.get(getattr(arg, "id", None)))
    return [name for name in names if isinstance(name, str)]


def load_generator(package):
    """Runs the wheel's choice of code generator. Returns the name of the loader that it called."""
    file, called = package / "_inductor/__init__.py", []
    dynamo = cut_out(package / "utils/_dynamo.py", "_InductorNpuRegistry")
    sys.modules["torch_npu.utils._dynamo"] = dynamo
    loaders = [node.name for node in parse(file) if getattr(node, "name", "").startswith("_load_")]
    stubs = {name: lambda name=name: called.append(name) for name in loaders}
    for name in ("restore_inductor_baseline", "patch_overlap_scheduling", "fast_random_decomps"):
        stubs[name] = mock.Mock()
    stubs |= {
        "_register_shared_decompositions": mock.Mock(),
        "_InductorNpuRegistry": dynamo._InductorNpuRegistry,
    }
    inductor = cut_out(file, "_get_backend", "_BACKEND_LOADERS", "_load_backend", **stubs)
    sys.modules["torch_npu._inductor"] = sys.modules["torch_npu"]._inductor = inductor
    dynamo._InductorNpuRegistry.register_inductor_npu()
    return called[0] if called else "only Triton"


def lazy_torchair(package):
    """The wheel's stand-in for torchair, in front of a factory with the wheel's own signature."""
    folder = package / "dynamo/torchair"
    exported = [alias.name for n in parse(folder / "__init__.py") for alias in getattr(n, "names", ())]
    (factory,) = (
        n for n in parse(folder / "npu_fx_compiler.py") if getattr(n, "name", "") == "get_npu_backend"
    )
    assert factory.name in exported and not factory.args.args and all(factory.args.kw_defaults)
    real = SimpleNamespace(__spec__=None, get_npu_backend=lambda: "from get_npu_backend")
    sys.modules["torch_npu.dynamo"] = SimpleNamespace(torchair=real, __spec__=None)
    names = ("_LazyBackend", "_LazyTorchair", "_bind_lazy_submodules")
    lazy = cut_out(package / "dynamo/__init__.py", *names, __package__="torch_npu.dynamo")
    return lazy._LazyTorchair(*(["torchair"] if hasattr(lazy, "_LazyBackend") else []))


def verdict(backend):
    try:
        selection.verify(backend, "npu", graphs=1)
    except TracepipeError as error:
        return str(error)
    return "verified"


def replay_verdicts(package, backend):
    """Before a graph was captured, and after."""
    container = SimpleNamespace(tree_manager=None)
    namespace = {"get_container": lambda index: container, "Optional": list, "NPUGraphTreeManager": object}
    sys.modules["torch_npu.npu._graph_tree"] = cut_out(
        package / "npu/_graph_tree.py", "get_manager", **namespace
    )
    before = verdict(backend)
    container.tree_manager = object()
    return [before, verdict(backend)]


def examine(package, backend):
    sys.modules["torch_npu"] = SimpleNamespace(__path__=[str(package)], __spec__=None)
    sys.modules.update(
        triton=ModuleType("triton"), torch_mlir=ModuleType("torch_mlir"), autofuse=ModuleType("autofuse")
    )
    sys.modules["torchair"] = lazy_torchair(package)
    os.environ.update({"TORCHINDUCTOR_NPU_BACKEND": "left-in-the-shell"} | backend.variables("npu"))
    with mock.patch.object(torch._dynamo, "list_backends", return_value=registered_names(package)):
        found = {"unavailable": selection.why_unavailable(backend, "npu")}
    if backend.compile == "inductor" and (package / "_inductor").is_dir():
        found |= {"loader": load_generator(package), "verdict": verdict(backend)}
        if deprecation := selection.deprecation(backend, "npu"):
            found["deprecation"] = deprecation
    elif backend.factory:
        found["backend"] = selection.compile_keywords(backend, {}, None)["backend"]
    elif backend.replays and not found["unavailable"]:
        found["verdicts"] = replay_verdicts(package, backend)
    return found


torch.npu = SimpleNamespace(device_count=lambda: 1)
backends = [*load_backends().values(), Backend("typo", compile="inductor", npu_backend="dwm")]
results = {}
for package in Path(sys.argv[1]).glob("*/torch_npu"):
    for backend in backends:
        with mock.patch.dict(sys.modules):
            results.setdefault(package.parent.name, {})[backend.name] = examine(package, backend)
print(json.dumps(results))
