"""Whether one side of a comparison replays a graph where the other launches each kernel."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import StepTime
from tracepipe.analysis.compare.sample import Repeat, Sample
from tracepipe.analysis.findings.diagnose import Diagnosis
from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.server_advice import RESTORE_THE_GRAPH
from tracepipe.digest.model import PHASES, USUAL_KIND
from tracepipe.phrases import duration, phrase
from tracepipe.problems import Comparing, Problem

# The share of kernels that a graph runs must differ by this much. A full and a piecewise graph differ by about that.
_LEAST_CHANGE = 0.15


class _Change(Struct, frozen=True):
    is_lost: bool
    clause: str


def different_graphs(sample: Sample) -> Iterator[Problem]:
    for part in sample.parts or [sample]:
        if change := _change(part):
            message = phrase("The sides launch their kernels differently: {clause}.", clause=change.clause)
            if part.name != USUAL_KIND:
                message = phrase("Steps of the kind “{kind}”: {message}", kind=part.name, message=message)
            yield Comparing.DIFFERENT_GRAPH.problem(message)


def with_graph(step: StepTime, sample: Sample) -> StepTime:
    """Names a lost graph as the cause of a slower step that idles more, or a gained one for a
    faster that idles less.
    """
    change = _change(sample)
    if change and (_more_idle_us(step) > 0) == (step.change > 0) == change.is_lost:
        return replace(step, graph_change=change.clause)
    return step


def with_lost_graph(head: Diagnosis, step: StepTime | None, is_server: bool) -> Diagnosis:
    """Turns the head's `host_bound` finding into `missed_graph` if it lost a graph that the base has.

    Otherwise the user would be advised to adopt a graph, when the question is what turned it off.
    """
    if not (step and step.graph_change and step.change > 0):
        return head

    def as_missed_graph(finding: Finding) -> Finding:
        lost_us = min(finding.saving_us, _more_idle_us(step))
        title = phrase(
            "The device idles {time} more: {clause}.", time=duration(lost_us), clause=step.graph_change
        )
        advice = (
            RESTORE_THE_GRAPH
            if is_server
            else phrase(
                "Find what turned the base's graph off: compare the two sides' options, and what they log at the start."
            )
        )
        return replace(
            finding, code="missed_graph", title=title, advice=advice, saving_us=lost_us, evidence=()
        )

    if any(finding.code == "missed_graph" for finding in head.findings):
        return head
    return replace(
        head, findings=tuple(as_missed_graph(f) if f.code == "host_bound" else f for f in head.findings)
    )


def _more_idle_us(step: StepTime) -> float:
    return sum(part.delta_us for part in step.parts if part.part == "idle")


def _change(sample: Sample) -> _Change | None:
    """Returns how the use of graphs changed, if every repeat of one side differs from every repeat of the other."""
    if len({r.kind.name for side in sample.sides for r in side.repeats} & set(PHASES)) > 1:
        return None
    base, head = ([s for s in map(_share, side.repeats) if s is not None] for side in sample.sides)
    if not (base and head) or max(min(base) - max(head), min(head) - max(base)) < _LEAST_CHANGE:
        return None
    if not any(head):
        return _Change(True, phrase("the base ran as a graph and the head did not"))
    if not any(base):
        return _Change(False, phrase("the head ran as a graph and the base did not"))
    clause = phrase(
        "a graph ran {base:.0%} of the base's kernels and {head:.0%} of the head's",
        base=fmean(base),
        head=fmean(head),
    )
    return _Change(base[0] > head[0], clause)


def _share(repeat: Repeat) -> float | None:
    """Returns the share of the repeat's kernels that a graph ran, or None if the capture could not show a graph."""
    run, digest = repeat.measured.run, repeat.measured.digest
    if digest.replays:
        shares = [row.share for row in digest.replays if row.step_kind == repeat.kind.name]
        return fmean(shares) if shares else None
    if run.environment.get("profiler") == "torch":
        return 0 if any("launches" in capture.tables for capture in run.captures) else None
    # On Ascend a graph shows in the Model ID column. Tables have it if they have Stream ID; Level0 has neither.
    has_streams = any(stream is not None for order in repeat.kind.orders for stream in order.streams)
    return 0 if has_streams else None
