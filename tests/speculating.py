"""Synthetic steps of a server that speculates, and of its idle ranks, after vllm-ascend's source."""

from tests.support import kernel

LAYERS = 6
# A layer takes 100, an embedding 10, a head with its maximum 50, and the rejection sampler 20.
DRAFT_US = 160


def _model(tokens, requests, layers, *, attends=True, experts=False):
    """With no `requests` it is a prefill, which has no block table."""
    keys = f"900,128,256;900,128,256{';' * 12}{requests},16" if requests else f"{tokens},2,128;{tokens},2,128"
    attention = kernel("FusedInferAttentionScore", 20, core="MIX_AIC", shapes=f"{tokens},4,128;{keys}")
    layer = [
        kernel("RmsNorm", 10, shapes=f"{tokens},512;512"),
        kernel("MatMulV2", 30, core="AI_CORE", shapes=f"{tokens},512;1024,512"),
        attention if attends else kernel("Fill", 20),
        kernel("MatMulV2", 30, core="AI_CORE", shapes=f"{tokens},512;512,512"),
        kernel("MoeGatingTopK" if experts else "Add", 10, shapes=f"{tokens},512"),
    ]
    return [kernel("GatherV2", 10, shapes=f"8000,512;{tokens};1"), *layer * layers]


def _head(rows, sampled=None):
    return [
        kernel("MatMulV2", 40, core="AI_CORE", shapes=f"{rows},512;8000,512"),
        kernel("ArgMaxV2", 10, shapes=f"{sampled or rows},8000"),
    ]


def _step(target, drafts=(), target_scale=1, draft_scale=1):
    rows = [{**row, "us": row["us"] * target_scale} for row in target]
    rows += [{**row, "us": row["us"] * draft_scale} for row in drafts]
    return [{**rows[0], "gap": 50}, *rows[1:]]


def _drafter(tokens, table_rows, requests, k, layers=1, **options):
    """Its first pass reads the target's tokens, and each further one a token a request."""
    first = [*_model(tokens, table_rows, layers, **options), *_head(requests)]
    return first * bool(k) + [*_model(requests, requests, layers, **options), *_head(requests)] * (k - 1)


def prompt(tokens, k=0, layers=1, experts=False, **scales):
    target = [*_model(tokens, 0, LAYERS, experts=experts), *_head(1)]
    return _step(target, _drafter(tokens, 0, 1, k, layers, experts=experts), **scales)


def plain(requests, experts=False, **scales):
    return _step([*_model(requests, requests, LAYERS, experts=experts), *_head(requests)], **scales)


def verify(
    requests,
    k,
    *,
    drafts=None,
    prompt_tokens=0,
    layers=1,
    rejection="rejection_greedy_sample_triton",
    experts=False,
    **scales,
):
    """`k` passes of a drafter follow. N-gram drafting has none, and verifies `drafts` tokens in all."""
    drafts = requests * k if drafts is None else drafts
    tokens = requests + drafts + prompt_tokens
    target = [
        *_model(tokens, requests, LAYERS, experts=experts),
        *_head(requests + drafts, requests),
        kernel("ArgMaxV2", 10, shapes=f"{drafts},8000"),
        kernel(rejection, 10),
    ]
    return _step(target, _drafter(tokens, requests, requests, k, layers, experts=experts), **scales)


def dummy(k=0, *, attends=True, experts=True):
    """What a rank with no requests runs. The target samples nothing."""
    options = {"attends": attends, "experts": experts}
    return _step(_model(1 + k, 1, LAYERS, **options), _drafter(1 + k, 1, 1, k, **options))
