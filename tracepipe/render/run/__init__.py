"""The page of one run, or of several. A section is a function of a run, listed in `SECTIONS`."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.run.description import Description, RunDescription
from tracepipe.render import blocks as model_blocks
from tracepipe.render import common
from tracepipe.render.document import Block, Document, Entries, Entry, Section, cells, further
from tracepipe.render.figures import count
from tracepipe.render.language import Translator
from tracepipe.render.run import (
    fusion,
    heat,
    inside,
    kernels,
    kinds,
    memory,
    modules,
    overview,
    plan,
    record,
    roofline,
    roofline_floor,
    spread,
    step,
    summary,
)


def _further(sections: kinds.Sections) -> kinds.Sections:
    return lambda run, _: further(sections(run, _))


def _is_one_kernel(run: RunDescription) -> bool:
    return any(kernel.record.is_alone for kernel in run.inside)


def _unless_there_are_findings(sections: kinds.Sections) -> kinds.Sections:
    """Shows these sections in the terminal only if there is nothing to fix, when where the time goes is the answer."""
    return lambda run, _: (
        further(sections(run, _)) if run.findings or _is_one_kernel(run) else sections(run, _)
    )


# The terminal shows those that are not `_further`.
SECTIONS = (
    summary.errors,
    summary.expectation,
    kinds.of_the_first(step.what_to_fix),
    inside.of_lone_kernels,
    _further(kinds.of_the_first(step.budget)),
    _further(kinds.of_the_first(plan.critical_path)),
    roofline_floor.section,
    _unless_there_are_findings(kinds.of_the_first(model_blocks.of_run)),
    summary.caveats,
    _further(kinds.costs_by_size),
    _further(kinds.of_the_first(step.idle_time)),
    kinds.others,
    _further(kernels.by_core),
    kernels.on_ai_cpu,
    _unless_there_are_findings(kernels.operators),
    _further(kinds.of_the_first(modules.section)),
    _further(kinds.of_the_first(roofline.section)),
    _further(inside.of_a_model),
    _further(kernels.collectives),
    _further(spread.every_step),
    _further(heat.section),
    _further(spread.timeline),
    _further(spread.steps),
    _further(spread.ranks),
    _further(memory.section),
    _further(fusion.fusion),
    _further(record.reconciliation),
    _further(record.totals),
    record.environment,
    record.sources,
)
# With up to this many sets of repeats, the terminal shows the first run of each in full. With more, only the overview.
MOST_RUNS_TOLD = 3


def document(result: Description, _: Translator) -> Document:
    runs = sorted(result.runs, key=lambda run: common.natural(summary.title(run)))
    problems = [problem for run in runs for problem in run.problems]
    lost = [cells.badge("bad", _("Data was lost"), "!")] if any(p.withholds for p in problems) else []
    status = [*lost, *common.labels(problems, _, on_host=any("CPU" in run.cores for run in runs))]
    tone = "warn" if lost else "plain"
    if len(runs) == 1:
        (run,) = runs
        top: list[Block] = [
            cells.join(summary.title(run), cells.code(f"({run.run_id})")),
            *kinds.table(run, _, is_alone=True),
            summary.tiles(run, _),
            *plan.waterfall(run, _),
            *step.chart(run, _),
        ]
        return Document(_("Run"), list(_sections(run, _)), summary.headline(run, _), top, tone, status)
    firsts = {summary.title(run): run for run in reversed(runs)}
    is_few = len(firsts) <= MOST_RUNS_TOLD
    entries = [
        Entry(
            summary.title(run),
            overview.run_anchor(run),
            [cells.code(run.run_id), cells.time(run.kernel_time_us)],
            full=_entry(run, _),
            news=is_few and firsts[summary.title(run)] is run,
            is_open=run is runs[0],
        )
        for run in runs
    ]
    in_full = Section(
        _("Runs", sense="a heading"),
        [Entries(entries, _("For any other: tracepipe report RUN"))],
        anchor="runs",
    )
    (name,) = common.short_names(result.selector)
    title = _("{selector} has {count} runs.", selector=name, count=count(len(runs)))
    blocks = [*overview.sections(runs, _, stands_alone=not is_few or len(firsts) < len(runs)), in_full]
    return Document(
        _("Run"), blocks, title, [overview.tiles(runs, _), *kinds.whose_times(runs, _)], tone, status
    )


def _sections(run: RunDescription, _: Translator) -> Iterator[Block]:
    for section in SECTIONS:
        yield from section(run, _)


def _entry(run: RunDescription, _: Translator) -> Iterator[Block]:
    yield summary.headline(run, _)
    yield from kinds.table(run, _)
    yield summary.tiles(run, _)
    yield from plan.waterfall(run, _)
    yield from step.chart(run, _)
    yield from _sections(run, _)
