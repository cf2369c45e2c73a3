"""Which pipe of a core limits an operator, by the hardware counters."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from tracepipe.digest.model import Signature
from tracepipe.digest.overview import OperatorTime
from tracepipe.phrases import phrase

# In the order of `Signature.pipes`.
PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")
PIPE_NAMES = {
    "mac": phrase("matrix"),
    "vec": phrase("vector"),
    "scalar": phrase("scalar"),
    "mte1": phrase("L1 to L0"),
    "mte2": phrase("memory load"),
    "mte3": phrase("memory store"),
    "fixpipe": phrase("cube output"),
}
# The vendor's advisor calls a pipe saturated from between 0.7 and 0.8.
SATURATED = 0.7


class Bound(Struct, frozen=True):
    pipe: str
    share: float
    saturated: bool


def busiest_pipe(kernels: Iterable[Signature | OperatorTime]) -> Bound | None:
    counted = [kernel for kernel in kernels if kernel.counted_us]
    if not counted:
        return None
    times = map(sum, zip(*(kernel.pipes for kernel in counted), strict=True))
    us, pipe = max(zip(times, PIPES, strict=True))
    share = us / sum(kernel.counted_us or 0 for kernel in counted)
    return Bound(pipe, share, share >= SATURATED)
