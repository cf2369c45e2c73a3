"""Synthetic kernel tables of a server of a language model, which has no step ids. Times are microseconds.

A step is a list of `support.kernel` rows. A row's `gap` is the idle time before it, 1 us unless it says.
"""

from pathlib import Path

from tests.support import kernel, profile

LAYERS = 3
# What a decode takes, with the sampler and the embedding. A prefill takes `prefill_us`.
DECODE_US = 1000
BETWEEN_US = 200


def prefill_us(tokens):
    return 100 + LAYERS * (10 * tokens + 50)


def prefill(tokens, **options):
    """Attention has no block table, and keys for its own tokens alone."""
    return _pass(tokens, 1, 10 * tokens, f"{tokens},2,128;{tokens},2,128", **options)


def decode(requests=1, **options):
    """Attention reads the whole cache, and its fifteenth input has a row for each request."""
    return _pass(requests, requests, 250, f"900,128,256;900,128,256{';' * 12}{requests},16", **options)


def request(tokens, decodes, *, prefill_scale=1, decode_scale=1, **options):
    return [
        prefill(tokens, scale=prefill_scale, **options),
        *[decode(scale=decode_scale, **options)] * decodes,
    ]


def _pass(
    tokens,
    requests,
    matmul_us,
    keys,
    *,
    scale=1,
    gap=BETWEEN_US,
    attention="FusedInferAttentionScore",
    embeds=True,
    samples=True,
):
    layer = [
        kernel("RmsNorm", 10, shapes=f"{tokens},512;512"),
        kernel("MatMulV2", matmul_us / 2, core="AI_CORE", shapes=f"{tokens},512;1024,512"),
        kernel(attention, 30, core="MIX_AIC", shapes=f"{tokens},4,128;{keys}"),
        kernel("MatMulV2", matmul_us / 2, core="AI_CORE", shapes=f"{tokens},512;512,512"),
        kernel("Add", 10, shapes=f"{tokens},512;{tokens},512"),
    ]
    embedding = [kernel("GatherV2", 10, shapes=f"8000,512;{tokens};1")]
    sampler = [
        kernel("MatMulV2", 80, core="AI_CORE", shapes=f"{requests},512;8000,512"),
        kernel("ArgMaxV2", 10, shapes=f"{requests},8000"),
    ]
    rows = [
        {**row, "us": row["us"] * scale} for row in embedding * embeds + layer * LAYERS + sampler * samples
    ]
    return [{**rows[0], "gap": gap}, *rows[1:]]


def table(steps, speed=1):
    """The rows of these steps, one after another, on a machine that takes `speed` times as long."""
    rows, clock = [], 0
    for row in (dict(row) for step in steps for row in step):
        start = clock + row.pop("gap", 1) * speed
        rows.append({**row, "start": start, "us": row["us"] * speed})
        clock = start + rows[-1]["us"]
    return rows


def runs(folder, steps, speeds=(1.0, 1.004, 0.997)):
    """One capture for each speed."""
    for index, speed in enumerate(speeds):
        profile(Path(folder) / f"repeat{index}_ascend_pt", table(steps, speed), at_s=60 * index)
    return Path(folder)
