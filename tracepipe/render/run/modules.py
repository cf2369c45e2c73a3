"""A run's kernel time by the part of the model."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.run.description import RunDescription
from tracepipe.render import modules, sentences
from tracepipe.render.document import Block, Section
from tracepipe.render.language import Translator
from tracepipe.render.run.summary import summed


def section(run: RunDescription, _: Translator) -> Iterator[Block]:
    if run.module_tree and run.module_tree.times[0]:
        measure = sentences.each(summed([run], _), run.unit, _)
        what = (
            _("{measure}, summed over the ranks.", measure=measure)
            if len(run.by_rank) > 1
            else _("{measure}.", measure=measure)
        )
        blocks = [what, *modules.of_run(run.module_tree, _), _(run.modules_unknown or "")]
        lead = _(
            "Each kernel is under the modules and the operator that launched it. ×24 stands for 24 similar "
            "layers."
        )
        yield Section(_("By module"), blocks, lead, modules.QUERIES, "modules")
    elif run.modules_unknown:
        yield Section(_("By module"), [_(run.modules_unknown)], weight="detail")
