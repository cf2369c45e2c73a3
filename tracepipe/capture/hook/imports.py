"""Calls back when the script has imported a module, such as torch or torch_npu."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class ImportWatcher:
    """Calls `then` when the outermost import of any of `names` returns, since one may import another."""

    def __init__(self, names: tuple[str, ...], then: Callable[[], None]) -> None:
        self._names = names
        self._then = then
        self._depth = 0
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another watcher of this kind asks every finder in turn too, and so asks this one again.
        if name not in self._names or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and spec.loader is not None and hasattr(spec.loader, "exec_module"):
            self._watch(spec.loader, name)
        return spec

    def _watch(self, loader: Any, name: str) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            if module.__name__ != name:
                execute(module)
                return
            self._depth += 1
            try:
                execute(module)
            finally:
                self._depth -= 1
                loader.exec_module = execute
            if not self._depth:
                self._then()

        loader.exec_module = exec_module
