"""What a user can choose about a comparison."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.stats.verdict import Thresholds
from tracepipe.digest.scope import Scope
from tracepipe.errors import TracepipeError
from tracepipe.records import Filing

# The field of `UnitFigures` that each metric compares.
METRICS = {"kernel": "kernel_time_us", "busy": "busy_time_us", "span": "span_us", "step": "step_us"}
UNITS = ("auto", "step", "iteration", "run")


class Settings(Struct, frozen=True):
    NOT_IN_JSON: ClassVar = ("fusion_patterns", "iterations_by_name")

    metric: str = "kernel"
    unit: str = "auto"
    # How many iterations the base and the head ran, if the user gave that instead of leaving it to be detected.
    iterations: tuple[int, int] | None = None
    skip_steps: int = 0
    exclude: tuple[str, ...] = ()
    keep_markers: bool = False
    thresholds: Thresholds = Thresholds()
    fusion_patterns: tuple[Path, ...] = ()
    # As `iterations`, by backend or label.
    iterations_by_name: Mapping[str, int] = {}
    module: str | None = None
    step_kind: str | None = None

    def __post_init__(self) -> None:
        if self.metric not in METRICS or self.unit not in UNITS:
            raise TracepipeError(
                f"The metric is one of {', '.join(METRICS)}, and the unit one of {', '.join(UNITS)}."
            )
        if self.module and self.metric != "kernel":
            raise TracepipeError(
                f"A part of the model has no elapsed time of its own. Drop --module or --metric {self.metric}."
            )
        if self.step_kind and (
            self.iterations or self.iterations_by_name or self.unit in ("iteration", "run")
        ):
            raise TracepipeError(
                "--step-kind chooses among steps, so it goes with neither --iterations nor this --unit."
            )
        if (self.iterations or self.iterations_by_name) and (self.unit in ("step", "run") or self.skip_steps):
            raise TracepipeError(
                "--iterations divides the whole run, so it goes with neither --unit nor --skip-steps."
            )

    def with_options(self, **options: Any) -> Settings:
        """Keywords are named after the command line's flags, so the thresholds are among them."""
        limits = {name: options.pop(name) for name in ("threshold", "margin", "noise") if name in options}
        if isinstance(options.get("iterations"), Mapping):
            options |= {"iterations": None, "iterations_by_name": options["iterations"]}
        return replace(self, thresholds=replace(self.thresholds, **limits), **options)

    def iterations_of(self, filing: Filing) -> int | None:
        counts = self.iterations_by_name
        return counts.get(filing.backend or "") or counts.get(filing.label or "")

    @property
    def scope(self) -> Scope:
        ignore_steps = self.unit == "iteration"
        return Scope(
            self.skip_steps, self.exclude, self.keep_markers, ignore_steps, self.module, self.fusion_patterns
        )
