"""What a job's groups of ranks are for, and which ranks are the stages of a pipeline."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from tracepipe.digest.model import Digest
from tracepipe.digest.parallel import Exchange

Stages = tuple[tuple[int, ...], ...]


def purpose_of(digest: Digest, group_key: str | None, rank: int | None) -> str | None:
    """Returns what the capture calls the group, such as "tp" or "pp".

    `group_key` is its id, or the id's last digits.
    """
    purposes = {
        group.purpose
        for group in digest.parallel_groups
        if group_key and group.group_id.endswith(group_key) and (rank is None or rank in group.ranks)
    }
    return purposes.pop() if len(purposes) == 1 else None


def stages_of(digest: Digest) -> Stages:
    """The ranks of each stage, in order. Stored groups also name ranks that were not captured."""
    pipelines = {group.ranks for group in digest.parallel_groups if group.purpose == "pp"}
    pipelines = pipelines or _chains(digest)
    if len({len(ranks) for ranks in pipelines}) != 1:
        return ()
    stages = tuple(tuple(sorted(stage)) for stage in zip(*pipelines, strict=True))
    return stages if len(stages) > 1 else ()


def may_be_pipeline(digest: Digest) -> bool:
    if sizes := [len(group.ranks) for group in digest.parallel_groups if group.purpose == "pp"]:
        return max(sizes) > 1
    return bool(_unexplained(digest))


def _unexplained(digest: Digest) -> list[Exchange]:
    """Returns the sends and receives that may belong to a pipeline: all but those of ring attention."""
    return [
        each
        for each in digest.exchanges
        if not (purpose_of(digest, each.group_key, each.ranks[0]) or "").startswith("cp")
    ]


def _chains(digest: Digest) -> set[tuple[int, ...]]:
    """Infers pipelines from which ranks send to which, or none unless all are clearly whole pipelines.

    Stages are assumed to be in the order of rank.
    """
    exchanges = _unexplained(digest)
    if any(each.group_key is None or len(each.ranks) < 2 for each in exchanges):
        return set()
    linked: dict[int, frozenset[int]] = {}
    for each in exchanges:
        joined = frozenset(each.ranks).union(*(linked.get(rank, ()) for rank in each.ranks))
        linked |= dict.fromkeys(joined, joined)
    chains = {tuple(sorted(ranks)) for ranks in set(linked.values())}
    is_whole = 0 in linked and all(
        _is_pipeline(chain, [each for each in exchanges if each.ranks[0] in chain]) for chain in chains
    )
    return chains if is_whole else set()


def _is_pipeline(chain: tuple[int, ...], exchanges: Sequence[Exchange]) -> bool:
    neighbours = set(itertools.pairwise(chain))
    allowed = {chain, (chain[0], chain[-1]), *neighbours}
    if len({b - a for a, b in neighbours}) > 1 or any(each.ranks not in allowed for each in exchanges):
        return False
    calls: Counter[int] = Counter()
    first_us: dict[int, float] = {}
    for each in exchanges:
        for rank, count, us in zip(each.ranks, each.calls, each.first_us, strict=True):
            calls[rank] += count
            first_us[rank] = min(us, first_us.get(rank, us))
    # The ranks of a ring all do the same. A pipeline's ends have one neighbour, and its last stage begins by waiting.
    return len(set(calls.values())) > 1 or first_us[chain[-1]] > 3 * first_us[chain[0]]
