"""Each run's figures per unit and in total, and the unit on which two sides can fairly be compared."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from tracepipe.analysis.figures.costs import average_step, mixed
from tracepipe.analysis.figures.settings import METRICS, Settings
from tracepipe.digest.loading import Digests
from tracepipe.digest.model import Budget, Cost, Digest, RunUnits, StepKind, UnitFigures
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.problems import Input
from tracepipe.records import Run

# The host is the bottleneck if the device is idle for more than this share of a step.
HOST_BOUND = 0.5


class Measured(Struct, frozen=True):
    """A run that has kernels to compare."""

    run: Run
    digest: Digest
    # The average step or iteration, of all kinds.
    average: Cost
    typical: UnitFigures
    total: UnitFigures
    shape: RunUnits

    @property
    def unit(self) -> str:
        return self.shape.unit_kind

    @property
    def units(self) -> int:
        return self.shape.units

    @property
    def parts(self) -> int:
        """Like `units`, but if only some devices have steps or iterations, the most that any device has."""
        return self.shape.most_units if self.unit == "run" else self.units

    @property
    def is_host_time(self) -> bool:
        return any(problem.code == Input.HOST_TIME for problem in self.run.all_problems)

    @property
    def per_part(self) -> UnitFigures:
        return _divided(self.total, self.parts) if self.unit == "run" else self.typical


class Basis(Struct, frozen=True):
    """The unit that a case is compared per. Unless `per_unit`, each side's total is divided by its divisor.

    `is_doubtful` if a unit may not be the same piece of work on both sides.
    """

    unit: str
    per_unit: bool
    divisors: tuple[int, int] = (1, 1)
    is_doubtful: bool = False

    @property
    def is_divided(self) -> bool:
        """Whether whole runs are divided by numbers of iterations that the user gave."""
        return self.unit == "iteration" and not self.per_unit

    def figures(self, run: Measured, side: int) -> UnitFigures:
        return run.typical if self.per_unit else _divided(run.total, self.divisors[side])

    def cost(self, run: Measured, side: int) -> Cost:
        return run.average if self.per_unit else mixed([(1 / self.divisors[side], run.digest.whole)])


def measure(run: Run, digests: Digests) -> Measured | None:
    """Returns the run's figures, or None if it has no kernels left to compare."""
    digest = digests.get(run.run_id)
    if not (digest and digest.units and digest.whole.figures and digest.kinds[0].cost.figures):
        return None
    average = average_step(digest.kinds)
    total, is_whole = digest.whole.figures, digest.units.unit_kind == "run"
    return Measured(
        run, digest, average, total if is_whole else average.figures or total, total, digest.units
    )


def time_of(kind: StepKind) -> float:
    """Returns the total time of all the kind's steps: step time or, without start times, kernel time."""
    figures = kind.cost.figures
    return kind.steps * (figures.step_us or figures.kernel_time_us) if figures else 0.0


def unknown_kind(name: str, known: Sequence[str]) -> TracepipeError:
    return TracepipeError(
        f"--step-kind {name!r} is not a kind of step in these runs. Name one of: "
        + listing(map(shlex.quote, dict.fromkeys(known)), 12)
    )


def usable(runs: Iterable[Run], digests: Digests, settings: Settings) -> list[Measured]:
    """Returns the runs that have a value for the chosen metric."""
    metric, found = METRICS[settings.metric], (measure(run, digests) for run in runs)
    return [run for run in found if run and getattr(run.typical, metric) and getattr(run.total, metric)]


def is_host_bound(budgets: Sequence[Budget], request_wait_us: float = 0) -> bool | None:
    """The one test of whether the host is the bottleneck: the devices wait for it for most of a step."""
    step_us = sum(budget.step_us - request_wait_us for budget in budgets)
    # The host is not to blame for work that it had launched already, nor for requests that have not come.
    idle_us = sum(budget.idle_us - budget.idle_of("queued") - request_wait_us for budget in budgets)
    return idle_us > HOST_BOUND * step_us if step_us else None


def _divided(figures: UnitFigures, by: float) -> UnitFigures:
    return figures if by == 1 else UnitFigures(*(us and us / by for us in astuple(figures)))


def choose_basis(runs: Sequence[Measured], settings: Settings) -> Basis:
    """Chooses the unit on which the runs can be compared. `runs` are the base's, followed by the head's."""
    if settings.iterations:
        return Basis("iteration", per_unit=False, divisors=settings.iterations)
    base, head = (settings.iterations_of(run.run.filing) for run in (runs[0], runs[-1]))
    if base or head:
        unnamed = [run for run in runs if not settings.iterations_of(run.run.filing)]
        found = _found_count(unnamed) if unnamed else 0
        is_guess = any(run.unit != "step" for run in unnamed)
        return Basis(
            "iteration", per_unit=False, divisors=(base or found, head or found), is_doubtful=is_guess
        )
    kinds = {run.unit for run in runs}
    if settings.unit in ("step", "iteration"):
        if lacking := next((run.run for run in runs if run.unit != settings.unit), None):
            lacks = "has no step ids" if settings.unit == "step" else "has no repeating iteration"
            raise TracepipeError(
                f"{lacking.captures[0].path}: {lacks}, so --unit {settings.unit} cannot be used. "
                "Say how many iterations ran with --iterations BASE,HEAD, or use --unit run."
            )
        return Basis(settings.unit, per_unit=True)
    if settings.unit == "run":
        return Basis("run", per_unit=False)
    if kinds == {"step"}:
        return Basis("step", per_unit=True)
    is_doubtful = len({run.parts for run in runs}) > 1
    if "run" in kinds:
        return Basis("run", per_unit=False, is_doubtful=is_doubtful)
    return Basis("iteration", per_unit=True, is_doubtful=is_doubtful)


def _found_count(runs: Sequence[Measured]) -> int:
    if len({run.parts for run in runs}) > 1:
        filing = runs[0].run.filing
        raise TracepipeError(
            f"The runs of {filing.backend or filing.label!r} seem to hold different numbers of iterations. "
            "Name it in --iterations too, or leave that option out."
        )
    return runs[0].parts
