"""Withholds a verdict on `bench` results if the eager time, measured in the same process, drifted just as much."""

from __future__ import annotations

import math

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.gate.inputs import measurements
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.stats.drift import Drift
from tracepipe.analysis.stats.verdict import Verdicted


def controlled(
    judged: Verdicted, case: CaseComparison, policy: Policy, *, over_eager: bool = False
) -> Verdicted:
    """Returns `judged`, withheld if the drift in eager time explains it. `over_eager` is as in `Drift.accounts_for`."""
    # Only bench records details. With the eager backend, the eager time is the figure itself and so no control.
    base, head = (
        [m.eager_us for m in measurements(runs) if m.details and m.eager_us != m.steady_us]
        for runs in (case.base_runs, case.head_runs)
    )
    drift, threshold = Drift.of(base, head), policy.thresholds(case.case).threshold
    if not (
        drift and drift.exceeds(threshold) and judged.interval and judged.verdict in ("slower", "faster")
    ):
        return judged
    if not drift.accounts_for(judged.change or 0, threshold, over_eager=over_eager):
        return judged
    # The PR may have slowed eager too, so no slowdown is ruled out.
    interval = (judged.interval[0], math.inf) if judged.verdict == "slower" else judged.interval
    return replace(judged.withheld(drift.reason()), interval=interval)
