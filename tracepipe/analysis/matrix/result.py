"""Cases by backends, against one backend. Times are microseconds per unit; a speedup of 2 takes half the time."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct, field

from tracepipe.analysis.compare.comparison import Fallback, OperatorChange
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.fusion import Fusion
from tracepipe.analysis.matrix.bench import BenchRow
from tracepipe.analysis.stats.verdict import Judged
from tracepipe.problems import Problem

# `wrong` ran, but its output differs from eager's. `missing` has no run, and `empty` has runs with nothing to compare.
Status = Literal["ok", "failed", "wrong", "unavailable", "missing", "empty"]


class CoreShare(Struct, frozen=True):
    """`share` is of the cell's kernel time."""

    core: str
    time_us: float
    count: float
    share: float


class Readings(Struct, frozen=True):
    """The speedup under two assumptions: each detected iteration is one call, or both profiles have
    equally many calls.
    """

    per_iteration: float
    in_total: float


class Standing(Judged[float | None], frozen=True, kw_only=True):
    """How a cell compares with the baseline's cell of the same case. If it cannot be compared, `reason` says
    why.

    In JSON, `interval` is that of the speedup.
    """

    NOT_IN_JSON: ClassVar = ("interval",)

    interval: tuple[float, float] | None = field(default=None, name="change_interval")
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = field(default=None, name="interval")
    # Where it is in doubt how many calls the profiles hold.
    readings: Readings | None = None
    # Where several kinds of step are compared. The worst decides the verdict, and `speedup` is for the base's mix.
    slower_kinds: tuple[str, ...] = ()
    faster_kinds: tuple[str, ...] = ()

    @property
    def is_split(self) -> bool:
        """Whether the cell is slower in some kinds of step but faster in others, or overall."""
        return bool(self.slower_kinds and (self.faster_kinds or (self.speedup or 0) > 1))


class Cell(Struct, frozen=True):
    """One case under one backend. Only an `ok` cell has a standing, and the baseline's own has none.

    The device's figures are per `unit`, of which a run has `units`; they are None without a profile.
    `values` has the compared metric of each repeat, and `time_us` is their median.
    """

    backend: str
    status: Status
    message: str | None = None
    unit: str | None = None
    units: float | None = None
    values: tuple[float, ...] = ()
    time_us: float | None = None
    kernel_time_us: float | None = None
    busy_time_us: float | None = None
    step_us: float | None = None
    kernel_count: float | None = None
    fused_time_share: float | None = None
    fused_count_share: float | None = None
    cores: tuple[CoreShare, ...] = ()
    # Its comparison with the baseline: by the chosen metric, by the step time, and by `bench`'s steady time.
    device: Standing | None = None
    step: Standing | None = None
    latency: Standing | None = field(default=None, name="clock")
    # First call, recompiles, correctness, and the speedup over eager in the same process.
    bench: BenchRow | None = None
    # What differs from the baseline, largest first. `operators` are only the few that stand out.
    operators: tuple[OperatorChange, ...] = ()
    fusions: tuple[Fusion, ...] = ()
    fallbacks: tuple[Fallback, ...] = ()
    # Numbers of `Matrix.notes`.
    notes: tuple[int, ...] = ()
    run_ids: tuple[str, ...] = ()


class Lead(Struct, frozen=True):
    """`winner` is faster than every other backend beyond the noise. Without one, `tied` could each be the fastest."""

    winner: str | None
    tied: tuple[str, ...]
    reason: str
    provisional: bool = False


class MatrixRow(Struct, frozen=True):
    """`cells` are in the order of `Matrix.backends`. `device` and `latency` are None where nothing was measured so."""

    case: str
    cells: tuple[Cell, ...]
    device: Lead | None = None
    latency: Lead | None = field(default=None, name="clock")


class Mean(Struct, frozen=True):
    """A backend's geometric mean speedup over the baseline, with its 90% interval. The baseline's is 1, with none."""

    backend: str
    speedup: float
    interval: tuple[float, float] | None
    # The cases that it wins, counted over the whole matrix and not only `Summary.cases`.
    wins: int


class Summary(Struct, frozen=True):
    """Over `cases`, which every backend in `means` has. `left_out` are the other cases.

    A backend with no comparable case at all is `absent`, and has no mean. With no case in common, `means` is empty.
    """

    cases: tuple[str, ...]
    left_out: tuple[str, ...]
    absent: tuple[str, ...]
    means: tuple[Mean, ...]
    lead: Lead


class Note(Problem, frozen=True):
    """A caveat of some cells, numbered from 1 like a footnote. In its message, the base is the baseline."""

    number: int
    # Each is (case, backend).
    cells: tuple[tuple[str, str], ...]


class Fact(Struct, frozen=True):
    """Where the backends ran: a value for each of `Matrix.backends`, None where it was not recorded."""

    key: str
    values: tuple[str | None, ...]
    differs: bool


class Matrix(Struct, frozen=True):
    """`backends` start with the baseline. `caveats` hold for the whole matrix, and `notes` for some cells."""

    VIEW: ClassVar[str] = "matrix"

    selector: str
    headline: str
    baseline: str
    backends: tuple[str, ...]
    settings: Settings
    device: Summary | None
    latency: Summary | None = field(name="clock")
    rows: tuple[MatrixRow, ...]
    caveats: tuple[Problem, ...] = ()
    notes: tuple[Note, ...] = ()
    environment: tuple[Fact, ...] = ()
