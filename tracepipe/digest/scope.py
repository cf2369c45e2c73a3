"""The options that decide which kernels count and how they are divided into steps. Each digest has one scope."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from tracepipe.errors import TracepipeError
from tracepipe.records import COLLECTIVES_VARIABLE

FIELDS = ("name", "type", "shape", "range")
MARKERS = "CANN-Bench markers"
_MARKER_RULES = (
    {"any": "*CannBenchWarmup*"},
    {"any": "*CannBenchCacheClean*"},
    # What older releases of the harness used to raise the clock and to flush the cache.
    {"type": "MatMulV3", "shape": "10240,10240;10240,10240"},
    {"type": "ReduceMax", "shape": "96,1024,1024;3"},
)


class Scope(Struct, frozen=True):
    NOT_IN_JSON: ClassVar = ("fusion_patterns",)

    skip_steps: int = 0
    exclude: tuple[str, ...] = ()
    keep_markers: bool = False
    # Look for iterations even where there are step ids.
    ignore_steps: bool = False
    # Keep only the kernels that this part of the model launched.
    module: str | None = None
    fusion_patterns: tuple[Path, ...] = ()

    def users_files(self) -> list[str]:
        """The text of the files in which the user has named fused kernels or collectives."""
        paths = [*self.fusion_patterns, *map(Path, filter(None, [os.environ.get(COLLECTIVES_VARIABLE)]))]
        if not paths:
            return []
        from tracepipe.readers.text import read_text

        return list(map(read_text, paths))

    def rules(self) -> list[tuple[str | None, ...]]:
        """For each exclusion: what to call it, the pattern for a name or type, then one for each of FIELDS."""
        named = [(text, _parse(text)) for text in self.exclude]
        named += [] if self.keep_markers else [(MARKERS, rule) for rule in _MARKER_RULES]
        return [(text, *(rule.get(key) for key in ("any", *FIELDS))) for text, rule in named]


def module_regex(pattern: str) -> str:
    """A regex that matches whole names in a path. `*` matches any text, and `BertLayer` also matches `BertLayer_0`."""
    text = ".*".join(re.sub(r"[!-/:-@\[-^`{-~]", r"\\\g<0>", part) for part in pattern.split("*"))
    return rf"(^|[/.]){text}(_\d+)?($|[/.])"


def _parse(text: str) -> dict[str, str]:
    if not re.match(r"\w+=", text):
        return {"any": text}
    rule = dict(part.split("=", 1) for part in re.split(r",(?=\w+=)", text))
    if unknown := rule.keys() - set(FIELDS):
        raise TracepipeError(
            f"--exclude {text!r}: there is no key {min(unknown)!r}. Use {', '.join(FIELDS)}."
        )
    return rule
