"""Sets the hook up for a command, and explains a command that it got nothing from."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracepipe.capture.hook import LOADED_MARKER, SETTINGS_VARIABLE
from tracepipe.capture.hook.journal import Journal, Settings
from tracepipe.capture.options import DEFAULT_STEPS, DEFAULT_WARMUP, LAUNCHERS, Options
from tracepipe.capture.provenance import VARIABLE_PREFIXES, VARIABLES
from tracepipe.capture.target import Choice, choose, rivals
from tracepipe.errors import TracepipeError

STARTUP = Path(__file__).resolve().parent / "startup"
CAPTURE_LOG = "capture.log"
RECORDINGS = ".recordings"
# A wrapper may have sourced CANN, which the parser needs too. These are used and never stored.
_PARSER_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "TOOLCHAIN_HOME")
_PARSER_PREFIX = "ASCEND_"


def choose_profiler(options: Options) -> Choice:
    """Chooses the profiler, and raises unless it can do all that was asked."""
    choice = choose(options.command, options.profiler)
    options.check(choice.profiler)
    if choice.profiler != "torch" and (rival := rival_message(os.environ)):
        raise TracepipeError(rival)
    return choice


def hook_settings(options: Options, profiler: str, folder: Path) -> Settings:
    return Settings(
        profiler="msprof" if profiler in LAUNCHERS else options.profiler,
        output=str(folder / RECORDINGS),
        log=str(folder / CAPTURE_LOG),
        warmup=DEFAULT_WARMUP if options.warmup is None else options.warmup,
        steps=options.steps or DEFAULT_STEPS,
        step_on=options.step_on,
        stop=options.stop,
        level=options.level,
        counters=options.counter_group,
        stacks=options.stacks,
        memory=options.memory,
        variables=[*VARIABLES, *_PARSER_VARIABLES, "PROFILER_SAMPLECONFIG", "PROFILING_MODE"],
        variable_prefixes=[*VARIABLE_PREFIXES, _PARSER_PREFIX],
        module_ranges=options.module_ranges and profiler not in LAUNCHERS,
    )


def hooked_variables(notes: Path) -> dict[str, str]:
    path = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, SETTINGS_VARIABLE: str(notes)}


def parser_variables(journal: Journal) -> dict[str, str]:
    seen = journal.variables
    found = {
        **os.environ,
        **{n: seen[n] for n in seen if n in _PARSER_VARIABLES or n.startswith(_PARSER_PREFIX)},
    }
    # The script may have found torch_npu in its own folder, as in a source checkout.
    package = os.path.dirname(journal.facts.get("path.torch_npu", ""))
    path = [*found.get("PYTHONPATH", "").split(os.pathsep), package]
    return {**found, "PYTHONPATH": os.pathsep.join(p for p in path if p and p != str(STARTUP))}


def why_nothing(notes: Path, journals: Sequence[Journal], settings: Settings) -> str:
    """The cause and the next step, for a command that succeeded and left no usable recording."""
    if not (notes / LOADED_MARKER).exists():
        return (
            "The capture hook never loaded. It needs Python 3.8 or later, run without -I, -E or -S, and a "
            "wrapper must add to PYTHONPATH, not replace it. For other programs use --profiler msprof."
        )
    if not journals:
        return (
            "The command never imported torch, so nothing was profiled. Without torch use --profiler msprof."
        )
    if any(journal.recording for journal in journals):
        return (
            "The capture is incomplete: a process was killed, or replaced itself, while it was recording. "
            "If a wrapper starts it in the background, make the wrapper wait for it."
        )
    if all(journal.profiler == "torch_npu" for journal in journals):
        if not any("torch_npu" in journal.facts for journal in journals):
            return "The script never imported torch_npu. Import it, or use --profiler torch."
        if not any(journal.used_npu for journal in journals):
            return (
                "The capture has no kernels: the script never used the NPU. For the CPU use --profiler torch."
            )
    if any(journal.other_threads for journal in journals):
        return "The capture has no kernels: the model ran outside the main thread. Use --profiler msprof."
    seen = max(journal.steps_seen for journal in journals)
    if seen and seen <= settings.warmup:
        return (
            f"The capture has no kernels: the command ended during its warm-up, after step {seen} of "
            f"{settings.warmup}. Lower --warmup, or record everything with --step-on none."
        )
    if settings.step_on not in ("auto", "none") and not seen:
        return (
            f"The capture has no kernels: --step-on {settings.step_on} found no step. Leave that option out."
        )
    return "The capture has no kernels: nothing ran on the device while the profiler recorded."


def rival_message(variables: Mapping[str, str]) -> str | None:
    names = rivals(variables)
    if not names:
        return None
    return f"Another Ascend profiler is switched on by {', '.join(names)}. Run `unset {' '.join(names)}`."
