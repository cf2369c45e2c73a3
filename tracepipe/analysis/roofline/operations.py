"""The operators of runs, each on one set of tensors, with its time and its work."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.analysis.roofline.work import work_of
from tracepipe.digest.clues import Timed
from tracepipe.phrases import phrase

_UNCOUNTED = phrase("its calls cannot be counted from its kernels")


class Operation(Struct, frozen=True):
    timed: Timed
    work: Work

    @property
    def is_sure(self) -> bool:
        return not self.work.doubt and bool(self.work.size_bytes and self.timed.quickest_us)


def operations_of(rows: Iterable[Timed]) -> list[Operation]:
    """Pairs each row with its work, leaving out operators whose work we cannot compute."""
    operations = []
    for row in rows:
        inputs = tensors(row.input_shapes, row.input_dtypes, row.input_formats)
        outputs = tensors(row.output_shapes, row.output_dtypes)
        if work := work_of(row.operator, inputs, outputs):
            if not row.calls:
                work = replace(work, flops=None, size_bytes=None, doubt=work.doubt or _UNCOUNTED)
            operations.append(Operation(row, work))
    return operations
