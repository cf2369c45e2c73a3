"""The chip that a run was made on, as far as that can be told."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.errors import InputError
from tracepipe.tomlfile import parse_toml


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
    """What the capture recorded outranks the user's word."""
    asked = named_chip(option) if option else None
    named = _listed(environment.get("chip", ""))
    cores, mhz = (environment.get(key, "") for key in ("ai_cores", "ai_core_mhz"))
    recorded = all(text.isdecimal() and len(text) < 6 and int(text) for text in (cores, mhz))
    if not recorded or environment.get("chip_family") in _table()["other_families"]:
        return replace(named, source="capture") if named else asked
    chip = Chip(named.name if named else None, "capture", int(cores), int(mhz))
    for like in (named, asked, *map(_listed, _table()["chips"])):
        if like and (like.cores, like.mhz) == (chip.cores, chip.mhz):
            return replace(chip, vector_cores=like.vector_cores, memory_gbps=like.memory_gbps)
    return chip


def _listed(name: str) -> Chip | None:
    bare = name.upper().removeprefix("ASCEND").strip()
    figures = _table()["chips"].get(bare)
    return Chip(bare, "option", **figures) if figures else None


@functools.cache
def _table() -> dict[str, Any]:
    return parse_toml(Path(__file__).with_name("chips.toml").read_text("utf-8"), "chips.toml")
