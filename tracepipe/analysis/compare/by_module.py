"""Explains a case's change by the parts of the model, and by the operators that were called."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare import explanation as causes
from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Culprit,
    Detail,
    ModuleChange,
    OperatorChange,
)
from tracepipe.analysis.compare.sample import Sample, Side
from tracepipe.analysis.compare.traced import nearest_the_middle
from tracepipe.analysis.figures.costs import paced
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.modules.calls import Call, operator_calls
from tracepipe.analysis.modules.folding import folded
from tracepipe.analysis.modules.places import Site, only_a_part, sites_of, why_no_places
from tracepipe.analysis.modules.tree import Node, grow
from tracepipe.digest.model import Cost, Digest
from tracepipe.digest.scope import module_regex
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing

OTHER_KERNELS = phrase("different kernels")
# A module is blamed if it holds this share of the change, and twice as much as any sibling.
_BLAMED = 0.4
# Modules are not blamed if the share of time launched outside any operator differs by more than this between the sides.
_UNPLACED = 0.1


def with_modules(case: CaseComparison, sample: Sample) -> CaseComparison:
    base, head = (sites_of(_placed(side), sample.aliases.calls) for side in sample.sides)
    if base and head:
        return _explained(
            _with_same_modules(case, base, head, sample.settings.module), base, head, sample.settings
        )
    return replace(case, modules_unknown=why_no_places(case.head_runs if base else case.base_runs))


def _placed(side: Side) -> list[tuple[Digest, Cost, float]]:
    """Returns the digest, cost and weight of each middle repeat.

    A repeat with no host trace is replaced by the nearest one that has a trace, scaled to the same kernel time.
    """
    ordered = sorted(side.repeats, key=lambda repeat: repeat.value)
    traced = nearest_the_middle(ordered, lambda repeat: bool(repeat.measured.digest.places))
    return [
        (own.measured.digest, own.cost, own.weight)
        if own.measured.digest.places or not (traced.measured.digest.places and traced.figures.kernel_time_us)
        else (
            traced.measured.digest,
            paced(traced.cost, own.figures.kernel_time_us / traced.figures.kernel_time_us),
            own.weight,
        )
        for own in side.central
    ]


def _explained(
    case: CaseComparison, base: Sequence[Site], head: Sequence[Site], settings: Settings
) -> CaseComparison:
    tree = grow(base, head)
    least_us = settings.thresholds.threshold * min(tree.times)
    calls = [_call_row(call, least_us) for call in operator_calls(base, head)]
    modules = [ModuleChange(node.path, node.kind, node.delta_us, *node.times) for node in tree.descendants()]
    is_like = abs(_unplaced(base) - _unplaced(head)) <= _UNPLACED
    one_sided = _one_sided(case.operators)
    has_moved = abs(tree.delta_us) > least_us and case.verdict != "unchanged" and not case.is_blocked
    return replace(
        case,
        calls=(*calls, *(row for row in case.operators if row.cause == causes.REMAINDER)),
        calls_lead=is_like and one_sided > 0.5 and _one_sided(calls) < one_sided / 2,
        modules=tuple(sorted(modules, key=lambda module: (-abs(module.delta_us), module.path))),
        module_tree=tree,
        culprit=_culprit(tree, base, head) if is_like and has_moved else None,
        modules_unknown=None
        if is_like
        else phrase(
            "One side launches much of its work outside any operator, as a replayed graph does. Time that "
            "goes from a module to such a row has only moved; it was not saved."
        ),
    )


def _unplaced(sites: Sequence[Site]) -> float:
    hidden = sum(
        s.time_us for s in sites if s.phase is None or (s.frames and "(graph replay)" in s.frames[-1].step)
    )
    return hidden / (sum(site.time_us for site in sites) or 1)


def _one_sided(rows: Sequence[OperatorChange]) -> float:
    """Returns the share of all time that is in rows which only one side has: new, removed or fused operators."""
    times = [(row.base_us or 0) + (row.head_us or 0) for row in rows]
    alone = (causes.NEW, causes.REMOVED, *causes.FUSION.values())
    return sum(us for us, row in zip(times, rows, strict=True) if row.cause in alone) / (sum(times) or 1)


def _call_row(call: Call, least_us: float) -> OperatorChange:
    base, head = (
        {kernel.op_type: kernel for kernel in side} for side in (call.base_kernels, call.head_kernels)
    )
    launches = [round(sum(kernel.launches for kernel in side.values()), 6) for side in (base, head)]
    delta_us = call.head_us - call.base_us
    if not (base and head):
        cause = causes.NEW if head else causes.REMOVED
    elif base.keys() != head.keys():
        cause = OTHER_KERNELS
    elif (launches[1] - launches[0]) * delta_us > 0:
        cause = causes.MORE_CALLS if delta_us > 0 else causes.FEWER_CALLS
    else:
        cause = (
            causes.SLOWER_PER_CALL if delta_us > 0 else causes.FASTER_PER_CALL if delta_us else causes.SAME
        )

    def kernel(name: str) -> Detail:
        pair = base.get(name), head.get(name)
        return Detail(name, *(k.time_us if k else 0 for k in pair), *(k.launches if k else 0 for k in pair))

    return OperatorChange(
        op_type=call.name,
        delta_us=delta_us,
        cause=cause,
        notable=abs(delta_us) > least_us,
        base_us=call.base_us,
        head_us=call.head_us,
        base_calls=launches[0],
        head_calls=launches[1],
        change=call.head_us / call.base_us - 1 if call.base_us and call.head_us else None,
        kernels=tuple(map(kernel, base | head)),
    )


def _culprit(tree: Node, base: Sequence[Site], head: Sequence[Site]) -> Culprit | None:
    """The deepest module or range that holds much of the change, over all phases."""
    (node,) = folded(grow(*([replace(site, phase="*") for site in side] for side in (base, head)))).children
    steps = ""
    while ranked := sorted(node.children, key=lambda child: -child.delta_us / tree.delta_us):
        first, second = (*(child.delta_us / tree.delta_us for child in ranked), 0)[:2]
        if ranked[0].kind == "operator" or first < max(_BLAMED, 2 * second):
            break
        node = ranked[0]
        steps += node.step
    # That the change lies in the whole model is no news.
    if sum(node.times) > 0.9 * sum(tree.times):
        return None
    by_path = {each.path: each.delta_us for each in tree.descendants()}
    phases = {top.path: by_path[top.path + steps] for top in tree.children if top.path + steps in by_path}
    return Culprit(steps[1:], node.delta_us, node.times[0], node.times[1], phases)


def _with_same_modules(
    case: CaseComparison, base: Sequence[Site], head: Sequence[Site], pattern: str | None
) -> CaseComparison:
    """Withholds the verdict if --module matches different modules on the two sides.

    A module that one side does not name would otherwise look like time saved.
    """
    if pattern is None:
        return case
    left, right = ({_matched(site, pattern) for site in side} for side in (base, head))
    case = replace(case, caveats=(*case.caveats, only_a_part(pattern)))
    if left == right:
        return case
    problem = Comparing.DIFFERENT_MODULES.problem(
        phrase(
            "--module {pattern} finds these parts on one side only: {paths}. Compiled or replayed code hides "
            "its modules, so the sides may not contain the same work. Choose a larger part, or leave the "
            "option out.",
            pattern=pattern,
            paths=listing(sorted(left ^ right), 3),
        )
    )
    reason = case.reason if case.is_blocked else problem.message
    return replace(case.withheld(reason), caveats=(problem, *case.caveats))


def _matched(site: Site, pattern: str) -> str:
    """Returns the site's path up to where the pattern matches, without user ranges, which may differ harmlessly."""
    path = shown = site.phase or ""
    for frame in site.frames:
        if re.search(module_regex(pattern), path):
            break
        path += frame.step
        shown += "" if frame.kind == "range" else frame.step
    return shown
