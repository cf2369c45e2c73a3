"""A case's step time: beside the metric in the headline, and part by part."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.compare.comparison import CaseComparison, StepDetail, StepPart, StepTime
from tracepipe.analysis.compare.step_time import is_benched
from tracepipe.analysis.compare.step_words import PART_NAMES, detail_name, main_cause
from tracepipe.render import sentences
from tracepipe.render.common import PART_TONES
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import Block, Cell, Chart, Row, Section, Table, cells
from tracepipe.render.figures import change, duration, shorten
from tracepipe.render.findings import cards
from tracepipe.render.language import Translator


def told_step(case: CaseComparison, metric: str) -> StepTime | None:
    """Returns the step time, unless it is the metric itself or the case cannot be compared."""
    return None if metric == "step" or case.is_blocked else case.step_time


def is_news(case: CaseComparison) -> bool:
    """Whether the step time shows a change that the metric does not."""
    if case.deciding_kinds and not case.is_blocked:
        return any(map(is_news, case.deciding_kinds.values()))
    if case.step_time is None or case.is_blocked or case.step_time.verdict == "unchanged":
        return False
    return case.step_time.verdict != case.verdict or _is_mostly_elsewhere(case.step_time)


def _is_mostly_elsewhere(step: StepTime) -> bool:
    elsewhere = sum(part.delta_us for part in step.parts if part.part not in ("compute", "remainder"))
    return step.verdict in ("slower", "faster") and elsewhere / (step.head_us - step.base_us) > 0.5


def both(case: CaseComparison, metric: str, _: Translator) -> str:
    """Returns one sentence on the metric and the step time if they differ in verdict or in cause, and else nothing."""
    step = told_step(case, metric)
    if step is None or (step.verdict == case.verdict and not is_news(case)):
        return ""
    kernels = _metric_clause(case, metric, _)
    if step.verdict == "unchanged":
        return _("{kernels}, but a step takes as long as before.", kernels=kernels)
    if step.verdict == "inconclusive":
        return _(
            "{kernels}. The step time ({change}) could not be settled.",
            kernels=kernels,
            change=change(step.change),
        )
    facts = {"kernels": kernels, "how": _how(step, _), "cause": main_cause(step)}
    if step.verdict == case.verdict:
        return _("{kernels}, and a step takes {how}: {cause}.", **facts)
    if case.verdict == "slower" and (causes := [row for row in case.explanation if row.notable]):
        return _(
            "{kernels}, most of all in {operator}, but a step takes {how}.",
            kernels=kernels,
            operator=shorten(sentences.operator_name(causes[0], _), 60),
            how=_how(step, _),
        )
    return _("{kernels}, but a step takes {how}: {cause}.", **facts)


def _metric_clause(case: CaseComparison, metric: str, _: Translator) -> str:
    """Returns a clause on how the metric changed. It says "kernels" only if the metric is kernel time on a device."""
    size = f"{abs(case.change or 0):,.1%}"
    if metric == "kernel" and not case.is_host_time:
        return {
            "slower": _("Kernels are {size} slower", size=size),
            "faster": _("Kernels take {size} less time", size=size),
            "unchanged": _("Kernels are unchanged"),
            "inconclusive": _("These runs cannot tell whether the kernels changed"),
        }[case.verdict]
    name = _("time in operators") if metric == "kernel" else sentences.metric_name(metric, _)
    return {
        "slower": _("The {metric} is {size} longer", metric=name, size=size),
        "faster": _("The {metric} is {size} shorter", metric=name, size=size),
        "unchanged": _("The {metric} is unchanged", metric=name),
        "inconclusive": _("These runs cannot tell whether the {metric} changed", metric=name),
    }[case.verdict]


def cause(case: CaseComparison, metric: str, _: Translator) -> str:
    """Returns a sentence on why the metric changed.

    Without a verdict of slower or faster, it names any new fallback.
    """
    if case.verdict not in ("slower", "faster"):
        return sentences.fallback_line(case.fallbacks[0], case.unit, _) if case.fallbacks else ""
    step = case.step_time
    # A span holds the gaps, which no operator explains.
    holds_gaps = metric == "span" and step and step.verdict == case.verdict and _is_mostly_elsewhere(step)
    if holds_gaps and both(case, metric, _):
        return ""
    if step and (metric == "step" or holds_gaps or (step.late and not both(case, metric, _))):
        return _("The main cause: {cause}.", cause=main_cause(step))
    return sentences.largest_cause(case, _)


def _how(step: StepTime, _: Translator) -> str:
    if step.change >= 1:
        return _("{times:,.1f} times as long", times=1 + step.change)
    size = f"{abs(step.change):.1%}"
    return _("{size} longer", size=size) if step.change > 0 else _("{size} less time", size=size)


def leading(view: CaseView, _: Translator) -> Iterator[Block]:
    """Yields the parts of the step if they belong before the operators. Otherwise `following` yields them after."""
    return _parts(view, _) if _leads(view) else iter(())


def following(view: CaseView, _: Translator) -> Iterator[Block]:
    return iter(()) if _leads(view) else _parts(view, _)


def _leads(view: CaseView) -> bool:
    case = view.case
    if view.comparison.settings.metric == "step":
        return True
    # A faster step does not come before slower kernels.
    leading = ("slower",) if case.verdict == "slower" else ("slower", "faster")
    return bool(is_news(case) and case.step_time and case.step_time.verdict in leading)


def _parts(view: CaseView, _: Translator) -> Iterator[Block]:
    case = view.case
    if (step := case.step_time) is None or case.is_blocked:
        return
    parts = {part.part: part for part in step.parts}
    shown = [parts[name] for name in PART_NAMES if name in parts and name != "remainder"]
    bars = [(_("Base"), [part.base_us for part in shown]), (_("Head"), [part.head_us for part in shown])]
    caption = _("Time {per_unit}", per_unit=sentences.per_unit(case.unit, _))
    names, tones = [_(PART_NAMES[part.part]) for part in shown], [PART_TONES[part.part] for part in shown]
    chart = Chart("stacked", rows=bars, names=names, tones=tones, caption=caption)
    rows = [
        Row(
            [_(PART_NAMES[part.part]), *_figures(part)],
            children=[
                Row([_(detail_name(d)), *_figures(d)]) for d in part.details if _is_worth_a_row(d, part, step)
            ],
        )
        for part in step.parts
        if part.base_us or part.head_us or abs(part.delta_us) > 0.001 * step.base_us
    ]
    total = [cells.delta(step.head_us - step.base_us), cells.time(step.base_us), cells.time(step.head_us)]
    table = Table(
        [_("Part"), _("Change"), _("Base"), _("Head")], [*rows, Row([_("Step time"), *total], look="total")]
    )
    facts = {
        "verdict": sentences.verdict_word(step.verdict, _),
        "base": duration(step.base_us),
        "head": duration(step.head_us),
        "change": change(step.change),
    }
    verdict = (
        _("Under the profiler: {verdict}, {base} → {head} ({change}).", **facts)
        if is_benched(case)
        else _("By the clock: {verdict}, {base} → {head} ({change}).", **facts)
    )
    # If the step time decided the outcome, its figures and reason are already at the top of the case.
    blocks: list[Block] = ["" if case.is_led_by_step else f"{verdict} {_(step.reason)}", chart, table]
    if step.rank is not None:
        blocks.append(
            cells.small(
                _("The parts are those of rank {rank}, which determines the step time.", rank=step.rank)
            )
        )
    if case.fusions and any(part.details for part in step.parts if part.part == "compute"):
        blocks.append(cells.small(_("Here an operator's time includes its calls that are part of a fusion.")))
    is_quiet = step.verdict == "unchanged" and not view.is_alone
    lead = _("From the start of one step to the start of the next. The parts add up to the change.")
    yield Section(
        _("The whole step"),
        blocks,
        lead,
        ["summary/turns", "summary/budgets"],
        "step",
        "aside" if is_quiet else "main",
    )


def _is_worth_a_row(detail: StepDetail, part: StepPart, step: StepTime) -> bool:
    """A part that hardly moved needs no explaining, and a lone unknown cause explains nothing."""
    is_bare = len(part.details) == 1 and detail.kind == "unknown"
    return not is_bare and abs(part.delta_us) >= 0.1 * abs(step.head_us - step.base_us)


def _figures(row: StepPart | StepDetail) -> list[Cell]:
    return [cells.delta(row.delta_us), cells.time(row.base_us), cells.time(row.head_us)]


def changed_findings(view: CaseView, _: Translator) -> Iterator[Block]:
    case, step = view.case, view.case.leading.step_time
    if case.findings_gained:
        is_drawn = bool(case.head and case.head.timeline)
        gained = cards(case.findings_gained, step.head_us if step else None, _, on_timeline=is_drawn)
        yield Section(_("New things to fix in the head"), [gained])
    if case.findings_lost:
        lost = cards(case.findings_lost, step.base_us if step else None, _)
        yield Section(_("Fixed since the base"), [lost], weight="detail")
