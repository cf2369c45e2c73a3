"""`tracepipe ab`: run two sides in pairs until the verdict is settled."""

from __future__ import annotations

from msgspec.structs import asdict, replace

from tracepipe.analysis.compare.comparison import Comparison
from tracepipe.analysis.gate.decide import gate
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.gate.result import Gate
from tracepipe.experiment.lab import Say, open_lab
from tracepipe.experiment.rounds import Repeats, all_settled, measure
from tracepipe.experiment.trial import Pairs
from tracepipe.experiment.variants import Request, Variant
from tracepipe.problems import Problem
from tracepipe.store.catalog import Catalog


class MeasuredComparison(Comparison, frozen=True):
    """`repeats` is the number of pairs that were run."""

    repeats: int = 0


class MeasuredGate(Gate, frozen=True):
    repeats: int = 0


def ab(
    store: Catalog,
    request: Request,
    sides: tuple[Variant, Variant],
    repeats: Repeats,
    policy: Policy,
    say: Say,
    *,
    gated: bool,
    timelines: int = 0,
) -> MeasuredComparison | MeasuredGate:
    """Compares the sides. With `gated` it applies the whole policy, and otherwise only its settings."""
    with open_lab(store, request, "ab", sides, repeats.most, say) as lab:
        trial = Pairs(lab, sides, "ab", policy, repeats.most, with_latency=gated)
        least = max(repeats.least, policy.min_repeats if gated else 0)
        pairs, readings = measure(trial, Repeats(least, repeats.most))
        caveats = (
            () if any(r.decides and r.verdict in ("slower", "faster") for r in readings) else lab.caveats
        )
        for caveat in caveats:
            say(f"Warning: {caveat.message}")
        result: MeasuredComparison | MeasuredGate
        if gated:
            decided = gate(store, *trial.selections(), policy, timelines=timelines, judge=trial.judge())
            result = MeasuredGate(**asdict(decided), repeats=pairs)
            if decided.comparison:
                result = replace(result, comparison=_with_caveats(decided.comparison, caveats))
        else:
            comparison = _with_caveats(trial.comparison(timelines), caveats)
            result = MeasuredComparison(**asdict(comparison), repeats=pairs)
        lab.journal.close(None if all_settled(readings) and pairs >= least else repeats.most)
    return result


def _with_caveats(comparison: Comparison, caveats: tuple[Problem, ...]) -> Comparison:
    cases = tuple(replace(case, caveats=case.caveats + caveats) for case in comparison.cases)
    return replace(comparison, caveats=comparison.caveats + caveats, cases=cases)
