"""A kernel split into a number of blocks that leaves cores idle."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import (
    Subject,
    ranks_sharing,
)
from tracepipe.phrases import duration, phrase

# The vendor's own tilings often leave a core or two out.
_IDLE_SHARE = 0.25


def find(subject: Subject) -> Iterator[Finding]:
    chip = subject.chip
    alone = {kernel.op_type for kernel in subject.digest.insides if kernel.is_alone}
    for row in subject.clues.block_count:
        if row.op_type in alone:
            continue
        known = chip and (chip.vector_cores if row.is_vector else chip.cores)
        # For an unknown chip, other kernels' block counts give only a lower bound on the cores. So assume that all
        # blocks run at once.
        cores = known or max(row.usual_blocks or 0, row.block_num)
        idle = 1 - row.block_num / (math.ceil(row.block_num / cores) * cores)
        if idle < _IDLE_SHARE:
            continue
        figures = {"blocks": row.block_num, "cores": cores}
        yield Finding(
            "block_count",
            phrase(
                "{op_type} takes {time} {per} with {share:.0%} of the cores idle.",
                per=subject.per,
                op_type=row.op_type,
                time=duration(row.step_us),
                share=idle,
            ),
            phrase(
                "In a kernel of your own, make the block count (in Triton, the grid) a multiple of {cores}. "
                "A library kernel takes its count from the shapes: try a larger batch, or merge several calls.",
                cores=cores,
            ),
            idle * row.step_us,
            ranks=ranks_sharing(row.by_rank),
            op_types=(row.op_type,),
            evidence=(
                phrase("Its block count is {blocks}, and the chip has {cores} such cores.", **figures)
                if known
                else phrase(
                    "Its block count is {blocks}, where this run's other kernels have {cores}.", **figures
                ),
            ),
            place=Place(row.rank, row.op_type, row.input_shapes),
        )
