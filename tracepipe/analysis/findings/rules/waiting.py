"""Collectives that wait for a late rank, beyond what the other findings explain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.idle import NAMED_CAUSES
from tracepipe.analysis.findings.subject import (
    Subject,
    rank_of,
    sharing,
)
from tracepipe.digest.clues import Late, LongCollective
from tracepipe.digest.model import Budget
from tracepipe.phrases import duration, listing, phrase

_CAPTURE_ALL = phrase(
    "Capture every rank, to see which one is late and why. If they only start their profilers at different times, "
    "the first collective absorbs that: capture more steps and leave out the first."
)
_TAKING_TURNS = phrase(
    "If the ranks are pipeline stages, they wait while the pipeline fills and drains: use more micro-batches a step, "
    "or an interleaved schedule (in Megatron, --num-layers-per-virtual-pipeline-stage). If not, their hosts keep an "
    "uneven pace: bind each process to its own CPU cores."
)
_ONE_RANK = phrase(
    "Find what holds the late rank up: its own budget and timeline show it. Work that only one rank does, such as "
    "logging or saving, belongs outside the step."
)


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    if not (any(budget.communication_us for budget in subject.budgets)):
        return
    if late := subject.clues.late_ranks:
        yield _for_late_ranks(subject, late)
    elif all(budget.waiting_us is None for budget in subject.budgets):
        long = subject.clues.long_collectives[:1]
        yield from map(_for_a_long_call, long)
        codes = ["no_overlap"] if long else ["waiting", "no_overlap"]
        reason = phrase("Waiting cannot be told from transfer. Capture two ranks or more, or one at Level1.")
        yield from (Unchecked(code, reason) for code in codes)


def _for_late_ranks(subject: Subject, late: Sequence[Late]) -> Finding:
    def busy(budget: Budget) -> float:
        """The time for which other findings account."""
        return budget.compute_us + budget.idle_of(*NAMED_CAUSES)

    longest = max(map(busy, subject.budgets))
    unexplained = [(b.rank, (b.waiting_us or 0) - (longest - busy(b))) for b in subject.budgets]
    rank, saving_us = max(unexplained, key=lambda pair: pair[1])
    first = late[0]
    large = [row for row in late if row.waiting_us >= first.waiting_us / 4]
    facts = {"time": duration(saving_us), "op_type": first.op_type}
    evidence = [_who_waits(row) for row in late[:4] if subject.matters(row.waiting_us)]
    most_us = max(budget.waiting_us or 0 for budget in subject.budgets)
    if subject.matters(most_us - saving_us):
        evidence.append(
            phrase(
                "A rank waits for up to {total} in all. Other findings explain all but {time} of that.",
                total=duration(most_us),
                time=duration(saving_us),
            )
        )
    if first.late_rank is None:
        title = phrase(
            "Collectives wait {time} {per} for a rank that was not captured, mostly in {op_type}.",
            per=subject.per,
            **facts,
        )
        advice = _CAPTURE_ALL
    elif any(first.late_rank in row.ranks and row.late_rank in first.ranks for row in large):
        title = phrase(
            "The ranks wait for each other for {time} {per}, mostly in {op_type}.", per=subject.per, **facts
        )
        advice = _TAKING_TURNS
    else:
        title = phrase(
            "Collectives wait {time} {per} for rank {rank}, mostly in {op_type}.",
            per=subject.per,
            rank=first.late_rank,
            **facts,
        )
        advice = _ONE_RANK
        evidence += _what_it_did(subject, first.late_rank)
    return Finding(
        "waiting",
        title,
        advice,
        saving_us,
        ranks=sharing(unexplained),
        op_types=tuple(dict.fromkeys(row.op_type for row in large)),
        evidence=tuple(evidence),
        place=Place(rank, first.op_type),
    )


def _who_waits(row: Late) -> str:
    facts = {"ranks": listing(r for r in row.ranks if r is not None) or "?", "time": duration(row.waiting_us)}
    if row.late_rank is None:
        return phrase(
            "Rank {ranks}: up to {time} in {op_type}, for a rank that was not captured.",
            op_type=row.op_type,
            **facts,
        )
    return phrase(
        "Rank {ranks}: up to {time} in {op_type}, for rank {late}.",
        op_type=row.op_type,
        late=row.late_rank,
        **facts,
    )


def _what_it_did(subject: Subject, rank: int) -> Iterator[str]:
    late = next((b for b in subject.budgets if rank_of(b) == rank), None)
    others = [budget for budget in subject.budgets if budget is not late]
    if late is None or not others:
        return
    if subject.matters(more := late.compute_us - median(b.compute_us for b in others)):
        yield phrase("Rank {rank} computes for {time} more than the others.", rank=rank, time=duration(more))
    if subject.matters(more := late.idle_us - median(b.idle_us for b in others)):
        yield phrase("Rank {rank} idles for {time} more than the others.", rank=rank, time=duration(more))
        if name := next((idle.name for idle in late.idle_causes[:1]), None):
            yield phrase("Its host is then mostly in {name}.", name=name)


def _for_a_long_call(row: LongCollective) -> Finding:
    return Finding(
        "waiting",
        phrase(
            "One {op_type} takes {time}, where a collective usually takes {usual}: it most likely waits for a rank "
            "that was not captured.",
            op_type=row.op_type,
            time=duration(row.longest_us),
            usual=duration(row.usual_us),
        ),
        _CAPTURE_ALL,
        row.excess_us,
        ranks=sharing([(row.rank, row.excess_us)]),
        op_types=(row.op_type,),
        evidence=(phrase("The longest is {name}.", name=row.name),),
        place=Place(row.rank, row.op_type),
    )
