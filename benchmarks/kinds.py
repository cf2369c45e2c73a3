"""Error rates where steps are unlike, on simulated runs, through the product's own `compare_digests`.

python -m benchmarks.kinds [--trials N] [--timing]

Every run draws its own requests. `--timing` measures instead what steps of varying size cost to ingest and show.
"""

from __future__ import annotations

import argparse
import math
import resource
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple

from benchmarks import timing
from fixtures.execution import EPOCH_NS
from tracepipe.analysis.compare.compare import compare_digests
from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.figures.settings import Settings
from tracepipe.digest import model as m
from tracepipe.records import Capture, Filing, Run
from tracepipe.store.selectors import Selection

LAYERS = 8
SHORTEST, LONGEST = 128, 4096
# Of each operator from step to step, on top of the machine's noise from run to run.
JITTER = 0.02
BETWEEN_US = 400


@dataclass(frozen=True)
class Scenario:
    """A run has between half and one and a half times `prompts` of the rare steps, which are one in twenty."""

    prompts: int = 10
    noise: float = 0.01
    slowdown: float = 0.0
    # Else a training loop, whose rare step has an optimizer too, and whose sizes are not recorded.
    is_serving: bool = True


class Step(NamedTuple):
    kind: str
    tokens: int | None
    requests: int | None
    operators: dict[str, float]
    idle_us: float

    @property
    def us(self) -> float:
        return sum(self.operators.values())


def pass_us(tokens: int, requests: int) -> dict[str, float]:
    """By operator, in one layer. Matmuls are bound by their weights up to 256 tokens, and attention is quadratic."""
    attention = 25 + tokens**2 / 5000 if tokens > requests else 25 + 2 * requests
    return {
        "MatMulV2": 1.2 * max(256, tokens),
        "FusedInferAttentionScore": attention,
        "AddRmsNorm": 8 + tokens / 25,
        "SwiGlu": 5 + tokens / 30,
    }


def _prompt(draw: Random) -> int:
    return round(SHORTEST * math.pow(LONGEST / SHORTEST, draw.random()))


def _requests(scenario: Scenario, draw: Random) -> Iterator[tuple[str, int, int]]:
    """Each prompt is followed by 19 decodes on average, of a batch of 1 to 32 requests."""
    for _ in range(draw.randint(math.ceil(scenario.prompts / 2), scenario.prompts * 3 // 2)):
        yield "prefill", _prompt(draw), 1
        batch = draw.randint(1, 32)
        yield from [("decode", batch, batch)] * draw.randint(4, 34)


def _steps(scenario: Scenario, slowdown: float, draw: Random) -> Iterator[Step]:
    device, host = draw.gauss(1, scenario.noise), draw.gauss(1, scenario.noise)
    for kind, tokens, requests in _requests(scenario, draw):
        is_rare = kind == "prefill"
        nominal = pass_us(tokens, requests) if scenario.is_serving else pass_us(1024, 1)
        if is_rare and not scenario.is_serving:
            nominal["ApplyAdamW"] = 700
        pace = LAYERS * device * (1 + slowdown * is_rare)
        operators = {name: us * pace * draw.gauss(1, JITTER) for name, us in nominal.items()}
        idle_us = BETWEEN_US * host * draw.lognormvariate(0, 0.1)
        if scenario.is_serving:
            yield Step(kind, tokens, requests, operators, idle_us)
        else:
            yield Step("with ApplyAdamW" if is_rare else m.USUAL_KIND, None, None, operators, idle_us)


@cache
def _signature(operator: str, tokens: int | None) -> int:
    return zlib.crc32(f"{operator} {tokens}".encode())


def _cost(name: str, steps: Sequence[Step], per: float) -> m.Cost:
    """The sum of these steps over `per`."""
    kernels: dict[int, list[float]] = defaultdict(list)
    operators: dict[str, float] = defaultdict(float)
    for step in steps:
        for operator, us in step.operators.items():
            kernels[_signature(operator, step.tokens)].append(us)
            operators[operator] += us / per
    spent = tuple(m.Spent(key, LAYERS * len(own) / per, sum(own) / per) for key, own in kernels.items())
    us, idle_us = sum(operators.values()), sum(step.idle_us for step in steps) / per
    count = sum(each.calls for each in spent)
    figures = m.UnitFigures(count, us, us, us, 0, 0, 0, 0, us + idle_us)
    causes = (m.IdleCause(m.UNKNOWN, None, idle_us),)
    budget = m.Budget(
        None, None, us + idle_us, us, 0, 0, idle_us, name, "step", idle_causes=causes, gaps=count
    )
    return m.Cost(figures, spent, (), (m.RankCost(name, None, operators),), (budget,))


def _kind(name: str, steps: Sequence[Step]) -> m.StepKind:
    """Sizes are binned as `summary/steps` does."""
    bins = defaultdict(list)
    for step in steps:
        bins[round(math.log(step.tokens or 1) / 0.02), round(math.log(step.requests or 1) / 0.1)].append(step)
    sizes = tuple(
        m.Size(
            len(own),
            fmean(step.tokens or 0 for step in own),
            fmean(step.requests or 0 for step in own),
            None,
            _cost(name, own, len(own)),
        )
        for own in bins.values()
        if own[0].tokens
    )
    spread = pstdev(
        step.us / mean for own in bins.values() for mean in [fmean(s.us for s in own)] for step in own
    )
    return m.StepKind(_cost(name, steps, len(steps)), steps[0].kind, len(steps), sizes=sizes, spread=spread)


def _run(name: str, steps: Sequence[Step]) -> tuple[Run, m.Digest]:
    by_kind, times = defaultdict(list), defaultdict(list)
    for step in steps:
        by_kind[step.kind].append(step)
        for operator, us in step.operators.items():
            times[_signature(operator, step.tokens), operator].append(us)
    total_ns = round(1000 * sum(step.us for step in steps))
    digest = m.Digest(
        whole=_cost(name, steps, 1),
        kinds=tuple(
            _kind(name, own) for own in sorted(by_kind.values(), key=lambda own: -sum(s.us for s in own))
        ),
        units=m.RunUnits(
            "step", len(steps), len(steps), 1, total_ns, total_ns / len(steps), total_ns / len(steps)
        ),
        signatures=tuple(
            m.Signature(key, key, operator, operator, operator, "AI_CORE", LAYERS * len(own), sum(own))
            for (key, operator), own in times.items()
        ),
    )
    kernels = sum(signature.calls for signature in digest.signatures)
    capture = Capture(
        name, f"/synthetic/{name}", "kernel table", "kernel_details.csv", kernels, total_ns, tables={}
    )
    return Run(name, "2026-01-01T00:00:00+00:00", Filing(), (capture,), {}), digest


def comparisons(scenario: Scenario, trials: int, seed: int = 1) -> Iterator[CaseComparison]:
    """Each of three runs against three."""
    draw = Random(f"{seed} {scenario}")
    for _ in range(trials):
        sides = {
            side: [_run(f"{side}{n}", list(_steps(scenario, slowdown, draw))) for n in range(3)]
            for side, slowdown in (("base", 0), ("head", scenario.slowdown))
        }
        digests = {run.run_id: digest for runs in sides.values() for run, digest in runs}
        base, head = (Selection(side, tuple(run for run, _ in runs)) for side, runs in sides.items())
        yield compare_digests(digests, base, head, Settings()).cases[0]


def rates(scenario: Scenario, trials: int) -> tuple[float, float]:
    """How often either verdict, of kernel time or of the clock, is `slower`; and how often both are `unchanged`."""
    found = [
        {case.verdict, case.step_time and case.step_time.verdict} for case in comparisons(scenario, trials)
    ]
    return fmean("slower" in both for both in found), fmean(both == {"unchanged"} for both in found)


WORKLOADS = {
    "Serving, 5 to 15 prompts a run": Scenario(),
    "Serving, 15 to 45": Scenario(prompts=30),
    "Serving, 2 to 4": Scenario(prompts=3),
    "Training, 100 to 300 steps": Scenario(is_serving=False),
}


def _error_rates(trials: int) -> int:
    print("| Workload | Same code slower | Same code unchanged | 10% slowdown found |\n|---|--:|--:|--:|")
    print("| Target | at most 1.5% | at least 90% | at least 90% |")
    missed = 0
    for name, scenario in WORKLOADS.items():
        slower, unchanged = rates(scenario, trials)
        found, _ = rates(replace(scenario, slowdown=0.1), trials)
        cells = ((slower, slower > 0.015), (unchanged, unchanged < 0.9), (found, found < 0.9))
        print(f"| {name} |", *(f"{rate:.1%}{' MISSED' * miss} |" for rate, miss in cells), flush=True)
        missed += sum(miss for _, miss in cells)
    return missed


def _pass_rows(tokens: int, requests: int) -> list[tuple[str, float, str]]:
    """The type, the time and the input shapes of 200 kernels."""
    us, rows = pass_us(tokens, requests), f"{tokens},4096"
    keys = (
        f"{tokens},8,128;{tokens},8,128"
        if tokens > requests
        else f"900,128,1024;900,128,1024{';' * 12}{requests},64"
    )
    layer = [
        ("AddRmsNorm", f"{rows};{rows};4096"),
        ("MatMulV2", f"{rows};6144,4096"),
        ("FusedInferAttentionScore", f"{tokens},32,128;{keys}"),
        ("MatMulV2", f"{rows};24576,4096"),
        ("SwiGlu", f"{tokens},24576"),
        ("MatMulV2", f"{tokens},12288;4096,12288"),
    ]
    return [
        ("GatherV2", 10, f"32000,4096;{tokens};1"),
        *[(op_type, us[op_type], shapes) for op_type, shapes in layer] * 33,
        ("ArgMaxV2", 20, f"{requests},32000"),
    ]


def write_server(path: Path, sizes: Sequence[tuple[int, int]]) -> None:
    """A synthetic kernel table without step ids. Each pass is given by its tokens and its requests."""
    draw, ns = Random(1), EPOCH_NS
    path.parent.mkdir(parents=True)
    with path.open("w", encoding="utf-8") as file:
        file.write(
            "Device_id,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes\n"
        )
        for size in sizes:
            ns += 1000 * BETWEEN_US
            for op_type, nominal_us, shapes in _pass_rows(*size):
                us = nominal_us * draw.gauss(1, JITTER)
                file.write(
                    f'0,2,{op_type},{op_type},AI_CORE,{ns // 1000}.{ns % 1000:03},{us:.3f},"""{shapes}"""\n'
                )
                ns += round(1000 * us) + 1000


def _cpu_seconds(sizes: Sequence[tuple[int, int]]) -> float:
    with tempfile.TemporaryDirectory() as name:
        write_server(Path(name, "run", "kernel_details.csv"), sizes)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        for words in (("ingest", "run", "--label", "run"), ("show", "run")):
            timing.run([sys.executable, "-m", "tracepipe", *words, "--store", "store"], Path(name))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def varying_sizes(steps: int) -> list[tuple[int, int]]:
    """One step in five is a prefill of a length of its own, and a decode has 1 to 127 requests."""
    draw = Random(1)
    return [(draw.randint(1, SHORTEST - 1),) * 2 if n % 5 else (_prompt(draw), 1) for n in range(steps)]


def _timing() -> int:
    like, varying = _cpu_seconds([(16, 16)] * 5000), _cpu_seconds(varying_sizes(5000))
    print(
        f"A million kernels in 5,000 steps, CPU seconds to ingest and show: {like:.1f} for like steps, "
        f"{varying:.1f} for varying sizes. That is {varying / like:.2f} times, against a target of 1.2."
    )
    return varying > 1.2 * like


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--timing", action="store_true")
    options = parser.parse_args()
    return 1 if (_timing() if options.timing else _error_rates(options.trials)) else 0


if __name__ == "__main__":
    sys.exit(main())
