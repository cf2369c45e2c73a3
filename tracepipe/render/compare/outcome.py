"""Words a case's outcome. Its badge, figures and reason all come from whichever figure decided it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.stats.verdict import Judged, overall
from tracepipe.render import common, sentences
from tracepipe.render.document import Cell, cells
from tracepipe.render.figures import change, duration
from tracepipe.render.language import Translator


class Figure(Struct, frozen=True):
    """The metric or the step time. `name` is like "kernel time", and `measure` like "kernel time per step"."""

    name: str
    measure: str
    judged: Judged[Any]

    @property
    def change(self) -> Cell:
        is_called = self.judged.verdict in ("slower", "faster")
        return cells.change(self.judged.change).but(
            tone=common.TONES[self.judged.verdict] if is_called else ""
        )


def figures(case: CaseComparison, metric: str, _: Translator) -> list[Figure]:
    """Returns the leading kind's metric and step time, with the one that decided the outcome first."""
    own = case.leading
    name = sentences.metric_name(metric, _, on_host=own.is_host_time)
    found = [Figure(name, sentences.measure(metric, own.unit, _, on_host=own.is_host_time), own)]
    if metric != "step" and own.step_time and not own.is_blocked:
        step = Figure(_("step time"), sentences.measure("step", own.unit, _), own.step_time)
        found.insert(0 if case.is_led_by_step else 1, step)
    return found


def badge(cases: Sequence[CaseComparison], metric: str, _: Translator) -> Cell:
    """Returns the outcome's badge. If the metric and the step time disagree, it says which one it is about."""
    outcome = overall(case.outcome for case in cases)
    plain, own = common.verdict_badge(outcome, _), [case for case in cases if case.outcome == outcome]
    if metric == "step" or outcome == "inconclusive":
        return plain
    if all(case.is_led_by_step for case in own):
        return plain.but(text=_("{verdict} by the clock", verdict=plain.text))
    if outcome == "slower":
        is_shared = any(_step_verdict(case) in ("slower", "inconclusive") for case in own)
    else:
        is_shared = "inconclusive" not in (case.step_time.verdict for case in cases if case.step_time)
        is_shared &= any(_step_verdict(case) == outcome for case in own)
    name = sentences.metric_name(metric, _, on_host=cases[0].is_host_time)
    return plain if is_shared else plain.but(text=_("{verdict} in {metric}", verdict=plain.text, metric=name))


def _step_verdict(case: CaseComparison) -> str:
    return case.step_time.verdict if case.step_time else case.verdict


def reason(case: CaseComparison, metric: str, _: Translator) -> str:
    """Why the outcome holds, and why the other figure has no verdict if it has none."""
    first, *others = figures(case, metric, _)
    why = case.reason if case.outcome == "inconclusive" else first.judged.reason
    if all(other.judged.verdict == case.outcome for other in others):
        return _(why)
    told = [(first, why), *((f, f.judged.reason) for f in others if f.judged.verdict == "inconclusive")]
    return " ".join(_("{subject} — {said}", subject=f.name.capitalize(), said=_(text)) for f, text in told)


def line(case: CaseComparison, metric: str, _: Translator) -> str:
    own, figure = case.leading, figures(case, metric, _)[0]
    if case.is_blocked or not (own.base and own.head and figure.judged.interval):
        return ""
    return _(
        "{measure}: {base} → {head}, {change} "
        "(90% interval {low} to {high}; {base_runs} and {head_runs} runs).",
        measure=figure.measure.capitalize(),
        base=duration(figure.judged.base_us),
        head=duration(figure.judged.head_us),
        change=change(figure.judged.change),
        low=change(figure.judged.interval[0]),
        high=change(figure.judged.interval[1]),
        base_runs=len(own.base.values),
        head_runs=len(own.head.values),
    )
