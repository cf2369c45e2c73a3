"""What is changed before a step is replayed."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec import Struct


class Cut(Struct, frozen=True):
    """Multiplies the time of one part of the step by `keep`. `names` or `ranks` of None means all of them.

    The part `wait` and the host's `sync` are dependencies, which only `keep=0` removes. With `shares`, only that share
    of each name's time is changed.
    """

    part: str
    names: Collection[int | str] | None = None
    keep: float = 0.0
    ranks: Collection[int | None] | None = None
    shares: Mapping[int | str, float] | None = None


class Change(Struct, frozen=True):
    """A set of cuts. `balance` gives every rank the mean compute time.

    With `is_shared`, ranks that were not captured are assumed to gain as the captured ones do.
    """

    cuts: tuple[Cut, ...] = ()
    balance: bool = False
    is_shared: bool = False

    def then(self, other: Change) -> Change:
        is_shared = other.is_shared and (self.is_shared or not (self.cuts or self.balance))
        return Change((*self.cuts, *other.cuts), self.balance or other.balance, is_shared)
