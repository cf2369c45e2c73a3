"""Which runs of the base are compared with which of the head."""

from __future__ import annotations

from msgspec import Struct

from tracepipe.analysis.repeats import refuse_mixture, repeats_by
from tracepipe.phrases import natural
from tracepipe.records import Run
from tracepipe.store.selectors import Selection

SIDES = ("base", "head")


class Pair(Struct, frozen=True):
    """The repeats of one case on each side. One side may have none."""

    case: str
    base: tuple[Run, ...]
    head: tuple[Run, ...]


def pair_cases(base: Selection, head: Selection) -> list[Pair]:
    """Pairs runs by case, and by backend too if a side has one case under several backends."""
    by_backend = any(
        len({run.filing.backend for run in runs}) > 1
        for side in (base, head)
        for runs in repeats_by(side.runs, lambda run: run.case).values()
    )
    left, right = (_repeats(side, by_backend) for side in (base, head))
    if len(left) == len(right) == 1 and left.keys() != right.keys():
        # Two single profiles are meant to be compared, whatever their folders are called.
        (base_case, base_runs), (head_case, head_runs) = *left.items(), *right.items()
        return [Pair(f"{base_case} vs {head_case}", base_runs, head_runs)]
    return [
        Pair(case, left.get(case, ()), right.get(case, ())) for case in sorted({*left, *right}, key=natural)
    ]


def _repeats(side: Selection, by_backend: bool) -> dict[str, tuple[Run, ...]]:
    cases = repeats_by(
        side.runs,
        lambda run: f"{run.case} [{run.filing.backend or 'no backend'}]" if by_backend else run.case,
    )
    for case, runs in cases.items():
        refuse_mixture(side.name, case, [run.filing for run in runs])
    return cases
