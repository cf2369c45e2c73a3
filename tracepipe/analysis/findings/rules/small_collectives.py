"""Many collectives, each too small to fill its link."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.phrases import duration, phrase, scaled

_MANY = 0.2


def find(subject: Subject) -> Iterator[Finding]:
    rows = [row for row in subject.clues.small_collectives if row.small > _MANY * row.sized]
    for worst in rows[:1]:
        yield Finding(
            "small_collectives",
            phrase(
                "{share:.0%} of the collectives are too small to fill their link, typically {size}. Merging "
                "them could save {time} {per}.",
                per=subject.per,
                share=worst.small / worst.sized,
                size=scaled(worst.median_bytes, "B"),
                time=duration(worst.transfer_us),
            ),
            phrase(
                "Send fewer, larger tensors: raise bucket_cap_mb in DistributedDataParallel, or flatten the "
                "tensors into one buffer before the collective."
            ),
            worst.transfer_us,
            ranks=sharing((row.rank, row.transfer_us) for row in rows),
            op_types=tuple(worst.op_types),
            place=Place(worst.rank, worst.op_types[0]),
        )
