"""How steps were launched and spaced. Each struct is a row of the query that it names, in `queries/run/`."""

from __future__ import annotations

from msgspec import Struct


class OfDevice(Struct, frozen=True):
    capture_id: str
    rank: int | None
    device: int | None


class OfKind(OfDevice, frozen=True):
    step_kind: str


class Replays(OfKind, frozen=True):
    """`replays`."""

    steps: int
    share: float
    eager_steps: int
    eager_tokens: tuple[int, ...]
    replayed_tokens: tuple[int, ...]
    eager_weight: float
    eager_us: float | None
    replayed_us: float | None


class Between(OfKind, frozen=True):
    """`between_passes`, or with a cause `between_causes`."""

    us: float
    waiting_us: float
    cause: str | None = None
    name: str | None = None


class HeldDecodes(OfDevice, frozen=True):
    """`held_decodes`."""

    times: int
    usual_us: float
    median_us: float
    worst_us: float
    unit: int
    tokens: int | None
    prefill_us: float
