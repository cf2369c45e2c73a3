"""Builds the matrix: every backend's cell of every case, against the baseline's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, SideCaveat
from tracepipe.analysis.compare.earlier import earlier_repeats
from tracepipe.analysis.compare.environment import affects_timing, environment_caveats, settings_of
from tracepipe.analysis.compare.judging import Earlier
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.matrix.cells import Grid, Place, arrange, measure_cells
from tracepipe.analysis.matrix.leads import depends_on_the_mix
from tracepipe.analysis.matrix.result import Cell, Fact, Matrix, MatrixRow, Note, Summary
from tracepipe.analysis.matrix.standings import by_device, by_latency, by_step, uncounted
from tracepipe.digest.loading import Digests, load_digests
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem, Ranking, worst_first
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection

MOST_FINDINGS = 5
# With this many units in a run, a slow first one cannot move their median.
_MANY_UNITS = 10
# These caveats are also put on the baseline's cell, so that one which all cells share needs no footnote.
_OF_BOTH_SIDES = (Comparing.TYPES_FROM_NAMES,)


def matrix(
    store: Catalog, selection: Selection, settings: Settings | None = None, *, baseline: str | None = None
) -> Matrix:
    """`baseline` defaults to `eager`, or else to the backend that was stored first."""
    settings, grid = settings or Settings(), arrange(selection, baseline)
    digests = load_digests(store, grid.all_runs, settings.scope)
    return matrix_of(digests, selection.name, grid, settings, partial(earlier_repeats, store))


def matrix_of(
    digests: Digests, selector: str, grid: Grid, settings: Settings, earlier: Earlier = lambda _: {}
) -> Matrix:
    names = {name for run in grid.all_runs for name in (run.filing.backend, run.filing.label)}
    if unknown := sorted(settings.iterations_by_name.keys() - names):
        raise TracepipeError(
            f"--iterations names {unknown[0]!r}, which is not in the matrix. Name some of: {listing(grid.backends, 12)}"
        )
    cells = measure_cells(digests, grid, settings)
    device, comparisons = by_device(digests, grid, cells, settings, earlier)
    latency = by_latency(grid, cells, settings)
    problems = _problems(grid, cells, comparisons)
    for place, standing in (*device.standings.items(), *latency.standings.items()):
        if standing.speedup is None and not any(
            problem.withholds for problem in (*problems[place], *problems[place[0], grid.backends[0]])
        ):
            problems[place].append(Ranking.NOT_COMPARABLE.problem(standing.reason))
        if standing.is_split:
            split = depends_on_the_mix(standing, grid.backends[0], place[1])
            problems[place].append(Ranking.SLOWER_KIND.problem(split))
    shared, notes = _notes(problems)
    numbers: dict[Place, list[int]] = defaultdict(list)
    for note in notes:
        for place in note.cells:
            numbers[place].append(note.number)
    for place, cell in cells.items():
        cells[place] = replace(
            _with_findings(cell, comparisons.get(place)),
            device=device.standings.get(place),
            latency=latency.standings.get(place),
            notes=tuple(numbers[place]),
        )
    rows = tuple(
        MatrixRow(
            case,
            tuple(cells[case, b] for b in grid.backends),
            device.leads.get(case),
            latency.leads.get(case),
        )
        for case in grid.cases
    )
    return Matrix(
        selector=selector,
        headline=_headline(grid, device.summary, latency.summary, cells),
        baseline=grid.backends[0],
        backends=grid.backends,
        settings=settings,
        device=device.summary,
        latency=latency.summary,
        rows=rows,
        caveats=(*grid.caveats, *shared),
        notes=notes,
        environment=_environment(grid),
    )


def _with_findings(cell: Cell, found: CaseComparison | None) -> Cell:
    if found is None or found.is_blocked:
        return cell
    return replace(
        cell,
        operators=tuple(row for row in found.explanation if row.notable)[:MOST_FINDINGS],
        step=by_step(found),
        fusions=found.fusions[:MOST_FINDINGS],
        fallbacks=found.fallbacks,
    )


def _problems(
    grid: Grid, cells: Mapping[Place, Cell], comparisons: Mapping[Place, CaseComparison]
) -> dict[Place, list[Problem]]:
    """Returns the problems of each cell that has a result."""
    baseline = grid.backends[0]
    problems: dict[Place, list[Problem]] = {p: [] for p, c in cells.items() if c.status in ("ok", "wrong")}
    for place, found in comparisons.items():
        for each in found.caveats:
            side, caveat = (each.side, each.own) if isinstance(each, SideCaveat) else (None, each)
            problems[(place[0], baseline) if side == "base" else place].append(_for_every_cell(caveat, grid))
            if caveat.code in _OF_BOTH_SIDES:
                problems[place[0], baseline].append(caveat)
        if (whole := by_step(found)) and whole.verdict == "slower" and found.verdict != "slower":
            changes = [
                kind.step_time.change
                for kind in found.deciding_kinds.values()
                if kind.step_time and kind.step_time.verdict == "slower"
            ]
            message = phrase(
                "Its kernels are not slower, but its step takes {times:.2f} times as long as the baseline's. "
                "--metric step ranks by that.",
                times=1 + max(changes, default=whole.change or 0),
            )
            problems[place].append(Ranking.SLOWER_STEP.problem(message))
    for place, listed in problems.items():
        cell, runs = cells[place], grid.runs[place]
        own = [p for run in runs for p in run.all_problems if p.is_passed_on]
        own += [p for p in (cell.bench.problems if cell.bench else ()) if p.code == Ranking.WITHIN_NOISE]
        if place not in comparisons and (base := grid.runs.get((place[0], baseline))) not in (None, runs):
            own += environment_caveats(list(filter(affects_timing, settings_of(base or (), runs))))
        said = {problem.code for problem in listed}
        listed += {problem.code: problem for problem in own if problem.code not in said}.values()
        listed += _unit_problems(cell, cells[place[0], baseline])
        # Two backends that --iterations does not name are compared as if it had not been given.
        listed[:] = [problem for problem in listed if problem.code != Comparing.UNUSED_ITERATIONS]
        if (cell.units or 0) >= _MANY_UNITS and cell.unit != "run":
            listed[:] = [problem for problem in listed if problem.code != Comparing.SLOW_FIRST_STEP]
    return problems


def _for_every_cell(caveat: Problem, grid: Grid) -> Problem:
    """Rewords a caveat without the cell's own figures, so that one footnote serves all the cells that have it."""
    message = caveat.message
    if caveat.code == Comparing.DIFFERENT_ITERATIONS and caveat.withholds:
        message = uncounted(grid)
    elif caveat.code == Comparing.DIFFERENT_ITERATIONS:
        message = phrase(
            "Its number of calls is a guess from its kernels. The verdict is the same per iteration and in "
            "total, but its size is uncertain until --iterations gives the calls."
        )
    elif caveat.code == Comparing.OVERLAPPING_KERNELS:
        message = phrase(
            "Its kernels overlap, so kernel time is above busy time. --metric busy compares that instead."
        )
    return Problem(caveat.code, caveat.severity, message)


def _unit_problems(cell: Cell, baseline: Cell) -> Iterator[Problem]:
    if cell.unit and baseline.unit and cell.unit != baseline.unit:
        message = phrase(
            "It is not measured like the baseline (per step, per iteration or per run). For its speedup, both "
            "are measured as this backend is."
        )
        yield Ranking.DIFFERENT_UNIT.problem(message)


def _notes(problems: Mapping[Place, Sequence[Problem]]) -> tuple[list[Problem], tuple[Note, ...]]:
    """Splits the problems into those that every cell has, and numbered footnotes for the rest."""
    places: dict[Problem, dict[Place, None]] = defaultdict(dict)
    for place, listed in problems.items():
        for problem in listed:
            places[problem][place] = None
    ordered = sorted(places, key=worst_first)
    shared = [problem for problem in ordered if len(places[problem]) == len(problems)]
    rest = enumerate((problem for problem in ordered if problem not in shared), 1)
    return shared, tuple(Note(p.code, p.severity, p.message, n, tuple(places[p])) for n, p in rest)


def _environment(grid: Grid) -> tuple[Fact, ...]:
    columns = []
    for backend in grid.backends:
        runs = [run for (_, name), repeats in grid.runs.items() if name == backend for run in repeats]
        columns.append({row.key: row.base for row in settings_of(runs, runs) if row.key != "backend"})
    facts = []
    for key in dict.fromkeys(key for column in columns for key in column):
        values = tuple(column.get(key) for column in columns)
        facts.append(Fact(key, values, len(set(values) - {None}) > 1))
    return tuple(sorted(facts, key=lambda fact: not fact.differs))


def _headline(
    grid: Grid, device: Summary | None, latency: Summary | None, cells: Mapping[Place, Cell]
) -> str:
    line: str = phrase("No backend has a result.")
    if device and latency:
        line = phrase(
            "By the clock: {clock} By the profile: {device}",
            clock=_in_a_sentence(latency, grid),
            device=_in_a_sentence(device, grid),
        )
    elif summary := device or latency:
        line = _in_a_sentence(summary, grid)
    splits = (
        depends_on_the_mix(c.device, grid.backends[0], c.backend)
        for c in cells.values()
        if c.device and c.device.is_split
    )
    if (split := next(splits, None)) and split not in line:
        line = phrase("{line} But {split}", line=line, split=split)
    if by_step := dict.fromkeys(cell.backend for cell in cells.values() if _is_slower_by_step_alone(cell)):
        line = phrase(
            "{line} But a step takes longer under {backends} than under {baseline}: --metric step ranks by that.",
            line=line,
            backends=listing(by_step),
            baseline=grid.backends[0],
        )
    if any(cell.device and cell.device.readings and not cell.device.speedup for cell in cells.values()):
        line = phrase("{first} {rest}", first=line, rest=uncounted(grid))
    if any(summary and summary.lead.winner and summary.lead.provisional for summary in (device, latency)):
        line = phrase("{line} This is provisional: some cells have one run.", line=line)
    if broken := sum(cell.status in ("failed", "wrong") for cell in cells.values()):
        return phrase("{line} Cells that failed or gave wrong output: {count}.", line=line, count=broken)
    return line


def _is_slower_by_step_alone(cell: Cell) -> bool:
    return bool(cell.step and cell.device and cell.step.verdict == "slower" != cell.device.verdict)


def _in_a_sentence(summary: Summary, grid: Grid) -> str:
    lead, baseline = summary.lead, grid.backends[0]
    line = lead.reason
    if lead.winner == baseline:
        line = phrase("{winner}, the baseline, is fastest.", winner=baseline)
    elif lead.winner:
        line = phrase(
            "{winner} is fastest, at {speedup:,.2f}x the speed of {baseline}.",
            winner=lead.winner,
            speedup=next(mean.speedup for mean in summary.means if mean.backend == lead.winner),
            baseline=baseline,
        )
    if lead.winner and len(summary.cases) == len(grid.cases) > 1:
        line = phrase("Averaged over all {cases} cases, {line}", cases=len(grid.cases), line=line)
    elif lead.winner and len(grid.cases) > 1:
        line = phrase(
            "Averaged over {common} of {cases} cases, {line}",
            common=len(summary.cases),
            cases=len(grid.cases),
            line=line,
        )
    return line
