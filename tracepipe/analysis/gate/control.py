"""Every `bench` process also times eager. A change that eager's own drift accounts for proves nothing."""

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
    """With `over_eager` the figure is a time divided by eager's, which a drift moves the other way."""
    # Only bench records details. Under the eager backend the two times are one, and so no control.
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
