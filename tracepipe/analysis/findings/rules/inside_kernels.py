"""What is wrong inside a kernel, by its counters. The rules themselves are in `analysis/inside/faults.py`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.inside.faults import faults_of
from tracepipe.analysis.inside.kernel import kernels_of
from tracepipe.phrases import duration, phrase

# In a model, skip kernels so short that start-up dominates them, or too small a share of the step to be worth
# rewriting.
_SHORTEST_US, _LEAST_SHARE = 20, 0.02


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    kernels = kernels_of(subject.digest)
    shares = _shares_of_a_step(subject) if kernels else {}
    for kernel in kernels:
        record = kernel.record
        calls = record.calls * shares.get(record.likeness, 0)
        if not record.is_alone and (
            kernel.time_us < _SHORTEST_US or calls * kernel.time_us < _LEAST_SHARE * subject.step_us
        ):
            continue
        on = (
            (phrase("On {shapes}.", shapes=record.input_shapes.rstrip(";")[:100]),)
            if record.input_shapes
            else ()
        )
        for fault in faults_of(kernel, subject.chip):
            bound = phrase(
                "The fix takes at most {saving} off a launch of {time}.",
                saving=duration(fault.saving_us),
                time=duration(kernel.time_us),
            )
            yield Finding(
                fault.code,
                phrase("{subject}: {said}", subject=kernel.name, said=fault.said),
                fault.advice,
                calls * fault.saving_us,
                op_types=(record.op_type,),
                evidence=(*on, *fault.evidence, *([bound] if round(calls, 3) != 1 else [])),
                place=Place(None, record.op_type, record.input_shapes),
                inside=kernel.name,
                may_be_needed=fault.may_be_needed,
                is_last_resort=not record.is_alone,
            )
    if any(kernel.record.is_alone and not kernel.pipes for kernel in kernels):
        yield Unchecked(
            "pipe_bound", phrase("PipeUtilization.csv is missing. Ingest the whole OPPROF folder.")
        )


def _shares_of_a_step(subject: Subject) -> dict[int, float]:
    """Returns, for each kernel (by `likeness`), the share of its time in the whole run that one device spends in one
    step.
    """
    digest = subject.digest
    spent = {each.signature: each.us for each in subject.kind.cost.kernels}
    own, whole = defaultdict[int, float](float), defaultdict[int, float](float)
    for kernel in digest.signatures:
        own[kernel.likeness] += spent.get(kernel.signature, 0) / (digest.units.devices if digest.units else 1)
        whole[kernel.likeness] += kernel.total_us
    return {likeness: us / whole[likeness] for likeness, us in own.items() if us}
