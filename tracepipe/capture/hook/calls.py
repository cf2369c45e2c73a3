"""Watches for what could be steps: optimizer steps, outermost calls and graph replays.

Dynamo must compile what it would have compiled anyway. So no module hook is registered, and the one patch
on `Module` is taken off for as long as compiled code runs. With no module ranges to record, it is off
throughout an outermost call, so that inner calls cost nothing.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import facts, marks
from .imports import ImportWatcher
from .kinds import Kinds
from .session import Session

# Dynamo keeps only its last 64 records unless told otherwise, and recompilations are counted from them.
COMPILE_RECORDS = 100_000


class Calls:
    def __init__(self, session: Session, torch: Any) -> None:
        self.session = session
        self._torch = torch
        self._names_modules = session.settings.module_ranges
        self._kinds = Kinds(session, torch, lambda: self._busy)
        self._busy = False
        self._compiled_depth = 0
        self._optimizer_depth = 0
        self._plain_call = torch.nn.Module._call_impl
        self._watched_call = self._plain_call
        self._replays_watched: set[Any] = set()
        self._is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
        session.on_retire.append(self._retire)

    def install(self, steps: bool) -> None:
        self._torch.compile = self._watch_compile(self._torch.compile)
        if steps:
            self._watched_call = self._watch_modules(self._plain_call)
            self._torch.nn.Module._call_impl = self._watched_call
            self._watch_optimizers(self._torch.optim.Optimizer)
            self._kinds.install()
            if "torch._dynamo" in sys.modules:
                self._hide_from_dynamo()
            else:
                sys.meta_path.insert(0, ImportWatcher(("torch._dynamo",), self._hide_from_dynamo))

    def _retire(self) -> None:
        self._watched_call = self._torch.nn.Module._call_impl = self._plain_call

    def after_fork(self) -> None:
        self._busy, self._compiled_depth, self._optimizer_depth = False, 0, 0

    def script_step(self) -> None:
        if not self._is_compiling() and not self._compiled_depth:
            self.session.returned(self, "script", "tracepipe.step()")

    def watch_replays(self, graph: Any) -> None:
        if graph is None or graph in self._replays_watched:
            return
        self._replays_watched.add(graph)
        replay = graph.replay

        @functools.wraps(replay)
        def watched(owner: Any, *args: Any, **kwargs: Any) -> Any:
            self.session.ran_graph()
            if self._busy:
                return replay(owner, *args, **kwargs)
            self._kinds.decoding()
            result = self._outermost(replay, (owner, *args), kwargs)
            self.session.returned(owner, "compiled", f"{graph.__name__}.replay")
            return result

        graph.replay = watched

    def _outermost(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        self.session.entered()
        self._busy = True
        try:
            return (
                function(*args, **kwargs) if self._names_modules else self._unwatched(function, args, kwargs)
            )
        finally:
            self._busy = False

    def _unwatched(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        base = self._torch.nn.Module
        if base._call_impl is self._plain_call or threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        base._call_impl = self._plain_call
        try:
            return function(*args, **kwargs)
        finally:
            base._call_impl = self._watched_call

    def _named(self, module: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        ranges = self.session.module_ranges()
        if ranges is None or module is None:
            return function(*args, **kwargs)
        return ranges.around(module, function, args, kwargs)

    def _watch_modules(self, call: Callable[..., Any]) -> Callable[..., Any]:
        is_compiling, is_tracing = self._is_compiling, self._torch._C._is_tracing

        @functools.wraps(call)
        def _call_impl(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or is_tracing():
                return call(module, *args, **kwargs)
            if self._busy:
                return self._named(module, call, (module, *args), kwargs)
            prefill = self._kinds.entering(module, args, kwargs)
            try:
                result = self._outermost(self._named, (module, call, (module, *args), kwargs), {})
            finally:
                if prefill:
                    self.session.leave()
            if not prefill:
                self._module_returned(module)
            return result

        return _call_impl

    def _hide_from_dynamo(self) -> None:
        """Stops Dynamo from compiling the hook's own functions, which run after graph breaks and in garbage
        collections.
        """
        ours = [Calls._named, Calls._outermost, Calls._unwatched, Session.module_ranges]
        if self._watched_call is not self._plain_call:
            ours.append(self._watched_call)
        for function in [*ours, *marks.functions(), *self._kinds.functions()]:
            _never_compile(function)

    def _module_returned(self, module: Any) -> None:
        if (
            self.session.optimizers
            and self._torch.is_grad_enabled()
            and self.session.settings.step_on == "auto"
        ):
            return  # Training: the optimizer's step is on its way.
        if marks.uncompiled(module) is not module:
            self.session.returned(module, "compiled", marks.class_name(module))
        else:
            source = "layer" if next(module.parameters(), None) is None else "module"
            self.session.returned(module, source, type(module).__name__)

    def _watch_optimizers(self, base: Any) -> None:
        """Wraps each optimizer's step. torch's step hook runs inside a range, where torch_npu loses a step's mark."""
        patch = base._patch_step_function

        @functools.wraps(patch)
        def _patch_step_function(optimizer: Any) -> None:
            patch(optimizer)
            self.session.optimizers.add(optimizer)
            kind = type(optimizer)
            if not getattr(kind.step, "_tracepipe_watched", False):
                kind.step = self._watch_step(kind.step)

        base._patch_step_function = _patch_step_function

    def _watch_step(self, step: Callable[..., Any]) -> Callable[..., Any]:
        is_compiling = self._is_compiling

        @functools.wraps(step)
        def watched(optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or self._compiled_depth or self._optimizer_depth:
                return step(optimizer, *args, **kwargs)
            self._optimizer_depth += 1
            try:
                result = step(optimizer, *args, **kwargs)
            finally:
                self._optimizer_depth -= 1
            self.session.returned(optimizer, "optimizer", type(optimizer).__name__)
            return result

        watched._tracepipe_watched = True  # type: ignore[attr-defined]
        return watched

    def _watch_compile(self, compile: Callable[..., Any]) -> Callable[..., Any]:
        is_compiling = self._is_compiling

        @functools.wraps(compile)
        def watched(model: Any = None, *args: Any, **options: Any) -> Any:
            if is_compiling() or model is None or options.get("disable") or _called_by_torch():
                return compile(model, *args, **options)
            if getattr(model, "__func__", None) is self._watched_call:  # From `Module.compile`.
                model = self._plain_call.__get__(model.__self__)
            result = compile(model, *args, **options)
            if result is model:
                return result
            self._prepare_dynamo()
            if options.get("mode"):
                self.session.journal.facts["compile_mode"] = str(options["mode"])
            if inspect.isfunction(result):
                owner = getattr(model, "__self__", None)
                is_call = getattr(model, "__func__", None) is self._plain_call
                name = type(owner).__name__ if is_call else getattr(model, "__name__", type(model).__name__)
                return self._watch_compiled(result, name, options, owner if is_call else None)
            if inspect.isfunction(getattr(result, "__dict__", {}).get("forward")):
                result.forward = self._watch_compiled(result.forward, type(model).__name__, options)
            return result

        return watched

    def _watch_compiled(
        self, function: Any, name: str, options: dict[str, Any], module: Any = None
    ) -> Callable[..., Any]:
        """Wraps a compiled function. `module` is set if it was compiled in place, so that its calls bypass
        our patch.
        """
        is_compiling = self._is_compiling
        backend = None

        @functools.wraps(function)
        def compiled(*args: Any, **kwargs: Any) -> Any:
            nonlocal backend
            if is_compiling() or self._compiled_depth:
                return function(*args, **kwargs)
            outermost = not self._busy
            prefill = outermost and self._kinds.entering(module, args, kwargs)
            if backend is None:
                self.session.compiling()
            self._compiled_depth += 1
            try:
                order: Any = module, self._unwatched, (function, args, kwargs), {}
                result = self._outermost(self._named, order, {}) if outermost else self._named(*order)
            finally:
                self._compiled_depth -= 1
                if prefill:
                    self.session.leave()
            backend = backend or facts.backend_name(options)
            self.session.ran_backend(backend)
            if outermost and not prefill:
                self.session.returned(compiled, "compiled", name)
            return result

        # After a graph break, Dynamo would otherwise try to compile this wrapper.
        _never_compile(compiled)
        return compiled

    def _prepare_dynamo(self) -> None:
        utils = sys.modules.get("torch._dynamo.utils")
        getattr(utils, "set_compilation_metrics_limit", int)(COMPILE_RECORDS)
        if self.session.journal.profiler == "torch":
            # Otherwise Inductor's CPU kernels are missing from the trace, and fusion looks free.
            __import__("torch._inductor.config")
            sys.modules["torch._inductor.config"].cpp.enable_kernel_profile = True


def _never_compile(function: Any) -> None:
    sys.modules["torch._dynamo.eval_frame"].skip_code(function.__code__)  # type: ignore[attr-defined]


def _called_by_torch() -> bool:
    """Whether torch called `compile` for its own use, as `cond` does. `Module.compile` counts as the script's call."""
    caller = sys._getframe(2).f_globals.get("__name__", "")
    return bool(caller.startswith(("torch.", "torch_npu.")) and caller != "torch.nn.modules.module")
