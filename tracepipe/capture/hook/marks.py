"""The ranges that capture adds to a trace: one around each module's call and each garbage collection."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

MODULE_PREFIX = "nn.Module: "
COLLECTION = "Python GC"


def _range_functions() -> tuple[Callable[[str], Any], Callable[[Any], None]]:
    """Like `record_function`, but they call no operator: they cost less, and no tracer records them."""
    autograd = sys.modules["torch"].autograd
    return autograd._record_function_with_args_enter, autograd._record_function_with_args_exit


def open_range(name: str) -> Callable[[], None]:
    """Opens a range, and returns the function that closes it."""
    enter, leave = _range_functions()
    return functools.partial(leave, enter(name))


class CollectionRanges:
    def __init__(self) -> None:
        self._enter, self._leave = _range_functions()
        self._handle: Any = None

    def start(self) -> None:
        gc.callbacks.append(self._collecting)

    def stop(self) -> None:
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(self._collecting)
        self._collecting("stop", None)

    def _collecting(self, phase: str, info: Any) -> None:
        if phase == "start":
            self._handle = self._enter(COLLECTION)
        elif self._handle is not None:
            self._leave(self._handle)
            self._handle = None


class _Place:
    """A module as reached through one chain of callers, so that one shared by two layers has two places.

    Modules are known by id and a weak reference: they may be unhashable, and must not be kept alive.
    """

    def __init__(self, module: Any, path: str | None) -> None:
        self.module = weakref.ref(module)
        self.range_name = MODULE_PREFIX + (path or class_name(module))
        self.prefix = f"{path}." if path else ""
        self.called: dict[int, _Place] = {}
        self._names: dict[int, tuple[Any, str]] | None = None

    def path_to(self, module: Any) -> str | None:
        if self._names is None:
            self._names = _names_below(self.module())
        known, name = self._names.get(id(module), (None, ""))
        return self.prefix + name if known and known() is module else None


class _OpenCalls(threading.local):
    def __init__(self) -> None:
        self.places: list[_Place] = []
        self.handles: list[Any] = []


class ModuleRanges:
    def __init__(self) -> None:
        self._enter, self._leave = _range_functions()
        self._open = _OpenCalls()
        # Each module's latest place. A checkpointed layer is called again in the backward pass, with no caller.
        self._latest: dict[int, _Place] = {}

    def around(self, module: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        places, handles = self._open.places, self._open.handles
        known = places[-1].called if places else self._latest
        place = known.get(id(module))
        if place is None or place.module() is not module:
            place = known[id(module)] = self._latest[id(module)] = _Place(module, _path(module, places))
        handles.append(self._enter(place.range_name))
        places.append(place)
        try:
            return function(*args, **kwargs)
        finally:
            places.pop()
            handle = handles.pop()
            if handle is not None:
                self._leave(handle)

    def close(self) -> None:
        """Ends the ranges of the calls in progress. No range may outlast its profiler, or span two steps."""
        handles = self._open.handles
        for handle in reversed(handles):
            if handle is not None:
                self._leave(handle)
        handles[:] = [None] * len(handles)

    def reopen(self) -> None:
        self._open.handles[:] = [self._enter(place.range_name) for place in self._open.places]


def _path(module: Any, callers: list[_Place]) -> str | None:
    """The module's dotted path, or None for a root. One that is no attribute, as in `nn.ReLU()(x)`, goes by
    its class.
    """
    for caller in reversed(callers):
        path = caller.path_to(module)
        if path:
            return path
    return callers[-1].prefix + class_name(module) if callers else None


def class_name(module: Any) -> str:
    return type(uncompiled(module)).__name__


def uncompiled(module: Any) -> Any:
    """The module that `torch.compile` was given, if this is the one that it returned."""
    children = module._modules  # Of a scripted module, this is no dict and has no `get`.
    return children["_orig_mod"] if "_orig_mod" in children else module  # noqa: SIM401


def _names_below(parent: Any) -> dict[int, tuple[Any, str]]:
    """The names of all submodules, by id. It goes breadth first, so a module with several names gets the nearest."""
    names: dict[int, tuple[Any, str]] = {}
    waiting = collections.deque([(parent, "")])
    while waiting:
        module, prefix = waiting.popleft()
        for name, child in module._modules.items():
            if child is not None and id(child) not in names:
                names[id(child)] = weakref.ref(child), prefix + name
                waiting.append((child, f"{prefix}{name}."))
    return names


def functions() -> list[Any]:
    """The functions that Dynamo must be told not to compile."""
    owners = [globals(), *map(vars, (CollectionRanges, ModuleRanges, _Place, _OpenCalls))]
    return [value for owner in owners for value in owner.values() if hasattr(value, "__code__")]
