"""Which cases a batched profile holds. The profile itself does not say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.score.elapsed import Batch, Elapsed, measure
from tracepipe.analysis.score.naming import BATCHED, Subject, folded, subjects
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, natural, phrase
from tracepipe.problems import Scoring
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection

_UNKNOWN = Scoring.BATCH_UNKNOWN.problem(
    phrase(
        "This profile holds several cases and does not name them. List them, as in --operator "
        "level1/exp --batch 1-20."
    )
)


class Naming(Struct, frozen=True):
    """What the user says of the profiles. `batch` holds case ids in the order in which they ran."""

    operator: str | None = None
    batch: tuple[str, ...] = ()
    batch_steps: tuple[int, int] = (3, 5)


def timed_cases(
    store: Catalog, selection: Selection, keys: Iterable[str], naming: Naming
) -> list[tuple[Subject, Elapsed]]:
    """Returns the time of each case, splitting batched profiles into their cases. `keys` are the baseline's cases."""
    ids: dict[str, list[str]] = {}
    for operator, _, case in (key.rpartition("/") for key in keys):
        ids.setdefault(operator, []).append(case)
    found = subjects(selection, naming.operator)
    batched = [s for s in found if s.is_batch] or (found if naming.batch else [])
    if naming.batch and len(batched) > 1:
        raise TracepipeError(
            f"--batch describes one profile, but {selection.name!r} has several: "
            f"{listing(s.name for s in batched)}. Select one."
        )
    planned = [(s, _batch(s, ids, naming) if s in batched else None) for s in found]
    timed = []
    for (subject, batch), times in zip(planned, measure(store, planned), strict=True):
        if batch:
            timed += _cases_of(subject, batch, times, is_assumed=not naming.batch)
        else:
            timed.append((subject, Elapsed(flags=(_UNKNOWN,)) if subject in batched else times[0]))
    return timed


def _batch(subject: Subject, ids: dict[str, list[str]], naming: Naming) -> Batch | None:
    operator = _operator(subject, list(ids), naming.operator)
    cases = naming.batch or sorted(ids.get(operator or "", ()), key=natural)
    if not operator or not cases:
        return None
    return Batch(tuple(f"{operator}/{case}" for case in cases), *naming.batch_steps)


def _operator(subject: Subject, known: Sequence[str], given: str | None) -> str | None:
    if given:
        words = [given]
    else:
        # Folders above `_batched` may be called anything.
        near = [place[place.index(BATCHED) :] if BATCHED in place else place[-2:] for place in subject.places]
        words = [re.sub(r"([\W_]+\d+)+$", "", part) for place in near for part in place]
    names = {folded([word]) for word in words}
    named = [op for op in known if names & {folded([op]), folded([op.rpartition("/")[2]])}]
    if len(named) == 1:
        return named[0]
    return given or (known[0] if len(known) == 1 else None)


def _cases_of(
    subject: Subject, batch: Batch, times: Sequence[Elapsed], *, is_assumed: bool
) -> list[tuple[Subject, Elapsed]]:
    if all(time.us is None and any(f.code == Scoring.BATCH_MISMATCH for f in time.flags) for time in times):
        return [(subject, times[0])]
    message = phrase(
        "Taken from a batched profile, assumed to hold {first} to {last} in order. If not, use --batch.",
        first=batch.cases[0],
        last=batch.cases[-1],
    )
    assumed = (Scoring.BATCH_ORDER_ASSUMED.problem(message),) if is_assumed else ()
    return [
        (
            replace(subject, name=case, places=(tuple(case.split("/")),), is_named=True),
            replace(time, flags=time.flags + assumed),
        )
        for case, time in zip(batch.cases, times, strict=True)
    ]
