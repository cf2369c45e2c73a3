"""A cache of keys and values that is copied whole in every step, to make it one token longer."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import Subject, launched_by
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    caches = subject.growing_caches
    rows = [spent for spent in subject.kind.cost.kernels if spent.signature in caches]
    if not rows:
        return
    devices = subject.digest.units.devices if subject.digest.units else 1
    kernels = {kernel.signature: kernel for kernel in subject.digest.signatures if kernel.signature in caches}
    joins = [caches[spent.signature] for spent in rows]
    lengths = [join.shape[join.axis] for join in joins]
    # The new tokens must be written in any case.
    saved = [spent.us * (1 - join.added / n) for spent, join, n in zip(rows, joins, lengths, strict=True)]
    longest = kernels[max(rows, key=lambda spent: spent.us).signature]
    title = phrase(
        "Growing the cache by concatenation takes {time} {per} in {kernels:,} kernels.",
        time=duration(sum(spent.us for spent in rows) / devices),
        per=subject.per,
        kernels=round(sum(spent.calls for spent in rows) / devices),
    )
    evidence = phrase(
        "Each copies all that is cached, to add {added:,} token(s). The cache grows from {first:,} to {last:,}.",
        added=min(join.added for join in joins),
        first=min(join.old[join.axis] for join in joins),
        last=max(lengths),
    )
    advice = phrase(
        "Allocate the cache once, and write each token into its place. With Transformers, pass "
        'cache_implementation="static" to generate(); on a GPU that also compiles the model, unless '
        "disable_compile=True. Attention then reads the unused places too, so keep max_new_tokens tight and "
        "measure. vLLM and SGLang keep a paged cache, which has neither cost."
    )
    yield Finding(
        "cache_concat",
        title,
        advice,
        sum(saved) / devices,
        op_types=tuple(sorted({kernels[spent.signature].op_type for spent in rows})),
        evidence=(evidence, *launched_by(longest.launch_op, longest.source_line)),
        place=Place(None, longest.op_type),
    )
