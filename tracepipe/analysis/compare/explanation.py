"""The rows that explain a change: what each operator contributed, why, and whether it stands out of its noise."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.by_shape import moved_apart
from tracepipe.analysis.compare.comparison import OperatorChange
from tracepipe.analysis.compare.operator_rows import Details, OperatorRow, OperatorSide
from tracepipe.analysis.figures.pipes import busiest_pipe
from tracepipe.analysis.fusion import Fusion
from tracepipe.analysis.stats.control import operator_noise
from tracepipe.analysis.stats.student import critical_value
from tracepipe.analysis.stats.verdict import FALSE_ALARMS, Judgement, Thresholds
from tracepipe.phrases import phrase

# A row that moves the total by less than this is tested more strictly, since there are many such.
_SMALL_ROW = 0.002
_SAME_CALLS = 1e-6

NEW, REMOVED = phrase("new"), phrase("removed")
MORE_CALLS, FEWER_CALLS = phrase("more calls"), phrase("fewer calls")
SLOWER_PER_CALL, FASTER_PER_CALL, SAME = phrase("slower per call"), phrase("faster per call"), phrase("same")
MORE_WAITING, LESS_WAITING = phrase("more waiting for other ranks"), phrase("less waiting for other ranks")
ANOTHER = {
    "cores": phrase("another core"),
    "dtypes": phrase("another data type"),
    "shapes": phrase("another shape"),
    "formats": phrase("another format"),
}
FUSION = {"gained": phrase("fusion gained"), "lost": phrase("fusion lost")}
SHAPES_CANCEL = phrase("differs by shape")
REMAINDER = phrase("remainder")


class Yardstick(Struct, frozen=True):
    """The case's judgement and thresholds, which decide whether a row's change is notable."""

    judgement: Judgement
    thresholds: Thresholds
    repeats: tuple[int, int]
    is_kernel_time: bool
    # Costs were interpolated between step sizes, so a difference in shapes is expected and is not given as a cause.
    sizes_differ: bool = False

    def matters(self, delta_us: float) -> bool:
        """Whether a change is large enough to note, for a row such as the remainder that has no estimate of noise."""
        least = max(self.thresholds.threshold, _SMALL_ROW)
        return abs(delta_us) > least * min(self.judgement.base_us, self.judgement.head_us)

    def stands_out(self, row: OperatorRow, rows: int) -> bool:
        if not (row.base.time_us and row.head.time_us):
            return row.base.time_us != row.head.time_us
        move = math.log(row.head.time_us / row.base.time_us)
        return abs(move) > math.log1p(self.thresholds.threshold) and (
            self._is_the_change(row, move) or self._is_beyond_noise(row, move, rows)
        )

    def _is_the_change(self, row: OperatorRow, move: float) -> bool:
        """Whether the verdict rests on this operator, or it moved with most others.

        It is then notable however small.
        """
        control, is_called = self.judgement.control, self.judgement.verdict in ("slower", "faster")
        if control is None:
            return False
        if row.operator in control.moved:
            return is_called
        least = (
            self.thresholds.threshold if is_called else max(self.thresholds.margin, 2 * self.judgement.noise)
        )
        return abs(control.common) > math.log1p(least) and move / control.common > 0.5

    def _is_beyond_noise(self, row: OperatorRow, move: float, rows: int) -> bool:
        total = min(self.judgement.base_us, self.judgement.head_us)
        if self.judgement.provisional:
            noise = math.hypot(
                self.thresholds.noise, operator_noise(min(row.base.time_us, row.head.time_us) / total)
            )
            return abs(move) > critical_value(FALSE_ALARMS, math.inf) * math.sqrt(2) * noise
        tests = rows if abs(row.head.time_us - row.base.time_us) < _SMALL_ROW * total else min(rows, 5)
        (before, base_variance), (after, head_variance) = (side.mean_and_variance() for side in row.sides)
        needed = critical_value(FALSE_ALARMS / tests, sum(self.repeats) - 2)
        return abs(after - before) > needed * math.sqrt(base_variance + head_variance)


def explain(
    rows: Sequence[OperatorRow], details: Details, yardstick: Yardstick
) -> tuple[tuple[OperatorChange, ...], tuple[Fusion, ...]]:
    """Returns the rows of the explanation, and the fusions with the figures of their rows. Both come largest first."""
    changes = [_change(row, details, yardstick, len(rows)) for row in rows]
    judgement = yardstick.judgement
    remainder = judgement.head_us - judgement.base_us - math.fsum(change.delta_us for change in changes)
    if abs(remainder) > 1e-12 * max(judgement.base_us, judgement.head_us):
        name = phrase("(in no operator)") if yardstick.is_kernel_time else phrase("(overlap and gaps)")
        changes.append(OperatorChange(name, remainder, REMAINDER, notable=yardstick.matters(remainder)))
    sized = [_rescaled(row.fusion, row) for row in rows if row.fusion]
    return (
        tuple(sorted(changes, key=lambda change: (-abs(change.delta_us), change.op_type))),
        tuple(sorted(sized, key=lambda fusion: -abs(fusion.saved_us))),
    )


def chain(operators: Sequence[str], most: int = 12) -> str:
    """Writes a chain of operators as CANN-Bench does: `Muls×2 + Add`."""
    runs = [(name, len(list(group))) for name, group in itertools.groupby(operators)]
    words = [name if times == 1 else f"{name}×{times}" for name, times in runs]
    return " + ".join(words if len(words) <= most else [*words[: most - 2], "...", words[-1]])


def _rescaled(fusion: Fusion, row: OperatorRow) -> Fusion:
    """Returns the fusion with the figures of its row, which are per unit and cover every rank."""
    before, after = row.launches
    return replace(
        fusion,
        saved_us=row.base.time_us - row.head.time_us,
        launches_saved=round(before - after, 3),
        occurrences=round((before + after) / (len(fusion.before) + len(fusion.after)), 3),
    )


def _change(row: OperatorRow, details: Details, yardstick: Yardstick, rows: int) -> OperatorChange:
    base, head = row.sides
    if not (fusion := row.fusion):
        name, cause = row.operator, _cause(base, head, yardstick.sizes_differ)
    else:
        name, cause = f"{chain(fusion.before)} → {chain(fusion.after)}", FUSION[fusion.direction]
    # A change of counts or cores is notable without a test. Another shape is notable only if the time changed too.
    is_fact = cause in (NEW, REMOVED, MORE_CALLS, FEWER_CALLS, ANOTHER["cores"], *FUSION.values())
    by_shape = (
        ()
        if fusion or yardstick.sizes_differ
        else moved_apart(row, details.weights, yardstick.judgement, yardstick.thresholds)
    )
    stands_out = yardstick.stands_out(row, rows)
    if by_shape and not (is_fact or stands_out):
        cause = SHAPES_CANCEL
    return OperatorChange(
        op_type=name,
        delta_us=row.head.time_us - row.base.time_us,
        cause=cause,
        notable=is_fact or stands_out or bool(by_shape),
        base_us=row.base.time_us,
        head_us=row.head.time_us,
        base_calls=round(row.launches[0], 6),
        head_calls=round(row.launches[1], 6),
        change=row.head.time_us / row.base.time_us - 1 if row.base.time_us and row.head.time_us else None,
        base_cores=base.cores,
        head_cores=head.cores,
        base_bound=busiest_pipe(work.kernel for run in base.by_run for work in run),
        head_bound=busiest_pipe(work.kernel for run in head.by_run for work in run),
        shapes=details.shapes(row),
        sites=details.sites(row),
        by_shape=by_shape,
        names=tuple(kernel for kernel in row.kernel_names() if kernel != name),
    )


def _cause(base: OperatorSide, head: OperatorSide, sizes_differ: bool) -> str:
    if not (base.launches and head.launches):
        return NEW if head.launches else REMOVED
    if "UNKNOWN" not in (*base.cores, *head.cores) and base.cores != head.cores:
        return ANOTHER["cores"]
    # Split the change into a part from the number of calls and a part from the time per call. The larger is the cause.
    delta, more = head.time_us - base.time_us, head.launches - base.launches
    from_calls = more * (base.time_us / base.launches + head.time_us / head.launches) / 2
    if abs(more) > _SAME_CALLS and abs(from_calls) >= abs(delta - from_calls):
        return MORE_CALLS if more > 0 else FEWER_CALLS
    if delta and (head.waiting_us - base.waiting_us) / delta > 0.5:
        return MORE_WAITING if delta > 0 else LESS_WAITING
    facets = {
        name: [side.facet(f"input_{name}") for side in (base, head)]
        for name in ("shapes", "dtypes", "formats")
    }
    known = [None not in facets["dtypes"][side] | facets["formats"][side] for side in (0, 1)]
    if None not in set.union(*facets["shapes"]):
        for name, (before, after) in facets.items():
            if before != after and (not sizes_differ if name == "shapes" else known[0] == known[1]):
                return ANOTHER[name]
    if abs(delta - from_calls) < 1e-9:
        return SAME
    return SLOWER_PER_CALL if delta > from_calls else FASTER_PER_CALL
