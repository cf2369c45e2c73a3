"""One timing protocol for every compile backend. The calling process never imports torch."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from tracepipe.capture.bench.messages import Settings, Source
from tracepipe.errors import TracepipeError

__all__ = ["measure"]
_USUAL = Settings()


def measure(
    workload: str | os.PathLike[str] | Callable[[str], Any],
    backends: str | Iterable[str] = "all",
    *,
    cases: str | Iterable[str] = (),
    device: str | None = None,
    warmup: int = _USUAL.warmup,
    steps: int = _USUAL.steps,
    repeat: int = _USUAL.repeat,
    cache: Literal["cold", "warm"] = _USUAL.cache,
    timeout: float = _USUAL.timeout_s,
    rtol: float | None = None,
    atol: float | None = None,
    backend_file: str | os.PathLike[str] | None = None,
    label: str | None = None,
    commit: str | None = None,
    tags: Mapping[str, str] | None = None,
    store: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Does what `tracepipe bench` does, stores the runs, and returns the JSON that it would print.

    `workload` is a workload file, or a function `f(device)` at the top level of a module.
    """
    from tracepipe.analysis.matrix.bench import bench_result
    from tracepipe.capture.bench.plan import make_plan
    from tracepipe.capture.bench.scheduler import Scheduler
    from tracepipe.records import Filing, plain
    from tracepipe.store.catalog import Catalog

    catalog = Catalog.open(None if store is None else os.fspath(store))
    source = _function_source(workload) if callable(workload) else Source(Path(workload).absolute())
    settings = Settings(device, warmup, steps, repeat, cache, timeout, rtol, atol)
    files = [Path(backend_file)] if backend_file else []
    plan = make_plan(source, _names(backends), _names(cases), files, settings)
    filing = Filing(label, commit, tags=dict(tags or {}))
    runs = list(Scheduler(catalog, plan, filing, (), lambda _: None).runs())
    return dict(plain(bench_result(catalog, runs)))


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _function_source(function: Callable[[str], Any]) -> Source:
    """Describes a function by its file and its name, so that the measured process can import it."""
    inner = inspect.unwrap(function)
    names = getattr(inner, "__globals__", {})
    if names.get(getattr(inner, "__name__", None)) is not function or not names.get("__file__"):
        raise TracepipeError(
            f"{function!r} cannot be found by the measured process. Define it at the top level of a file."
        )
    package = names.get("__package__") or None
    search_path = [os.path.abspath(folder) for folder in sys.path]
    return Source(Path(names["__file__"]).absolute(), inner.__name__, package, search_path)
