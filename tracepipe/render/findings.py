"""Findings, on a run's page and on a comparison's."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import asdict

from tracepipe.analysis.findings.finding import Finding
from tracepipe.phrases import listing, phrase
from tracepipe.render.document import Card, Cards
from tracepipe.render.figures import duration, share
from tracepipe.render.language import Translator

# What each rule that may lack its evidence looks for.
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
    "slow_link": phrase("slow links"),
    "unaligned_collectives": phrase("alignment of collectives"),
    "no_overlap": phrase("overlap of communication"),
    "sync": phrase("synchronisations"),
    "throttled_clock": phrase("a throttled clock"),
    "waiting": phrase("waiting for other ranks"),
}


def cards(
    findings: Sequence[Finding],
    step_us: float | None,
    _: Translator,
    *,
    on_timeline: bool = False,
    of_a_kind: bool = False,
) -> Cards:
    """`of_a_kind` where `step_us` is that of one kind of step among several."""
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
    worth = _("{share} of such a step", share=part) if of_a_kind else _("{share} of the time", share=part)
    return Card(
        _(finding.title),
        _("Up to {time} off the worst pause", time=duration(finding.pause_us))
        if finding.pause_us
        else _("Saves up to {time}", time=duration(finding.saving_us)),
        _("nothing off the mean step") if finding.pause_us else part and worth,
        evidence=[_(fact) for fact in finding.evidence],
        advice=_("What to do: {advice}", advice=_(finding.advice)),
        tags=where,
        place=asdict(finding.place) if finding.place and on_timeline else None,
    )
