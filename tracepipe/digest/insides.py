"""What happens inside a kernel: the rows of `run/insides`. Every figure is the mean of its launches."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class CoreWork(Struct, frozen=True, omit_defaults=True):
    """The work of one core. With no `block`, times are the mean over cores of that kind, and bytes are their
    total.

    `pipes` has each pipe's busy time, in the order of `Signature.pipes`, and is empty where they were not
    counted.
    """

    kind: Literal["cube", "vector", "unified"]
    time_us: float
    block: int | None = None
    sub_block: str | None = None
    pipes: tuple[float, ...] = ()
    conflict_us: float | None = None
    hit_rate: float | None = None
    loads: float | None = None
    read_bytes: float | None = None
    written_bytes: float | None = None


class Inside(Struct, frozen=True, omit_defaults=True):
    """One kernel. `is_alone` means that msprof op measured it in isolation; otherwise it comes from a kernel table."""

    likeness: int
    name: str
    name_key: str
    op_type: str
    core: str
    is_alone: bool
    calls: int
    call_us: float
    cores: tuple[CoreWork, ...] = ()
    input_shapes: str | None = None
    input_dtypes: str | None = None
    blocks: int | None = None
    mhz: float | None = None
    rated_mhz: float | None = None
