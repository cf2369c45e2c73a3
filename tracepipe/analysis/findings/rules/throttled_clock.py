"""AI Cores that run below their rated clock, as they do when a card is too hot or short of power."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.phrases import phrase

CODE = "throttled_clock"
_LEAST_DROP = 0.05


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    clocks = subject.clues.throttled_clock
    if not clocks:
        if subject.run.environment.get("profiler") in ("torch_npu", "msprof"):
            yield Unchecked(
                CODE, phrase("The capture has no clock samples. Keep trace_view.json or the .db.")
            )
        return
    # Cards of one name run at different clocks, so only the rating that the capture recorded is sure.
    chip = subject.chip
    is_rated = chip and f"{chip.mhz:g}" == subject.run.environment.get("ai_core_mhz")
    rated = chip.mhz if chip and is_rated else clocks[0].highest_mhz
    savings = [(c, c.step_us * drop) for c in clocks if (drop := 1 - c.median_mhz / rated) >= _LEAST_DROP]
    if not savings:
        return
    worst, saving_us = max(savings, key=lambda pair: pair[1])
    figures = {"mhz": worst.median_mhz, "share": 1 - worst.median_mhz / rated, "rated": rated}
    yield Finding(
        CODE,
        phrase("The AI Cores run at {mhz:,.0f} MHz, {share:.0%} below their rated {rated:,.0f}.", **figures)
        if is_rated
        else phrase(
            "The AI Cores run at {mhz:,.0f} MHz, {share:.0%} below this run's best of {rated:,.0f}.",
            **figures,
        ),
        phrase(
            "Check the card's temperature and power with npu-smi info, then its cooling and its power limit."
        ),
        saving_us,
        ranks=sharing((clock.rank, us) for clock, us in savings),
        evidence=(
            phrase(
                "That is the median of {samples:,} samples. The lowest is {lowest:,} MHz.",
                samples=worst.samples,
                lowest=worst.lowest_mhz,
            ),
        ),
    )
