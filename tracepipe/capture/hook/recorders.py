"""The two in-process profilers behind one interface: `prepare`, `start`, `next_step`..., `stop`."""

from __future__ import annotations

import contextlib
import glob
import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .journal import Journal, Recording, Settings
from .marks import CollectionRanges, ModuleRanges, open_range
from .quiet import printed_to, without_kineto_lines

TRACE_FILE = "trace.pt.trace.json"

# When a torch_npu profile is garbage collected, it may delete the folder of whichever profile ran last.
_never_collected: list[Any] = []


class ProfilerError(Exception):
    """The profiler cannot do what was asked. The text is shown to the user."""


class Recorder:
    """Runs one recording. It marks the steps itself, so that an unfinished step is never counted.

    The host waits for the device only at the window's two ends. Between them it runs ahead as it would with
    no profiler, and a kernel belongs to the step that launched it.
    """

    def __init__(self, settings: Settings, journal: Journal, recording: Recording) -> None:
        self.settings = settings
        self.journal = journal
        self.recording = recording
        self.started = False
        self.modules = ModuleRanges() if settings.module_ranges else None
        self.step_id = 0
        self._close_kind: Callable[[], None] | None = None
        self._must_wait = False
        self._torch: Any = sys.modules["torch"]
        self._range: Any = None
        os.makedirs(recording.folder)

    def prepare(self) -> None:
        """Lets the profiler warm up; without that it can miss the first kernels."""
        raise NotImplementedError

    def start(self) -> None:
        self._synchronise()
        with self._outside_modules():
            self._start()
            self.started = True
            self._open_step()

    def wait_at_step_end(self) -> None:
        self._must_wait = True

    def open_kind(self, name: str) -> None:
        self._close_kind = open_range(name)

    def run_marker(self) -> None:
        """Runs a tiny kernel. A step is timed from its first kernel to its last, and a checkpoint may run none."""
        self._torch.ones(1, device=self.recording.device)

    def close_kind(self) -> None:
        close, self._close_kind = self._close_kind, None
        if close:
            close()

    def next_step(self, counted: bool = True) -> None:
        wanted = 1 if self.recording.kind == "rare" else self.settings.steps
        last = self.recording.steps + counted >= wanted
        if last or self._must_wait:
            self._synchronise()
            self.recording.waited = self.recording.waited or not last
            self._must_wait = False
        with self._outside_modules():
            self.close_kind()
            self._close_step()
            self.recording.steps += counted
            self.step_id += 1
            if not last:
                self._open_step()

    def stop(self, keep: bool) -> None:
        if self.modules:
            self.modules.close()
        self.close_kind()
        self._stop(keep)

    def abandon(self) -> None:
        """For a profiler that something else has stopped. To stop it twice can crash the process."""
        self._close_step()

    @contextlib.contextmanager
    def _outside_modules(self) -> Iterator[None]:
        """Closes the module ranges for a moment, since torch_npu ignores a step that begins inside a range."""
        if self.modules:
            self.modules.close()
        yield
        if self.modules:
            self.modules.reopen()

    def _stop(self, keep: bool) -> None:
        raise NotImplementedError

    def _start(self) -> None:
        raise NotImplementedError

    def _synchronise(self) -> None:
        if self.recording.device != "cpu":
            getattr(self._torch, self.recording.device).synchronize()

    @property
    def _step_name(self) -> str:
        return f"ProfilerStep#{self.step_id}"

    def _open_step(self) -> None:
        if self.recording.kind != "whole":
            self._range = self._torch.autograd.profiler.record_function(self._step_name)
            self._range.__enter__()

    def _close_step(self) -> None:
        if self._range is not None:
            step, self._range = self._range, None
            step.__exit__(None, None, None)


class TorchRecorder(Recorder):
    """Uses the layer below `torch.profiler`, which would import Inductor and so fix its settings early."""

    def prepare(self) -> None:
        if not self._torch.autograd.kineto_available():
            raise ProfilerError("this torch was built without Kineto, its profiler; install torch from PyPI")
        profile = self._torch.autograd.profiler.profile
        options: dict[str, Any] = {}
        if self.recording.device == "cuda":
            # Until `use_cuda` was deprecated, `use_device` meant any device but CUDA.
            old = tuple(int(part) for part in self._torch.__version__.split(".")[:2]) < (2, 4)
            options = {"use_cuda": True} if old else {"use_device": "cuda"}
        self._collections = CollectionRanges()
        with without_kineto_lines():
            self._profile = profile(
                use_kineto=True,
                record_shapes=True,
                with_stack=self.recording.stacks,
                profile_memory=self.settings.memory,
                **options,
            )
            self._profile._prepare_trace()

    def _start(self) -> None:
        with without_kineto_lines():
            self._profile._start_trace()
        self._collections.start()

    def abandon(self) -> None:
        self._collections.stop()
        super().abandon()

    def _stop(self, keep: bool) -> None:
        unfinished = self._step_name if self._range is not None else None
        if not self.started:
            self._start()
        self._collections.stop()
        self._close_step()
        with without_kineto_lines():
            if self.journal.rank is not None:
                place = {"rank": self.journal.rank, "world_size": self.journal.world_size}
                known = {key: value for key, value in place.items() if value is not None}
                self._torch.autograd._add_metadata_json("distributedInfo", json.dumps(known))
            self._profile.__exit__(None, None, None)
            if keep:
                draft = os.path.join(self.recording.folder, "draft")
                self._profile.export_chrome_trace(draft)
                keep_trace(draft, self.recording, unfinished)
                os.remove(draft)
        del self._profile


def keep_trace(source: str, recording: Recording, unfinished: str | None = None) -> None:
    """Copies a Kineto trace into the recording's folder, and notes whether its device did any work."""
    work = b'"kernel"' if recording.device == "cuda" else b'"cpu_op"'
    mark = f'"{unfinished}"'.encode()
    recording.empty = True
    with open(source, "rb") as lines, open(os.path.join(recording.folder, TRACE_FILE), "wb") as copy:
        for line in lines:
            if recording.empty and work in line:
                recording.empty = False
            copy.write(line.replace(mark, b'"after the last step"') if unfinished else line)


class NpuRecorder(Recorder):
    def prepare(self) -> None:
        api = sys.modules["torch_npu"].profiler
        with self._checked():
            handler = api.tensorboard_trace_handler(self.recording.folder, "tracepipe", analyse_flag=False)
            if handler is None:
                raise ProfilerError(f"torch_npu refused the output folder {self.recording.folder}")
            self._profile = api.profile(
                activities=[api.ProfilerActivity.CPU, api.ProfilerActivity.NPU],
                schedule=api.schedule(wait=0, warmup=1, active=self._active_steps, repeat=1),
                on_trace_ready=handler,
                record_shapes=True,
                with_stack=self.recording.stacks,
                profile_memory=self.settings.memory,
                experimental_config=self._config(api),
            )
            _never_collected.append(self._profile)
            self._profile.record_steps = False
            self._profile.start()

    @property
    def _active_steps(self) -> int:
        return self.settings.steps if self.recording.kind == "window" else 1

    def _config(self, api: Any) -> Any:
        group = self.settings.counters or "AiCoreNone"
        if not hasattr(api.AiCMetrics, group):
            raise ProfilerError(
                f"this torch_npu has no counter group {group}; choose another with --counters"
            )
        options = {
            "profiler_level": getattr(api.ProfilerLevel, f"Level{self.settings.level}"),
            "aic_metrics": getattr(api.AiCMetrics, group),
            "export_type": "text",
            "gc_detect_threshold": 0,
        }
        known = inspect.signature(api._ExperimentalConfig).parameters
        return api._ExperimentalConfig(**{name: value for name, value in options.items() if name in known})

    def _start(self) -> None:
        with self._checked():
            self._profile.step()

    def _stop(self, keep: bool) -> None:
        if self.started:
            self._synchronise()
        with self._checked(), rank_variable(self.journal.rank):
            # With its schedule run out it stops and saves, and does not warn of an unfinished cycle.
            for _ in range(self._active_steps if self.started else 0):
                self._profile.step()
            self._profile.stop()
        # torch_npu reports a range when it closes, so one closed after the stop is not a step.
        self._close_step()
        if keep and not glob.glob(os.path.join(glob.escape(self.recording.folder), "*", "profiler_info*")):
            raise ProfilerError("torch_npu's profiler ran but wrote nothing; is another profiler active?")

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        """Raises ProfilerError if torch_npu prints an error. It catches its own exceptions and carries on."""
        with printed_to(self.settings.log) as printed:
            yield
        errors = [line for line in "".join(printed).splitlines() if "[ERROR]" in line]
        if errors:
            raise ProfilerError(f"torch_npu's profiler said: {errors[0]}")


@contextlib.contextmanager
def rank_variable(rank: int | None) -> Iterator[None]:
    """Sets RANK for a moment. torch_npu looks for the rank when it stops, and the process group may be gone by then."""
    lend = rank is not None and "RANK" not in os.environ
    if lend:
        os.environ["RANK"] = str(rank)
    try:
        yield
    finally:
        if lend:
            del os.environ["RANK"]
