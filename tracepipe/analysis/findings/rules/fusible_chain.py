"""Vector kernels that pass a tensor along through memory, where one kernel could keep it on the core."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.replacements import how_to_fuse
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.fusion import Candidate, Kernel
from tracepipe.analysis.fusion.ranks import Search, merged
from tracepipe.phrases import duration, listing, phrase

CODE = "fusible_chain"
_MOST_FINDINGS = 10


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    searches = subject.searches_outside_attention
    chains = merged(searches)
    # Kernels that merely follow one another may be unrelated, unless they match a known operator.
    shown = [(chain, search) for chain, search in chains if chain.is_linked or chain.library_operator]
    for chain, search in shown[:_MOST_FINDINGS]:
        if chain.slowest:
            yield _finding(subject, chain, chain.slowest, search)
    unshown = (c.saving_bound_us / s.units for c, s in chains if not (c.is_linked or c.library_operator))
    if subject.matters(max(unshown, default=0)):
        reason = phrase(
            "Without shapes, only chains that match a known operator are found. Capture at Level1 (on a GPU "
            "or CPU, with record_shapes=True)."
        )
        yield Unchecked(CODE, reason)
    if searches and searches[0].kinds > len(searches):
        reason = phrase(
            "The ranks run {kinds} different sets of kernels. The {searched} with most kernel time were "
            "searched.",
            kinds=searches[0].kinds,
            searched=len(searches),
        )
        yield Unchecked(CODE, reason)


def _finding(subject: Subject, chain: Candidate, slowest: Kernel, search: Search) -> Finding:
    times = chain.occurrences / search.units
    figures = {"kernels": round(times * len(chain.operators)), "time": duration(chain.time_us / search.units)}
    if chain.library_operator == "CrossEntropyLoss":
        title = phrase(
            "An unfused cross entropy takes {time} {per} in {kernels:,} kernels.", per=subject.per, **figures
        )
    elif chain.library_operator:
        title = phrase(
            "An unfused {name} takes {time} {per} in {kernels:,} kernels.",
            per=subject.per,
            name=chain.library_operator,
            **figures,
        )
    else:
        title = phrase(
            "A chain of {operators} takes {time} {per} in {kernels:,} kernels.",
            per=subject.per,
            operators=listing(chain.operators, 5),
            **figures,
        )
    members = " > ".join(chain.operators)
    evidence = [phrase("The chain: {chain}.", chain=members)]
    if slowest.input_shapes:
        shapes = slowest.input_shapes.rstrip(";")[:100]
        evidence.append(
            phrase("The slowest is {op_type} on {shapes}.", op_type=slowest.op_type, shapes=shapes)
        )
    return Finding(
        CODE,
        title,
        how_to_fuse(chain.library_operator, slowest),
        chain.saving_bound_us / search.units,
        ranks=chain.ranks,
        op_types=tuple(dict.fromkeys(chain.operators)),
        evidence=tuple(evidence),
        place=Place(search.rank, slowest.op_type, slowest.input_shapes),
    )
