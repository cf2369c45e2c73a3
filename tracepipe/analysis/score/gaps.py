"""The operator calls that make the gap between a GPU's time and an NPU's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tracepipe.analysis.figures.costs import average_step
from tracepipe.analysis.modules.aliases import find_aliases
from tracepipe.analysis.modules.calls import operator_calls
from tracepipe.analysis.modules.places import sites_of
from tracepipe.analysis.score.results import CallGap, CaseRatio
from tracepipe.digest.loading import load_digests
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

Sides = tuple[Sequence[Run], Sequence[Run]]


def with_gaps(store: Catalog, cases: Sequence[CaseRatio], runs: Mapping[str, Sides]) -> list[CaseRatio]:
    """`runs` are each case's on the GPU and on the NPU. The calls are scaled to add up to the scored times."""
    digests = load_digests(store, [run for sides in runs.values() for side in sides for run in side])

    def completed(case: CaseRatio) -> CaseRatio:
        traced = [
            [digest for run in side if (digest := digests.get(run.run_id)) and digest.places]
            for side in runs.get(case.case, ((), ()))
        ]
        aliases = find_aliases(*traced).calls
        gpu, npu = (
            sites_of(((digest, average_step(digest.kinds), 1) for digest in side), aliases) for side in traced
        )
        gpu_us, npu_us = (sum(site.time_us for site in side) for side in (gpu, npu))
        if not (gpu_us and npu_us and case.gpu_us and case.npu_us):
            return case
        gaps = [
            CallGap(
                call.name,
                call.base_us * case.gpu_us / gpu_us,
                call.head_us * case.npu_us / npu_us,
                *(tuple(k.op_type for k in side) for side in (call.base_kernels, call.head_kernels)),
            )
            for call in operator_calls(gpu, npu)
        ]
        return replace(case, calls=tuple(sorted(gaps, key=lambda gap: gap.gpu_us - gap.npu_us)))

    return list(map(completed, cases))
