"""A run's plan and its critical path."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.bubble import ADVICE
from tracepipe.analysis.findings.plan import PlanEntry
from tracepipe.analysis.run.description import RunDescription
from tracepipe.phrases import listing
from tracepipe.render import findings, path, sentences
from tracepipe.render.document import Block, Chart, Notes, Section, Table, cells
from tracepipe.render.figures import duration, share
from tracepipe.render.language import Translator


def waterfall(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not run.plan:
        return
    today_us = run.plan[0].step_us + run.plan[0].gain_us
    steps = [(_label(entry, run, _), entry.step_us, entry.gain_us) for entry in run.plan]
    rows: list[list[cells.Content]] = [[_("Now"), None, cells.time(today_us)]]
    rows += [[label, cells.delta(-gain_us), cells.time(step_us)] for label, step_us, gain_us in steps]
    table = Table([_("The plan"), _("Change"), _("Time after it")], rows, sortable=False, widest=64)
    caption = _("Time {per_unit}", per_unit=sentences.per_unit(run.unit, _))
    yield Chart("plan", table, today_us=today_us, steps=steps, caption=caption)


def _label(entry: PlanEntry, run: RunDescription, _: Translator) -> str:
    """Returns a fix's label with its findings' numbers, which are those that `whatif --fix` takes."""
    own = [(number, f) for number, f in enumerate(run.findings, 1) if f.title in entry.titles]
    what = _(findings.FIXES.get(entry.code, entry.code))
    if len(own) > 1:
        what = _("{fix}, with the other fixes for the same tensor", fix=what)
    elif own and own[0][1].op_types and entry.code in ("below_roofline", "block_count", "ai_cpu", "layout"):
        what = f"{what} ({listing(own[0][1].op_types, 1)})"
    return f"{what} [{', '.join(str(number) for number, _ in own)}]" if own else what


def bubble(run: RunDescription, _: Translator) -> Iterator[Block]:
    """Describes the bubble of a pipeline with uneven stages. With even stages it is reported as a finding instead."""
    if run.bubble and run.bubble.is_uneven and run.step_us:
        text = _(
            "The pipeline's bubble, in which its {stages} stages wait for each other, is {time} ({share} of the step). "
            "Even out the stages first.",
            stages=run.bubble.stages,
            time=duration(run.bubble.us),
            share=share(run.bubble.us / run.step_us),
        )
        yield f"{text} {_(ADVICE)}"


def critical_path(run: RunDescription, _: Translator) -> Iterator[Block]:
    if run.critical_path:
        blocks: list[Block] = [
            path.table(run.critical_path, _),
            *bubble(run, _),
            Section(
                _("What was assumed"),
                [Notes([_(text) for text in run.assumptions], whole=True)],
                weight="detail",
            ),
        ]
        lead = _("The chain of work that sets the step's length. Only a change on it can shorten the step.")
        yield Section(_("Critical path"), blocks, lead, ["summary/replayed_tasks"], "path")
