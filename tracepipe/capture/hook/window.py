"""When the profiler runs.

Nobody knows beforehand whether a script has steps. So it is recorded from its first use of the device, and
that recording is set aside when the warm-up ends. It is used only if the window gets no complete step.
"""

from __future__ import annotations

import os
import shutil

from . import facts
from .journal import Journal, Recording, Settings
from .recorders import NpuRecorder, Recorder, TorchRecorder
from .steps import Caller


class Window:
    def __init__(self, settings: Settings, journal: Journal, profiler: str, device: str) -> None:
        self.settings = settings
        self.journal = journal
        self.profiler = profiler
        self.device = device
        self.live: Recorder | None = None
        self.full = False
        self._leader: Caller | None = None
        self._first = settings.warmup
        self._compiles_before = 0
        self._resume_whole = False

    def begin(self) -> None:
        if self.settings.warmup == 0 and self.settings.step_on != "none":
            self._prepare("window")
            self._start()
        elif self.settings.step_on in ("auto", "none"):
            self._prepare("whole")
            self._start()

    def step_ended(self, leader: Caller, done: int) -> None:
        """`done` counts the leader's calls so far."""
        if leader is not self._leader:
            self._follow(leader, done)
        if self.full:
            return
        live = self.live
        if live and live.recording.kind == "window" and live.started:
            live.next_step()
            self.full = live.recording.steps == self.settings.steps
            if self.full:
                self.close()
            return
        if live and live.recording.kind == "whole":
            live.recording.steps += 1
        if done < self._first - 1:
            return
        if not live or live.recording.kind == "whole":
            self.close()
            self._prepare("window")
        if done >= self._first:
            self._start(warmup=done)

    def pause_for_compilation(self) -> None:
        """A compiler under a profiler fills it with noise, and Inductor may then tune to other kernels."""
        if self.live and self.live.recording.kind == "whole" and self.settings.step_on != "none":
            self.close(keep=False)
            self._resume_whole = True

    def call_ended(self) -> None:
        if self._resume_whole and not self.live and not self.journal.recordings:
            self._prepare("whole").late_start = True
            self._start()
        self._resume_whole = False

    def make_way(self) -> None:
        """For a compiler's own profiler, whose stop would end this one and lose its data."""
        live = self.live
        if live:
            self.close(keep=live.recording.kind == "window")
            self._resume_whole = live.recording.kind == "whole"
            self.full = live.recording.kind == "window" and live.recording.steps > 0

    def saw_backend(self, backend: str) -> None:
        if self.live and self.live.started and backend not in self.live.recording.backends:
            self.live.recording.backends.append(backend)

    def close(self, keep: bool = True) -> None:
        live, self.live = self.live, None
        if live is None:
            return
        recording = live.recording
        recording.compiles = facts.compiles() - self._compiles_before
        from_the_start = not recording.late_start and not recording.warmup
        keep = keep and live.started and (recording.steps > 0 or from_the_start)
        facts.note_rank(self.journal)
        live.stop(keep)
        if keep:
            self.journal.recordings.append(recording)
        else:
            shutil.rmtree(recording.folder, ignore_errors=True)
        self.journal.recording = False
        self.journal.write()

    def _follow(self, leader: Caller, done: int) -> None:
        first_leader, self._leader = self._leader is None, leader
        self._first = max(self.settings.warmup, done)
        self.full = False
        live = self.live
        if live and live.recording.kind == "window":
            if first_leader and done == 1:  # With no warm-up the window was open before any step was seen.
                live.recording.source, live.recording.leader = leader.source, leader.name
            else:
                self.close()

    def _prepare(self, kind: str) -> Recording:
        recording = Recording(kind, self.profiler, self.device, fresh_folder(self.settings))
        # Stacks record every Python call, and a script's imports alone make millions.
        recording.stacks = self.settings.stacks and (kind == "window" or self.settings.step_on == "none")
        if self._leader and kind == "window":
            recording.source, recording.leader = self._leader.source, self._leader.name
        recorder = NpuRecorder if self.profiler == "torch_npu" else TorchRecorder
        live = recorder(self.settings, self.journal, recording)
        self.journal.recording = True
        self.journal.write()
        live.prepare()
        self.live = live
        return recording

    def _start(self, warmup: int = 0) -> None:
        assert self.live
        self.live.recording.warmup = warmup
        self._compiles_before = facts.compiles()
        self.live.start()


def fresh_folder(settings: Settings) -> str:
    # Not `random`, whose state is the script's.
    return os.path.join(settings.output, os.urandom(6).hex())
