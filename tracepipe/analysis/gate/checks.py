"""Every check of the gate. To add one, write a function from `Inputs` to findings and list it here.

A check yields a finding for each thing that is wrong or unknown, then `passed(...)` if anything was in order.
A finding carries its own advice, except where evidence is missing: `advice.SUPPLY` has that for each check.
The policy's `require`, `fail_on` and waivers, and every output, follow from this list.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tracepipe.analysis.gate import correctness, coverage, kernels, provenance, timing
from tracepipe.analysis.gate.inputs import Inputs
from tracepipe.analysis.gate.result import Remark
from tracepipe.analysis.gate.step_time import step_time
from tracepipe.phrases import phrase


class Rule(NamedTuple):
    """One check. `subject` is its name in a sentence. With `blames_kernels`, a case that it flags has its kernels
    shown.
    """

    name: str
    subject: str
    title: str
    find: Callable[[Inputs], Iterable[Remark]]
    blames_kernels: bool = False


CHECKS = (
    Rule("comparable", phrase("comparability"), phrase("The runs are comparable"), provenance.comparable),
    Rule(
        "traceable", phrase("traceability"), phrase("The runs are traceable to commits"), provenance.traceable
    ),
    Rule("cases", phrase("cases"), phrase("No case went missing"), coverage.cases),
    Rule("repeats", phrase("repeats"), phrase("There are enough repeats"), coverage.repeats),
    Rule("kernel_time", phrase("kernel time"), phrase("Kernel time is not slower"), timing.kernel_time, True),
    Rule("step_time", phrase("step time"), phrase("A step is not slower by the clock"), step_time, True),
    Rule("latency", phrase("latency"), phrase("Compiled latency is not higher"), timing.latency, True),
    Rule("speedup", phrase("speedup"), phrase("Speedup is not lower"), timing.speedup, True),
    Rule("correctness", phrase("correctness"), phrase("Every case is correct"), correctness.results),
    Rule("tolerances", phrase("tolerances"), phrase("No tolerance was loosened"), correctness.tolerances),
    Rule("ai_cpu", phrase("AI_CPU fallbacks"), phrase("No new AI_CPU kernel"), kernels.ai_cpu, True),
    Rule("unit_tests", phrase("unit tests"), phrase("No unit test got worse"), correctness.unit_tests),
    Rule("fusions", phrase("fusions"), phrase("No fusion was lost"), kernels.fusions, True),
    Rule("kernel_count", phrase("kernel count"), phrase("No more kernels"), kernels.kernel_count, True),
    Rule("copies", phrase("copies"), phrase("No more copies"), kernels.copies),
    Rule(
        "synchronisations",
        phrase("synchronisations"),
        phrase("No more synchronisations"),
        kernels.synchronisations,
    ),
)
