"""How to hide a collective behind compute, which depends on what its group of ranks is for."""

from __future__ import annotations

import re

from tracepipe.analysis.findings.groups import purpose_of
from tracepipe.analysis.findings.subject import Subject
from tracepipe.digest.clues import GroupTransfer
from tracepipe.phrases import phrase

ADVICE = {
    "dp": phrase(
        "Reduce the gradients during the backward pass. In Megatron and MindSpeed, use --overlap-grad-reduce; with "
        "that and --use-distributed-optimizer, add --overlap-param-gather. In DistributedDataParallel, use a smaller "
        "bucket_cap_mb."
    ),
    "tp": phrase(
        "Overlap tensor-parallel collectives with their matmuls: with --sequence-parallel, use --use-ascend-mc2 in "
        "MindSpeed or --tp-comm-overlap in Megatron. Keep each tensor-parallel group inside one server."
    ),
    "pp": phrase(
        "Megatron and MindSpeed overlap the sends between stages only in the interleaved schedule: set "
        "--num-layers-per-virtual-pipeline-stage, and leave out --no-overlap-p2p-communication."
    ),
    "ep": phrase(
        "Overlap the experts' exchange of tokens with their matmuls. In MindSpeed, with --moe-grouped-gemm, use "
        "--moe-alltoall-overlap-comm or --moe-allgather-overlap-comm, whichever matches the token dispatcher."
    ),
    "cp": phrase(
        "For ring attention in MindSpeed, use --use-cp-send-recv-overlap. Each rank's piece of the sequence must be "
        "long enough to hide the transfer, so try a smaller --context-parallel-size."
    ),
    "embd": phrase(
        "The first and the last stage share the embedding, and sum its gradient after the backward pass, so "
        "--overlap-grad-reduce does not hide it. More micro-batches a step make its share smaller. "
        "--untie-embeddings-and-output-weights removes it, but changes the model."
    ),
    None: phrase(
        "Start collectives early and compute meanwhile: pass async_op=True, and wait before using the tensor. If "
        "they carry gradients or parameters: in Megatron and MindSpeed, use --overlap-grad-reduce; with that and "
        "--use-distributed-optimizer, add --overlap-param-gather. In DistributedDataParallel, use a smaller "
        "bucket_cap_mb."
    ),
}
# Patterns for Megatron's group names. The first match wins, so dp_modulo_exp counts as "dp" and not as "ep".
_PURPOSES = {
    "dp": r"(^|_)dp(_|$)",
    "ep": r"(^|_)(ep|exp)$",
    "tp": r"tp$",
    "cp": r"^cp",
    "pp": r"^pp",
    "embd": r"^embd",
}


def use_of(subject: Subject, transfer: GroupTransfer, rank: int | None) -> tuple[str | None, str | None]:
    """Returns what the transfer's group is for, as a key of `ADVICE`, and the group's name."""
    if name := purpose_of(subject.digest, transfer.group_key, rank):
        # The groups over both tensor and data ranks carry no gradients.
        known = (use for use, pattern in _PURPOSES.items() if re.search(pattern, name))
        return None if name.startswith("tp_dp") else next(known, None), name
    is_between_stages = subject.stages and any(
        each.group_key == transfer.group_key for each in subject.digest.exchanges
    )
    return ("pp", "pp") if is_between_stages else (None, None)
