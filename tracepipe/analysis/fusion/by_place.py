"""Fusions whose kernel's name reveals nothing: judged by place, shapes and durations.

The rival explanation is always a renamed kernel beside removed ones. A renamed kernel keeps its
shapes and about its duration, so a new kernel with such a twin is not taken for a fusion.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist, median
from typing import NamedTuple

from tracepipe.analysis.fusion import by_shape
from tracepipe.analysis.fusion.align import Alignment, Lane
from tracepipe.analysis.fusion.model import Confidence, Kernel
from tracepipe.analysis.fusion.occurrence import Occurrence
from tracepipe.analysis.fusion.traits import Launches, Traits
from tracepipe.operators.patterns import CONVERSIONS, Patterns, Recipe
from tracepipe.phrases import listing, phrase

_LONGEST_CHAIN = 64  # the most members assumed for a kernel that is not known to be fused
_MOST_FUSED = 4  # the most fused kernels assumed in one region, unless a compiler generated them all
_SPREAD = (0.002, 0.1)  # least and most noise assumed in a duration, as log ratios
_TWIN_SPREADS = 2.5
# Prior odds, against a fusion, of a rename with one removal beside it; and the factor for each further one.
_RENAME_ODDS, _FURTHER_REMOVAL = 0.15, 0.6
_SAME_SHAPES = 5  # a rename always keeps its shapes, and a fusion seldom has just one member's
_WORDS = re.compile(r"[A-Z]+[a-z]*|[a-z]+")


class _Item(NamedTuple):
    """An unmatched kernel. `time` is its median over identical regions, corrected for the drift between the runs."""

    offset: int
    kernel: Kernel
    traits: Traits
    time: float


class _Verdict(NamedTuple):
    fused: list[_Item]
    members: list[_Item]
    confidence: Confidence
    evidence: tuple[str, ...]


def find_by_place(
    sides: tuple[Launches, Launches], alignment: Alignment, patterns: Patterns
) -> Iterator[Occurrence]:
    like: dict[tuple[object, ...], list[tuple[list[int], list[int]]]] = defaultdict(list)
    for lane in alignment.lanes:
        for first, second in _leftovers(sides, lane, patterns):
            if first and second and len(first) != len(second):
                like[_signature(sides[0], first), _signature(sides[1], second)].append((first, second))
    spread = min(_SPREAD[1], max(_SPREAD[0], alignment.spread))
    judge = _Judge(patterns, spread, anchored=any(lane.matched for lane in alignment.lanes))
    for regions in like.values():
        side = int(len(regions[0][1]) < len(regions[0][0]))
        scales = (1.0, math.exp(-alignment.drift))
        few, many = (_items(sides[s], [region[s] for region in regions], scales[s]) for s in (side, 1 - side))
        for verdict in judge.region(few, many):
            for region in regions:
                fused = [region[side][item.offset] for item in verdict.fused]
                members = [region[1 - side][item.offset] for item in verdict.members]
                yield Occurrence(side, fused, members, verdict.confidence, verdict.evidence)


def _leftovers(
    sides: tuple[Launches, Launches], lane: Lane, patterns: Patterns
) -> list[tuple[list[int], list[int]]]:
    """Returns each region's unexplained kernels, joining two regions if one matched kernel splits a known chain."""
    left = [(_working(sides[0], r.sides[0]), _working(sides[1], r.sides[1])) for r in lane.regions]
    for index in range(len(left) if len(left) > 1 else 0):
        before = index - 1
        distance = lane.regions[index].at - lane.regions[before].at + (0 if index else lane.matched)
        joined = left[before][0] + left[index][0], left[before][1] + left[index][1]
        if distance > 1 or not any(left[before]) or not any(left[index]):
            continue
        for side in (0, 1):
            chain = [sides[1 - side].traits[position] for position in joined[1 - side]]
            if len(joined[side]) == 1 and 3 < len(chain) <= _LONGEST_CHAIN and _recipe_for(chain, patterns):
                left[before], left[index] = ([], []), joined
    return left


def _working(side: Launches, positions: list[int]) -> list[int]:
    return [position for position in positions if side.free[position] and not side.traits[position].view]


def _recipe_for(chain: Sequence[Traits], patterns: Patterns) -> Recipe | None:
    operations = {traits.operation for traits in chain}
    fitting = (r for r in patterns.recipes if r.suggest and operations <= r.allowed and r.met_by(operations))
    return next(fitting, None)


def _signature(side: Launches, positions: list[int]) -> tuple[object, ...]:
    return tuple((k.key, k.input_shapes, k.output_shapes) for k in map(side.kernels.__getitem__, positions))


def _items(side: Launches, regions: list[list[int]], scale: float) -> list[_Item]:
    return [
        _Item(
            index,
            side.kernels[positions[0]],
            side.traits[positions[0]],
            scale * median(side.kernels[position].duration_ns for position in positions),
        )
        for index, positions in enumerate(zip(*regions, strict=True))
    ]


class _Judge:
    def __init__(self, patterns: Patterns, spread: float, anchored: bool) -> None:
        self.patterns, self.spread, self.anchored = patterns, spread, anchored

    def region(self, few: list[_Item], many: list[_Item]) -> list[_Verdict]:
        if len(few) > 1 and not all(item.traits.generated for item in few):
            # With no kernel in common and no shapes, nothing says that the sides do the same work.
            related = self.anchored or _has_shapes(few[0], many)
            if len(few) > _MOST_FUSED or not related:
                return []
        for end in (0, -1):
            while len(few) > 1 and self._twins(few[end], many[end]):
                del few[end], many[end]
        few = [item for item in few if self._may_be_fused(item, many)]
        if len(few) == 1:
            return self._one(few[0], many)
        if not few:
            return []
        if len(many) <= _LONGEST_CHAIN and all(_has_shapes(item, many) for item in few):
            return self._by_shapes(few, many)
        generated = all(item.traits.generated for item in few)
        if any(self._contradicts(item, many) for item in few):
            return []
        if len(many) < 2 * len(few) or not (generated or (self.anchored and len(many) <= _LONGEST_CHAIN)):
            return []
        if len(many) <= 3 * len(few) and all(
            any(self._twins(k, m) for m in many[:_LONGEST_CHAIN]) for k in few
        ):
            return []
        evidence = phrase(
            "Fewer kernels run at the position where the others ran; nothing shows which were fused into "
            "which"
        )
        return [_Verdict(few, many, "low", (evidence,))]

    def _may_be_fused(self, item: _Item, many: list[_Item]) -> bool:
        traits = item.traits
        if not traits.generated:
            return traits.operation not in self.patterns.elementary
        if traits.partial or traits.declared:
            return True
        # `by_name` found no members for this name. That rules a fusion out only if all the other kernels are known
        # operations.
        return traits.fused and not all(
            m.traits.operation in self.patterns.elementary for m in many[:_LONGEST_CHAIN]
        )

    def _contradicts(self, item: _Item, many: list[_Item]) -> bool:
        """Whether `item` is a library operator whose recipe does not fit the known operations among `many`."""
        recipe = item.traits.recipe
        if not recipe or not recipe.needs:
            return False
        work = [member.traits for member in many if member.traits.operation not in CONVERSIONS]
        foreign = [t for t in work if t.operation not in recipe.allowed and self.patterns.knows(t.operation)]
        return 2 * len(foreign) >= len(work) or any(traits.fused for traits in foreign)

    def _twins(self, item: _Item, other: _Item) -> bool:
        if item.traits.generated and item.traits.fused and not other.traits.generated:
            return False
        if _has_shapes(item, [other]) and not by_shape.same_shapes(item.kernel, other.kernel):
            return False
        if item.time <= 0 or other.time <= 0:
            return False
        return abs(math.log(item.time / other.time)) <= _TWIN_SPREADS * self.spread

    def _rename_odds(self, item: _Item, twin: _Item, many: list[_Item]) -> float:
        """Returns the odds that `item` is `twin` renamed, and not a fusion of `many`.

        A fused kernel is assumed to take anything from half its slowest member's time to a little over their sum.
        """
        least, most = 0.5 * max(m.time for m in many), 1.2 * sum(m.time for m in many)
        as_fusion = (1 if item.time >= least else 0.02) / math.log(most / least)
        as_rename = NormalDist(0, self.spread).pdf(math.log(item.time / twin.time))
        if _has_shapes(item, [twin]):
            as_rename *= _SAME_SHAPES
        return _RENAME_ODDS * _FURTHER_REMOVAL ** (len(many) - 2) * as_rename / as_fusion

    def _by_shapes(self, few: list[_Item], many: list[_Item]) -> list[_Verdict]:
        """Cuts the chain where one fused kernel's outputs end and the next one's inputs begin."""
        verdicts = []
        for item, following in zip(few, [*few[1:], None], strict=True):
            end = len(many)
            if following:
                cuts = [
                    cut
                    for cut in range(1, len(many))
                    if by_shape.writes_like(item.kernel, many[cut - 1].kernel)
                    and by_shape.reads_like(following.kernel, many[cut].kernel)
                ]
                if cuts:
                    share = item.time / (sum(each.time for each in few[few.index(item) :]) or 1)
                    goal = share * sum(each.time for each in many)
                    end = min(cuts, key=lambda cut: abs(sum(each.time for each in many[:cut]) - goal))
            found = self._one(item, many[:end])
            verdicts += found
            many = (
                many[end:] if end < len(many) else [m for m in many if not found or m not in found[0].members]
            )
        return verdicts

    def _one(self, item: _Item, many: list[_Item]) -> list[_Verdict]:
        known_fused = item.traits.fused or item.traits.partial
        if len(many) > _LONGEST_CHAIN and not known_fused:
            return []
        shapes: tuple[str, ...] = ()
        if _has_shapes(item, many):
            span = by_shape.span(item.kernel, [member.kernel for member in many])
            if span or not item.traits.generated:
                many = [many[index] for index in span]
                shapes = by_shape.shape_evidence(item.kernel, [member.kernel for member in many])
        if len(many) < 2 or self._contradicts(item, many):
            return []
        mentioned = self._mentioned(item, many)
        twins = [member for member in many if self._twins(item, member)]
        twin = min(twins, key=lambda member: abs(member.time - item.time), default=None)
        recipe = _recipe_for([member.traits for member in many], self.patterns)
        if len(mentioned) < 2 and not recipe:
            if twin and self._rename_odds(item, twin, many) > 1:
                return []
            if len(mentioned) == 1 and not known_fused and self._is_variant(item, many):
                return []

        evidence: list[str] = []
        if len(mentioned) > 1:
            evidence.append(phrase("The fused kernel's name lists {operators}", operators=listing(mentioned)))
        if item.traits.fused:
            evidence.append(phrase("{kernel} is known to be a fused kernel", kernel=item.kernel.op_type))
        if recipe:
            evidence.append(
                phrase(
                    "The operators that it replaced are the unfused form of {operator}", operator=recipe.name
                )
            )
        named = bool(evidence)
        evidence += [*shapes, phrase("One kernel runs at the position where the others ran")]
        alike = any(by_shape.same_shapes(item.kernel, member.kernel) for member in many)
        confidence: Confidence = "medium" if named or shapes else "low"
        if shapes and (named or (not alike and item.kernel.output_shapes)):
            confidence = "high"
        elif not named and (twin or not shapes or len(many) == 2):
            confidence = "low"
            evidence.append(phrase("A renamed kernel beside removed ones would look the same"))
        return [_Verdict([item], many, confidence, tuple(evidence))]

    def _mentioned(self, item: _Item, many: list[_Item]) -> list[str]:
        """The members whose operations a hand-written name such as `add_rms_norm_kernel` spells out."""
        words = _WORDS.findall(item.kernel.op_type)[:24]
        spelled = {
            self.patterns.operation("".join(words[at : at + size]))
            for at in range(len(words))
            for size in (1, 2, 3)
        }
        found = {member.traits.operation: member.kernel.op_type for member in many}
        return [op_type for operation, op_type in found.items() if operation in spelled]

    def _is_variant(self, item: _Item, many: list[_Item]) -> bool:
        """Whether the kernel is only a variant of one member, as `AddCustom` is when it replaces an Add and a Cast."""
        (op_type,) = self._mentioned(item, many)
        named = [member for member in many if member.kernel.op_type == op_type]
        if len(named) > 1 or "fus" in item.kernel.op_type.lower():
            return False
        return not _has_shapes(item, named) or by_shape.same_shapes(item.kernel, named[0].kernel)


def _has_shapes(item: _Item, many: list[_Item]) -> bool:
    return by_shape.comparable(item.kernel, [member.kernel for member in many])
