"""One process under capture: picks the profiler, and opens and closes the window as the script runs."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import Any

from . import facts
from .exits import Termination, skip_native_teardown
from .journal import EVALUATION, PREFILL, Journal, Settings, append_log
from .marks import ModuleRanges
from .program import script_name
from .ranges import Ranges
from .recorders import ProfilerError
from .steps import ALLOWED, Caller, Election
from .window import Window

# Asking CUDA whether there is a GPU would fix the visible devices before the script has chosen them.
_GPU_NODES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
# These hand the NPU a whole graph at once.
_GRAPH_BACKENDS = ("npu", "torchair", "npugraphs", "npugraph_ex")


class Session:
    def __init__(self, folder: str) -> None:
        self.settings = Settings.read(folder)
        self.journal = Journal.begin(folder, script_name(), sys.executable)
        self.recent_backends: list[str] = []
        self.optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.ranges = Ranges()
        self.on_retire: list[Callable[[], None]] = []
        self.on_finish: list[Callable[[], None]] = []
        self._folder = folder
        self._termination = Termination(self.finish)
        self._election = Election()
        self._window: Window | None = None
        self._inherited: Window | None = None
        self._actor: int | None = None
        self._retired = self.settings.profiler == "msprof"
        self._finished = False
        self._ran_kineto = False
        self._within: tuple[str, bool] | None = None
        self._uncounted = False

    @property
    def acting(self) -> bool:
        return self._actor == threading.get_ident()

    @property
    def before_first_step(self) -> bool:
        return self._window is not None and self._election.leader is None

    def safely(self, action: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        """Runs an action of the hook. An error in it fails the capture, and never the script."""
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

    def choose_profiler(self) -> None:
        """Chooses by what has been imported so far. Recording starts at once, unless a device is yet to be
        initialised.
        """
        automatic = "torch_npu" if "torch_npu" in sys.modules else "torch"
        self.journal.profiler = automatic if self.settings.profiler == "auto" else self.settings.profiler
        facts.gather(self.journal, self.settings)
        self.journal.write()
        if not self._device_expected() or facts.is_awake("npu"):
            self._begin()

    def device_changed(self, name: str) -> None:
        wanted = "npu" if self.journal.profiler == "torch_npu" else "cuda"
        if name == wanted and threading.current_thread() is threading.main_thread():
            self.forget_window()
            self._begin()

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
                self.leave_guessed()
                self.ranges.outside(functools.partial(self._end_step, window, leader, leader.calls))
        self.safely(window.call_ended)

    def enter(self, kind: str, guessed: bool = False) -> bool:
        """Begins a rare kind of step. False if it is only a part of another step."""
        leader = self._election.leader
        source = leader.source if leader else None
        if kind == PREFILL:
            self.entered()
            applies = source != "script" and "module" in ALLOWED[self.settings.step_on]
        else:
            # Steps that the script declares stay as they are, and merely get the range.
            applies, guessed = source in ("optimizer", "script"), guessed or source == "script"
        if not applies or self._within or not self._window or self.acting or self._capturing_graph():
            return False
        self._within = kind, guessed
        self._uncounted = kind == PREFILL
        self.safely(self._window.enter, kind, guessed)
        return True

    def leave(self) -> None:
        within, self._within = self._within, None
        if within and self._window:
            end = functools.partial(self.safely, self._window.leave, *within)
            if within[0] == PREFILL and self._window.in_window:
                self.ranges.outside(end)
            else:
                end()

    def leave_guessed(self) -> None:
        """Ends a guessed evaluation. Nothing marks its end, so this is called when other work begins."""
        if self._within == (EVALUATION, True):
            self.leave()

    def evaluating(self) -> None:
        if self._window and self._within and self._within[0] == EVALUATION:
            self.safely(self._window.batch_begins)

    def prompt_repeated(self) -> None:
        """Called at a prefill that follows another. That is a plain loop, so the first one is counted as a step too."""
        if self._uncounted and not self.journal.decoded:
            self._election.uncounted = 1
        self._uncounted = False

    def decoding(self) -> None:
        """Called at a decode that follows a prefill."""
        leader = self._election.leader
        if self.journal.decoded or not self._window or (leader and leader.source == "script"):
            return
        self.journal.decoded = True
        if PREFILL not in self.journal.rare_seen and "module" in ALLOWED[self.settings.step_on]:
            self._window.count(PREFILL)
        if leader and leader.calls > 1:  # The steps so far were no decodes.
            self._election = Election()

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
        if backend in _GRAPH_BACKENDS:
            self.ran_graph()

    def ran_graph(self) -> None:
        """Waits for the NPU at the end of this step. A graph's kernels have no launch, so their time gives
        their step.
        """
        live = self._window and self._window.live
        if live and live.started and live.recording.device == "npu":
            live.wait_at_step_end()

    def module_ranges(self) -> ModuleRanges | None:
        live = self._window and self._window.live
        return live.modules if live else None

    def make_way(self, for_good: bool) -> None:
        if self._inherited:
            self._drop_inherited()
        if for_good:
            self.recent_backends = []
            self._retire(keep=True)
        elif self._window:
            self._window.make_way()

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            self.safely(self._finish)

    def abandon(self) -> None:
        """Stops recording in a process that is not to be profiled, such as a data loader's worker."""
        self.safely(self._retire, keep=False)
        self._finished = True

    def forget_window(self) -> None:
        window, self._window, self._election = self._window, None, Election()
        if window:
            window.close(keep=False)
            self.journal.recordings = [r for r in self.journal.recordings if r.kind == "own"]
            self.journal.steps_seen, self.journal.rare_seen, self._within = 0, {}, None

    def after_fork(self) -> None:
        """Resets the state in a forked child. The parent stops its own profiler; a child that runs a model
        gets a new one.
        """
        parent = self.journal
        self.journal = Journal.begin(self._folder, parent.script, parent.python)
        self.journal.profiler = parent.profiler
        self._inherited = self._inherited or self._window
        self._window, self._election, self._actor = None, Election(), None
        self._within = None
        self._termination.release(needed=False)
        if self._ran_kineto:
            skip_native_teardown()

    def _device_expected(self) -> bool:
        if self.journal.profiler != "torch":
            return True
        version = sys.modules["torch"].version
        if (version.cuda or getattr(version, "hip", None)) and any(map(os.path.exists, _GPU_NODES)):
            return True
        return self.settings.profiler == "auto" and importlib.util.find_spec("torch_npu") is not None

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
        """Whether a better source of steps may still appear, so that an evaluation before training does not
        end the job.
        """
        if self.settings.step_on != "auto":
            return leader.source == "layer"
        if "tracepipe" in sys.modules and leader.source != "script":
            return True
        before_training = bool(self.optimizers) and leader.source == "module"
        return leader.source == "layer" or before_training

    def _capturing_graph(self) -> bool:
        """Whether a device is capturing a graph. It cannot be synchronised then, and nothing runs on it."""
        for name in ("npu", "cuda"):
            ask = getattr(facts.device_module(name), "is_current_stream_capturing", None)
            if ask and facts.is_awake(name):
                with contextlib.suppress(Exception):
                    return bool(ask())
        return False

    def _retire(self, keep: bool) -> None:
        window, self._window, self._retired = self._window, None, True
        for action in self.on_retire:
            action()
        if window:
            window.close(keep)

    def _drop_inherited(self) -> None:
        window, self._inherited = self._inherited, None
        if window and window.live and window.device == "cpu":
            window.live.stop(keep=False)

    def _finish(self) -> None:
        failure = getattr(sys, "last_value", None)
        if failure is not None:
            # Not any traceback that was once printed: pytest leaves its last one here too.
            self.journal.raised = None if "pytest" in sys.modules else type(failure).__name__
            # Its message and its lines of source may hold a secret, and have been printed already.
            frames = traceback.extract_tb(failure.__traceback__)
            places = [f"  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
            append_log(self.settings.log, "\n".join([f"uncaught {type(failure).__name__}", *places]))
        facts.gather(self.journal, self.settings)
        live = self._window and self._window.live
        if live and threading.current_thread() is not threading.main_thread():
            raise ProfilerError("the process left from another thread, where its profiler cannot be stopped")
        self._retire(keep=True)
        for action in self.on_finish:
            action()
        self.journal.write()
