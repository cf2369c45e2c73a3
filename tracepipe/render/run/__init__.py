"""The page of one run, or of several. A section is a function of a run, listed in `SECTIONS`."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.run.description import Description, RunDescription
from tracepipe.render import blocks as model_blocks
from tracepipe.render import common
from tracepipe.render.document import Block, Document, Entries, Entry, Section, cells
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

SECTIONS = (
    summary.errors,
    summary.expectation,
    kinds.of_the_first(step.what_to_fix),
    inside.of_lone_kernels,
    kinds.of_the_first(step.budget),
    kinds.of_the_first(plan.critical_path),
    roofline_floor.section,
    kinds.of_the_first(model_blocks.of_run),
    summary.caveats,
    kinds.costs_by_size,
    kinds.of_the_first(step.idle_time),
    kinds.others,
    kernels.by_core,
    kernels.on_ai_cpu,
    kernels.operators,
    kinds.of_the_first(modules.section),
    kinds.of_the_first(roofline.section),
    inside.of_a_model,
    kernels.collectives,
    spread.every_step,
    heat.section,
    spread.timeline,
    spread.steps,
    spread.ranks,
    memory.section,
    fusion.fusion,
    record.reconciliation,
    record.totals,
    record.environment,
    record.sources,
)
# With more runs than this, the terminal gives only the overview.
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
    is_few = len(runs) <= MOST_RUNS_TOLD
    entries = [
        Entry(
            summary.title(run),
            overview.run_anchor(run),
            [cells.code(run.run_id), cells.time(run.kernel_time_us)],
            full=_entry(run, _),
            news=is_few,
            is_open=run is runs[0],
        )
        for run in runs
    ]
    in_full = Section(_("Runs"), [Entries(entries, _("For any other: tracepipe report RUN"))])
    (name,) = common.short_names(result.selector)
    title = _("{selector} has {count} runs.", selector=name, count=count(len(runs)))
    blocks = [*overview.sections(runs, _, stands_alone=not is_few), in_full]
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
