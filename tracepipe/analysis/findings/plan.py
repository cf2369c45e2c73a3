"""Prices each finding, which is to replay the step with its fix, and orders the fixes by what they gain.

Times are microseconds per step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.fixes import elements, fix_of, tensor_of, today
from tracepipe.analysis.findings.subject import Subject
from tracepipe.phrases import duration, phrase

_MOST_ENTRIES = 6
# How many graph edges may be replayed to choose each entry. In a large job, fewer fixes are tried each time.
_EDGES_A_ROUND = 150_000
# Below this share of the step, a finding is not worth a replay.
_SLIGHT = 0.002
# Findings are about the same tensor if it has at least _LARGE elements and at most _RARE of the launches read that
# size. A common size is just the model's usual shape.
_LARGE, _RARE = 10**6, 0.05


class PlanEntry(Struct, frozen=True):
    """`step_us` is the step after this fix and all before it. Findings about one tensor are one entry."""

    code: str
    step_us: float
    gain_us: float
    titles: tuple[str, ...]


def priced(finding: Finding, subject: Subject) -> Finding:
    removes_us = finding.saving_us
    if removes_us < _SLIGHT * subject.step_us:
        return replace(finding, removes_us=removes_us)
    saving_us = max(
        0.0, round(subject.step_us - today(subject).after([fix_of(finding, subject)], subject).step_us, 6)
    )
    times = {"removed": duration(removes_us), "saving": duration(saving_us)}
    said: tuple[str, ...] = ()
    if saving_us < 0.8 * removes_us:
        said = (
            phrase(
                "The fix removes {removed} of work or idle time, but alone it shortens the step by {saving}: "
                "something else then limits the step.",
                **times,
            ),
        )
    elif saving_us > 1.1 * removes_us:
        said = (
            phrase(
                "The fix removes {removed} on one rank. The ranks wait for each other, so the step gains {saving}.",
                **times,
            ),
        )
    return replace(finding, saving_us=saving_us, removes_us=removes_us, evidence=(*finding.evidence, *said))


def plan(findings: Sequence[Finding], subject: Subject) -> tuple[PlanEntry, ...]:
    """Repeatedly picks the priced finding whose fix gains most after those already picked.

    A fix that gains nothing today may gain much once another has been made.
    """
    worth_trying = [f for f in findings if subject.matters(max(f.saving_us, f.removes_us or 0))]
    worth_trying = [f for f in worth_trying if not f.may_be_needed]
    # Only the largest fix inside a kernel counts: once it is made, the kernel must be measured again.
    largest = {(f.inside, f.place): f for f in reversed(worth_trying) if f.inside}
    worth_trying = [f for f in worth_trying if not f.inside or largest[f.inside, f.place] is f]
    groups = [
        (own, [fix_of(finding, subject) for finding in own]) for own in _by_tensor(worth_trying, subject)
    ]
    outlook, entries = today(subject), list[PlanEntry]()
    while groups and len(entries) < _MOST_ENTRIES:
        tried = max(
            2, _EDGES_A_ROUND // (len(subject.replay.graph.weights) if subject.kind.recordings else 1)
        )
        outlooks = [outlook.after(fixes, subject) for _, fixes in groups[:tried]]
        best = min(range(len(outlooks)), key=lambda at: outlooks[at].step_us)
        gain_us = round(outlook.step_us - outlooks[best].step_us, 6)
        if not subject.matters(gain_us):
            del groups[:tried]
            continue
        own, outlook = groups.pop(best)[0], outlooks[best]
        entries.append(
            PlanEntry(own[0].code, outlook.step_us, gain_us, tuple(finding.title for finding in own))
        )
    return tuple(entries)


def _by_tensor(findings: Sequence[Finding], subject: Subject) -> list[list[Finding]]:
    calls: dict[int, float] = defaultdict(float)
    shapes = {kernel.signature: kernel.input_shapes for kernel in subject.digest.signatures}
    for spent in subject.kind.cost.kernels if len(findings) > 1 else ():
        for size in elements(shapes.get(spent.signature)):
            calls[size] += spent.calls
    launches = sum(spent.calls for spent in subject.kind.cost.kernels)
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for at, finding in enumerate(findings):
        tensor = tensor_of(finding) or 0
        groups[("tensor", tensor) if tensor >= _LARGE and calls[tensor] <= _RARE * launches else at].append(
            finding
        )
    return list(groups.values())
