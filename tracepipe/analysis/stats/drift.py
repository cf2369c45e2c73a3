"""Detects a change in the machine's speed between two `bench` results, from the eager PyTorch time that each has."""

from __future__ import annotations

import math
from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from tracepipe.phrases import duration, phrase

# Host times are not compared at all if the eager times differ by more than this.
MOST_DRIFT = 0.25


class Drift(Struct, frozen=True):
    """The eager time that was measured with the base, and with the head."""

    base_us: float
    head_us: float

    @classmethod
    def of(cls, base: Iterable[float | None], head: Iterable[float | None]) -> Drift | None:
        """None unless eager was timed on both sides."""
        before, after = (list(filter(None, times)) for times in (base, head))
        return cls(median(before), median(after)) if before and after else None

    def exceeds(self, fraction: float) -> bool:
        return max(self.base_us, self.head_us) > (1 + fraction) * min(self.base_us, self.head_us)

    @property
    def is_too_large(self) -> bool:
        return self.exceeds(MOST_DRIFT)

    def accounts_for(self, change: float, threshold: float, *, over_eager: bool = False) -> bool:
        """Whether the drift explains `change` to within `threshold`.

        With `over_eager`, the figure that changed is a time divided by the eager time, so a drift moves it the other
        way.
        """
        drift = math.log(self.head_us / self.base_us) * (-1 if over_eager else 1)
        return (math.log1p(change) - drift) * math.copysign(1, change) <= math.log1p(threshold)

    def reason(self, base: str = phrase("the base"), head: str = phrase("the head")) -> str:
        return phrase(
            "Eager itself took {base_time} in the runs of {base} and {head_time} in those of {head}, so "
            "either the machine's speed changed or eager did. Bench both again on a quiet machine.",
            base=base,
            head=head,
            base_time=duration(self.base_us),
            head_time=duration(self.head_us),
        )
