"""Collectives whose copies between cards are no multiple of 512 bytes."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    if subject.communicates_by_hccl and not subject.clues.unaligned:
        reason = phrase("The sizes of the collectives' copies are missing or rounded. Capture at Level1.")
        yield Unchecked("unaligned_collectives", reason)
    rows = [row for row in subject.clues.unaligned if row.copies and row.excess_us > 0]
    for worst in rows[:1]:
        yield Finding(
            "unaligned_collectives",
            phrase(
                "Collectives copy sizes that are not multiples of 512 B, such as {size:,} B in {name}. "
                "Aligning them could save {time} of transfer {per}.",
                size=worst.example_bytes,
                name=worst.example_name,
                time=duration(worst.excess_us),
                per=subject.per,
            ),
            phrase(
                "Pad the tensor or the bucket so that each rank's share of it is a multiple of 512 B: "
                "on 8 ranks in 16 bits, a multiple of 2,048 elements."
            ),
            worst.excess_us,
            ranks=sharing((row.rank, row.excess_us) for row in rows),
            op_types=worst.op_types,
            evidence=(
                phrase(
                    "Unaligned {per}: {copies:,.4g} copies in {collectives:,.4g} of the collectives, "
                    "which take {time} over all links.",
                    per=subject.per,
                    copies=worst.copies,
                    collectives=worst.collectives,
                    time=duration(worst.copy_us),
                ),
            ),
            place=Place(worst.rank, worst.op_types[0]),
        )
