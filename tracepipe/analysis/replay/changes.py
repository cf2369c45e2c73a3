"""What is changed before a step is replayed."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec import Struct


class Cut(Struct, frozen=True):
    """The time of a part becomes `keep` times as long. None stands for all names, or all ranks.

    The part `wait` can only go: members of those collectives no longer wait for each other. So can the host's `sync`.
    With `shares`, the names are its keys, and only that share of each one's time is changed.
    """

    part: str
    names: Collection[int | str] | None = None
    keep: float = 0.0
    ranks: Collection[int | None] | None = None
    shares: Mapping[int | str, float] | None = None


class Change(Struct, frozen=True):
    """With `is_shared`, ranks that were not captured are taken to gain as the captured ones do."""

    cuts: tuple[Cut, ...] = ()
    balance: bool = False
    is_shared: bool = False

    def then(self, other: Change) -> Change:
        is_shared = other.is_shared and (self.is_shared or not (self.cuts or self.balance))
        return Change((*self.cuts, *other.cuts), self.balance or other.balance, is_shared)
