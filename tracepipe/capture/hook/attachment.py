"""Patches torch and torch_npu so that what the script does reaches the session."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from typing import Any

from . import facts
from .calls import Calls
from .exits import before_hard_exit
from .own import OwnProfilers
from .session import Session


class Attachment:
    def __init__(self, folder: str) -> None:
        self._torch: Any = sys.modules["torch"]
        self._session = Session(folder)
        self.calls = Calls(self._session, self._torch)
        self._own = OwnProfilers(self._session)
        self._attached: set[str] = set()

    def attach(self) -> None:
        """Called after the import of torch, and again after a later import of torch_npu."""
        self._session.safely(self._attach)
        # The last to register runs first, and torch_npu's own handler shuts the device down.
        atexit.unregister(self._session.finish)
        atexit.register(self._session.finish)

    def _attach(self) -> None:
        session = self._session
        recording = session.settings.profiler != "msprof"
        if "torch" not in self._attached:
            self._attached.add("torch")
            self.calls.install(steps=recording)
            before_hard_exit(session.finish)
            os.register_at_fork(after_in_child=self._after_fork)
            if recording:
                self._own.watch_torch(self._torch)
                self._watch_device("cuda", "CUDAGraph")
                self._skip_data_loaders()
                self._remember_rank()
        if "torch_npu" in sys.modules and recording and "npu" not in self._attached:
            self._attached.add("npu")
            __import__("torch_npu.profiler")
            self._own.watch_torch_npu(sys.modules["torch_npu.profiler"])
            if session.settings.profiler != "torch":
                session.forget_window()
                session.ranges.install(self._torch)
                self._watch_device("npu", "NPUGraph")
        session.choose_profiler()

    def _after_fork(self) -> None:
        self._session.after_fork()
        self.calls.after_fork()
        self._own.after_fork()

    def _watch_device(self, name: str, graph: str) -> None:
        """Starts recording at the script's first use of the device. A profiler started earlier would
        initialise it too soon.
        """
        session, module = self._session, facts.device_module(name)
        wake, select = module._lazy_init, module.set_device
        self.calls.watch_replays(getattr(module, graph, None))

        @functools.wraps(wake)
        def _lazy_init() -> None:
            wake()
            if module.is_initialized() and module._lazy_init is _lazy_init:
                module._lazy_init = wake
                session.safely(session.device_changed, name)

        @functools.wraps(select)
        def set_device(*args: Any, **kwargs: Any) -> Any:
            # torch_npu records only the device that was current when it started.
            early = session.before_first_step
            before = module.current_device() if early else None
            result = select(*args, **kwargs)
            if early and module.current_device() != before:
                session.safely(session.device_changed, name)
            return result

        module._lazy_init = _lazy_init
        if name == "npu":
            module.set_device = set_device

    def _skip_data_loaders(self) -> None:
        workers = sys.modules["torch.utils.data._utils.worker"]
        loop = workers._worker_loop

        @functools.wraps(loop)
        def _worker_loop(*args: Any, **kwargs: Any) -> Any:
            self._session.abandon()
            self._torch.autograd._enable_record_function(False)
            return loop(*args, **kwargs)

        workers._worker_loop = _worker_loop  # type: ignore[attr-defined]

    def _remember_rank(self) -> None:
        """Notes the rank before the process group is destroyed. Workers that a script spawns itself have no RANK."""
        group = self._torch.distributed
        if not group.is_available():
            return
        destroy = group.destroy_process_group

        @functools.wraps(destroy)
        def destroy_process_group(*args: Any, **kwargs: Any) -> Any:
            self._session.safely(facts.note_rank, self._session.journal)
            return destroy(*args, **kwargs)

        group.destroy_process_group = destroy_process_group
