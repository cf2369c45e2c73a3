"""Where a run's step goes, and what to fix first."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from statistics import fmean

from tracepipe.analysis.compare.step_words import PART_NAMES, cause_name
from tracepipe.analysis.run.description import KindDescription, RunDescription
from tracepipe.digest.model import PARTS, UNKNOWN, USUAL_KIND, Budget, IdleCause
from tracepipe.render import findings, sentences
from tracepipe.render.common import PART_TONES
from tracepipe.render.document import Block, Chart, Notes, Section, Table, Tile, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count, duration, share
from tracepipe.render.language import Translator
from tracepipe.render.timeline import kind_label

# Ranks whose steps differ by less than this keep pace with each other.
_KEEPS_PACE = 0.05
# A part is named in the headline from this share of the step.
_WORTH_NAMING = 0.005
_FEW_RANKS = 8


def named_kind(run: RunDescription) -> KindDescription | None:
    """Returns the kind of step that the per-step figures describe, or None if the run has no other kind."""
    first = run.step_kinds[0] if run.step_kinds else None
    return first if first and (run.step_kinds[1:] or 0 < first.share < 1) else None


def sentence(run: RunDescription, _: Translator) -> str:
    shares = sorted(((_share(run.budget, part), part) for part in PARTS), reverse=True)
    words = {
        "compute": _("compute"),
        "communication": _("communication"),
        "copy": _("copies"),
        "idle": _("idle"),
    }
    facts = {
        "time": duration(run.step_us),
        "parts": functools.reduce(
            lambda first, second: _("{first}, {second}", first=first, second=second),
            (f"{own:.0%} {words[part]}" for own, part in shares if own >= _WORTH_NAMING),
        ),
    }
    if kind := named_kind(run):
        facts |= {"kind": kind_label(kind.name, _), "share": share(kind.share)}
        if kind.name == USUAL_KIND:
            return _("Ordinary steps take {share} of the time, {time} each: {parts}.", **facts)
        return _("Steps of the kind “{kind}” take {share} of the time, {time} each: {parts}.", **facts)
    if run.unit == "iteration":
        return _("An iteration takes {time}: {parts}.", **facts)
    return (
        _("A step takes {time}: {parts}.", **facts)
        if run.unit == "step"
        else _("The run takes {time}: {parts}.", **facts)
    )


def tiles(run: RunDescription, _: Translator) -> Iterator[Tile]:
    if not run.step_us:
        return
    ranks = len(run.budget)
    note = sentences.per_unit(run.unit, _)
    if ranks > 1:
        slowest = max(run.budget, key=lambda budget: budget.step_us)
        least_us = min(budget.step_us for budget in run.budget)
        if run.step_us > (1 + _KEEPS_PACE) * least_us:
            note = _(
                "the longest, on {name}; the shortest is {time}",
                name=_name(slowest, run, _),
                time=duration(least_us),
            )
        else:
            note = _("about the same on the {count} ranks", count=count(ranks))
    if kind := named_kind(run):
        note = f"{kind_label(kind.name, _)} · {note}"
    yield Tile(_time_name(run, _), duration(run.step_us), note)
    if run.findings and run.findings[0].saving_us:
        yield Tile(_("Largest saving"), duration(run.findings[0].saving_us), _("at most"), "warn")
    if run.host_bound and not run.looped:
        yield Tile(_("Idle"), share(_share(run.budget, "idle")), _("Host is the bottleneck"), "warn")


def what_to_fix(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not run.cores:
        return
    listed = findings.cards(
        run.findings, run.step_us, _, on_timeline=bool(run.timeline), of_a_kind=bool(named_kind(run))
    )
    minor = [f"{_(f.title)} ({duration(f.saving_us)})" for f in run.minor_findings if f.code != "ai_cpu"]
    # A fallback is a fault at any size, so it is never folded away.
    fallbacks = [
        " ".join([_(f.title), *map(_, f.evidence), _("What to do: {advice}", advice=_(f.advice))])
        for f in run.minor_findings
        if f.code == "ai_cpu"
    ]
    reasons: dict[str, list[str]] = {}
    for unchecked in run.not_checked:
        reasons.setdefault(_(unchecked.reason), []).append(_(findings.SUBJECTS[unchecked.code]))
    nothing = (
        _(
            "Not every check could run, so there may be something to fix. Those that ran found no saving of 1% or more."
        )
        if reasons
        else _("Nothing was found that could take 1% or more off a step.")
    )
    blocks: list[Block] = [
        listed if run.findings else nothing,
        _(
            "The idle time between the calls comes from the benchmark's loop, so there is no advice about "
            "the host."
        )
        if run.looped and run.step_us
        else "",
        Section(_("Smaller fallbacks"), [Notes(fallbacks, whole=True)]) if fallbacks else "",
        Section(_("Smaller findings"), [Notes(minor)], weight="detail"),
        Notes(
            [
                _("Not checked: {codes}. {reason}", codes=_.listed(codes), reason=why)
                for why, codes in reasons.items()
            ]
        ),
    ]
    lead = _("Ranked by what each fix alone takes off the step. Savings overlap: the plan has the total.")
    yield Section(_("What to fix first"), blocks, lead if run.findings else "", anchor="findings")


def chart(run: RunDescription, _: Translator) -> Iterator[Block]:
    names = [
        _(PART_NAMES["compute"]),
        _("Communication without waiting") if any(b.waiting_us for b in run.budget) else _("Communication"),
        _("Waiting in collectives"),
        _("Copies"),
        _("Idle"),
    ]
    bars = [
        (
            _name(b, run, _),
            [b.compute_us, b.communication_us - (b.waiting_us or 0), b.waiting_us, b.copy_us, b.idle_us],
        )
        for b in _ordered(run.budget)[:_FEW_RANKS]
    ]
    caption = _("Time {per_unit}", per_unit=sentences.per_unit(run.unit, _))
    if kind := named_kind(run):
        caption += f" · {kind_label(kind.name, _)}"
    if len(run.budget) > len(bars):
        caption = _(
            "{caption}, on the {count} ranks that communicate least", caption=caption, count=len(bars)
        )
    if bars:
        yield Chart("stacked", rows=bars, names=names, tones=list(PART_TONES.values()), caption=caption)


def _ordered(budgets: Sequence[Budget]) -> Sequence[Budget]:
    """Of many ranks, those that spend least in collectives come first: the others wait for them."""
    return budgets if len(budgets) <= _FEW_RANKS else sorted(budgets, key=lambda b: b.communication_us)


def budget(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not run.budget:
        return
    rows: list[list[Content]] = [
        [
            _name(b, run, _),
            *map(cells.time, (b.step_us, b.compute_us, b.communication_us or None, b.waiting_us or None)),
            *map(cells.time, (b.copy_us or None, b.idle_us)),
        ]
        for b in _ordered(run.budget)
    ]
    header = [
        _("Rank") if run.budget[0].rank is not None else _("Ran on") if "CPU" in run.cores else _("Device"),
        _time_name(run, _),
        _("Compute"),
        _("Communication"),
        _("Of which waiting"),
        _("Copies"),
        _("Idle"),
    ]
    blocks: list[Block] = [Table(header, rows)]
    if vendors := [b.rank for b in run.budget if b.is_vendors]:
        text = _(
            "{ranks}: no kernel table, so these figures are the profiler's own.",
            ranks=findings.ranks(vendors, _),
        )
        blocks.append(cells.small(text))
    lead = _(
        "On average, from one step's start to the next one's. Communication counts where no kernel hides it."
    )
    yield Section(
        _("Where a step goes"), blocks, lead, ["summary/turns", "summary/budgets", "step/matched"], "budget"
    )


def idle_time(run: RunDescription, _: Translator) -> Iterator[Block]:
    known = [b for b in run.budget if any(idle.cause != UNKNOWN for idle in b.idle_causes)]
    if not known:
        return
    worst = max(known, key=lambda budget: budget.idle_us)
    causes: list[list[Content]] = [
        [_(cause_name(idle.cause, idle.name)), cells.time(idle.us), cells.share(idle.us / worst.idle_us)]
        for idle in _folded(worst)
    ]
    title = _("Causes of idle time")
    title += f" ({_name(worst, run, _)})" if len(run.budget) > 1 else ""
    table = Table([_("Cause"), _("Time"), _("Share")], causes)
    lead = _("What the host was doing in the gaps of the average step.")
    yield Section(title, [table], lead, ["summary/gap_pieces", "summary/idle_causes"], half=True)
    gaps: list[list[Content]] = [
        [
            _(cause_name(gap.cause, gap.name)),
            cells.time(gap.gap_us),
            gap.next_op_type,
            cells.count(gap.rank),
            cells.count(gap.unit if run.unit != "run" else None),
        ]
        for gap in run.longest_gaps
    ]
    table = Table([_("Cause"), _("Gap"), _("Next kernel"), _("Rank"), _("Step")], gaps, widest=44)
    lead = _("Each with the cause that fills most of it.")
    yield Section(_("Longest gaps"), [table], lead, ["summary/longest_gaps"], weight="aside", half=True)


def _folded(budget: Budget) -> list[IdleCause]:
    """Causes of less than a hundredth of the idle time make one row."""
    least_us = budget.idle_us / 100
    rest_us = sum(idle.us for idle in budget.idle_causes if idle.us < least_us)
    large = [idle for idle in budget.idle_causes if idle.us >= least_us]
    return [*large, IdleCause("other", None, rest_us)] if rest_us else large


def _time_name(run: RunDescription, _: Translator) -> str:
    return _("Step time") if run.unit == "step" else _("Elapsed time")


def _share(budgets: Sequence[Budget], part: str) -> float:
    """Returns a part's share of the step, averaged over the ranks."""
    return fmean(getattr(budget, f"{part}_us") / (budget.step_us or 1) for budget in budgets)


def _name(budget: Budget, run: RunDescription, _: Translator) -> str:
    if budget.rank is not None:
        return _("Rank {ranks}", ranks=budget.rank)
    if "CPU" in run.cores:
        return "CPU"
    return _("Device") if budget.device is None else f"{_('Device')} {budget.device}"
