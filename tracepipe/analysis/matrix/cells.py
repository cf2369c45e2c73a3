"""Sorts runs into the matrix's cells, and gives each cell its own figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.compare.sample import Side, repeats_of, sample_of
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.units import Basis, Measured, choose_basis, usable
from tracepipe.analysis.matrix.bench import summarise
from tracepipe.analysis.matrix.result import Cell, CoreShare
from tracepipe.analysis.repeats import refuse_mixture, repeats_by
from tracepipe.digest.loading import Digests
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Ranking
from tracepipe.records import Run
from tracepipe.store.selectors import Selection

# A case and a backend.
Place = tuple[str, str]
DEFAULT_BASELINE = "eager"


class Grid(Struct, frozen=True):
    """`backends` start with the baseline."""

    cases: tuple[str, ...]
    backends: tuple[str, ...]
    runs: Mapping[Place, tuple[Run, ...]]
    caveats: tuple[Problem, ...]

    @property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]


def arrange(selection: Selection, baseline: str | None) -> Grid:
    runs = [run for run in selection.runs if run.captures or run.measurement]
    caveats = []
    column = "backend"
    if any(run.filing.backend for run in runs):
        if unfiled := sum(not run.filing.backend for run in runs):
            message = phrase("{count} of the runs had no backend, and were left out.", count=unfiled)
            caveats.append(Ranking.NO_BACKEND.problem(message))
    elif len({run.filing.label for run in runs}) > 1:
        column = "label"
        message = phrase("No run has a backend, so the columns are labels.")
        caveats.append(Ranking.LABELS_AS_BACKENDS.problem(message))
    else:
        raise TracepipeError(
            f"There is no backend among {selection.name!r}, so there is no matrix. Use `tracepipe bench`, "
            "or ingest with --backend NAME or --pattern '{backend}_{case}'."
        )
    cells = repeats_by(
        (run for run in runs if getattr(run.filing, column)),
        lambda run: (run.case, getattr(run.filing, column)),
    )
    for (case, name), repeats in cells.items():
        refuse_mixture(selection.name, f"{case} [{name}]", [run.filing for run in repeats])
    cases, backends = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    if baseline is None:
        baseline = DEFAULT_BASELINE if DEFAULT_BASELINE in backends else backends[0]
    elif baseline not in backends:
        raise TracepipeError(
            f"--baseline {baseline!r} is not among {selection.name!r}. Name one of: {listing(backends, 12)}"
        )
    backends.sort(key=lambda name: name != baseline)
    return Grid(tuple(cases), tuple(backends), cells, tuple(caveats))


def measure_cells(digests: Digests, grid: Grid, settings: Settings) -> dict[Place, Cell]:
    """Returns every cell with its own figures, not yet ranked.

    A cell's unit and mix of steps are those on which it will be compared with the baseline.
    """
    cells, measured = {}, {}
    for place in ((case, backend) for case in grid.cases for backend in grid.backends):
        runs = grid.runs.get(place, ())
        found = usable(runs, digests, settings)
        cells[place] = _outcome(place[1], runs, found)
        if found and cells[place].status in ("ok", "wrong"):
            measured[place] = found
    for place, found in measured.items():
        index, basis = int(place[1] != grid.backends[0]), _basis(place, grid, measured, settings)
        base = measured.get((place[0], grid.backends[0]), found)
        if basis.unit == "step" and (sample := sample_of(Pair(place[0], (), ()), base, found, settings)):
            side = sample.sides[index]
        else:
            costs = [basis.cost(run, index) for run in found]
            side = Side(index, repeats_of(found, costs, (), basis, index, settings))
        cells[place] = _with_figures(cells[place], side, basis)
    return cells


def _outcome(backend: str, runs: Sequence[Run], measured: Sequence[Measured]) -> Cell:
    if not runs:
        return Cell(backend, "missing", phrase("There is no run of this case."))
    bench = summarise(runs, {run.run.run_id: run.digest for run in measured})
    cell = Cell(backend, "ok", bench=bench, run_ids=tuple(run.run_id for run in runs))
    if bench and bench.status != "ok":
        return replace(cell, status=bench.status, message=bench.message)
    if bench and bench.correct is False:
        return replace(cell, status="wrong", message=phrase("Its output differs from eager's."))
    if not measured and not (bench and bench.steady_us):
        message = phrase("Its runs have nothing to compare. Check --metric, --skip-steps and --exclude.")
        return replace(cell, status="empty", message=message)
    return cell


def _basis(place: Place, grid: Grid, measured: Mapping[Place, list[Measured]], settings: Settings) -> Basis:
    case, backend = place
    base = measured.get((case, grid.backends[0]), [])
    if backend != grid.backends[0]:
        return choose_basis([*base, *measured[place]], settings)
    others = [measured[case, other] for other in grid.backends[1:] if (case, other) in measured]
    bases = [choose_basis([*base, *runs], settings) for runs in others]
    return bases[0] if len({basis.unit for basis in bases}) == 1 else choose_basis(base, settings)


def _with_figures(cell: Cell, side: Side, basis: Basis) -> Cell:
    figures = [repeat.figures for repeat in side.repeats]
    busy = [run.busy_time_us for run in figures if run.busy_time_us is not None]
    steps = [run.step_us for run in figures if run.step_us is not None]
    work = list(side.average())
    time_us, calls = sum(each.us for each in work), sum(each.calls for each in work)
    cores = []
    for core in {each.kernel.core for each in work if each.us}:
        own = [each for each in work if each.kernel.core == core]
        us = sum(each.us for each in own)
        cores.append(CoreShare(core, us, sum(each.calls for each in own), us / time_us))
    return replace(
        cell,
        unit=basis.unit,
        units=median(repeat.units for repeat in side.repeats),
        values=tuple(side.values),
        time_us=median(side.values),
        kernel_time_us=median(run.kernel_time_us for run in figures),
        busy_time_us=median(busy) if busy else None,
        # The steps of `bench` are slowed by the profiler, and hold its pauses.
        step_us=median(steps) if steps and not cell.bench else None,
        kernel_count=median(run.kernel_count for run in figures),
        cores=tuple(sorted(cores, key=lambda core: (-core.time_us, core.core))),
        fused_time_share=sum(each.us for each in work if each.kernel.is_fused) / time_us if time_us else None,
        fused_count_share=sum(each.calls for each in work if each.kernel.is_fused) / calls
        if time_us
        else None,
    )
