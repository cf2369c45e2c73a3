"""Collectives, and kernels that also communicate, that wait for a late rank, beyond what the other findings explain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.groups import may_be_pipeline
from tracepipe.analysis.findings.host_time import HOST_CAUSES, stalled_us
from tracepipe.analysis.findings.idle import NAMED_CAUSES, costliest_calls, has_causes, longest_gap
from tracepipe.analysis.findings.ranks import (
    LateHost,
    late_host,
    levelled_us,
    load_of,
    uneven_experts,
    varying_us,
)
from tracepipe.analysis.findings.subject import (
    Subject,
    rank_of,
    sharing,
)
from tracepipe.digest.clues import AboveLeast, Late, LongCollective
from tracepipe.digest.model import Budget
from tracepipe.phrases import duration, listing, phrase

_CAPTURE_ALL = phrase(
    "Capture every rank, to see which one is late and why. If they only start their profilers at different times, "
    "the first collective absorbs that: capture more steps and leave out the first."
)
_TAKING_TURNS = phrase(
    "If the ranks are pipeline stages, they wait while the pipeline fills and drains: use more micro-batches "
    "a step, or an interleaved schedule (in Megatron, --num-layers-per-virtual-pipeline-stage). If not, their "
    "hosts run at uneven speeds: bind each process to its own CPU cores."
)
_FILLING = phrase(
    "The stages wait while the pipeline fills and drains: use more micro-batches a step, or an interleaved schedule "
    "(in Megatron, --num-layers-per-virtual-pipeline-stage)."
)
_ONE_RANK = phrase(
    "Find what holds the late rank up: its own step breakdown and timeline show it. Work that only one rank "
    "does, such as logging or saving, belongs outside the step."
)
_UNEVEN_PACE = phrase(
    "No single rank is always last. Bind each process to its own CPU cores, and give the ranks equally large "
    "batches."
)
_LATE_HOST = phrase(
    "Find what that rank's process does and the others do not, such as logging, scheduling or sharing its CPU cores. "
    "A capture with host events and Python stacks shows the line."
)
_CAPTURE_PEERS = phrase(
    "Capture every rank and keep each one's kernel table, to see which rank is late and why. If the calls differ in "
    "size, as prefills and decodes do, part of this time is work."
)
# A kernel is suspected of waiting if its average call is this many times as long as its shortest.
_FAR_ABOVE = 3
# Even when the ranks arrive together, their calls differ by up to this share of their time.
_JITTER = 0.2


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    results = [*_among_the_captured(subject), *_probable(subject)]
    found = [item for item in results if isinstance(item, Finding)]
    yield from sorted(found, key=lambda finding: -finding.saving_us)[:1]
    yield from (
        item for item in results if isinstance(item, Unchecked) and not (found and item.code == "waiting")
    )


def _among_the_captured(subject: Subject) -> Iterator[Finding | Unchecked]:
    if not (any(budget.communication_us for budget in subject.budgets)):
        return
    if host := late_host(subject):
        yield _for_a_late_host(subject, host)
    elif late := subject.clues.late:
        finding = _for_late_ranks(subject, late)
        inside_us = sum(row.time_us for row in subject.clues.above_least) / len(subject.budgets)
        if subject.clues.late_ranks or finding.saving_us > _JITTER * inside_us:
            yield finding
    elif all(budget.waiting_us is None for budget in subject.budgets):
        long = subject.clues.long_collectives[:1]
        yield from map(_for_a_long_call, long)
        codes = ["no_overlap"] if long else ["waiting", "no_overlap"]
        reason = phrase(
            "Time spent waiting cannot be separated from time spent transferring. Capture two ranks or "
            "more, or one at Level1."
        )
        yield from (Unchecked(code, reason) for code in codes)


def _for_late_ranks(subject: Subject, late: Sequence[Late]) -> Finding:
    loads = uneven_experts(subject)

    def busy(budget: Budget) -> float:
        """The time for which other findings account."""
        return levelled_us(loads, budget) + budget.idle_of(*NAMED_CAUSES) + stalled_us(subject, budget)

    def for_experts(budget: Budget) -> float:
        load = load_of(loads, budget)
        return load.longest_us - load.own_us if load else 0

    longest = max(map(busy, subject.budgets)) + varying_us(subject)
    unexplained = [
        (b.rank, (b.waiting_us or 0) - for_experts(b) - (longest - busy(b))) for b in subject.budgets
    ]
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
        if first in subject.clues.late_peers or not may_be_pipeline(subject.digest):
            advice = _UNEVEN_PACE
        else:
            advice = _FILLING if subject.stages else _TAKING_TURNS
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


def _for_a_late_host(subject: Subject, host: LateHost) -> Finding:
    rank, first = rank_of(host.budget), subject.clues.late[0]
    facts = {"rank": rank, "time": duration(host.us), "per": subject.per, "op_type": first.op_type}
    if host.is_one_gap and subject.unit != "run":
        title = phrase(
            "Rank {rank}'s host is {time} late once {per}, and the other ranks wait for it in {op_type}.",
            **facts,
        )
    else:
        title = phrase(
            "Rank {rank}'s host is {time} late {per}, and the other ranks wait for it in {op_type}.", **facts
        )
    evidence = [_who_waits(row) for row in subject.clues.late[:4] if subject.matters(row.waiting_us)]
    evidence.append(
        phrase("Rank {rank} idles for {time} more than the others.", rank=rank, time=duration(host.us))
    )
    evidence += costliest_calls(host.budget, "call")
    if not has_causes(subject):
        evidence.append(
            phrase("The capture has no host events. The host is the likeliest cause of idle time.")
        )
    return Finding(
        "waiting",
        title,
        _LATE_HOST,
        min(host.us, max(budget.waiting_us or 0 for budget in subject.budgets)),
        ranks=sharing((budget.rank, budget.waiting_us or 0) for budget in subject.budgets),
        op_types=(first.op_type,),
        evidence=tuple(evidence),
        place=longest_gap(subject, host.budget, *HOST_CAUSES) or Place(first.ranks[0], first.op_type),
    )


def _probable(subject: Subject) -> Iterator[Finding]:
    """Estimates the wait for ranks that were not captured, as a kernel's time above that of its shortest call."""
    budgets = {(budget.capture_id, budget.device): budget for budget in subject.budgets}
    by_device: dict[tuple[str, int | None], list[tuple[float, AboveLeast]]] = {}
    for row in subject.clues.above_least:
        budget = budgets.get(key := (row.capture_id, row.device))
        us = row.time_us - (budget.waiting_in(row.op_type) if budget else 0)
        if us > _FAR_ABOVE * row.least_us:
            by_device.setdefault(key, []).append((us - row.least_us, row))
    if not by_device:
        return
    totals = [(sum(us for us, _ in rows), rows) for rows in by_device.values()]
    saving_us, rows = max(totals, key=lambda total: total[0])
    first_us, first = rows[0]
    yield Finding(
        "waiting",
        phrase(
            "{op_type} is probably waiting for other ranks for {time} {per}.",
            per=subject.per,
            op_type=first.op_type,
            time=duration(first_us),
        ),
        _CAPTURE_PEERS,
        saving_us,
        ranks=sharing((own[0][1].rank, us) for us, own in totals),
        op_types=tuple(row.op_type for _, row in rows),
        evidence=tuple(
            phrase(
                "{op_type} takes {mean} a call on average, and {least} at the least.",
                op_type=row.op_type,
                mean=duration(row.time_us / row.calls),
                least=duration(row.least_us / row.calls),
            )
            for _, row in rows
        ),
        place=Place(first.rank, first.op_type) if subject.budgets else None,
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
