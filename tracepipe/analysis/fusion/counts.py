"""Infers fusions from call counts alone: one operator type gained calls, and others lost as many."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tracepipe.analysis.fusion.detect import mirrored
from tracepipe.analysis.fusion.model import Fusion, Kernel
from tracepipe.analysis.fusion.traits import Traits, traits_of
from tracepipe.operators.patterns import Patterns
from tracepipe.phrases import listing, phrase

Totals = Mapping[str, tuple[float, float]]  # operator type -> calls, microseconds

_EPSILON = 1e-6
_MOST_MEMBERS = 16
_TWIN_TOLERANCE = 0.05


def fusions_from_counts(base: Totals, head: Totals, patterns: Patterns) -> tuple[Fusion, ...]:
    """Finds fusions between totals that cover the same amount of work.

    Members are listed by name, not in launch order.
    """
    found = [*_gained(base, head, patterns), *map(mirrored, _gained(head, base, patterns))]
    # A type that fits a fusion in each direction supports neither.
    gained, lost = (
        {name for f in found if f.direction == direction for name in (*f.before, *f.after)}
        for direction in ("gained", "lost")
    )
    found = [fusion for fusion in found if (gained & lost).isdisjoint((*fusion.before, *fusion.after))]
    return tuple(sorted(found, key=lambda f: (-abs(f.saved_us), sorted((*f.before, *f.after)))))


def _gained(base: Totals, head: Totals, patterns: Patterns) -> Iterator[Fusion]:
    change = {name: head.get(name, (0, 0))[0] - base.get(name, (0, 0))[0] for name in sorted({*base, *head})}
    traits = {name: traits_of(Kernel(name, name, name), patterns) for name in change if change[name]}
    rose = {name: calls for name, calls in change.items() if calls > _EPSILON}
    fell = {name: -calls for name, calls in change.items() if calls < -_EPSILON}
    _cancel_renames(rose, fell, traits)
    for name, calls in rose.items():
        members = _named_members(name, rose, fell, traits)
        named = bool(members)
        if not named and len(rose) == 1 and _may_hide_members(traits[name], patterns):
            members = _in_step(calls, fell)
            per_call = _per_call(head, name)
            twin = any(abs(_per_call(base, m) - per_call) <= _TWIN_TOLERANCE * per_call for m in members)
            if twin and not traits[name].fused:
                continue
        if not 2 <= len(members) <= _MOST_MEMBERS:
            continue
        for member in members:
            fell[member] -= calls
        evidence = [
            phrase(
                "The calls of {kernel} change by {calls:g}, and those of {operators} by as many in the "
                "opposite direction",
                kernel=name,
                calls=calls,
                operators=listing(dict.fromkeys(members)),
            ),
            phrase("From counts alone: the order is unknown, and the saving uses mean times per call"),
        ]
        if named:
            evidence.insert(0, phrase("{kernel} is known to contain these operators", kernel=name))
        yield Fusion(
            direction="gained",
            before=tuple(members),
            after=(name,),
            occurrences=calls,
            launches_saved=calls * (len(members) - 1),
            saved_us=calls * (sum(_per_call(base, member) for member in members) - _per_call(head, name)),
            confidence="medium" if named else "low",
            evidence=tuple(evidence),
        )


def _per_call(totals: Totals, name: str) -> float:
    calls, time_us = totals[name]
    return time_us / calls


def _cancel_renames(rose: dict[str, float], fell: dict[str, float], traits: Mapping[str, Traits]) -> None:
    by_operation: dict[str, list[str]] = {}
    for name in fell:
        by_operation.setdefault(traits[name].operation, []).append(name)
    for name in list(rose):
        for other in by_operation.get(traits[name].operation, ()):
            calls = min(rose[name], fell[other])
            rose[name] -= calls
            fell[other] -= calls
        if rose[name] <= _EPSILON:
            del rose[name]


def _allowed(traits: Traits) -> frozenset[str]:
    return traits.recipe.allowed if traits.recipe else frozenset(traits.parts if traits.generated else ())


def _named_members(
    name: str, rose: Mapping[str, float], fell: Mapping[str, float], traits: Mapping[str, Traits]
) -> list[str]:
    own, calls = traits[name], rose[name]
    allowed = _allowed(own)
    if not allowed:
        return []
    contested = frozenset().union(*(_allowed(traits[other]) for other in rose if other != name))
    members = []
    for other, fewer in fell.items():
        operation = traits[other].operation
        if operation in allowed:
            times = int(fewer / calls + _EPSILON)
            members += [other] * min(times, 1 if operation in contested else _MOST_MEMBERS + 1)
    operations = {traits[member].operation for member in members}
    convincing = own.recipe.met_by(operations) if own.recipe else len(operations) > 1
    return members if convincing else []


def _may_hide_members(traits: Traits, patterns: Patterns) -> bool:
    if traits.generated:
        return traits.partial
    return traits.operation not in patterns.elementary and not (traits.recipe and traits.recipe.needs)


def _in_step(calls: float, fell: Mapping[str, float]) -> list[str]:
    """Every type that fell, if each fell by a whole multiple of `calls`."""
    members = []
    for name, fewer in fell.items():
        times = fewer / calls
        if abs(times - round(times)) > _EPSILON or times > _MOST_MEMBERS:
            return []
        members += [name] * round(times)
    return members
