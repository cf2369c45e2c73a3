"""Decides when the profiler runs. The window is the steps that were asked for, after the warm-up.

Nobody knows beforehand whether a script has steps. So it is recorded from its first use of the device, and
that recording is set aside when the warm-up ends. It is used only if the window gets no complete step.

A rare kind of step, such as a prefill, gets a recording of its own unless it falls within the window. It may
never come again, so it is recorded from its first time on, and the warmest are chosen afterwards.
"""

from __future__ import annotations

import os
import shutil

from . import facts
from .journal import CHECKPOINT, PREFILL, Journal, Recording, Settings
from .recorders import NpuRecorder, Recorder, TorchRecorder
from .steps import Caller

# An evaluation can have thousands of batches, and the profiler holds them all in memory.
BATCHES_PER_STEP = 4


class Window:
    def __init__(self, settings: Settings, journal: Journal, profiler: str, device: str) -> None:
        self.settings = settings
        self.journal = journal
        journal.warmup = settings.warmup
        self.profiler = profiler
        self.device = device
        self.live: Recorder | None = None
        self.full = False
        self._leader: Caller | None = None
        self._first = settings.warmup
        self._compiles_before = 0
        self._resume_whole = False
        self._done = 0
        self._free_ids: dict[str, int] = {}
        self._batches = 0
        self._rare_count: dict[str, int] = {}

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
        # A step ended inside it, so it was not one rare step.
        if self.live and self.live.recording.kind == "rare":
            self.close()
        self._done = done
        # A script's own evaluation or checkpoint counts only now: one after the last step is no part of the loop.
        self.journal.rare_seen.update(self._rare_count)
        if self.full:
            return
        live = self.live
        if live and live.recording.kind == "early":
            live.next_step()
            live.recording.source, live.recording.leader = leader.source, leader.name
            if done >= self._first - 1 or live.recording.steps == self.settings.steps:
                self.close()
                live = None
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

    def enter(self, kind: str, guessed: bool) -> None:
        """Begins a rare step. A `guessed` one may occur on only one rank, so it must not change the window's steps."""
        number = self.count(kind, guessed)
        if not self.in_window and self._wants(kind, number, guessed):
            self.close()
            self._prepare("rare").rare[kind] = [number]
            self._start(self._done)
        self._batches = 0
        if self.live and self.live.started:
            self.live.open_kind(kind)
            self._mark_edge(kind, guessed)

    def count(self, kind: str, guessed: bool = False) -> int:
        number = self._rare_count.get(kind, 0)
        self._rare_count[kind] = number + 1
        if not guessed:
            self.journal.rare_seen[kind] = number + 1
        if self.live and self.in_window:
            self.live.recording.rare.setdefault(kind, []).append(number)
        return number

    def batch_begins(self) -> None:
        live = self.live
        self._batches += 1
        if live and live.recording.kind == "rare" and self._batches > BATCHES_PER_STEP * self.settings.steps:
            live.recording.cut_short = True
            live.next_step()
            self.close()

    def leave(self, kind: str, guessed: bool) -> None:
        live = self.live
        if not live:
            return
        self._mark_edge(kind, guessed)
        live.close_kind()
        if live.recording.kind == "rare":
            live.next_step()
            self.close()
            if kind == PREFILL and not self._done and self._first > 1:
                self._prepare("early")
                self._start()
        elif self.in_window and not guessed:
            live.next_step(counted=False)

    @property
    def in_window(self) -> bool:
        return bool(self.live and self.live.recording.kind == "window" and self.live.started)

    def _mark_edge(self, kind: str, guessed: bool) -> None:
        live = self.live
        if (
            live
            and kind == CHECKPOINT
            and (live.recording.kind == "rare" or (self.in_window and not guessed))
        ):
            live.run_marker()

    def _wants(self, kind: str, number: int, guessed: bool) -> bool:
        if number >= self.settings.warmup + self.settings.steps:
            return False
        if kind == PREFILL:
            return True
        # The window has its evaluations whole, and one that was cut short would not compare with those.
        had = any(kind in r.rare for r in self.journal.recordings if r.kind == "window")
        return not had and (self.full if guessed else not (self.live and self.live.recording.kind == "whole"))

    def pause_for_compilation(self) -> None:
        """Stops recording while code compiles. That would fill the profile with noise, and can change
        Inductor's tuning.
        """
        if self.live and self.live.recording.kind in ("rare", "early"):
            self.close()
        if self.live and self.live.recording.kind == "whole" and self.settings.step_on != "none":
            self.close(keep=False)
            self._resume_whole = True

    def call_ended(self) -> None:
        if self._resume_whole and not self.live and not self.journal.recordings:
            self._prepare("whole").late_start = True
            self._start()
        self._resume_whole = False

    def make_way(self) -> None:
        """Stops recording for a compiler's own profiler, whose stop would end this one and lose its data."""
        live = self.live
        if live:
            self.close(keep=live.recording.kind == "window")
            self._resume_whole = live.recording.kind == "whole"
            self.full = self.full or (live.recording.kind == "window" and live.recording.steps > 0)

    def saw_backend(self, backend: str) -> None:
        if self.live and self.live.started and backend not in self.live.recording.backends:
            self.live.recording.backends.append(backend)

    def close(self, keep: bool = True) -> None:
        live, self.live = self.live, None
        if live is None:
            return
        recording = live.recording
        recording.compiles = facts.compiles() - self._compiles_before
        from_the_start = recording.kind in ("whole", "window") and not (
            recording.late_start or recording.warmup
        )
        keep = keep and live.started and (recording.steps > 0 or from_the_start)
        facts.note_rank(self.journal)
        live.stop(keep)
        if keep:
            self.journal.recordings.append(recording)
            # Skip an id. With consecutive ids, the time between two recordings would count as part of a step.
            if recording.steps and recording.kind != "whole":
                self._free_ids[recording.kind] = live.step_id + 1
        else:
            shutil.rmtree(recording.folder, ignore_errors=True)
        self.journal.recording = False
        self.journal.write()

    def _follow(self, leader: Caller, done: int) -> None:
        first_leader, self._leader = self._leader is None, leader
        self._first = max(self.settings.warmup, done)
        self.full = False
        if leader.source in ("optimizer", "script") and self._rare_count.pop(PREFILL, 0):
            # Prefills came before these steps, or are a part of them.
            del self.journal.rare_seen[PREFILL]
            self._free_ids.clear()
        live = self.live
        if live and live.recording.kind == "window":
            if first_leader and done == 1:  # With no warm-up the window was open before any step was seen.
                live.recording.source, live.recording.leader = leader.source, leader.name
            else:
                self.close()

    def _prepare(self, kind: str) -> Recording:
        recording = Recording(kind, self.profiler, self.device, fresh_folder(self.settings))
        # Stacks record every Python call, and a script's imports alone make millions.
        recording.stacks = self.settings.stacks and (kind != "whole" or self.settings.step_on == "none")
        if self._leader and kind != "whole":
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
        recording = self.live.recording
        recording.warmup = warmup
        # A window displaces earlier windows and the early steps, so it may take their ids.
        beside = ("rare",) if recording.kind == "window" else self._free_ids
        self.live.step_id = max([warmup, *(self._free_ids.get(kind, 0) for kind in beside)])
        self._compiles_before = facts.compiles()
        self.live.start()


def fresh_folder(settings: Settings) -> str:
    # Not `random`, whose state is the script's.
    return os.path.join(settings.output, os.urandom(6).hex())
