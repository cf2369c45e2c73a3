"""The names of kernels that communicate: the built-in ones, and the user's."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tracepipe.errors import TracepipeError
from tracepipe.records import COLLECTIVES_VARIABLE
from tracepipe.tomlfile import parse_toml


def collective_names() -> dict[str, str]:
    """A regular expression for each of the lists `collectives` and `fused`."""
    built_in = Path(__file__).with_name("collectives.toml").read_text("utf-8")
    lists = parse_toml(built_in, "collectives.toml")
    if path := os.environ.get(COLLECTIVES_VARIABLE):
        from tracepipe.readers.text import read_text

        for key, names in parse_toml(read_text(Path(path)), path).items():
            if key not in lists or not isinstance(names, list) or not all(isinstance(n, str) for n in names):
                raise TracepipeError(
                    f"{path}, which ${COLLECTIVES_VARIABLE} names: {key!r} is not a list of kernel names that "
                    "tracepipe knows. "
                    'Write collectives = ["my_all_reduce*"] or fused = ["MyMatmulAllReduce*"].'
                )
            lists[key] += names
    return {key: "|".join(map(_expression, names)) for key, names in lists.items()}


def _expression(pattern: str) -> str:
    return re.sub(r"[\\.^$|?+()\[\]{}]", r"\\\g<0>", pattern).replace("*", ".*")
