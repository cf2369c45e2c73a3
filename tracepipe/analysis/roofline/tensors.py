"""Tensors, from the profilers' lists of shapes, data types and formats."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

# By the name that we use: the size in bytes, then the spellings of CANN and of PyTorch.
_DTYPES = {
    "FP64": (8, "double"),
    "FP32": (4, "float float32"),
    "FP16": (2, "float16 half"),
    "BF16": (2, "bf16 bfloat16"),
    "FP8": (1, "hifloat8 float8_e4m3fn float8_e5m2 float8_e8m0"),
    "INT64": (8, "int64 uint64 long longint"),
    "INT32": (4, "int32 uint32 int"),
    "INT16": (2, "int16 uint16 short shortint"),
    "INT8": (1, "int8 uint8 signedchar unsignedchar"),
    "INT4": (0.5, "int4"),
    "BOOL": (1, "bool"),
}
_NAMES = {spelling: name for name, (_, spellings) in _DTYPES.items() for spelling in spellings.split()}
# More elements than any memory holds: such a shape is damaged.
_MOST_ELEMENTS = 1 << 48


class Tensor(NamedTuple):
    """With no `shape` it is a scalar, an absent argument or unreadable."""

    shape: tuple[int, ...]
    dtype: str | None = None
    layout: str = "ND"

    @property
    def elements(self) -> int:
        return math.prod(self.shape) if self.shape else 0

    @property
    def size_bytes(self) -> float | None:
        if not self.elements:
            return 0
        return self.elements * _DTYPES[self.dtype][0] if self.dtype else None


@lru_cache(maxsize=1 << 16)
def tensors(shapes: str | None, dtypes: str | None = None, formats: str | None = None) -> tuple[Tensor, ...]:
    """One for each place in `4096,128;;128`."""
    if not shapes:
        return ()
    columns = zip_longest(*((text or "").split(";") for text in (shapes, dtypes, formats)), fillvalue="")
    return tuple(
        Tensor(_shape(shape), dtype_name(dtype), layout.removeprefix("FORMAT_").partition(":")[0] or "ND")
        for shape, dtype, layout in columns
    )


class Concatenation(NamedTuple):
    """`old` grows by `added` along `axis`, to `shape`."""

    old: tuple[int, ...]
    axis: int
    added: int
    shape: tuple[int, ...]


def concatenated(operator: str, input_shapes: str | None) -> Concatenation | None:
    """None unless the operator joins two tensors of unlike length."""
    if not operator.startswith(("Concat", "aten::cat", "aten::concat")):
        return None
    shapes = [_lengths(text) for text in (input_shapes or "").split(";") if "," in text]
    if len(shapes) == 1 and len(shapes[0]) % 2 == 0:
        # A trace's list of tensors is stored as one row of lengths.
        half = len(shapes[0]) // 2
        shapes = [shapes[0][:half], shapes[0][half:]]
    if len(shapes) != 2 or len(shapes[0]) != len(shapes[1]):
        return None
    old, new = shapes
    axes = [axis for axis, length in enumerate(old) if length != new[axis]]
    if len(axes) != 1:
        return None
    (axis,) = axes
    return Concatenation(old, axis, new[axis], (*old[:axis], old[axis] + new[axis], *old[axis + 1 :]))


def dtype_name(spelling: str) -> str | None:
    return _NAMES.get(spelling.strip().lower().removeprefix("dt_").removeprefix("c10::"))


def total_bytes(*each: Tensor) -> float | None:
    sizes = [tensor.size_bytes for tensor in each]
    return None if None in sizes else sum(filter(None, sizes))


def tensors_read(operation: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """A fill takes only the shape of its input, and a slice reads no more than it writes."""
    return () if operation == "fill" else outputs if operation == "slice" else inputs


def _shape(text: str) -> tuple[int, ...]:
    shape = _lengths(text)
    return shape if math.prod(shape) < _MOST_ELEMENTS else ()


def _lengths(text: str) -> tuple[int, ...]:
    try:
        shape = tuple(int(length) for length in text.split(","))
    except ValueError:
        return ()
    # A dynamic graph writes -1 for a length that it does not know.
    return shape if min(shape) >= 0 else ()
