"""Profiles a block of code in this process, and leaves a folder like those of `tracepipe capture`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.capture import account, hooking, step
from tracepipe.capture.analyse import analyse
from tracepipe.capture.folders import RawFolder
from tracepipe.capture.hook import facts
from tracepipe.capture.hook.journal import Journal, Recording, Settings
from tracepipe.capture.hook.recorders import NpuRecorder, ProfilerError, Recorder, TorchRecorder
from tracepipe.capture.provenance import (
    VARIABLE_PREFIXES,
    VARIABLES,
    code_environment,
    head_commit,
    machine_environment,
)
from tracepipe.capture.runfile import write_run_file
from tracepipe.capture.same_code import CodeWatch
from tracepipe.capture.selection import Part
from tracepipe.capture.target import source_cann
from tracepipe.errors import TracepipeError
from tracepipe.records import CODE_KEY, Filing, short_hash

PARSE_TIMEOUT_S = 1800


class BlockOptions(Struct, frozen=True):
    """With `steps` None, every step after the warm-up is recorded."""

    profiler: str
    warmup: int
    steps: int | None
    level: int
    counters: str | None
    stacks: bool
    memory: bool
    repos: Sequence[Path]


class Block:
    """Records from the moment it is made. It ends with `finish` or with `discard`."""

    def __init__(self, options: BlockOptions, filing: Filing, parent: Path) -> None:
        profiler = _choose_profiler(options.profiler)
        self._journal = Journal.begin("", sys.argv[0], sys.executable)
        _refuse_company(profiler, self._journal)
        self._options, self._filing = options, filing.over(Filing(commit=head_commit(options.repos[0])))
        self._thread = threading.get_ident()
        self._code = CodeWatch()
        # A notebook is saved with its outputs every few minutes, which is no change of code.
        self._files = code_environment(options.repos, self._code.files, ignoring="*.ipynb")
        self._machine = machine_environment(options.repos)
        self._raw = RawFolder.create(parent, filing.label or "block", ascend=profiler == "torch_npu")
        self._settings = _settings(options, profiler, self._raw.work)
        device = "npu" if profiler == "torch_npu" else "cuda" if facts.is_awake("cuda") else "cpu"
        # The kind is not `window`, because torch_npu would need the number of steps in advance.
        self._recording = Recording(
            "block", profiler, device, self._settings.output, "script", "step", options.warmup
        )
        self._recording.stacks = options.stacks
        self._recorder: Recorder | None = None
        self._patches = contextlib.ExitStack()
        self._npu = None
        with self._discarding_on_failure():
            write_run_file(self._raw.work, self._filing, self._machine, failure="The capture did not finish.")
            step.in_block = self.step
            self._advance()

    def step(self) -> None:
        if threading.get_ident() != self._thread:
            raise TracepipeError("Call step() on the thread that entered tracepipe.capture().")
        self._journal.steps_seen += 1
        with _explained():
            self._advance()

    def finish(self) -> Path:
        """Returns the folder to ingest."""
        with self._discarding_on_failure():
            self._stop(keep=True)
            self._check()
            self._describe()
        try:
            if self._recording.device == "npu":
                analyse(
                    self._raw.work, sys.executable, PARSE_TIMEOUT_S, hooking.parser_variables(self._journal)
                )
        finally:
            self._raw.bring_home()
        return self._raw.home

    def discard(self) -> None:
        """Stops and deletes the recording. It raises nothing, so as not to hide an exception from the user's block."""
        with contextlib.suppress(Exception):
            self._stop(keep=False)
        step.in_block = None
        shutil.rmtree(self._raw.work, ignore_errors=True)

    def _advance(self) -> None:
        """Prepares, starts or steps the profiler. It is prepared during the last step of the warm-up."""
        done, first = self._journal.steps_seen, self._options.warmup
        if done == max(first - 1, 0):
            kind = NpuRecorder if self._recording.device == "npu" else TorchRecorder
            self._recorder = kind(self._settings, self._journal, self._recording)
            self._recorder.prepare()
        if self._recorder and done == first:
            self._compiles_before = facts.compiles()
            if self._recording.device == "npu":
                self._npu = facts.device_module("npu").current_device()
                self._wait_for_graphs(self._recorder)
            self._recorder.step_id = first
            self._recorder.start()
        elif self._recorder and done > first:
            self._recorder.next_step()
            if self._recording.steps == self._options.steps:
                self._stop(keep=True)

    def _wait_for_graphs(self, recorder: Recorder) -> None:
        """Waits for the NPU after a step that replays a graph. Its kernels have no launch, so their time
        gives their step.
        """
        if graph := getattr(facts.device_module("npu"), "NPUGraph", None):
            replay = graph.replay

            @functools.wraps(replay)
            def watched(*args: Any, **kwargs: Any) -> Any:
                recorder.wait_at_step_end()
                return replay(*args, **kwargs)

            graph.replay = watched
            self._patches.callback(setattr, graph, "replay", replay)

    def _stop(self, keep: bool) -> None:
        recorder, self._recorder = self._recorder, None
        self._patches.close()
        if recorder is None:
            return
        if recorder.started:
            self._recording.compiles = facts.compiles() - self._compiles_before
            if not _is_profiling(self._recording.profiler):
                recorder.abandon()
                raise ProfilerError("another profiler ran inside the block and ended this one. Take it out")
        recorder.stop(keep and recorder.started)

    def _check(self) -> None:
        step.in_block = None
        recording, seen, warmup = self._recording, self._journal.steps_seen, self._options.warmup
        if warmup and not recording.steps:
            raise TracepipeError(
                f"Nothing was stored: the block ended after {seen} calls of step(), and warmup={warmup} leaves out "
                f"the first {warmup}. Call step() at the end of each step, or lower warmup."
            )
        woke = recording.device == "cpu" and facts.is_awake("cuda")
        if woke or (self._npu is not None and self._npu != facts.device_module("npu").current_device()):
            raise TracepipeError(
                "Nothing was stored: the block began to use a device that the profiler was not watching. "
                "Choose the device, and put the model on it, before the block."
            )
        if recording.empty:
            raise TracepipeError(
                f"Nothing was stored: the block ran no operator on the {recording.device.upper()}."
            )

    def _describe(self) -> None:
        journal, folder = self._journal, self._raw.work
        for path in Path(self._recording.folder).iterdir():
            path.rename(folder / path.name)
        os.rmdir(self._recording.folder)
        facts.gather(journal, self._settings)
        run = [Part(journal, dataclasses.replace(self._recording, kind="window"))]
        settings = dataclasses.replace(self._settings, steps=self._options.steps or self._recording.steps)
        environment = self._machine | account.run_environment(run, settings)
        # Only the hook of `tracepipe capture` sees what torch.compile is given, and the counts are the whole process's.
        for unknown in ("compile_backend", "compiles", "recompiles"):
            environment.pop(unknown, None)
        code = environment[CODE_KEY] = short_hash([self._files, self._code.fingerprint()])
        filing = self._filing.over(Filing(label=f"block-{code[:6]}"))
        write_run_file(folder, filing, environment, account.run_problems(run, settings))

    @contextlib.contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        try:
            with _explained():
                yield
        except BaseException:
            self.discard()
            raise


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ProfilerError as error:
        raise TracepipeError(f"Profiling failed, and nothing was stored: {error}.") from None


def _settings(options: BlockOptions, profiler: str, folder: Path) -> Settings:
    return Settings(
        profiler=profiler,
        output=str(folder / hooking.RECORDINGS),
        log=str(folder / hooking.CAPTURE_LOG),
        warmup=options.warmup,
        steps=options.steps or sys.maxsize,
        step_on="script",
        stop=False,
        level=options.level,
        counters=options.counters,
        stacks=options.stacks,
        memory=options.memory,
        variables=list(VARIABLES),
        variable_prefixes=list(VARIABLE_PREFIXES),
    )


def _choose_profiler(asked: str) -> str:
    """Chooses the profiler and imports its package, which the user's code may not have done yet."""
    _import("torch", "Install it, or profile a program without torch with `tracepipe capture`.")
    if asked == "torch" or (
        asked == "auto" and "torch_npu" not in sys.modules and not importlib.util.find_spec("torch_npu")
    ):
        return "torch"
    _import("torch_npu.profiler", 'For the CPU or a GPU, pass profiler="torch".')
    if not shutil.which("msprof"):
        raise TracepipeError(
            f"torch_npu's profiler needs msprof, which is not on PATH. {source_cann()} Then start Python again. "
            'For the CPU or a GPU, pass profiler="torch".'
        )
    return "torch_npu"


def _import(name: str, advice: str) -> None:
    try:
        importlib.import_module(name)
    except (ImportError, OSError, RuntimeError) as error:
        raise TracepipeError(f"tracepipe.capture() cannot import {name}: {error}. {advice}") from None


def _refuse_company(profiler: str, journal: Journal) -> None:
    if "_tracepipe_hook" in sys.modules:
        raise TracepipeError(
            "This process is already profiled by the command `tracepipe capture`. Run it with plain python, "
            "or take tracepipe.capture() out."
        )
    if step.in_block or _is_profiling("torch") or _is_profiling("torch_npu"):
        raise TracepipeError(
            "A profiler is already running in this process, and two cannot run at once. Leave its `with` block, "
            "or call its stop(), before tracepipe.capture()."
        )
    if profiler == "torch_npu" and (rival := hooking.rival_message(os.environ)):
        raise TracepipeError(rival)
    facts.note_rank(journal)
    if (journal.world_size or 1) > 1:
        raise TracepipeError(
            f"tracepipe.capture() records one process, and this job has {journal.world_size} ranks. "
            "Run `tracepipe capture -- torchrun ...`, which stores them as one run."
        )


def _is_profiling(profiler: str) -> bool:
    if profiler == "torch":
        return bool(sys.modules["torch"].autograd._profiler_enabled())
    paths = sys.modules.get("torch_npu.profiler._profiler_path_creator")
    return bool(paths and paths.ProfPathCreator().is_prof_inited)
