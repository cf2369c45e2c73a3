"""What one call of an operator has to do."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Family = Literal["matmul", "convolution", "attention", "vector"]


class Work(Struct, frozen=True):
    """`size_bytes` reads each input once and writes each output once. A multiply-add is two of `flops`.

    With a `doubt`, the figures are upper bounds or missing, and nothing may be concluded from them.
    """

    family: Family
    dtype: str | None = None
    flops: float | None = None
    size_bytes: float | None = None
    doubt: str | None = None
