"""Handles a script that runs its own profiler. Two cannot run at once, so capture stops and copies its output."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from . import facts
from .journal import Recording
from .recorders import keep_trace
from .session import Session
from .window import fresh_folder

# A schedule with no `repeat` writes a profile every few steps for as long as the job runs.
MOST_PROFILES = 16
_COMPILERS = ("torch._inductor", "torch_npu._inductor", "triton")


class OwnProfilers:
    def __init__(self, session: Session) -> None:
        self.session = session
        # A Kineto trace can be saved only once, so these wait until the script has had its chance to save them.
        self._unsaved: list[tuple[Any, Recording]] = []
        self._recorded: set[str] = set()
        self._count = 0
        session.on_finish.append(self._save_the_rest)

    def watch_torch(self, torch: Any) -> None:
        profile = torch.autograd.profiler.profile
        self._watch(profile, "_prepare_trace", before=self._starting)
        self._watch(profile, "__exit__", after=self._torch_stopped)
        self._watch(profile, "export_chrome_trace", after=self._torch_saved)

    def watch_torch_npu(self, api: Any) -> None:
        # The handler sets the output folder for the whole process, long before the profiler starts.
        self._watch(api, "tensorboard_trace_handler", before=self._starting)
        interface = sys.modules["torch_npu.profiler.profiler_interface"]._ProfInterface
        self._watch(interface, "__init__", before=self._starting)
        self._watch(interface, "stop_trace", after=lambda trace: self._recorded.add(trace.prof_path))
        self._watch(interface, "finalize_trace", after=self._npu_finished)

    def after_fork(self) -> None:
        self._unsaved, self._count = [], 0

    def _save_the_rest(self) -> None:
        while self._unsaved:
            profile, recording = self._unsaved.pop(0)
            draft = os.path.join(recording.folder, "draft")
            profile.export_chrome_trace(draft)
            keep_trace(draft, recording)
            os.remove(draft)
            self._keep(recording)

    def _watch(self, owner: Any, name: str, before: Any = None, after: Any = None) -> None:
        function: Callable[..., Any] = getattr(owner, name)

        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self.session.acting:
                return function(*args, **kwargs)
            if before:
                self.session.safely(before)
            result = function(*args, **kwargs)
            if after and not _called_by_compiler():
                self.session.safely(after, *args, **kwargs)
            return result

        setattr(owner, name, watched)

    def _starting(self) -> None:
        self.session.make_way(for_good=not _called_by_compiler())

    def _torch_stopped(self, profile: Any, *_: Any, **__: Any) -> None:
        if getattr(profile, "kineto_results", None) is not None:
            on_gpu = getattr(profile, "use_cuda", False) or getattr(profile, "use_device", None) == "cuda"
            recording = self._begin("torch", "cuda" if on_gpu and facts.is_awake("cuda") else "cpu")
            if recording:
                self._unsaved.append((profile, recording))

    def _torch_saved(self, profile: Any, path: str, *_: Any, **__: Any) -> None:
        for entry in [entry for entry in self._unsaved if entry[0] is profile]:
            self._unsaved.remove(entry)
            if str(path).endswith(".gz") and _is_gzip(path):
                shutil.copyfile(path, os.path.join(entry[1].folder, "trace.pt.trace.json.gz"))
            else:
                keep_trace(path, entry[1])
            self._keep(entry[1])

    def _npu_finished(self, trace: Any) -> None:
        """Copies the profile at once, because torch_npu deletes the folder of one that has no handler."""
        path = trace.prof_path
        recording = (
            self._begin("torch_npu", "npu") if path in self._recorded and os.path.isdir(path) else None
        )
        if recording:
            shutil.copytree(path, os.path.join(recording.folder, os.path.basename(path)))
            self._keep(recording)

    def _begin(self, profiler: str, device: str) -> Recording | None:
        journal = self.session.journal
        self._count += 1
        if self._count > MOST_PROFILES:
            journal.own_left_out += 1
            return None
        facts.note_rank(journal)
        recording = Recording("own", profiler, device, fresh_folder(self.session.settings))
        recording.backends, self.session.recent_backends = self.session.recent_backends, []
        os.makedirs(recording.folder)
        return recording

    def _keep(self, recording: Recording) -> None:
        self.session.journal.recordings.append(recording)
        self.session.journal.write()


def _is_gzip(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _called_by_compiler() -> bool:
    frame: Any = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith(_COMPILERS):
        frame = frame.f_back
    return frame is not None
