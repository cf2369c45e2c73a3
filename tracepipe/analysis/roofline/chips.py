"""The chip that a run was made on, as far as that can be told."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.errors import InputError
from tracepipe.tomlfile import parse_toml

_Figure = TypeVar("_Figure")


class Chip(Struct, frozen=True):
    """`source` says who described it: the capture, or the user with --chip. A capture may give no name."""

    name: str | None
    source: Literal["capture", "option"]
    cores: int
    mhz: float
    vector_cores: int | None = None
    memory_gbps: float | None = None

    def peak_tflops(self, dtype: str | None) -> float | None:
        per_cycle = _table()["flops_per_cycle"].get(dtype)
        return self.cores * self.mhz * per_cycle / 1e6 if per_cycle else None


def named_chip(name: str) -> Chip:
    if chip := _listed(name):
        return chip
    raise InputError(
        f"--chip {name}: its peaks are not known. Choose from {', '.join(_table()['chips'])}, "
        "or leave --chip out to measure kernels against the run's own best."
    )


def chip_of(environment: Mapping[str, str], option: str | None = None) -> Chip | None:
    """Returns the chip, if known. What the capture recorded takes precedence over --chip."""
    asked = named_chip(option) if option else None
    named = _listed(environment.get("chip", ""))
    cores, mhz = (environment.get(key, "") for key in ("ai_cores", "ai_core_mhz"))
    recorded = all(text.isdecimal() and len(text) < 6 and int(text) for text in (cores, mhz))
    if not recorded or environment.get("chip_family") in _table()["other_families"]:
        return replace(named, source="capture") if named else asked
    chip = Chip(named.name if named else None, "capture", int(cores), int(mhz))
    like_cores = [row for row in map(named_chip, _table()["chips"]) if row.cores == chip.cores]
    if said := named or asked:
        # Trust the name even if the clock differs: cards run at other clocks than the table's.
        could_be = [said] if said.cores == chip.cores else []
    else:
        could_be = [] if environment.get("chip") else [row for row in like_cores if row.mhz == chip.mhz]
    return replace(
        chip,
        vector_cores=_agreed({row.vector_cores for row in like_cores}),
        memory_gbps=_agreed({row.memory_gbps for row in could_be}),
    )


def _agreed(values: set[_Figure]) -> _Figure | None:
    return next(iter(values)) if len(values) == 1 else None


def _listed(name: str) -> Chip | None:
    bare = name.upper().removeprefix("ASCEND").strip()
    figures = _table()["chips"].get(bare)
    return Chip(bare, "option", **figures) if figures else None


@functools.cache
def _table() -> dict[str, Any]:
    return parse_toml(Path(__file__).with_name("chips.toml").read_text("utf-8"), "chips.toml")
