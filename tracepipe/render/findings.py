"""Findings, on a run's page and on a comparison's."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import asdict

from tracepipe.analysis.findings.finding import Finding
from tracepipe.phrases import listing, phrase
from tracepipe.render.document import Card, Cards
from tracepipe.render.figures import duration, share
from tracepipe.render.language import Translator

# By rule, what "Not checked" says was not looked for.
SUBJECTS = {
    "all": phrase("anything that could be faster"),
    "ai_cpu": phrase("AI_CPU fallbacks"),
    "allocation": phrase("allocating memory"),
    "below_roofline": phrase("slow kernels"),
    "data_loader": phrase("the data loader"),
    "fusible_chain": phrase("unfused chains"),
    "gc": phrase("garbage collection"),
    "host_bound": phrase("idle time"),
    "jit_compile": phrase("compiling"),
    "pipe_bound": phrase("what limits the kernel"),
    "slow_link": phrase("slow links"),
    "unaligned_collectives": phrase("alignment of collectives"),
    "no_overlap": phrase("overlap of communication"),
    "sync": phrase("synchronisations"),
    "throttled_clock": phrase("a throttled clock"),
    "waiting": phrase("waiting for other ranks"),
}
# What each fix is called in the plan.
FIXES = {
    "ai_cpu": phrase("Move the fallback off AI_CPU"),
    "allocation": phrase("Stop allocating"),
    "below_roofline": phrase("Tune the slow kernel"),
    "between_passes": phrase("Close the gap between passes"),
    "block_count": phrase("Use every core"),
    "bank_conflict": phrase("Remove the bank conflicts"),
    "cache_miss": phrase("Hit the L2 cache"),
    "core_imbalance": phrase("Even out the cores"),
    "pipe_bound": phrase("Relieve the busiest pipe"),
    "small_transfers": phrase("Load in larger pieces"),
    "cache_concat": phrase("Allocate the cache once"),
    "copy": phrase("Overlap the copies"),
    "data_loader": phrase("Load data in the background"),
    "eager_attention": phrase("Use fused attention"),
    "fusible_chain": phrase("Fuse the chain of operators"),
    "gc": phrase("Collect garbage less often"),
    "host_bound": phrase("Spend less time between kernels"),
    "imbalance": phrase("Even out the work"),
    "jit_compile": phrase("Stop compiling"),
    "layout": phrase("Drop the conversions"),
    "missed_graph": phrase("Replay every decode as a graph"),
    "no_overlap": phrase("Overlap the collectives"),
    "pipeline_bubble": phrase("Shrink the pipeline's bubble"),
    "slow_link": phrase("Fix the slow link"),
    "small_collectives": phrase("Merge small collectives"),
    "stall": phrase("Remove the stall"),
    "sync": phrase("Stop waiting for the device"),
    "sync_batch_norm": phrase("Drop SyncBatchNorm"),
    "throttled_clock": phrase("Restore the clock speed"),
    "unaligned_collectives": phrase("Align the collectives"),
    "uneven_experts": phrase("Even out the experts"),
    "waiting": phrase("Stop waiting for other ranks"),
}


def cards(
    findings: Sequence[Finding],
    step_us: float | None,
    _: Translator,
    *,
    on_timeline: bool = False,
    of_a_kind: bool = False,
) -> Cards:
    """Returns a card for each finding. Pass `of_a_kind` if `step_us` is for one of several kinds of step."""
    return Cards([_card(finding, step_us, _, on_timeline, of_a_kind) for finding in findings])


def ranks(numbers: Sequence[int | None], _: Translator) -> str:
    text = listing(numbers)
    return _("Ranks {ranks}", ranks=text) if len(numbers) > 1 else _("Rank {ranks}", ranks=text)


def _card(finding: Finding, step_us: float | None, _: Translator, on_timeline: bool, of_a_kind: bool) -> Card:
    where = [ranks(finding.ranks, _)] if finding.ranks else []
    where += [_("in {module}", module=finding.module)] if finding.module else []
    # A stall's saving is spread over the steps of all kinds.
    part = (
        share(finding.saving_us / step_us) if step_us and not (of_a_kind and finding.code == "stall") else ""
    )
    is_later = bool(step_us and finding.saving_us < 0.001 * step_us)
    worth = _("{share} of such a step", share=part) if of_a_kind else _("{share} of the time", share=part)
    return Card(
        _(finding.title),
        _("Up to {time} off the worst pause", time=duration(finding.pause_us))
        if finding.pause_us
        else _("Helps only after other fixes")
        if is_later
        else _("Saves up to {time}", time=duration(finding.saving_us)),
        _("nothing off the mean step") if finding.pause_us else "" if is_later else part and worth,
        evidence=[_(fact) for fact in finding.evidence],
        advice=_("What to do: {advice}", advice=_(finding.advice)),
        tags=where,
        place=asdict(finding.place) if finding.place and on_timeline else None,
        is_fault=finding.code == "ai_cpu",
    )
