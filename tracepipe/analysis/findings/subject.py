"""The input that every rule is given, and helpers that several rules use."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from tracepipe.analysis.figures.operator_loop import looped_kernels
from tracepipe.analysis.findings.attention import EagerRank, eager_ranks, growing_caches
from tracepipe.analysis.findings.groups import stages_of
from tracepipe.analysis.fusion.ranks import Search, search
from tracepipe.analysis.replay.replay import Replay
from tracepipe.analysis.roofline.chips import chip_of
from tracepipe.analysis.roofline.operations import Operation, operations_of
from tracepipe.analysis.roofline.tensors import Concatenation
from tracepipe.analysis.roofline.work import is_cube_kernel
from tracepipe.digest.clues import RankTime
from tracepipe.digest.model import Budget, Digest, StepKind
from tracepipe.operators.patterns import load_patterns
from tracepipe.phrases import phrase
from tracepipe.records import Run

# A finding that could save a smaller share of the step than this is listed as minor.
LEAST_SHARE = 0.01


class Subject:
    """What a rule examines: one kind of step of one run.

    `clues` holds the rows of the queries in `queries/findings/`. If the run has no start times, `step_us` is the
    average device's kernel time.
    """

    def __init__(
        self,
        run: Run,
        digest: Digest,
        kind: StepKind,
        chip: str | None = None,
        fusion_patterns: Sequence[Path] = (),
    ) -> None:
        self.run, self.digest, self.kind = run, digest, kind
        # One for each device, or none at all if the run has no start times.
        self.budgets = self.kind.cost.budgets
        self.clues = self.kind.clues
        figures = kind.cost.figures
        kernel_us = figures.kernel_time_us / digest.units.devices if figures and digest.units else 0
        self.step_us = max((budget.step_us for budget in self.budgets), default=kernel_us)
        self.looped = looped_kernels(digest)
        # In a loop over one operator the gaps are the loop's, so a saving is measured against the kernels.
        self._worth_us = min(kernel_us, self.step_us) if self.looped else self.step_us
        self.chip = chip_of(run.environment, chip)
        self.patterns = load_patterns(fusion_patterns)

    @functools.cached_property
    def operations(self) -> list[Operation]:
        return operations_of(self.clues.operations)

    @functools.cached_property
    def stages(self) -> tuple[tuple[int, ...], ...]:
        """The ranks of each pipeline stage, in order. Empty if no pipeline is known."""
        return stages_of(self.digest)

    @property
    def knows_cube_work(self) -> bool:
        """Whether `operations` holds nearly all of the step's matmuls, convolutions and attention."""
        modelled = {each.timed.operator for each in self.operations if each.work.family != "vector"}
        kernels = {kernel.signature: kernel for kernel in self.digest.signatures}
        known_us = unknown_us = 0.0
        for spent in self.kind.cost.kernels:
            if not (kernel := kernels.get(spent.signature)):
                continue
            if (
                kernel.input_shapes
                and (kernel.launch_op if kernel.core == "GPU" else kernel.op_type) in modelled
            ):
                known_us += spent.us
            elif is_cube_kernel(kernel.op_type, kernel.core):
                unknown_us += spent.us
        return not self.clues.shapeless and unknown_us <= 0.02 * known_us

    @functools.cached_property
    def replay(self) -> Replay:
        return Replay(self.kind, self.step_us, self.digest.units.devices if self.digest.units else 1)

    @functools.cached_property
    def searches(self) -> list[Search]:
        return search(self.digest, self.kind, self.patterns)

    @functools.cached_property
    def eager_ranks(self) -> list[EagerRank]:
        return eager_ranks(self.digest, self.kind)

    @functools.cached_property
    def growing_caches(self) -> dict[int, Concatenation]:
        return growing_caches(self.digest)

    @property
    def searches_outside_attention(self) -> list[Search]:
        """Like `searches`, but without the kernels that `eager_attention` and `cache_concat` report."""
        scored = {k.signature for rank in self.eager_ranks for each in rank.attentions for k in each.between}
        if not (left_out := scored | self.growing_caches.keys()):
            return self.searches
        return search(self.digest, self.kind, self.patterns, left_out)

    @property
    def unit(self) -> str:
        if self.budgets:
            return self.budgets[0].unit_kind
        return self.digest.units.unit_kind if self.digest.units else "run"

    @property
    def per(self) -> str:
        """What a finding's times are per, as in `3 ms a step`."""
        words = {"step": phrase("a step"), "iteration": phrase("an iteration")}
        return words.get(self.unit, phrase("in the run"))

    @property
    def platform(self) -> str:
        """npu, gpu or cpu."""
        environment = self.run.environment
        if environment.get("profiler") != "torch":
            return "npu"
        return "cpu" if environment.get("chip") == "CPU" else "gpu"

    @property
    def communicates_by_hccl(self) -> bool:
        return self.platform == "npu" and any(budget.collectives for budget in self.budgets)

    @property
    def is_server(self) -> bool:
        """Whether the run has an inference server's ranges, or passes with an attention kernel that only inference
        uses.
        """
        return bool(self.digest.between_passes)

    @property
    def has_graph(self) -> bool:
        return bool(self.digest.replays)

    def matters(self, saving_us: float) -> bool:
        return saving_us >= LEAST_SHARE * self._worth_us


def sharing(savings: Iterable[tuple[int | None, float]]) -> tuple[int, ...]:
    """The ranks that share a finding: those where it costs at least half of what it costs the worst."""
    savings = list(savings)
    most = max((us for _, us in savings), default=0)
    return tuple(sorted({rank for rank, us in savings if rank is not None and us >= most / 2}))


def ranks_sharing(times: Sequence[RankTime]) -> tuple[int, ...]:
    return sharing((time.rank, time.us) for time in times)


def rank_of(budget: Budget) -> int | None:
    """Returns the rank, or the device's number if there is none, as in msprof's captures."""
    return budget.device if budget.rank is None else budget.rank


def launched_by(launch_op: str | None, source_line: str | None) -> tuple[str, ...]:
    """Evidence of where a kernel comes from, if the capture has any."""
    site = ", ".join(filter(None, (launch_op, source_line)))
    return (phrase("Launched by {site}.", site=site),) if site else ()


def is_ascend(core: str) -> bool:
    return core not in ("GPU", "CPU")
