"""Which runs are repeats of one case."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.records import Filing, Run

Key = TypeVar("Key", bound=Hashable)


def repeats_by(runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, tuple[Run, ...]]:
    """Groups runs by `key`, keeping their order. Runs that were neither profiled nor timed are dropped."""
    groups = defaultdict(list)
    for run in runs:
        if run.captures or run.measurement:
            groups[key(run)].append(run)
    return {name: tuple(group) for name, group in groups.items()}


def refuse_mixture(selector: str, case: str, filings: Sequence[Filing]) -> None:
    """Raises if runs of one case differ in commit, backend or label: they are then not repeats of each other."""
    for field in ("commit", "backend", "label"):
        values = dict.fromkeys(getattr(filing, field) for filing in filings)
        if len(values) > 1:
            raise TracepipeError(
                f"{selector!r} is ambiguous: its runs of case {case!r} differ in {field}, so they are not repeats. "
                "Choose with key=value,key=value and one of: "
                + listing(shlex.quote(f"{field}={value}") for value in values if value)
            )
