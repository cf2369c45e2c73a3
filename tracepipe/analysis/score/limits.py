"""What limits the worst cases of a score."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tracepipe.analysis.inside.faults import START_US, faults_of
from tracepipe.analysis.inside.kernel import kernels_of, limit_of
from tracepipe.analysis.roofline.chips import chip_of
from tracepipe.analysis.score.results import CaseScore
from tracepipe.digest.loading import load_digests
from tracepipe.digest.model import Digest
from tracepipe.digest.scope import Scope
from tracepipe.phrases import duration, phrase
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

_WORST = 5
_NEAR_THE_BOUND = 0.8


def with_limits(store: Catalog, cases: Sequence[CaseScore], runs: Mapping[str, Run]) -> list[CaseScore]:
    """`runs` has a run for each case that has a profile to itself."""
    timed = [case for case in cases if case.kernels and case.speedup and case.correct is not False]
    worst = {case.case for case in sorted(timed, key=lambda case: case.speedup or 0)[:_WORST]}
    own = {name: runs[name] for name in sorted(worst) if name in runs}
    digests = load_digests(store, list({run.run_id: run for run in own.values()}.values()), Scope())

    def limit(case: CaseScore) -> str:
        run = own.get(case.case)
        return _limit(case, run, digests.get(run.run_id) if run else None)

    return [replace(case, limit=limit(case)) if case.case in worst else case for case in cases]


def _limit(case: CaseScore, run: Run | None, digest: Digest | None) -> str:
    longest = max(case.kernels, key=lambda kernel: kernel.time_us)
    whole_us = sum(kernel.time_us for kernel in case.kernels)
    if longest.core == "AI_CPU":
        return phrase(
            "{kernel} runs on AI_CPU, for {time}.", kernel=longest.op_type, time=duration(longest.time_us)
        )
    if (case.launches or 0) > 1 and (case.unfused or longest.time_us < whole_us / 2):
        return phrase(
            "It launches {count:g} kernels. Apart from one {kernel}, they take {time}: fuse them.",
            count=case.launches,
            kernel=longest.op_type,
            time=duration(whole_us - longest.time_us / max(1, longest.launches)),
        )
    if case.sol and case.sol >= _NEAR_THE_BOUND:
        return phrase(
            "The hardware: even at its limit, the case would take {share:.0%} of this time.", share=case.sol
        )
    for kernel in kernels_of(digest) if digest else ():
        if (
            run
            and kernel.pipes
            and (kernel.record.name == longest.name or kernel.record.op_type == longest.op_type)
        ):
            fault = next(iter(faults_of(kernel, chip_of(run.environment))), None)
            return phrase(
                "{subject}: {said}", subject=longest.op_type, said=fault.said if fault else limit_of(kernel)
            )
    if whole_us < START_US:
        return phrase("At only {time}, much of it is kernel start-up time.", time=duration(whole_us))
    return phrase(
        "{kernel}, for {time}. This profile does not say why: run the case under msprof op.",
        kernel=longest.op_type,
        time=duration(longest.time_us),
    )
