"""Several runs at a glance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.run.description import RunDescription
from tracepipe.phrases import listing
from tracepipe.problems import Problem
from tracepipe.render import common, sentences
from tracepipe.render.document import (
    Block,
    Cell,
    Note,
    Notes,
    Section,
    Table,
    Tile,
    Tiles,
    anchor,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count, duration
from tracepipe.render.language import Translator
from tracepipe.render.run.step import named_kind
from tracepipe.render.run.summary import ai_cpu_count, summed, title
from tracepipe.render.timeline import kind_label


def run_anchor(run: RunDescription) -> str:
    return anchor("run", run.run_id)


def tiles(runs: Sequence[RunDescription], _: Translator) -> Tiles:
    shown = [Tile(_("Cases"), count(len({run.case for run in runs})))]
    if times := [run.kernel_time_us for run in runs if run.kernel_time_us]:
        ends = (_("Shortest run"), min(times)), (_("Longest run"), max(times))
        shown += [Tile(label, duration(us), summed(runs, _).lower()) for label, us in ends]
    if fallen := sum(bool(run.ai_cpu) for run in runs):
        shown.append(Tile(_("Runs with AI_CPU kernels"), count(fallen), tone="bad"))
    return Tiles(shown)


def sections(runs: Sequence[RunDescription], _: Translator, *, stands_alone: bool) -> Iterator[Block]:
    """Yields the overview. Pass `stands_alone` if the terminal will not show every run in full."""
    blocks: list[Block] = [_profiles(runs, _), _clocks(runs, _)]
    if stands_alone:
        lines = [f"{r.case}: {sentences.expectation_line(r.expectation, _)}" for r in runs if r.expectation]
        hint = _("For one in full: tracepipe show {run_id}", run_id=runs[0].run_id)
        blocks += [Notes(lines, whole=True), cells.small(hint)]
    yield Section(_("Problems"), [_problems(runs, _)], weight="main" if stands_alone else "aside")
    yield Section(
        _("Overview"),
        blocks,
        _("The step time is per step. The other figures are totals for each whole run."),
        ["run/totals"],
        "overview",
    )


def _problems(runs: Sequence[RunDescription], _: Translator) -> Notes:
    having: dict[Problem, list[str]] = {}
    for run in runs:
        for problem in (problem for problem in run.problems if problem.is_notable):
            having.setdefault(problem, []).append(run.run_id)
    return Notes(
        [
            Note(
                cells.join(cells.code(listing(ids, 2)), _(problem.message)), common.severity_badge(problem, _)
            )
            for problem, ids in sorted(having.items(), key=lambda item: not item[0].withholds)
        ]
    )


def _names(run: RunDescription) -> list[Cell]:
    return [cells.code(run.run_id), Cell(title(run), link=run_anchor(run))]


def _profiles(runs: Sequence[RunDescription], _: Translator) -> Table:
    """Returns the table of profiled runs. A run with neither a profile nor a latency is listed here too."""
    profiled = [run for run in runs if run.sources or run.cores or not run.measurement]
    rows: list[list[Content]] = [
        [
            *_names(run),
            kind_label(kind.name, _) if (kind := named_kind(run)) else None,
            cells.time(run.step_us),
            cells.count(run.kernel_count),
            cells.time(run.kernel_time_us),
            ai_cpu_count(run),
            cells.count(sum(problem.is_notable for problem in run.problems) or None),
        ]
        for run in profiled
    ]
    header = [
        _("Run"),
        _("Filed under"),
        _("Kind of step"),
        _("Step time"),
        _("Kernels"),
        summed(profiled, _),
        "AI_CPU",
        _("Problems"),
    ]
    return Table(header, rows, whole=True, widest=72)


def _clocks(runs: Sequence[RunDescription], _: Translator) -> Table:
    correct = {True: _("pass"), False: _("fail"), None: None}
    rows: list[list[Content]] = [
        [*_names(run), own.status, cells.time(own.steady_us), cells.ratio(own.speedup), correct[own.correct]]
        for run in runs
        if (own := run.measurement)
    ]
    header = [_("Run"), _("Filed under"), _("Status"), _("Steady state"), _("Speedup"), _("Correctness")]
    return Table(header, rows, whole=True, widest=72)
