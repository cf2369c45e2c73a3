"""`tracepipe capture`: choose a profiler, run each repeat, and store what it recorded."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tracepipe.capture import hooking
from tracepipe.capture.folders import RawFolder, default_parent
from tracepipe.capture.options import Options
from tracepipe.capture.provenance import checked_repos, code_environment, head_commit, machine_environment
from tracepipe.capture.repeat import Repeat
from tracepipe.errors import InputError, TracepipeError
from tracepipe.ingest.ingest import ingest
from tracepipe.records import Filing, Run
from tracepipe.secrets import public_command
from tracepipe.store.catalog import Catalog

INTERRUPTED = 130


def capture(store: Catalog, options: Options, filing: Filing, say: Callable[[str], None]) -> int:
    """Returns the command's exit status. The first repeat that fails is the last."""
    choice = hooking.choose_profiler(options)
    repos = checked_repos(options.repos)
    say(f"Profiler: {choice.profiler} ({choice.reason}).")
    label = filing.label or _default_label(options.command)
    if not filing.label:
        say(f"Label: {label} (choose one with --label).")
    filing = filing.over(Filing(label=label, commit=head_commit(repos[0])))
    parent = options.output_dir or default_parent(store.local_root)
    for number in range(1, options.repeat + 1):
        if options.repeat > 1:
            say(f"Repeat {number} of {options.repeat}.")
        environment = machine_environment(repos) | {"command": public_command(options.command, os.environ)}
        environment |= code_environment(repos, options.command)
        # Under `auto` a wrapper may turn out to run torch_npu.
        raw = RawFolder.create(parent, label, ascend=options.profiler != "torch")
        outcome = Repeat(options, choice.profiler, filing, environment, raw.work, say).execute()
        raw.bring_home()
        if outcome.status:
            say(
                f"The command ended with status {outcome.status}, so this run was not stored. "
                f"Its raw output and log are in {raw.home}"
            )
            return outcome.status
        store_folder(store, raw.home, say)
        if outcome.interrupted and number < options.repeat:
            return INTERRUPTED
    return 0


def store_folder(store: Catalog, folder: Path, say: Callable[[str], None], if_empty: str = "") -> None:
    try:
        result = ingest(store, [folder])
    except InputError as error:
        raise TracepipeError(f"The capture has no kernels to store. {error}\n{if_empty}".strip()) from None
    for run in result.runs:
        say(_summary(run))
        for problem in run.all_problems:
            say(f"  {problem.severity}: {problem.message}")
    for note in result.notes():
        say(note)
    refusals = "\n".join(refusal.message for refusal in result.refused)
    if not result.runs:
        raise TracepipeError(
            f"The capture has no kernels that can be stored.\n{refusals or folder}\n{if_empty}".strip()
        )
    if any(run.missing_ranks for run in result.runs) and refusals:
        raise TracepipeError(f"Some ranks could not be stored.\n{refusals}")
    if refusals:  # Under msprof, a process that merely opened a device leaves a profile too.
        say(f"Warning: part of the capture was not stored.\n{refusals}")
    say(f"Raw output: {folder}")


def _summary(run: Run) -> str:
    facts = run.environment
    parts = [f"label {run.filing.label}", f"case {run.case}"]
    if run.filing.backend:
        parts.append(f"backend {run.filing.backend}")
    if len(run.ranks) > 1:
        parts.append(f"{len(run.ranks)} ranks")
    if "step_source" in facts:
        steps = "1 step" if facts["steps"] == "1" else f"{facts['steps']} steps"
        parts.append(f"{steps} of {facts['step_source']} after {facts['warmup']} of warm-up")
    return f"Stored run {run.run_id}: {', '.join(parts)}."


def _default_label(command: Sequence[str]) -> str:
    """A label with the time in it. A fixed default would file runs of different code as repeats."""
    scripts = [word for word in command if re.fullmatch(r"[^\s=]+\.(py|sh)", word)]
    name = Path(scripts[0] if scripts else command[0]).stem
    return f"{name}-{time.strftime('%m%d-%H%M%S')}"
