"""Findings in plain words, shared by the pages, Markdown and the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracepipe.analysis.compare.comparison import CaseComparison, Fallback, OperatorChange, ShapeChange
from tracepipe.analysis.compare.explanation import FASTER_PER_CALL, FUSION, SLOWER_PER_CALL, chain
from tracepipe.analysis.figures.pipes import PIPE_NAMES, Bound
from tracepipe.analysis.figures.problems import READ_FROM_NAME
from tracepipe.analysis.fusion import Expectation, Fusion
from tracepipe.phrases import Phrase
from tracepipe.render.figures import MISSING, change, count, duration, share, shorten
from tracepipe.render.language import Translator

if TYPE_CHECKING:
    from tracepipe.analysis.history.result import Shift
    from tracepipe.analysis.matrix.result import Cell

_LONGEST_LABEL = 32
# If no row has this share of the change, there is said to be no single cause.
_BROAD = 0.15
# A second cause with this much of the change is named beside the first.
_SHARED = 0.3


def verdict_word(verdict: str, _: Translator) -> str:
    return {
        "slower": _("slower"),
        "faster": _("faster"),
        "unchanged": _("unchanged"),
        "inconclusive": _("inconclusive"),
    }[verdict]


def per_unit(unit: str | None, _: Translator) -> str:
    units = {"step": _("per step"), "iteration": _("per iteration"), "call": _("per call")}
    return units.get(unit or "", _("per run"))


def each(what: str, unit: str | None, _: Translator) -> str:
    """Appends the unit, as in `3 ms per step`. It is a template because Chinese has the opposite order."""
    return _("{what} {per_unit}", what=what, per_unit=per_unit(unit, _))


def metric_name(metric: str, _: Translator, *, on_host: bool = False) -> str:
    summed = _("host time") if on_host else _("kernel time")
    others = {"busy": _("busy time"), "span": _("span"), "step": _("step time"), "clock": _("clock time")}
    return others.get(metric, summed)


def measure(metric: str, unit: str | None, _: Translator, *, on_host: bool = False) -> str:
    """`kernel time per step`, but not `step time per step`."""
    name = metric_name(metric, _, on_host=on_host)
    return name if metric == unit else each(name, unit, _)


def operator_name(row: OperatorChange, _: Translator) -> str:
    """Returns a row's name, translated only if we made it up: `Maximum` and `Median` are also real operators."""
    if row.cause in FUSION.values() and len(row.op_type) > _LONGEST_LABEL:
        # Shorten the list of unfused kernels, so that no table or chart cuts off the fused one's name.
        sides = list(row.op_type.partition(" → "))
        apart = -1 if row.cause == FUSION["lost"] else 0
        sides[apart] = f"{shorten(sides[apart].partition(' + ')[0], 16)} + …"
        return "".join(sides)
    return _(row.op_type) if isinstance(row.op_type, Phrase) else row.op_type


def fallback_line(fallback: Fallback, unit: str | None, _: Translator) -> str:
    facts = {
        "op_type": fallback.op_type + (f" ({' / '.join(fallback.dtypes)})" if fallback.dtypes else ""),
        "calls": count(fallback.calls),
        "time": duration(fallback.time_us),
        "per_unit": per_unit(unit, _),
    }
    if 0 < fallback.base_calls < fallback.calls:
        line = _(
            "{op_type} runs on AI_CPU more often: {before} → {calls} call(s), and {time} {per_unit} on average.",
            before=count(fallback.base_calls),
            **facts,
        )
    elif fallback.base_cores:
        line = _("{op_type} fell back to AI_CPU: {calls} call(s) and {time} {per_unit} on average.", **facts)
    else:
        line = _(
            "{op_type} is new and runs on AI_CPU: {calls} call(s) and {time} {per_unit} on average.", **facts
        )
    site = " ".join(filter(None, (fallback.launch_op, fallback.source_line)))
    return f"{line} {_('Launched by {site}.', site=site)}" if site else line


def fallback_in_full(fallback: Fallback, unit: str | None, _: Translator) -> str:
    said = (
        fallback_line(fallback, unit, _),
        _("Output: {dtypes}.", dtypes=" / ".join(fallback.output_dtypes)) if fallback.output_dtypes else "",
        _(READ_FROM_NAME) if fallback.from_name else "",
        _("What to do: {advice}", advice=_(fallback.advice)) if fallback.advice else "",
    )
    return " ".join(filter(None, said))


def fusion_line(fusion: Fusion, unit: str | None, _: Translator) -> str:
    facts = {
        "before": chain(fusion.before),
        "after": chain(fusion.after),
        "times": count(fusion.occurrences),
        "per_unit": per_unit(unit, _),
        "delta": duration(-fusion.saved_us, signed=True),
        "launches": count(abs(fusion.launches_saved)),
        "confidence": {"high": _("high"), "medium": _("medium"), "low": _("low")}[fusion.confidence],
    }
    if fusion.direction == "gained":
        return _(
            "Fusion gained: {before} became {after}, {times}× {per_unit}: "
            "{delta}, {launches} launch(es) fewer ({confidence} confidence).",
            **facts,
        )
    return _(
        "Fusion lost: {before} split into {after}, {times}× {per_unit}: {delta}, {launches} launch(es) more "
        "({confidence} confidence).",
        **facts,
    )


def _rows(case: CaseComparison | Cell | Shift) -> Sequence[OperatorChange]:
    return case.explanation if isinstance(case, CaseComparison) else case.operators


def causes(case: CaseComparison | Cell | Shift) -> list[OperatorChange]:
    """Returns the notable rows, except fallbacks and fusions, which get sentences of their own."""
    told = {fallback.op_type for fallback in case.fallbacks}
    return [r for r in _rows(case) if r.notable and r.op_type not in told and r.cause not in FUSION.values()]


def cause_line(row: OperatorChange, unit: str | None, _: Translator) -> str:
    facts = {
        "operator": shorten(operator_name(row, _), 80),
        "delta": each(duration(row.delta_us, signed=True), unit, _),
        "cause": _(row.cause),
    }
    if row.base_calls is None:
        return _("{operator}: {delta}.", **facts)
    calls = f"{count(row.base_calls)}× → {count(row.head_calls)}×"
    detail = change(row.change) if row.base_calls == row.head_calls else calls
    if row.cause in (SLOWER_PER_CALL, FASTER_PER_CALL) and row.base_calls != row.head_calls:
        before, after = (row.base_us or 0) / (row.base_calls or 1), (row.head_us or 0) / (row.head_calls or 1)
        detail = f"{duration(before)} → {duration(after)}"
    if row.kernels:
        detail = f"{duration(row.base_us)} → {duration(row.head_us)}"
    line = _("{operator}: {delta}, {cause} ({detail}).", detail=detail, **facts)
    if not row.by_shape:
        return line
    return f"{line} {_('Its shapes moved differently: {shapes}.', shapes=by_shape(row, _))}"


def by_shape(row: OperatorChange, _: Translator) -> str:
    return ", ".join(f"{shapes_name(group, _)} {change(group.change)}" for group in row.by_shape)


def shapes_name(group: ShapeChange, _: Translator) -> str:
    first, more = f"[{shorten(group.shapes[0], 48)}]", len(group.shapes) - 1
    return _("{shape} and {count} more", shape=first, count=count(more)) if more else first


def hidden_shape(case: CaseComparison, _: Translator) -> str:
    """Returns a sentence on the shape that slowed most, if the case as a whole is not slower."""
    hidden = [(row, group) for row in case.operators for group in row.slower_shapes]
    if not hidden or case.is_blocked or case.verdict == "slower":
        return ""
    row, group = max(hidden, key=lambda pair: pair[1].head_us - pair[1].base_us)
    facts = {"operator": shorten(row.op_type, 80), "shape": shapes_name(group, _)}
    return _("{operator} is slower on {shape}: {change} a call.", change=change(group.change), **facts)


def largest_cause(case: CaseComparison | Shift, _: Translator) -> str:
    """Returns a sentence on the row that contributed most to the change, and on the second if that is large too."""
    rows = [row for row in _rows(case) if row.notable and row.delta_us * (case.change or 0) > 0]
    if not rows:
        return ""
    whole_us = sum(row.delta_us for row in rows)
    if rows[0].delta_us / whole_us < _BROAD:
        return _("No single cause: the change is spread over {count} operators.", count=len(rows))

    def line(row: OperatorChange) -> str:
        fallback = next((fallback for fallback in case.fallbacks if fallback.op_type == row.op_type), None)
        return fallback_line(fallback, case.unit, _) if fallback else cause_line(row, case.unit, _)

    if len(rows) > 1 and rows[1].delta_us / whole_us >= _SHARED:
        return _("Largest cause: {cause} Next: {second}", cause=line(rows[0]), second=line(rows[1]))
    return _("Largest cause: {cause}", cause=line(rows[0]))


def bound_text(bound: Bound | None, _: Translator) -> str:
    if bound is None:
        return MISSING
    text = f"{_(PIPE_NAMES[bound.pipe])} {share(bound.share)}"
    return text if bound.saturated else _("none ({busiest})", busiest=text)


def expectation_line(expectation: Expectation, _: Translator) -> str:
    expected, observed, missing, unexpected = (
        " + ".join(f"{name}×{count(times)}" for name, times in list(part.items())[:30]) or MISSING
        for part in (expectation.expected, expectation.observed, expectation.missing, expectation.unexpected)
    )
    if expectation.met:
        return _("Expectation met: {expected}.", expected=expected)
    return _(
        "Expectation not met: expected {expected}, found {observed}. Missing: {missing}. Unexpected: {unexpected}.",
        expected=expected,
        observed=observed,
        missing=missing,
        unexpected=unexpected,
    )


def one_case_hint(_: Translator) -> str:
    return _("To see another in full, add --case NAME to the command.")
