"""SyncBatchNorm, which makes the ranks communicate twice in every layer."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    rows = subject.clues.sync_batch_norm
    if not rows:
        return
    worst = max(rows, key=lambda row: row.us)
    yield Finding(
        "sync_batch_norm",
        phrase(
            "SyncBatchNorm spends about {time} {per} exchanging statistics.",
            per=subject.per,
            time=duration(worst.us),
        ),
        phrase(
            "If each rank's batch is large enough, use plain BatchNorm: remove the call of "
            "torch.nn.SyncBatchNorm.convert_sync_batchnorm. That changes the results, so check the accuracy."
        ),
        worst.us,
        ranks=sharing((row.rank, row.us) for row in rows),
        op_types=worst.op_types,
        evidence=(
            phrase(
                "Layers: {layers:,.0f}. Collectives: {count:,.0f}, or {time} if each takes the median of its kind.",
                layers=worst.layers,
                count=worst.collectives,
                time=duration(worst.collective_us),
            ),
        ),
        place=Place(worst.rank, worst.op_types[0]),
    )
