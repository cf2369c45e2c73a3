"""Runs every rule of `rules/`, and ranks what they find by what the step would gain."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.findings import rules
from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.fixes import GAP_CODES
from tracepipe.analysis.findings.plan import PlanEntry, plan, priced
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.modules.of_run import module_of
from tracepipe.phrases import phrase
from tracepipe.problems import Effect

Rule = Callable[[Subject], Iterable[Finding | Unchecked]]
_HOST_CODES = ("host_bound", "sync", "copy", "allocation", "gc", "data_loader", "jit_compile", "stall")


class Diagnosis(Struct, frozen=True):
    """Largest saving first. `minor` are the findings that save under 1% of the step, also after other fixes."""

    findings: tuple[Finding, ...] = ()
    minor: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    plan: tuple[PlanEntry, ...] = ()


def diagnose(subject: Subject, *, replays: bool = True) -> Diagnosis:
    """Runs every rule on one kind of step.

    Without `replays` there is no plan, and a saving is simply the time that the fix removes on one rank.
    """
    if subject.digest.overlong:
        return Diagnosis(unchecked=(Unchecked("all", phrase("Some kernels' durations are wrong.")),))
    results = [item for rule in _rules() for item in rule(subject)]
    if any(problem.effect is Effect.DATA_LOST for problem in subject.run.all_problems):
        results = [item for item in results if item.code not in GAP_CODES]
        results.append(
            Unchecked("host_bound", phrase("Kernels are missing from the data, and may fill the gaps."))
        )
    if subject.looped:
        # In a benchmark loop the host sets the pace, so the replay would say that no faster kernel saves anything.
        results, replays = [item for item in results if _is_of_the_operator(item, subject)], False
    if subject.digest.insides and all(k.is_alone for k in subject.digest.insides) and not subject.budgets:
        # msprof op cannot record host events or shapes, so do not tell the user to capture them.
        results = [item for item in results if isinstance(item, Finding) or item.code == "pipe_bound"]
    found = [item for item in results if isinstance(item, Finding) and (item.saving_us > 0 or item.pause_us)]
    answered = {op for f in found if not f.inside and subject.matters(f.saving_us) for op in f.op_types}
    found = [f for f in found if not (f.is_last_resort and answered.intersection(f.op_types))]
    found = [priced(finding, subject) for finding in found] if replays else found
    found.sort(key=lambda f: (-f.saving_us, -(f.removes_us or 0), f.may_be_needed, f.code, f.title))
    entries = plan(found, subject) if replays else ()
    planned = {title for entry in entries for title in entry.titles}

    def is_listed(finding: Finding) -> bool:
        return bool(subject.matters(finding.saving_us) or finding.pause_us or finding.title in planned)

    return Diagnosis(
        tuple(
            replace(
                f,
                module=module_of(f, subject.digest, subject.kind.cost),
                place=f.place and replace(f.place, step_kind=subject.kind.name),
            )
            for f in found
            if is_listed(f)
        ),
        tuple(finding for finding in found if not is_listed(finding)),
        tuple(item for item in results if isinstance(item, Unchecked)),
        entries,
    )


def _is_of_the_operator(item: Finding | Unchecked, subject: Subject) -> bool:
    """Whether a finding is about the benchmarked operator, and not the loop around it or the kernels that made its
    inputs.
    """
    op_types = item.op_types if isinstance(item, Finding) else ()
    is_own = not op_types or any(kernel.op_type in op_types for kernel in subject.looped)
    return item.code not in _HOST_CODES and is_own


@functools.cache
def _rules() -> list[Rule]:
    names = sorted(file.stem for file in Path(rules.__file__).parent.glob("[!_]*.py"))
    return [importlib.import_module(f"{rules.__name__}.{name}").find for name in names]
