"""Tells whether two executions of a `with` block ran the same code, and so are repeats.

A notebook has no file to compare, and its cells depend on one another. So the fingerprint covers the cell or script
around the block, and whatever the block's names lead to: the user's own functions and classes wherever they were
defined, the layers of models, the shapes of tensors and plain settings. Comments and tensors' values do not count.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import enum
import functools
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from tracepipe.records import short_hash

_DEEPEST = 24
# A longer list is data, and only its length and its first items count.
_MOST_ITEMS = 64
_LIBRARIES = (sysconfig.get_path("stdlib"), os.path.dirname(os.path.dirname(__file__)) + os.sep, "<frozen")


class CodeWatch:
    """Fingerprints a block's code. Create it on entering the block, and call `fingerprint` on leaving it."""

    def __init__(self) -> None:
        self._frames = [(frame, *_source_and_names(frame)) for frame in _users_frames()]
        self._before = self._look()

    @property
    def files(self) -> list[str]:
        return [frame.f_code.co_filename for frame, _, _ in self._frames]

    def fingerprint(self) -> str:
        """Hashes the code and settings. Values that the block changed, such as its losses, are output and do
        not count.
        """
        now = self._look()
        settings = {path: value for path, value in now.data.items() if self._before.data.get(path) == value}
        return short_hash([[source for _, source, _ in self._frames], now.code, settings])

    def _look(self) -> _Look:
        look = _Look()
        for depth, (frame, _, names) in enumerate(self._frames):
            look.at_names(str(depth), names, {**frame.f_globals, **frame.f_locals}, 0)
        return look


class _Look:
    """A snapshot of everything reachable from some names, keyed by the path that leads there."""

    def __init__(self) -> None:
        self.code: dict[str, str] = {}
        self.data: dict[str, str] = {}
        self._torch: Any = sys.modules["torch"]
        # The values are held so that no id is used twice.
        self._seen: dict[int, tuple[str, Any]] = {}

    def at_names(self, path: str, names: set[str], scope: Mapping[str, Any], depth: int) -> None:
        for name in sorted(names & scope.keys()):
            # An object may refuse to be looked at in any way. That must not cost the user the capture.
            with contextlib.suppress(Exception):
                self._at(f"{path}.{name}", scope[name], depth + 1)

    def _at(self, path: str, value: Any, depth: int) -> None:
        if isinstance(value, (int, float, list, tuple, dict)) and not isinstance(value, bool):
            self.data[path] = self._summary(value, path, depth)
        elif (plain := self._plain(value)) is not None:
            self.code[path] = plain
        elif id(value) in self._seen:
            self.code[path] = self._seen[id(value)][0]
        elif depth < _DEEPEST:
            self._seen[id(value)] = path, value
            self.code[path], parts = self._opened(value)
            self.at_names(path, set(parts), parts, depth)

    def _plain(self, value: Any) -> str | None:
        torch = self._torch
        if isinstance(value, torch.Tensor):
            return f"{tuple(value.shape)} {value.dtype} {value.device} {value.is_contiguous()}"
        simple = (int, float, str, type(None), range, enum.Enum, torch.dtype, torch.device)
        return repr(value) if isinstance(value, simple) else None

    def _summary(self, value: Any, path: str, depth: int) -> str:
        """Hashes a whole list as one value, so that all of it is left out if it grows."""
        if isinstance(value, (int, float)) or depth >= _DEEPEST:
            return self._plain(value) or ""
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = path, value
        items = value.items() if isinstance(value, dict) else enumerate(value)
        first = {
            self._plain(key) or str(n): item
            for n, (key, item) in zip(range(_MOST_ITEMS), items, strict=False)
        }
        inner = _Look()
        inner._seen = dict(self._seen)
        inner.at_names(path, set(first), first, depth)
        return short_hash([len(value), inner.code, inner.data])

    def _opened(self, value: Any) -> tuple[str, dict[str, Any]]:
        """Returns a description of the object, and its parts. Libraries are not entered: their versions are
        recorded.
        """
        if isinstance(value, FunctionType):
            wrapped = {"wrapped": getattr(value, "__wrapped__", None)}
            if not _is_users(value.__code__.co_filename):
                return f"{value.__module__}.{value.__code__.co_name}", wrapped
            return _code_hash(value.__code__), wrapped | _used_by(value)
        if isinstance(value, (MethodType, staticmethod, classmethod)):
            return "method", {"function": value.__func__, "self": getattr(value, "__self__", None)}
        if isinstance(value, property):
            return "property", {"function": value.fget}
        if isinstance(value, functools.partial):
            return "partial", {"function": value.func, "args": value.args, "keywords": value.keywords}
        if isinstance(value, ModuleType):
            return value.__name__, _members(value) if _is_users_module(value.__name__) else {}
        if isinstance(value, type):
            bases = {base.__name__: base for base in value.__bases__}
            return value.__qualname__, bases | _members(value) if _is_users_module(value.__module__) else {}
        kind = type(value)
        parts: dict[str, Any] = {"class": kind, "wrapped": getattr(value, "__dict__", {}).get("__wrapped__")}
        if isinstance(value, self._torch.nn.Module):
            own = {name: item for name, item in vars(value).items() if not name.startswith("_")}
            parts |= {**own, **value._modules, **value._parameters, **value._buffers}
        elif _is_users_module(kind.__module__) or kind.__name__.endswith(("Namespace", "Config")):
            parts |= getattr(value, "__dict__", {})
        return str(value.__name__) if kind is type(len) else kind.__qualname__, parts


def _members(owner: Any) -> dict[str, Any]:
    return {
        name: member for name, member in vars(owner).items() if not name.startswith("__") or callable(member)
    }


def _used_by(function: FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    used = {name: scope[name] for name in _names_read(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            used[name] = cell.cell_contents
    return used | {"(defaults)": function.__defaults__, "(keywords)": function.__kwdefaults__}


def _users_frames() -> Iterator[FrameType]:
    """Yields the user's frames out to the running cell or script, since the block may be in a helper function."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if _is_users(frame.f_code.co_filename):
            yield frame
            if frame.f_code.co_name == "<module>":
                return
        frame = frame.f_back


def _source_and_names(frame: FrameType) -> tuple[str, set[str]]:
    """The frame's cell or file, and the names that its current statement reads and does not set."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        tree = ast.parse("")
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt) and node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
    ]
    if not around:  # As at the plain prompt, which keeps no source.
        return _code_hash(frame.f_code), _names_read(frame.f_code)
    # `with a: b` on one line is two statements, of which the first is running.
    current = max(around, key=lambda node: node.lineno)
    names = [node for node in ast.walk(current) if isinstance(node, ast.Name)]
    written = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    source = short_hash([ast.dump(tree), ast.dump(current), _code_hash(frame.f_code)])
    return source, {node.id for node in names} - written


def _names_read(code: CodeType) -> set[str]:
    steps = [step for part in _with_inner(code) for step in dis.get_instructions(part)]
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return read - {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_NAME")}


def _with_inner(code: CodeType) -> list[CodeType]:
    return [code, *(part for c in code.co_consts if isinstance(c, CodeType) for part in _with_inner(c))]


def _code_hash(code: CodeType) -> str:
    """Hashes code without its file name and line numbers, which change each time a cell runs."""

    def constant(value: Any) -> Any:
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    return short_hash(
        [
            (
                part.co_code.hex(),
                part.co_names,
                [constant(c) for c in part.co_consts if type(c) is not CodeType],
            )
            for part in _with_inner(code)
        ]
    )


def _is_users(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and "site-packages" not in file and "dist-packages" not in file


def _is_users_module(name: str) -> bool:
    """Whether a module is the user's own. torch and torch_npu count as libraries even when they are checkouts."""
    file = getattr(sys.modules.get(name), "__file__", None)
    is_library = name.partition(".")[0] in ("torch", "torch_npu")
    return name == "__main__" or (bool(file) and not is_library and _is_users(str(file)))
