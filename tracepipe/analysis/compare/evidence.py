"""Compares the kernels of the two sides: by core, by rank, by exclusion, and for fallbacks to AI_CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.compare.comparison import CoreChange, Exclusion, Fallback, RankSpread
from tracepipe.analysis.compare.sample import Sample, Side, Sides, Work
from tracepipe.analysis.findings.rules.ai_cpu import advice
from tracepipe.analysis.stats.control import Operator
from tracepipe.digest.model import Signature

_LAYOUT = {
    *("Cast", "TransData", "Transpose", "TransposeD", "TensorMove", "ViewCopy", "AsStrided", "Contiguous"),
    *("aten::to", "aten::_to_copy", "aten::copy_", "aten::contiguous", "aten::clone"),
}
_LAYOUT_WORDS = ("direct_copy", "nchwToNhwc", "nhwcToNchw", "Transdata", "_to_nz", "nz_to_nd")
_MOST_RANKS = 256
_STRAGGLER = 1.1
_SOME = 1e-9
# Captures without steps that were meant to be alike may differ this much in length.
_LONGER_CAPTURE = 1.1


def layout_changes(side: Side) -> list[Work]:
    operators = {work.operator for repeat in side.central for work in repeat.work}
    layout = {name for name in operators if name in _LAYOUT or any(word in name for word in _LAYOUT_WORDS)}
    return [work for work in side.average() if work.operator in layout] if layout else []


def by_core(sides: Sides) -> tuple[CoreChange, ...]:
    sums = {kernel.core: [0.0] * 4 for side in sides for kernel in side.kernels()}
    for side in sides:
        for work in side.average():
            sums[work.kernel.core][side.index] += work.us
            sums[work.kernel.core][2 + side.index] += work.calls
    changes = (CoreChange(core, *figures) for core, figures in sums.items())
    return tuple(sorted(changes, key=lambda core: (-max(core.base_us, core.head_us), core.core)))


def by_rank(side: Side) -> RankSpread | None:
    """Returns how kernel time is spread over the ranks, or None for one rank. A capture with no rank counts as -1."""
    times: dict[int, float] = defaultdict(float)
    for repeat in side.central:
        for rank in repeat.cost.ranks:
            times[-1 if rank.rank is None else rank.rank] += sum(rank.operators.values()) * repeat.weight
    if len(times) < 2:
        return None
    ranks, middle = sorted(times, key=lambda rank: -times[rank]), median(times.values())
    stragglers = [rank for rank in ranks if times[rank] > _STRAGGLER * middle][:8]
    shown = sorted((rank, times[rank]) for rank in ranks[:: -(-len(ranks) // _MOST_RANKS)])
    return RankSpread(len(ranks), times[ranks[-1]], middle, times[ranks[0]], ranks[0], stragglers, shown)


def excluded(side: Side) -> Iterator[Signature]:
    return (kernel for run in side.runs for kernel in run.digest.signatures if kernel.excluded_by is not None)


def exclusions(sides: Sides) -> list[Exclusion]:
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
    for side in sides:
        for kernel in excluded(side):
            sums[kernel.excluded_by or ""][side.index] += kernel.total_us / len(side.repeats)
            sums[kernel.excluded_by or ""][2 + side.index] += kernel.calls / len(side.repeats)
    return [Exclusion(rule, *sums[rule]) for rule in sorted(sums)]


def one_sided_shapes(sides: Sides) -> float | None:
    """Returns the share of time spent on input shapes that only one side has, among operators that both have."""
    times: dict[str, list[dict[str, float]]] = defaultdict(lambda: [defaultdict(float), defaultdict(float)])
    for side in sides:
        for kernel, operator, us, _ in (work for repeat in side.repeats for work in repeat.work):
            if kernel.input_shapes is not None:
                times[operator][side.index][kernel.input_shapes] += us
    shared = [
        (us, shapes in pair[1 - index])
        for pair in times.values()
        if all(pair)
        for index in (0, 1)
        for shapes, us in pair[index].items()
    ]
    whole = sum(us for us, _ in shared)
    return sum(us for us, is_on_both in shared if not is_on_both) / whole if whole else None


def operators_by_run(side: Side) -> dict[str, list[list[Work]]]:
    """Each operator's kernels in each repeat."""
    found: dict[str, list[list[Work]]] = defaultdict(lambda: [[] for _ in side.repeats])
    for at, repeat in enumerate(side.repeats):
        for work in repeat.work:
            found[work.operator][at].append(work)
    return found


def has_unlike_repeats(side: Side) -> bool:
    """Whether operators that some repeats lack take a tenth of the time."""
    times = [(sum(w.us for run in runs for w in run), all(runs)) for runs in operators_by_run(side).values()]
    return sum(us for us, in_all in times if not in_all) > 0.1 * sum(us for us, _ in times)


def launches(side: Side) -> dict[str, float]:
    """Returns each operator's calls per unit: the median over the repeats that have the operator."""
    return {
        operator: median(round(sum(work.calls for work in run), 3) for run in runs if run)
        for operator, runs in operators_by_run(side).items()
    }


def controls(sides: Sides) -> list[Operator]:
    """Returns each operator's time in each run, which helps the verdict tell a change in the code
    from a slow machine.
    """
    base, head = map(operators_by_run, sides)
    found = []
    for name in sorted({*base, *head}):
        runs = [[work for work in run if work.calls] for run in (*base[name], *head[name])]
        if not any(runs):
            continue
        counts = {round(sum(work.calls for work in run), 3) for run in runs}
        cores = [{work.kernel.core for work in run} for run in runs if run]
        shapes = {frozenset(work.kernel.input_shapes for work in run) for run in runs if run}
        is_same_work = (
            len(counts) == 1
            and len({"AI_CPU" in own for own in cores if "UNKNOWN" not in own}) <= 1
            and sum(None not in own for own in shapes) <= 1
        )
        times = [sum(work.us for work in run) for run in runs]
        found.append(Operator(name, (times[: len(base[name])], times[len(base[name]) :]), is_same_work))
    return found


def fallbacks(sample: Sample) -> tuple[Fallback, ...]:
    """Operators that run on AI_CPU more in the head than in the base, or in data types that the base ran elsewhere."""
    on_ai_cpu = {
        w.operator for repeat in sample.sides[1].repeats for w in repeat.work if w.kernel.core == "AI_CPU"
    }
    found = (_fallback(sample, operator) for operator in on_ai_cpu)
    return tuple(sorted(filter(None, found), key=lambda fallback: (-fallback.time_us, fallback.op_type)))


def _fallback(sample: Sample, operator: str) -> Fallback | None:
    """Returns the operator's fallback, if any. It uses means over the repeats, since a median would hide a rare one."""
    is_by_parts = sample.basis.is_doubtful and sample.basis.unit == "run"
    kernels: Sequence[list[tuple[float, Signature]]] = ([], [])
    # By side: the operator's whole time, its AI_CPU time, and its AI_CPU calls counted in two ways. The second count is
    # per iteration where it is in doubt whether whole runs compare.
    all_us, us, per_unit, per_part = ([0.0, 0.0] for _ in range(4))
    for side, repeat in ((own, each) for own in sample.sides for each in own.repeats):
        at, count = side.index, len(side.repeats)
        for work in (work for work in repeat.work if work.operator == operator):
            kernels[at].append((work.us, work.kernel))
            all_us[at] += work.us / count
            if work.kernel.core == "AI_CPU":
                us[at] += work.us / count
                per_unit[at] += work.calls / count
                per_part[at] += work.calls / (repeat.measured.parts if is_by_parts else 1) / count
    old, new = ([pair for pair in side if pair[1].core == "AI_CPU"] for side in kernels)
    base_cores = sorted({kernel.core for _, kernel in kernels[0]})
    new_types, old_types, base_types = (
        {k.input_dtypes for _, k in own if k.input_dtypes} for own in (new, old, kernels[0])
    )
    is_more = all(head > base + _SOME for base, head in (per_unit, per_part))
    if is_more and per_unit[0] and _ran_longer(sample, per_unit[1] / per_unit[0]):
        is_more = False
    # One data type can fall back while another recovers.
    if not new or not (is_more or new_types & base_types - old_types):
        return None
    if any(_may_be_the_same(kernel, [k for _, k in new]) for _, kernel in kernels[0]):
        return None
    longest = [kernel for _, kernel in sorted(new, key=lambda pair: -pair[0])]
    return Fallback(
        *(
            operator,
            base_cores,
            sorted(new_types)[:6],
            per_unit[1],
            per_unit[0],
            us[1],
            all_us[1] - all_us[0],
        ),
        launch_op=next((kernel.launch_op for kernel in longest if kernel.launch_op), None),
        source_line=next((kernel.source_line for kernel in longest if kernel.source_line), None),
        output_dtypes=sorted({kernel.output_dtypes for kernel in longest if kernel.output_dtypes})[:6],
        advice=advice(operator, longest[0].input_dtypes, longest[0].output_dtypes),
        from_name=all(kernel.core_from_name for kernel in longest),
    )


def _may_be_the_same(base: Signature, fallen: Sequence[Signature]) -> bool:
    """Whether the base's kernel may have run on AI_CPU too, which cannot be ruled out if a side records no cores."""
    namesakes = [kernel for kernel in fallen if kernel.name_key == base.name_key]
    if base.core == "UNKNOWN":
        return bool(namesakes) or "AiCore_" not in base.name_key
    return base.core != "AI_CPU" and any(kernel.core_from_name for kernel in namesakes)


def _ran_longer(sample: Sample, growth: float) -> bool:
    """Whether a longer capture explains a few more calls: it has no steps, and three other operators grew as much."""
    if sample.basis.unit != "run" or growth > _LONGER_CAPTURE:
        return False
    base, head = map(launches, sample.sides)
    fallen = {w.operator for r in sample.sides[1].repeats for w in r.work if w.kernel.core == "AI_CPU"}
    others = [name for name in base.keys() & head.keys() - fallen if base[name]]
    return sum(head[name] / base[name] >= growth - _SOME for name in others) >= 3
