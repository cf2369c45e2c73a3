"""Turns a finding's fix into a change that the replay can apply, and predicts the step after several fixes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.idle import NAMED_CAUSES
from tracepipe.analysis.findings.ranks import late_host
from tracepipe.analysis.findings.subject import Subject, rank_of
from tracepipe.analysis.replay.changes import Change, Cut
from tracepipe.analysis.replay.host import CALLS
from tracepipe.analysis.replay.joining import UNCAPTURED
from tracepipe.analysis.replay.meetings import is_exchange
from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.digest.model import Signature

# The findings about idle time that has no single named cause.
GAP_CODES = ("host_bound", "between_passes", "missed_graph")
# These savings are not replayed: the replayed steps may hold no stall, and uneven experts are already measured against
# the slowest rank.
_AS_MEASURED = ("stall", "uneven_experts", "long_prefill")
_OF_ALL_SHAPES = ("layout", "ai_cpu", "cache_concat", "eager_attention", "sync_batch_norm", "waiting")
_AS_GOOD_AS = 0.02


class Fix(Struct, frozen=True):
    """A fix as the replay applies it. `direct_us` is subtracted from the step without a replay.

    A finding about idle time covers only part of the host's time, and we do not know which calls. So `change` removes
    all the time of that cause, and the gain is capped at `most_us`.
    """

    change: Change = Change(is_shared=True)
    most_us: float = math.inf
    direct_us: float = 0
    removes_us: float = 0


class Outlook(Struct, frozen=True):
    """The predicted step after some fixes. `replayed_us` is the replay's own figure, before any gain was capped."""

    step_us: float
    replayed_us: float
    change: Change = Change()
    direct_us: float = 0

    def after(self, fixes: Sequence[Fix], subject: Subject) -> Outlook:
        outlook = self
        for fix in fixes:
            change, direct_us = outlook.change.then(fix.change), outlook.direct_us + fix.direct_us
            replayed_us = (
                subject.replay.predict(change) if fix.change != Fix().change else outlook.replayed_us
            )
            if fix.most_us < math.inf:
                step_us = min(outlook.step_us, max(replayed_us - direct_us, outlook.step_us - fix.most_us))
            else:
                step_us = outlook.step_us - (outlook.replayed_us - replayed_us) - fix.direct_us
            # The replay keeps a few microseconds between tasks. If its gain is nearly the time removed, report that
            # time.
            if abs(outlook.step_us - step_us - fix.removes_us) < _AS_GOOD_AS * fix.removes_us:
                step_us = outlook.step_us - fix.removes_us
            outlook = Outlook(max(0.0, round(step_us, 6)), replayed_us, change, direct_us)
        return outlook


def today(subject: Subject) -> Outlook:
    return Outlook(subject.step_us, subject.step_us)


def fix_of(finding: Finding, subject: Subject) -> Fix:
    removes_us = finding.saving_us if finding.removes_us is None else finding.removes_us
    return replace(_fix_of(finding, removes_us, subject), removes_us=removes_us)


def _fix_of(finding: Finding, removes_us: float, subject: Subject) -> Fix:
    code = finding.code
    if code in _AS_MEASURED or not subject.kind.recordings or not subject.replay.is_recorded:
        return Fix(direct_us=removes_us)
    # The idle time of each stage of a pipeline can lie on the critical path.
    most_us = removes_us * max(1, len(subject.stages))
    if code in NAMED_CAUSES:
        return _fix(Cut("host", {code}), most_us=most_us)
    if code in GAP_CODES:
        causes = {CALLS, "sync"} if code == "between_passes" else {CALLS}
        return _fix(Cut("host", causes), Cut("idle"), most_us=most_us)
    if code == "imbalance":
        return Fix(Change(balance=True, is_shared=True))
    if code == "pipeline_bubble":
        return Fix(without_the_bubble(subject))
    if code == "waiting" and (fix := _of_waiting(subject, most_us)):
        return fix
    cuts = _cuts(finding, subject)
    if not (whole_us := sum(map(subject.replay.time_of, cuts))):
        return Fix(direct_us=removes_us)
    return _fix(*(replace(cut, keep=max(0.0, 1 - removes_us / whole_us)) for cut in cuts))


def without_the_bubble(subject: Subject) -> Change:
    """Returns the change after which no pipeline stage waits for what another sends."""
    return Change((Cut("wait", set(filter(is_exchange, _collectives(subject)))),), is_shared=True)


def _fix(*cuts: Cut, most_us: float = math.inf) -> Fix:
    return Fix(Change(cuts, is_shared=True), most_us)


def _collectives(subject: Subject) -> set[str]:
    return {str(tag.name) for tag in subject.replay.graph.switches if tag.part == "wait" and tag.lane >= 0}


def _of_waiting(subject: Subject, most_us: float) -> Fix | None:
    if host := late_host(subject):
        ranks = {rank_of(host.budget)}
        return _fix(Cut("host", {CALLS}, ranks=ranks), Cut("idle", ranks=ranks), most_us=most_us)
    if not (late := subject.clues.late):
        return None
    if late[0].late_rank is None:
        return _fix(Cut(UNCAPTURED)) if subject.replay.joints.has_uncaptured else None
    names = {name for name in _collectives(subject) if not (subject.stages and is_exchange(name))}
    return _fix(Cut("wait", names), most_us=most_us)


def _cuts(finding: Finding, subject: Subject) -> list[Cut]:
    """Returns the work that the fix shortens. A change of code applies to every rank that runs that work."""
    if finding.code == "copy":
        return [Cut("copy")]
    if finding.code == "throttled_clock" and not finding.inside:
        return [Cut("compute", ranks=finding.ranks or None)]
    cuts = [Cut("communication", None if finding.code == "sync_batch_norm" else set(finding.op_types))]
    kernels = [k for k in subject.digest.signatures if {k.op_type, k.launch_op} & set(finding.op_types)]
    every = Cut("compute", {kernel.signature for kernel in kernels})
    if finding.code not in _OF_ALL_SHAPES and (tensor := tensor_of(finding)):
        shapes = finding.place.input_shapes if finding.place else None
        for narrow in (
            [k for k in kernels if k.input_shapes == shapes],
            [k for k in kernels if tensor in _sizes(k)],
        ):
            cut = Cut("compute", {kernel.signature for kernel in narrow})
            if subject.replay.time_of(cut) >= (finding.removes_us or finding.saving_us):
                return [cut]
    return [*cuts, every]


def tensor_of(finding: Finding) -> int | None:
    """The number of elements of the largest tensor that the finding's slowest kernel reads."""
    return max(elements(finding.place.input_shapes if finding.place else None), default=None)


def _sizes(kernel: Signature) -> set[int]:
    return elements(kernel.input_shapes) | elements(kernel.output_shapes)


def elements(shapes: str | None) -> set[int]:
    return {tensor.elements for tensor in tensors(shapes) if tensor.shape}
