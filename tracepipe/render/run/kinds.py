"""A run's kinds of step: a table of them, a server's figures, and the figures per step of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.run.description import KindDescription, RunDescription
from tracepipe.digest.model import PHASES
from tracepipe.render import blocks as model_blocks
from tracepipe.render import curves
from tracepipe.render.document import Block, Cell, Entries, Entry, Section, Table, anchor, cells, further
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count, duration
from tracepipe.render.language import Translator
from tracepipe.render.run import modules, step, summary
from tracepipe.render.timeline import kind_label

Sections = Callable[[RunDescription, Translator], Iterator[Block]]


def is_serving(run: RunDescription) -> bool:
    return any(kind.pace or kind.name in PHASES for kind in run.step_kinds)


def whose_times(runs: Sequence[RunDescription], _: Translator) -> list[Block]:
    """Returns the note that a server's times are the device's, shown once on a page of several runs."""
    return [cells.small(curves.device_times(_))] if any(map(is_serving, runs)) else []


def table(run: RunDescription, _: Translator, *, is_alone: bool = False) -> Iterator[Block]:
    if is_serving(run):
        yield _serving_table(run, _)
        yield cells.small(" ".join([*_serving_notes(run, _), *[curves.device_times(_)] * is_alone]))
        return
    if not step.named_kind(run):
        return
    rows: list[list[Content]] = [
        [
            Cell(kind_label(kind.name, _), link=_anchor(run, kind)),
            cells.count(kind.steps),
            cells.number(kind.tokens, ",.0f"),
            cells.time(kind.step_us),
            cells.time(kind.kernel_time_us),
            cells.share(kind.share),
        ]
        for kind in run.step_kinds
    ]
    header = [_("Kind of step"), _("Steps"), _("Tokens"), _("Step time"), summary.summed([run], _)]
    yield Table([*header, _("Share of the time")], rows)
    yield cells.small(_("Tokens and times are those of the average step of each kind."))


def _serving_table(run: RunDescription, _: Translator) -> Table:
    has_others = bool(step.named_kind(run))
    rows: list[list[Content]] = []
    for kind in run.step_kinds:
        pace = kind.pace
        rows.append(
            [
                Cell(kind_label(kind.name, _), link=_anchor(run, kind) if has_others else ""),
                cells.count(kind.steps),
                _amount(kind.tokens),
                _amount(kind.requests),
                _amount(pace.tokens_per_s if pace else None),
                cells.time(pace.median_us if pace else None),
                cells.time(pace.p99_us if pace else None),
                cells.time(pace.longest_us if pace and kind.steps > 1 else None),
                cells.time(kind.kernel_time_us),
                cells.share(kind.share if has_others else None),
            ]
        )
    header = [_("Kind of step"), _("Steps"), _("Tokens"), _("Requests"), _("Tokens/s"), _("Median step")]
    header += [_("99th percentile"), _("Longest step"), summary.summed([run], _), _("Share of time")]
    return Table(header, rows, sortable=False, unlike_rows=True)


def _amount(value: float | None) -> Cell:
    """Formats a mean count, keeping a decimal on small ones so that a batch of 1.4 does not show as 1."""
    return cells.number(value, ",.1f" if value and value < 100 and round(value, 1) % 1 else ",.0f")


def _serving_notes(run: RunDescription, _: Translator) -> Iterator[str]:
    paces = [(kind.steps, kind.pace) for kind in run.step_kinds if kind.pace]
    yield _(
        "Tokens, requests and kernel time are those of an average step, "
        "and tokens/s counts only the time in steps of that kind."
    )
    if len(run.by_rank) > 1:
        yield _("Kernel time is summed over the ranks, so it can exceed the step time.")
    if (len(run.by_rank) > 1 or run.uncaptured_ranks) and any(pace.tokens_per_s for _steps, pace in paces):
        yield _(
            "Tokens/s is one rank's: tensor-parallel and pipeline ranks serve the same tokens, "
            "so multiply it only by the number of data-parallel replicas."
        )
    if any(steps > 1 and pace.p99_us is None for steps, pace in paces):
        yield _("A 99th percentile needs 100 steps.")
    if waited_us := sum(steps * pace.request_wait_us for steps, pace in paces):
        yield _(
            "Waiting for requests, {time} in all, is left out of this table's times and rates. "
            "The shares of time and the figures below include it.",
            time=duration(waited_us),
        )


def costs_by_size(run: RunDescription, _: Translator) -> Iterator[Block]:
    for kind in run.step_kinds:
        metric = _("Step time") if kind.pace else summary.summed([run], _)
        line = curves.line(metric, kind.curve, by_clock=bool(kind.pace))
        yield from curves.section(kind.name, [line], metric, _)


def of_the_first(sections: Sections) -> Sections:
    """Adds the name of the first kind of step to the titles of sections whose figures are per step."""

    def titled(run: RunDescription, _: Translator) -> Iterator[Block]:
        kind = step.named_kind(run)
        for block in sections(run, _):
            if kind and isinstance(block, Section) and (run.module_tree or sections is not modules.section):
                yield replace(block, title=f"{block.title} · {kind_label(kind.name, _)}", in_menu=block.title)
            else:
                yield block

    return titled


def others(run: RunDescription, _: Translator) -> Iterator[Block]:
    entries = [
        Entry(
            kind_label(kind.name, _),
            _anchor(run, kind),
            [Cell(_("{count} step(s)", count=count(kind.steps))), cells.share(kind.share)],
            full=_in_full(run, kind, _),
            is_open=kind is run.step_kinds[1],
        )
        for kind in run.step_kinds[1:]
    ]
    if entries:
        hint = _("For any other, add --step-kind NAME to the command.")
        yield Section(_("The other kinds of step"), [Entries(entries, hint)], anchor="kinds")


def _in_full(run: RunDescription, kind: KindDescription, _: Translator) -> Iterator[Block]:
    """Yields the sections of a further kind of step, without the "not checked" notes already shown for the first."""
    own = replace(
        kind.detail,
        step_kinds=(kind,),
        timeline=run.timeline,
        not_checked=tuple(each for each in kind.detail.not_checked if each not in run.not_checked),
        modules_unknown=None,
    )
    yield summary.headline(own, _)
    yield from step.what_to_fix(own, _)
    for sections in (step.budget, step.idle_time, model_blocks.of_run, modules.section):
        yield from further(sections(own, _))


def _anchor(run: RunDescription, kind: KindDescription) -> str:
    return anchor(f"kind-{run.run_id}", kind.name)
