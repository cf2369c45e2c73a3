"""A case's kinds of step: their names in a sentence, how each did, and the table of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import CaseComparison, KindChange
from tracepipe.analysis.compare.kinds import LEAST_SHARE
from tracepipe.digest.model import PHASES, USUAL_KIND
from tracepipe.problems import Comparing
from tracepipe.render import common, curves, sentences
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import Block, Cell, Row, Section, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import shorten
from tracepipe.render.language import Translator

_SINGULAR = ("prefill", "decode")


def label(name: str, _: Translator) -> str:
    """Names a kind of step as the subject of a sentence.

    It starts with our own word or a quote, so that capitalising it never alters a user's name.
    """
    name = shorten(name, 60)
    for opening, words in (
        ("with more ", lambda rest: _("steps with more {name}", name=rest)),
        ("with fewer ", lambda rest: _("steps with fewer {name}", name=rest)),
        ("with ", lambda rest: _("steps with {name}", name=rest)),
        ("without ", lambda rest: _("steps without {name}", name=rest)),
    ):
        if name.startswith(opening):
            return words(name.removeprefix(opening))
    own = {
        "prefill": _("prefill"),
        "decode": _("decode"),
        "mixed": _("mixed steps"),
        USUAL_KIND: _("ordinary steps"),
    }
    return own.get(name) or _("“{name}” steps", name=name)


def title(name: str, _: Translator) -> str:
    return _capital(label(name, _))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def about(kind: KindChange | None, text: str, _: Translator) -> str:
    """Prefixes the text with the kind of step that it is about, as in `Prefill — ...`."""
    return _("{subject} — {said}", subject=title(kind.name, _), said=text) if kind and text else text


def answer(case: CaseComparison, metric: str, _: Translator) -> str:
    """Returns a sentence on how each kind of step did, worst first.

    It is empty if only one kind was compared, or all are unchanged.
    """
    compared = [] if case.is_blocked else [kind for kind in case.step_kinds if kind.detail]
    compared.sort(key=lambda kind: (not kind.is_slower, -kind.moved))
    slight = [kind for kind in compared if kind.is_slower and not kind.decides]
    deciding = [kind for kind in compared if kind.decides]
    told = [kind for kind in deciding if kind.has_news] or (deciding if slight else [])
    lines = [_("{clause}.", clause=_clauses(told, metric, _))] if told else []
    for kind in slight:
        text = _(
            "{clause}, in under {share:.0%} of the time.",
            clause=_clauses([kind], metric, _),
            share=LEAST_SHARE,
        )
        lines.append(text)
    return " ".join(lines)


def _clauses(kinds: Sequence[KindChange], metric: str, _: Translator) -> str:
    first, *others = ({"subject": label(kind.name, _), "state": _state(kind, metric, _)} for kind in kinds)
    is_one = kinds[0].name in _SINGULAR
    text = _("{subject} is {state}", **first) if is_one else _("{subject} are {state}", **first)
    for place, facts in enumerate(others, 1):
        if place < len(others):
            text = _("{before}, {subject} {state}", before=text, **facts)
        else:
            text = _("{before} and {subject} {state}", before=text, **facts)
    return _capital(text)


def _state(kind: KindChange, metric: str, _: Translator) -> str:
    size, clock = (
        f"{abs(change or 0):,.{0 if abs(change or 0) >= 0.05 else 1}%}"
        for change in (kind.change, kind.clock_change)
    )
    if kind.verdict == "slower":
        return _("{size} slower", size=size)
    if kind.clock_verdict == "slower":
        return _("{size} slower by the clock", size=clock)
    if kind.verdict == "faster" and kind.clock_verdict != "faster" and metric != "step":
        return _("{size} faster in {metric}", size=size, metric=sentences.metric_name(metric, _))
    if kind.verdict == "faster":
        return _("{size} faster", size=size)
    if kind.verdict == "inconclusive":
        return _("undecided")
    return _("{size} faster by the clock", size=clock) if kind.clock_verdict == "faster" else _("unchanged")


def table(view: CaseView, _: Translator) -> Iterator[Block]:
    case, settings = view.case, view.comparison.settings
    is_serving = view.is_alone and any(kind.name in PHASES for kind in case.step_kinds)
    whose_times = [curves.device_times(_)] if is_serving else []
    if len(case.step_kinds) < 2:
        yield from map(cells.small, whose_times)
        if settings.step_kind and case.step_kinds:
            yield _("Compared alone: {subject}.", subject=label(case.step_kinds[0].name, _))
        return
    has_clock = settings.metric != "step" and case.step_time is not None
    metric = sentences.metric_name(settings.metric, _, on_host=case.is_host_time)
    header = [_("Kind of step"), _("Steps"), _("Share of time"), metric.capitalize(), _("Change")]
    header += [_("Verdict"), _("Step change"), _("Step verdict")]
    rows = [_row(kind, case, has_clock, _) for kind in case.step_kinds]
    notes = [_("The numbers of steps follow from the input, and are not judged. Times are for equal sizes.")]
    if settings.metric == "kernel" and case.head and case.head.ranks:
        notes.append(_("Kernel time is summed over the ranks, so it can exceed the step time."))
    if case.deciding_kinds and not case.is_blocked:
        clock = cells.change(case.step_time.change) if has_clock and case.step_time else None
        mix: list[Content] = [_times(case), cells.change(case.change), "", clock, ""]
        rows.append(Row([_("All steps, in the base's proportions"), "", "", *mix], look="total"))
        notes.append(_("The worst kind of step decides the verdict, whatever the total shows."))
        notes.append(_("To see one kind alone, add --step-kind NAME."))
    yield Section(
        _("Kinds of step"),
        [Table(header, rows, whole=True, sortable=False), cells.small(" ".join([*notes, *whose_times]))],
        _("Base → head. Steps are those of an average run, and times are per step."),
        ["summary/steps"],
        "kinds",
    )


def costs_by_size(view: CaseView, _: Translator) -> Iterator[Block]:
    case, by_clock = view.case, view.comparison.settings.metric == "step"
    metric = sentences.metric_name("step" if by_clock else "kernel", _, on_host=case.is_host_time)
    # Draw no curve if data was lost, which would look like a gain. Unmatched sizes are fine: a curve shows them best.
    is_lost = any(c.withholds and c.code != Comparing.UNMATCHED_STEPS for c in case.caveats)
    for kind in () if is_lost else case.step_kinds:
        base = curves.line(_("Base"), kind.base_curve, by_clock=by_clock, is_base=True)
        head = curves.line(_("Head"), kind.head_curve, by_clock=by_clock)
        yield from curves.section(kind.name, [base, head], _capital(metric), _)


def _row(kind: KindChange, case: CaseComparison, has_clock: bool, _: Translator) -> Row:
    mix: list[Content] = [
        kind.name,
        cells.join(cells.count(kind.base_steps), cells.count(kind.head_steps), by=" → "),
        cells.join(cells.share(kind.base_share), cells.share(kind.head_share), by=" → "),
    ]
    if kind.change is None or (kind.detail or case).is_blocked or case.is_blocked:
        return Row([*mix, None, None, _why_not(kind, _), None, None])
    verdict = common.verdict_badge(kind.verdict, _)
    clock = cells.change(kind.clock_change), common.verdict_badge(kind.clock_verdict, _)
    return Row(
        [
            *mix,
            _times(kind),
            cells.change(kind.change),
            verdict if kind.decides else cells.join(verdict, _("(too little time to decide)")),
            *(clock if has_clock else (None, None)),
        ]
    )


def _why_not(kind: KindChange, _: Translator) -> str:
    if not kind.head_steps:
        return _("only in the base")
    if not kind.base_steps:
        return _("only in the head")
    return _("not compared") if kind.change is None else _("not comparable")


def _times(figures: KindChange | CaseComparison) -> Cell:
    return cells.join(cells.time(figures.base_us), cells.time(figures.head_us), by=" → ")
