"""Which pipe or core of a kernel changed."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.figures.pipes import PIPE_NAMES
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import Block, Section, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import duration, shorten
from tracepipe.render.language import Translator


def changes(view: CaseView, _: Translator) -> Iterator[Block]:
    blocks: list[Block] = []
    for change in () if view.case.is_blocked else view.case.inside:
        base, head = change.base, change.head
        if view.case.verdict == "unchanged" and not head.record.is_alone:
            continue
        name = " ".join(filter(None, (head.name, shorten(head.input_shapes or "", 48))))
        times = {"base": duration(base.time_us), "head": duration(head.time_us)}
        blocks.append(
            " ".join([_("{name}: {base} to {head} a launch.", name=name, **times), *map(_, change.sentences)])
        )
        if head.record.is_alone and base.pipes and head.pipes:
            rows: list[list[Content]] = [
                [
                    _(PIPE_NAMES[pipe]),
                    cells.time(us),
                    cells.time(head.pipes[pipe]),
                    cells.delta(head.pipes[pipe] - us),
                ]
                for pipe, us in base.pipes.items()
                if us or head.pipes[pipe]
            ]
            blocks.append(Table([_("Pipe of the mean core"), _("Base"), _("Head"), _("Change")], rows))
    if blocks:
        yield Section(_("Inside the kernel"), blocks, queries=["run/insides"])
