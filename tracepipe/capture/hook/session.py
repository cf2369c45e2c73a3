"""One process under capture: picks the profiler, and joins the script's calls to the window."""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from . import facts
from .calls import Calls
from .exits import Termination, before_hard_exit, skip_native_teardown
from .journal import Journal, Settings, append_log
from .own import OwnProfilers
from .program import script_name
from .ranges import Ranges
from .recorders import ProfilerError
from .steps import ALLOWED, Caller, Election
from .window import Window

# Asking CUDA whether there is a GPU would fix the visible devices before the script has chosen them.
_GPU_NODES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


class Session:
    def __init__(self, folder: str) -> None:
        self.settings = Settings.read(folder)
        self.journal = Journal.begin(folder, script_name(), sys.executable)
        self.recent_backends: list[str] = []
        self._folder = folder
        self._torch: Any = sys.modules["torch"]
        self.calls = Calls(self, self._torch)
        self._own = OwnProfilers(self)
        self._ranges = Ranges()
        self._termination = Termination(self.finish)
        self._election = Election()
        self._window: Window | None = None
        self._inherited: Window | None = None
        self._attached: set[str] = set()
        self._actor: int | None = None
        self._retired = self.settings.profiler == "msprof"
        self._finished = False
        self._ran_kineto = False

    @property
    def acting(self) -> bool:
        return self._actor == threading.get_ident()

    def safely(self, action: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        """Whatever goes wrong here fails the capture, and never the script."""
        if self.acting:
            return
        self._actor = threading.get_ident()
        self._termination.hold()
        try:
            action(*args, **kwargs)
        except Exception as error:
            append_log(self.settings.log, traceback.format_exc())
            reason = str(error) if isinstance(error, ProfilerError) else f"{type(error).__name__}: {error}"
            self.journal.error = self.journal.error or reason
            with contextlib.suppress(Exception):
                self._retire(keep=False)
            with contextlib.suppress(OSError):
                self.journal.write()
        finally:
            self._actor = None
            self._termination.release(needed=bool(self._window and self._window.live))

    def attach(self) -> None:
        """After the import of torch, and again after a later import of torch_npu."""
        self.safely(self._attach)
        # The last to register runs first, and torch_npu's own handler shuts the device down.
        atexit.unregister(self.finish)
        atexit.register(self.finish)

    def entered(self) -> None:
        if not self._retired and self._window is None and not self._capturing_graph():
            self.safely(self._begin)

    def returned(self, owner: Any, source: str, name: str) -> None:
        if self._retired or self._capturing_graph():
            return
        if threading.current_thread() is not threading.main_thread():
            self.journal.other_threads = True
            return
        self.entered()
        window = self._window
        if window is None:
            return
        if source in ALLOWED[self.settings.step_on]:
            leader = self._election.count(owner, source, name, settled=window.full)
            if leader:
                self._ranges.outside(functools.partial(self._end_step, window, leader, leader.calls))
        self.safely(window.call_ended)

    def compiling(self) -> None:
        self.entered()
        if self._window and threading.current_thread() is threading.main_thread():
            self.safely(self._window.pause_for_compilation)

    def ran_backend(self, backend: str) -> None:
        for seen in (self.journal.backends, self.recent_backends):
            if backend not in seen:
                seen.append(backend)
        if self._window:
            self._window.saw_backend(backend)

    def make_way(self, for_good: bool) -> None:
        if self._inherited:
            self._drop_inherited()
        if for_good:
            self.recent_backends = []
            self._retire(keep=True, early=True)
        elif self._window:
            self._window.make_way()

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            self.safely(self._finish)

    def _attach(self) -> None:
        recording = self.settings.profiler != "msprof"
        if "torch" not in self._attached:
            self._attached.add("torch")
            self.calls.install(steps=recording)
            before_hard_exit(self.finish)
            os.register_at_fork(after_in_child=self._after_fork)
            if recording:
                self._own.watch_torch(self._torch)
                self._watch_device("cuda", "CUDAGraph")
                self._skip_data_loaders()
                self._remember_rank()
        has_npu = "torch_npu" in sys.modules
        if has_npu and recording and "npu" not in self._attached:
            self._attached.add("npu")
            __import__("torch_npu.profiler")
            self._own.watch_torch_npu(sys.modules["torch_npu.profiler"])
            if self.settings.profiler != "torch":
                self._forget_window()
                self._ranges.install(self._torch)
                self._watch_device("npu", "NPUGraph")
        automatic = "torch_npu" if has_npu else "torch"
        self.journal.profiler = automatic if self.settings.profiler == "auto" else self.settings.profiler
        facts.gather(self.journal, self.settings)
        self.journal.write()
        if not self._device_expected() or facts.is_awake("npu"):
            self._begin()

    def _device_expected(self) -> bool:
        if self.journal.profiler != "torch":
            return True
        version = self._torch.version
        if (version.cuda or getattr(version, "hip", None)) and any(map(os.path.exists, _GPU_NODES)):
            return True
        return self.settings.profiler == "auto" and importlib.util.find_spec("torch_npu") is not None

    def _watch_device(self, name: str, graph: str) -> None:
        """Recording begins with the script's first use of the device: a profiler would wake it too early."""
        module = facts.device_module(name)
        wake, select = module._lazy_init, module.set_device
        self.calls.watch_replays(getattr(module, graph, None))

        @functools.wraps(wake)
        def _lazy_init() -> None:
            wake()
            if module.is_initialized() and module._lazy_init is _lazy_init:
                module._lazy_init = wake
                self.safely(self._device_changed, name)

        @functools.wraps(select)
        def set_device(*args: Any, **kwargs: Any) -> Any:
            # torch_npu records only the device that was current when it started.
            early = self._window is not None and self._election.leader is None
            before = module.current_device() if early else None
            result = select(*args, **kwargs)
            if early and module.current_device() != before:
                self.safely(self._device_changed, name)
            return result

        module._lazy_init = _lazy_init
        if name == "npu":
            module.set_device = set_device

    def _device_changed(self, name: str) -> None:
        wanted = "npu" if self.journal.profiler == "torch_npu" else "cuda"
        if name == wanted and threading.current_thread() is threading.main_thread():
            self._forget_window()
            self._begin()

    def _skip_data_loaders(self) -> None:
        workers = sys.modules["torch.utils.data._utils.worker"]
        loop = workers._worker_loop

        @functools.wraps(loop)
        def _worker_loop(*args: Any, **kwargs: Any) -> Any:
            self.safely(self._retire, keep=False)
            self._finished = True
            self._torch.autograd._enable_record_function(False)
            return loop(*args, **kwargs)

        workers._worker_loop = _worker_loop  # type: ignore[attr-defined]

    def _remember_rank(self) -> None:
        """Workers that a script spawns itself have no RANK, and their group is gone when they end."""
        group = self._torch.distributed
        if not group.is_available():
            return
        destroy = group.destroy_process_group

        @functools.wraps(destroy)
        def destroy_process_group(*args: Any, **kwargs: Any) -> Any:
            self.safely(facts.note_rank, self.journal)
            return destroy(*args, **kwargs)

        group.destroy_process_group = destroy_process_group

    def _begin(self) -> None:
        profiler = self.journal.profiler
        if self._retired or self._window or threading.current_thread() is not threading.main_thread():
            return
        if profiler is None or (profiler == "torch_npu" and not facts.is_awake("npu")):
            return
        if self._inherited:
            self._drop_inherited()
        device = "npu" if profiler == "torch_npu" else "cuda" if facts.is_awake("cuda") else "cpu"
        facts.gather(self.journal, self.settings)
        self._window = Window(self.settings, self.journal, profiler, device)
        self._ran_kineto = self._ran_kineto or profiler == "torch"
        self._window.begin()

    def _end_step(self, window: Window, leader: Caller, done: int) -> None:
        if window is not self._window:
            return
        self.journal.steps_seen = done
        facts.note_rank(self.journal)
        self.safely(window.step_ended, leader, done)
        if self.settings.stop and window.full and not self._retired and not self._expects_better(leader):
            self.journal.stopped_job = True
            self.finish()
            raise SystemExit(0)

    def _expects_better(self, leader: Caller) -> bool:
        """An evaluation before training, or a pass over the data, must not end the job."""
        if self.settings.step_on != "auto":
            return leader.source == "layer"
        if "tracepipe" in sys.modules and leader.source != "script":
            return True
        before_training = bool(self.calls.optimizers) and leader.source == "module"
        return leader.source == "layer" or before_training

    def _capturing_graph(self) -> bool:
        """A device cannot be synchronised while it captures a graph, and nothing runs on it then."""
        for name in ("npu", "cuda"):
            ask = getattr(facts.device_module(name), "is_current_stream_capturing", None)
            if ask and facts.is_awake(name):
                with contextlib.suppress(Exception):
                    return bool(ask())
        return False

    def _forget_window(self) -> None:
        window, self._window, self._election = self._window, None, Election()
        if window:
            window.close(keep=False)
            self.journal.recordings = [r for r in self.journal.recordings if r.kind == "own"]
            self.journal.steps_seen = 0

    def _retire(self, keep: bool, early: bool = False) -> None:
        window, self._window, self._retired = self._window, None, True
        self.calls.retire()
        if window:
            window.close(keep, early)

    def _after_fork(self) -> None:
        """The profiler is the parent's to stop. A child that turns out to run a model gets its own."""
        parent = self.journal
        self.journal = Journal.begin(self._folder, parent.script, parent.python)
        self.journal.profiler = parent.profiler
        self._inherited = self._inherited or self._window
        self._window, self._election, self._actor = None, Election(), None
        self.calls.after_fork()
        self._own.after_fork()
        self._termination.release(needed=False)
        if self._ran_kineto:
            skip_native_teardown()

    def _drop_inherited(self) -> None:
        window, self._inherited = self._inherited, None
        if window and window.live and window.device == "cpu":
            window.live.stop(keep=False)

    def _finish(self) -> None:
        failure = getattr(sys, "last_value", None)
        if failure is not None:
            # Not any traceback that was once printed: pytest leaves its last one here too.
            self.journal.raised = None if "pytest" in sys.modules else type(failure).__name__
            lines = traceback.format_exception(type(failure), failure, failure.__traceback__)
            append_log(self.settings.log, "".join(lines))
        facts.gather(self.journal, self.settings)
        live = self._window and self._window.live
        if live and threading.current_thread() is not threading.main_thread():
            raise ProfilerError("the process left from another thread, where its profiler cannot be stopped")
        self._retire(keep=True)
        self._own.save_the_rest()
        self.journal.write()
