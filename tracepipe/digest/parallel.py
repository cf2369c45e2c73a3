"""How a run's work is shared among its ranks."""

from __future__ import annotations

from msgspec import Struct


class Group(Struct, frozen=True):
    """`run/parallel_groups`."""

    group_id: str
    purpose: str | None
    ranks: tuple[int, ...]


class Exchange(Struct, frozen=True):
    """`run/exchanges`."""

    group_key: str | None
    ranks: tuple[int, ...]
    calls: tuple[int, ...]
    first_us: tuple[float, ...]


class HeatRow(Struct, frozen=True):
    """`run/heat`."""

    first_rank: int
    last_rank: int
    heaviest_rank: int
    compute_us: float
    above: float
    percents: tuple[int, ...]
    steps: int
    first_step: int
    last_step: int
