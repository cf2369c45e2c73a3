"""Tensors as element counts, since a view between two kernels changes the shape but not the size."""

from __future__ import annotations

import math
from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def sizes(shapes: str | None) -> frozenset[int]:
    """The sizes in `4096,128;128`. Scalars count only when there is nothing else; unknown is empty."""
    if not shapes:
        return frozenset()
    found = set()
    for shape in shapes.split(";"):
        try:
            size = math.prod(int(length) for length in shape.split(",") if length.strip())
        except ValueError:
            continue
        if size > 0:
            found.add(size)
    return frozenset(found - {1} or found)
