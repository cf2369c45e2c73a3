"""The profiler pass. It starts after the last timed call, and gives kernel figures only."""

from __future__ import annotations

import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from tracepipe.capture.account import profiler_environment
from tracepipe.capture.bench.compiles import graph_count
from tracepipe.capture.bench.messages import MeasureJob
from tracepipe.capture.bench.runner import Runner
from tracepipe.capture.hook import facts, journal
from tracepipe.capture.hook.recorders import NpuRecorder, TorchRecorder
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase

if TYPE_CHECKING:
    from tracepipe.capture.bench.protocol import TimingPass

# The lowest level that names each kernel's type and shapes.
NPU_LEVEL = 1


def profiler_pass(timing_pass: TimingPass, job: MeasureJob) -> dict[str, str]:
    """Profiles one step a call into the job's folder. Returns the profiler's settings."""
    if timing_pass.subject.instance.calls:
        # The further calls may have changed a flag, or compiled a dynamic graph that would run instead of the
        # timed one.
        timing_pass.rebuild({})
    if job.device == "cpu" and job.backend.compile == "inductor" and not _name_cpu_kernels():
        timing_pass.rebuild({"cpp.enable_kernel_profile": True})
    graphs = graph_count()
    settings = record(timing_pass.subject, job.device, job.profile_folder, job.settings.steps)
    if graph_count() != graphs:
        raise TracepipeError(
            phrase("the workload recompiled under the profiler, which counted that work too")
        )
    return settings


def record(runner: Runner, device: str, folder: Path, steps: int) -> dict[str, str]:
    """Profiles `steps` calls with the recorders of `capture`, so that the two commands' profiles are comparable."""
    settings = _hook_settings("torch_npu" if device == "npu" else "torch", folder, steps)
    recording = journal.Recording("window", settings.profiler, device, str(folder))
    recorder = (NpuRecorder if device == "npu" else TorchRecorder)(settings, _blank_journal(), recording)
    recorder.prepare()
    runner.time_calls(1)
    # Only once: between the steps, the copies would count as the workload's.
    runner.restore_inputs()
    recorder.start()
    for _ in range(steps):
        runner.function(*runner.instance.args)
        # As in the timing pass, and alike for the backends that replay graphs and those that do not.
        recorder.wait_at_step_end()
        recorder.next_step()
    recorder.stop(keep=True)
    return profiler_environment(settings.profiler, settings)


def _hook_settings(profiler: str, folder: Path, steps: int) -> journal.Settings:
    return journal.Settings(
        profiler=profiler,
        output=str(folder),
        log=str(folder.with_suffix(".log")),
        warmup=0,
        steps=steps,
        step_on="script",
        stop=False,
        level=NPU_LEVEL,
        counters=None,
        stacks=False,
        memory=False,
        variables=[],
        variable_prefixes=[],
    )


def _blank_journal() -> journal.Journal:
    return journal.Journal.begin("", sys.argv[0], sys.executable)


def _name_cpu_kernels() -> bool:
    """Wraps Inductor's C++ kernels in profiler ranges, since they leave no events. Returns whether it could.

    Inductor's own way, cpp.enable_kernel_profile, compiles every kernel again, so they are not the ones
    timed.
    """
    mark = getattr(getattr(torch._C, "_profiler", None), "_RecordFunctionFast", None)
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    marked = False
    for module in set(getattr(cache, "modules", ())) if mark else ():
        for name, kernel in list(vars(module).items()):
            if name.startswith("cpp_") and "fused" in name and callable(kernel):
                setattr(module, name, _marked(kernel, name, mark))
                marked = True
    return marked


def _marked(kernel: Callable[..., Any], name: str, mark: Any) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with mark(name):
            return kernel(*args)

    return call


def process_environment(device: str) -> dict[str, str]:
    notes = _blank_journal()
    facts.gather(notes, _hook_settings("none", Path("unused"), 0))
    # The measurement has its own counts, which leave the profiler pass out.
    found = {key: value for key, value in notes.facts.items() if key not in ("compiles", "recompiles")}
    return found | ({"chip": _cpu_name(), "threads": str(torch.get_num_threads())} if device == "cpu" else {})


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8", errors="replace").splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
