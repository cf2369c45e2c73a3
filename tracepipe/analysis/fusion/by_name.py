"""Finds fusions whose members are known: from the fused kernel's name, the profile, or a library operator's recipe.

A member is one of the unfused kernels that the fused kernel replaces.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tracepipe.analysis.fusion.align import Lane
from tracepipe.analysis.fusion.by_shape import shape_evidence
from tracepipe.analysis.fusion.model import Confidence
from tracepipe.analysis.fusion.occurrence import Occurrence
from tracepipe.analysis.fusion.shapes import sizes
from tracepipe.analysis.fusion.traits import Launches, Traits
from tracepipe.operators.patterns import CONVERSIONS, Patterns
from tracepipe.phrases import listing, phrase

_LOOKAHEAD = 4  # fused kernels of one region that compete for a member
_REACH = 3  # matched kernels that may lie between a fused kernel and a member that it lacks
_LONGEST_SEARCH = 64  # kernels of a neighbouring region


class _Claim:
    """A fused kernel, and the kernels of the other side found for it so far."""

    def __init__(self, position: int, traits: Traits, region: int) -> None:
        self.position, self.traits, self.region = position, traits, region
        self.members: list[int] = []
        self.held: Counter[str] = Counter()
        self.crossed = False
        if traits.recipe:
            self.needs, self.allowed = traits.recipe.needs, traits.recipe.allowed
        else:
            self.needs = tuple(frozenset({part}) for part in dict.fromkeys(traits.parts))
            self.allowed = frozenset(traits.parts)

    def admits(self, other: Traits) -> bool:
        if not other.parts or not self.allowed.issuperset(other.parts):
            return False
        if self.traits.complete:
            return all(self.held[part] < self.traits.parts.count(part) for part in other.parts)
        return True

    def lacks(self, other: Traits) -> bool:
        if not self.admits(other):
            return False
        return self.traits.complete or any(not need.isdisjoint(other.parts) for need in self.unmet())

    def unmet(self) -> list[frozenset[str]]:
        return [need for need in self.needs if need.isdisjoint(self.held)]

    def add(self, position: int, other: Launches) -> None:
        self.members.append(position)
        self.held.update(other.traits[position].parts)
        other.free[position] = False


def find_by_name(sides: tuple[Launches, Launches], lane: Lane, patterns: Patterns) -> Iterator[Occurrence]:
    for side in (1, 0):  # the second side is the shorter one, so it is the likelier to be fused
        own, other = sides[side], sides[1 - side]
        claims = []
        for index, region in enumerate(lane.regions):
            here = [
                _Claim(position, traits, index)
                for position in own.still_free(region.sides[side])
                if ((traits := own.traits[position]).generated and traits.parts)
                or (traits.recipe and traits.recipe.needs)
            ]
            if here:
                _share_out(here, other.still_free(region.sides[1 - side]), other)
                claims += here
        for lacking_only in (True, False):
            for claim in claims:
                _reach_out(claim, lane, side, sides, lacking_only)
        for claim in claims:
            if finding := _settle(claim, lane, side, sides, patterns):
                yield finding


def _share_out(claims: list[_Claim], positions: list[int], other: Launches) -> None:
    """Assigns a region's unfused kernels, in order, to the fused kernels on the other side."""
    current = 0
    for position in positions:
        traits = other.traits[position]
        ahead = range(current, min(len(claims), current + _LOOKAHEAD))
        behind = range(current - 1, max(-1, current - _LOOKAHEAD), -1)
        # A library operator's last steps repeat earlier ones, so it keeps taking kernels that its recipe allows.
        keeps = claims[current].admits(traits) and bool(
            claims[current].traits.recipe or claims[current].unmet()
        )
        if keeps and (
            claims[current].lacks(traits) or claims[current].unmet() or _is_last_step(claims, current, traits)
        ):
            chosen: int | None = current
        else:
            chosen = next((i for i in (*ahead, *behind) if claims[i].lacks(traits)), None)
        if chosen is None:
            chosen = next((i for i in (*ahead, *behind) if claims[i].admits(traits)), None)
        if chosen is not None:
            claims[chosen].add(position, other)
            current = max(current, chosen)


def _is_last_step(claims: list[_Claim], current: int, traits: Traits) -> bool:
    """Whether this kernel must belong to the current fused kernel, because the next one cannot begin with it."""
    following = claims[current + 1 : current + 2]
    return not following or following[0].needs[0].isdisjoint(traits.parts)


def _reach_out(
    claim: _Claim, lane: Lane, side: int, sides: tuple[Launches, Launches], lacking_only: bool
) -> None:
    """Looks for more members in nearby regions, past kernels that both sides have.

    The sequence is a loop, so its first and last regions are neighbours too.
    """
    if lacking_only and not claim.unmet() and not claim.traits.complete:
        return
    own, other = sides[side], sides[1 - side]
    fused = own.kernels[claim.position]
    tensors = sizes(fused.input_shapes) | sizes(fused.output_shapes)
    for index in _neighbours(lane, claim.region, _REACH if lacking_only else 1):
        region = lane.regions[index]
        if len(region.sides[1 - side]) > _LONGEST_SEARCH:
            continue
        positions = other.still_free(region.sides[1 - side])
        fitting = [p for p in positions if claim.admits(other.traits[p])]
        if not fitting:
            continue
        theirs = [other.kernels[p] for p in fitting]
        touched = frozenset().union(*(sizes(k.input_shapes) | sizes(k.output_shapes) for k in theirs))
        if tensors and touched and tensors.isdisjoint(touched):
            continue
        whole = len(fitting) == len(positions) and not own.still_free(region.sides[side])
        lacked = any(claim.lacks(other.traits[p]) for p in fitting)
        if lacking_only and not lacked:
            continue
        # One more Cast or Mul nearby proves nothing, unless it is all that disappeared from that region.
        if not lacking_only and not (whole and claim.members and _computes(fitting, other)):
            continue
        for position in fitting:
            if claim.lacks(other.traits[position]) or (whole and claim.admits(other.traits[position])):
                claim.add(position, other)
                claim.crossed = True


def _computes(positions: list[int], side: Launches) -> bool:
    return any(side.traits[position].operation not in CONVERSIONS for position in positions)


def _neighbours(lane: Lane, index: int, reach: int) -> list[int]:
    """Returns the other regions within `reach` matched kernels, nearest first, and the earlier first on a tie."""
    found = []
    for step in (-1, 1):
        for count in range(1, min(reach + 2, len(lane.regions))):
            laps, other = divmod(index + step * count, len(lane.regions))
            distance = abs(lane.regions[other].at + laps * lane.matched - lane.regions[index].at)
            if distance > reach:
                break
            found.append((distance, step, other))
    return list(dict.fromkeys(other for _, _, other in sorted(found)))


def _settle(
    claim: _Claim, lane: Lane, side: int, sides: tuple[Launches, Launches], patterns: Patterns
) -> Occurrence | None:
    own, other = sides[side], sides[1 - side]
    traits = claim.traits
    named = [p for p in claim.members if not other.traits[p].view]
    unmet = [need for need in claim.unmet() if traits.recipe or need.isdisjoint(patterns.layout)]
    if traits.recipe:
        convincing = not unmet or (len(unmet) == 1 and len(claim.needs) > 2 and not claim.crossed)
    else:
        convincing = len(named) > 1 or not unmet
    if not convincing or not named or (traits.partial and len(named) < 2):
        for position in claim.members:
            other.free[position] = True
        return None
    own.free[claim.position] = False
    region = lane.regions[claim.region]
    if len(region.sides[1 - side]) <= _LONGEST_SEARCH or len(region.sides[side]) == 1:
        alone = len(region.sides[side]) == 1
        _add_unnamed(claim, region.sides[1 - side], other, len(unmet) if alone else 0, alone, patterns)
    members = sorted(claim.members)
    if sum(not other.traits[p].view for p in members) < 2:
        return None  # one kernel replaced by another is no fusion

    fused = own.kernels[claim.position]
    operators = listing(dict.fromkeys(other.kernels[p].op_type for p in named))
    if traits.recipe:
        evidence = [
            phrase(
                "{kernel} is a library operator for {operators}", kernel=fused.op_type, operators=operators
            )
        ]
    elif traits.declared:
        evidence = [phrase("The profile says that it was fused from {operators}", operators=operators)]
    else:
        evidence = [phrase("The fused kernel's name lists {operators}", operators=operators)]
    shapes = shape_evidence(fused, [other.kernels[p] for p in members])
    if claim.crossed:
        place = phrase(
            "The operators that it replaced ran near the fused kernel's position, with unchanged kernels "
            "between them"
        )
    else:
        place = phrase("One kernel runs at the position where the others ran")
    confidence: Confidence = "high" if not unmet or shapes else "medium"
    return Occurrence(side, [claim.position], members, confidence, (*evidence, *shapes, place))


def _add_unnamed(
    claim: _Claim, region: list[int], other: Launches, unmet: int, alone: bool, patterns: Patterns
) -> None:
    """Adds members that the fused kernel's name does not list.

    Kernels between known members may qualify. Those before or after do only if the name is partial or a member is
    missing.
    """
    held = set(claim.members)
    inside = [index for index, position in enumerate(region) if position in held]
    if not inside:
        return
    for index, position in enumerate(region):
        traits = other.traits[position]
        if not other.free[position] or traits.view:
            continue
        if inside[0] < index < inside[-1]:
            # Layout changes leave no trace in a name; other known work would have.
            layout = traits.operation in CONVERSIONS or traits.operation in patterns.layout
            unlisted = (
                claim.traits.partial
                or layout
                or not (claim.traits.generated or patterns.knows(traits.operation))
            )
            belongs = unmet > 0 or (unlisted and not claim.traits.complete)
        elif claim.traits.partial:
            belongs = alone
        else:
            # A member that was not found may be here under a name that the patterns do not know.
            belongs = unmet > 0 and traits.operation not in patterns.elementary
        if belongs:
            claim.add(position, other)
            unmet -= 1
