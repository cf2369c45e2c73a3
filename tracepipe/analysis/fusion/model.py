"""What the fusion analysis takes and returns. Times are microseconds unless a name says otherwise."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

Confidence = Literal["high", "medium", "low"]


class Kernel(NamedTuple):
    """One launch. Equal keys are the same kernel across runs; shapes read like `4096,128;128`."""

    name: str
    key: str
    op_type: str
    core: str = "UNKNOWN"
    input_shapes: str | None = None
    output_shapes: str | None = None
    duration_ns: int = 0
    start_ns: int = 0
    stream: int | None = None
    declared: tuple[str, ...] = ()
    launch_op: str | None = None
    input_dtypes: str | None = None
    output_dtypes: str | None = None


class Fusion(Struct, frozen=True):
    """A fusion that was gained or lost. `before` and `after` show one occurrence; the savings cover all of them."""

    NOT_IN_JSON: ClassVar = ("base_positions", "head_positions")

    direction: Literal["gained", "lost"]
    before: tuple[str, ...]
    after: tuple[str, ...]
    occurrences: float
    launches_saved: float
    saved_us: float
    confidence: Confidence
    evidence: tuple[str, ...]
    base_positions: tuple[int, ...] = ()
    head_positions: tuple[int, ...] = ()


class Candidate(Struct, frozen=True):
    """A chain that could be one kernel. The figures cover the whole run, on the one of `ranks` where it costs most.

    `slowest` is its longest launch. With `is_linked`, shapes show that the kernels share a tensor.
    """

    NOT_IN_JSON: ClassVar = ("slowest", "is_linked")

    operators: tuple[str, ...]
    occurrences: int
    time_us: float
    saving_bound_us: float
    library_operator: str | None
    shapes_checked: bool
    ranks: tuple[int, ...] = ()
    slowest: Kernel | None = None
    is_linked: bool = False


class Expectation(Struct, frozen=True):
    """Launches by operator type. `missing` and `unexpected` hold the differences."""

    met: bool
    expected: dict[str, int]
    observed: dict[str, float]
    missing: dict[str, float]
    unexpected: dict[str, float]
