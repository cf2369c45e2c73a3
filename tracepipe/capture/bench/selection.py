"""Selects a device and a backend, and proves afterwards that the backend is the one that ran."""

from __future__ import annotations

import ast
import functools
import importlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tracepipe.capture.bench.backends import DEVICES, Backend
from tracepipe.capture.bench.workload import one_line
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase

# Part of every torch, so the survey need not import Dynamo to look for them.
_ALWAYS_REGISTERED = ("aot_eager", "inductor")
_GRAPH_MANAGERS = {"npu": "torch_npu.npu._graph_tree", "cuda": "torch._inductor.cudagraph_trees"}


def choose_device(wanted: str | None) -> str:
    if wanted in (None, "npu") and importlib.util.find_spec("torch_npu"):
        try:
            # torch loads it by itself only from 2.5 on.
            importlib.import_module("torch_npu")
        except Exception as error:
            # Going on would time the CPU for someone who expects the NPU.
            raise TracepipeError(
                f"torch_npu cannot be imported: {one_line(error)}. "
                "Run `tracepipe doctor`, or pass --device cpu"
            ) from error
    for device in [wanted] if wanted else DEVICES:
        if device == "cpu" or (hasattr(torch, device) and getattr(torch, device).is_available()):
            return device
    raise TracepipeError(f"torch sees no {wanted} device. Run `tracepipe doctor`, or choose another --device")


def why_unavailable(backend: Backend, device: str) -> str | None:
    if device not in backend.devices:
        needed = functools.reduce(
            lambda a, b: phrase("{first} or {second}", first=a, second=b), backend.devices
        )
        return phrase("needs device {needed}, and this bench runs on {device}", needed=needed, device=device)
    generator = backend.code_generator(device)
    if generator and generator not in (known := code_generators()):
        return phrase(
            "this torch_npu has no npu_backend {wanted}; it has: {known}",
            wanted=generator,
            known=listing(known) or "-",
        )
    if backend.compile and backend.compile not in _ALWAYS_REGISTERED:
        registered = importlib.import_module("torch._dynamo").list_backends(exclude_tags=())
        if backend.compile not in registered:
            return phrase("torch.compile knows no backend {name}", name=backend.compile)
    for module in backend.modules_on(device):
        try:
            _import(module)
        except Exception as error:
            return phrase("cannot import {module}: {error}", module=module, error=one_line(error))
    compiler = backend.env.get("CXX") or os.environ.get("CXX") or "g++"
    if backend.compile == "inductor" and device == "cpu" and not shutil.which(compiler):
        return phrase("needs a C++ compiler, and {compiler} is not on PATH", compiler=compiler)
    return None


def code_generators() -> dict[str, str]:
    """The values of `npu_backend` that torch_npu knows, each with the source of its loader.

    torch_npu silently uses Triton for any other value. This reads its source, since an import would load a
    generator.
    """
    source = Path(sys.modules["torch_npu"].__path__[0], "_inductor", "__init__.py")
    if not source.is_file():
        return {}
    nodes = list(ast.walk(ast.parse(source.read_bytes())))
    functions = {node.name: ast.unparse(node) for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id="_BACKEND_LOADERS")], value=ast.Dict() as table)
                | ast.AnnAssign(target=ast.Name(id="_BACKEND_LOADERS"), value=ast.Dict() as table)
            ):
                return {
                    str(key.value): functions.get(ast.unparse(loader), "")
                    for key, loader in zip(table.keys, table.values, strict=True)
                    if isinstance(key, ast.Constant)
                }
    return {"default": ""}


def deprecation(backend: Backend, device: str) -> str | None:
    generator = backend.code_generator(device)
    if not generator or "is deprecated" not in code_generators().get(generator, ""):
        return None
    return phrase("This torch_npu has deprecated npu_backend {name}, and will remove it.", name=generator)


def compile_keywords(backend: Backend, own: Mapping[str, Any], module: ModuleType) -> dict[str, Any]:
    """The keywords for torch.compile: the workload's `own`, under those that define the backend."""
    keywords = {key: value for key, value in own.items() if key not in ("mode", "options")}
    mode, options = backend.mode or own.get("mode"), {**(own.get("options") or {}), **backend.options}
    if mode and options and backend.compile == "inductor":
        # torch.compile takes a mode or options, and a mode is a set of options.
        options = {**importlib.import_module("torch._inductor").list_mode_options(mode), **options}
        mode = None
    keywords["backend"] = _from_factory(backend.factory, module) if backend.factory else backend.compile
    return keywords | {key: value for key, value in [("mode", mode), ("options", options)] if value}


def _from_factory(factory: str, workload: ModuleType) -> Any:
    module, _, function = factory.rpartition(":")
    return getattr(_import(module) if module else workload, function)()


def _import(name: str) -> ModuleType:
    """Imports a module in full. torch_npu installs a lazy torchair, which loads only when its spec is read."""
    module = importlib.import_module(name)
    getattr(module, "__spec__", None)
    return module


def verify(backend: Backend, device: str, graphs: int) -> None:
    """Raises unless what ran so far was `backend`."""
    if backend.is_eager:
        return
    if not graphs:
        raise TracepipeError(
            phrase(
                "torch.compile made no graph, so the workload ran eagerly. "
                "Check TORCHDYNAMO_DISABLE, and that the callable computes with tensors"
            )
        )
    wanted = backend.code_generator(device)
    if wanted and (loaded := _loaded_generator()) != wanted:
        raise TracepipeError(
            phrase(
                "npu_backend {wanted} was asked for, but {loaded} ran", wanted=wanted, loaded=loaded or "-"
            )
        )
    if backend.replays and not _has_captured(device):
        raise TracepipeError(
            phrase(
                "the backend captured no graph to replay. It skips graphs that change inputs or use the CPU"
            )
        )


def _loaded_generator() -> str | None:
    if "torch_npu._inductor" not in sys.modules:
        return None
    registry = getattr(sys.modules.get("torch_npu.utils._dynamo"), "_InductorNpuRegistry", None)
    # The registry repeats the name that it was given, known or not. Older wheels have only Triton.
    named = getattr(registry, "_loaded_backend", None)
    return named if named in code_generators() else "default"


def _has_captured(device: str) -> bool:
    trees = sys.modules.get(_GRAPH_MANAGERS.get(device, ""))
    if trees is None:
        return False
    indices = range(getattr(torch, device).device_count())
    return any(trees.get_manager(index, create_if_none_exists=False) is not None for index in indices)
