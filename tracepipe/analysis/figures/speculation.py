"""What speculative decoding and idle ranks mean for a run's figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean

from tracepipe.digest.model import IDLE, Digest, StepKind
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing, Problem

# Batches this close are of one size.
_AS_MANY = 1.1


def serving_notes(digest: Digest) -> Iterator[Problem]:
    if any(kind.speculates for kind in digest.kinds):
        message = phrase(
            "This server speculates: a step includes its drafting, and a decode's tokens are those that it verified. "
            "How many draft tokens were accepted is not in the profile; see the server's metrics."
        )
        yield Comparing.SPECULATIVE_DECODING.problem(message).harmless()
    if any(kind.name == IDLE for kind in digest.kinds):
        message = phrase(
            "A rank with no requests ran dummy passes. They are the kind “idle”, which counts no tokens, "
            "and is not compared where there are other steps."
        )
        yield Comparing.IDLE_RANKS.problem(message).harmless()


def unlike_speculation(base: Sequence[StepKind], head: Sequence[StepKind]) -> str | None:
    """Returns why the two sides' steps may produce different numbers of tokens, or None if they do not."""
    speculates = [any(kind.speculates for kind in side) for side in (base, head)]
    if speculates == [True, False]:
        return phrase("Only the base speculates.")
    if speculates == [False, True]:
        return phrase("Only the head speculates.")
    if not any(speculates) or base[0].name != "decode":
        return None
    before, after = _drafts(base), _drafts(head)
    if before and after and before != after:
        return phrase(
            "The base drafts {base} token(s) a request and the head {head}.", base=before, head=after
        )
    if not all(kind.sizes for kind in (*base, *head)):
        batches = [fmean(kind.requests or 0 for kind in side) for side in (base, head)]
        if max(batches) > _AS_MANY * min(batches):
            return phrase("The sides speculate on batches of different sizes, whose tokens are not recorded.")
    return None


def _drafts(kinds: Sequence[StepKind]) -> int | None:
    """Returns the draft tokens per request, or None if the number varies, as it does with n-gram drafting."""
    widths = {round(size.tokens / size.requests, 6) for kind in kinds for size in kind.sizes if size.requests}
    return int(width) - 1 if len(widths) == 1 and (width := widths.pop()).is_integer() else None
