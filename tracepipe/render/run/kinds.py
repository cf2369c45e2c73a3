"""A run with several kinds of step: a table of them, and the figures per step of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from tracepipe.analysis.run.description import KindDescription, RunDescription
from tracepipe.render.document import Block, Cell, Entries, Entry, Section, Table, anchor, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count
from tracepipe.render.language import Translator
from tracepipe.render.run import modules, step, summary
from tracepipe.render.timeline import kind_label

_Sections = Callable[[RunDescription, Translator], Iterator[Block]]


def table(run: RunDescription, _: Translator) -> Iterator[Block]:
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


def of_the_first(sections: _Sections) -> _Sections:
    """For sections whose figures are per step: their titles say of which kind."""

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
    """What the capture lacks has been said once, with the first kind."""
    own = replace(
        kind.detail,
        step_kinds=(kind,),
        timeline=run.timeline,
        not_checked=tuple(each for each in kind.detail.not_checked if each not in run.not_checked),
        modules_unknown=None,
    )
    yield summary.headline(own, _)
    for sections in (step.what_to_fix, step.budget, step.idle_time, modules.section):
        yield from sections(own, _)


def _anchor(run: RunDescription, kind: KindDescription) -> str:
    return anchor(f"kind-{run.run_id}", kind.name)
