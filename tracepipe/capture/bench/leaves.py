"""Finds the tensors and plain values inside outputs, arguments, modules, optimizers and closures."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

PLAIN = (bool, int, float, complex, str, bytes, type(None))
_DEEPEST = 40


def leaves(value: Any, path: str, home: ModuleType) -> dict[str, Any]:
    """The leaves of `value`, by paths such as `output['logits'][0]`. Only the globals of `home` are followed."""
    return dict(_walk(value, path, home, (), set()))


def tensors(value: Any, path: str, home: ModuleType) -> dict[str, Any]:
    return {key: leaf for key, leaf in leaves(value, path, home).items() if isinstance(leaf, torch.Tensor)}


def _walk(
    value: Any, path: str, home: ModuleType, above: tuple[int, ...], seen: set[int]
) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (torch.Tensor, *PLAIN)):
        yield path, value
    elif type(value).__module__ == "numpy" and hasattr(value, "dtype"):
        yield path, torch.tensor(value.copy()) if value.dtype.kind in "biufc" else repr(value)
    elif id(value) not in above and id(value) not in seen and len(above) < _DEEPEST:
        # A list may appear twice in a result, and is walked both times. Other objects form cycles, and are
        # entered once.
        if not isinstance(value, (list, tuple, Mapping)):
            seen.add(id(value))
        for step, part in _parts(value, home):
            yield from _walk(part, path + step, home, (*above, id(value)), seen)


def _parts(value: Any, home: ModuleType) -> Iterable[tuple[str, Any]]:
    if isinstance(value, Mapping):
        # An optimizer's state is keyed by tensors.
        keys = (repr(key) if isinstance(key, PLAIN) else index for index, key in enumerate(value))
        return [(f"[{key}]", item) for key, item in zip(keys, value.values(), strict=True)]
    if isinstance(value, (list, tuple)):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, MethodType):
        return [("", value.__self__), ("", value.__func__)]
    return [(f".{name}", item) for name, item in _attributes(value, home).items()]


def _attributes(value: Any, home: ModuleType) -> Mapping[str, Any]:
    if isinstance(value, (type, ModuleType)):
        return {}
    if isinstance(value, torch.nn.Module):
        own = {name: item for name, item in vars(value).items() if not name.endswith("_hooks")}
        return {**own.pop("_parameters"), **own.pop("_buffers"), **own.pop("_modules"), **own}
    if isinstance(value, functools.partial):
        return {"func": value.func, "args": value.args, **value.keywords}
    if isinstance(value, FunctionType):
        return _variables(value, home)
    if dataclasses.is_dataclass(value):
        return {part.name: getattr(value, part.name, None) for part in dataclasses.fields(value)}
    slots = inspect.getattr_static(type(value), "__slots__", ())
    return {**{name: getattr(value, name, None) for name in slots}, **getattr(value, "__dict__", {})}


def _variables(function: FunctionType, home: ModuleType) -> dict[str, Any]:
    found: dict[str, Any] = {"defaults": function.__defaults__}
    if function.__globals__ is vars(home):
        found |= {name: vars(home)[name] for name in _names(function.__code__) if name in vars(home)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def _names(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)]
    return [*code.co_names, *inner]
