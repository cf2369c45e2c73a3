"""A link between two cards that is far slower than similar links, or that retransmits its data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.digest.clues import Retransmitted, SlowLink
from tracepipe.phrases import duration, phrase, scaled

_LISTED = 4


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    clues = subject.clues
    # A retransmission makes its link look slow as well.
    links = [link for link in clues.slow_links if not (clues.retransmissions and link.transport == "RDMA")]
    if links:
        yield _for_slow_links(subject, links)
    if clues.retransmissions:
        yield _for_retransmissions(subject, clues.retransmissions)
    elif subject.communicates_by_hccl and not clues.link_counts:
        yield Unchecked("slow_link", phrase("There is no communication matrix. Capture at Level1."))
    elif any(count.pairs == 1 for count in clues.link_counts):
        reason = phrase(
            "Only one link carries messages of 1 MB or more, so there is none to compare it with."
        )
        yield Unchecked("slow_link", reason)


def _for_slow_links(subject: Subject, links: Sequence[SlowLink]) -> Finding:
    worst = links[0]
    # The links of a collective work side by side, so it loses only what the slowest loses.
    lost: dict[int, dict[tuple[str | None, str], float]] = defaultdict(dict)
    worst_of_pair: dict[str, SlowLink] = {}
    for link in links:
        lost[link.capture].setdefault((link.group_id, link.matrix_type), link.excess_us)
        worst_of_pair.setdefault(_ends(link), link)
    saving_us = max(sum(each.values()) for each in lost.values())
    evidence = [
        phrase(
            "Between {ends}: {rate} with messages of {size}. Similar links: {peers}, at {usual}.",
            ends=ends,
            rate=scaled(link.rate, "GB/s"),
            size=scaled(link.message_bytes, "B"),
            peers=link.peers,
            usual=scaled(link.usual_rate, "GB/s"),
        )
        for ends, link in list(worst_of_pair.items())[:_LISTED]
    ]
    if len(worst_of_pair) > _LISTED:
        evidence.append(phrase("{count} links are slow in all.", count=len(worst_of_pair)))
    if any(link.source_rank is None for link in links):
        evidence.append(
            phrase(
                "Members are numbered within their group, so these numbers may not be the job's ranks: "
                "profiler_metadata.json does not list the group. The ranks named are those that recorded the "
                "link."
            )
        )
    ends = [
        (rank, link.excess_us)
        for link in links
        for rank in ((link.rank,) if link.source_rank is None else (link.source_rank, link.target_rank))
    ]
    return Finding(
        "slow_link",
        phrase(
            "The {transport} link between {ends} moves {rate}, while similar links move {usual}. Slow links "
            "add {time} of transfer {per}.",
            transport=worst.transport,
            ends=_ends(worst),
            rate=scaled(worst.rate, "GB/s"),
            usual=scaled(worst.usual_rate, "GB/s"),
            time=duration(saving_us),
            per=subject.per,
        ),
        _check_the_network()
        if worst.transport == "RDMA"
        else phrase(
            "Run the job on other cards. If the same two cards stay slow, have their link checked. If the "
            "same ranks do, look for kernels or copies that run at the same time as these collectives and "
            "compete for memory."
        ),
        saving_us,
        ranks=sharing(ends),
        op_types=tuple(dict.fromkeys(op_type for link in links for op_type in sorted(link.op_types))),
        evidence=tuple(evidence),
        place=Place(worst.rank, min(worst.op_types)) if worst.op_types else None,
    )


def _ends(link: SlowLink) -> str:
    if link.source_rank is None or link.target_rank is None:
        low, high = sorted((link.source, link.target))
        return phrase(
            "members {low} and {high} of group {group}", low=low, high=high, group=link.group_id or "?"
        )
    low, high = sorted((link.source_rank, link.target_rank))
    return phrase("ranks {low} and {high}", low=low, high=high)


def _for_retransmissions(subject: Subject, rows: Sequence[Retransmitted]) -> Finding:
    worst = rows[0]
    return Finding(
        "slow_link",
        phrase(
            "RDMA probably sent data again: {name} took {longest} to move {size}. Such transfers add {time} "
            "{per}.",
            name=worst.name,
            longest=duration(worst.longest_us),
            size=scaled(worst.size_bytes, "B"),
            time=duration(worst.lost_us),
            per=subject.per,
        ),
        _check_the_network(),
        worst.lost_us,
        ranks=sharing((row.rank, row.lost_us) for row in rows),
        op_types=worst.op_types,
        evidence=(
            phrase("Transfers of over 4 s, the time of one retransmission: {count}.", count=worst.transfers),
        ),
        place=Place(worst.rank, worst.op_types[0]),
    )


def _check_the_network() -> str:
    return phrase(
        "Check the network settings of these ranks' servers and of the switch between them. "
        "HCCL_RDMA_SL, 4 by default, must equal the network card's PFC priority."
    )
