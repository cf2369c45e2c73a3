"""Judges each checked call against eager's, and sums up whether the backend was right."""

from __future__ import annotations

import math
from typing import Any

from tracepipe.capture.bench.correctness import GRADIENT, Check
from tracepipe.capture.bench.runner import Observation
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing, Problem


class Referee:
    def __init__(self, rtol: float | None, atol: float | None) -> None:
        self._tolerances = rtol, atol
        self._checks: list[Check] = []
        self._faults: list[Problem] = []
        self._drew_random = False

    def judge(self, call: str, actual: Observation, expected: Observation) -> Check:
        check = Check(*self._tolerances)
        check.compare(actual.outputs, expected.outputs)
        gradients = {path for path in expected.state if path.endswith(GRADIENT)}
        paths = sorted(actual.written | expected.written | gradients, key=lambda p: (p not in gradients, p))
        check.compare(*({p: side.state[p] for p in paths if p in side.state} for side in (actual, expected)))
        self._drew_random |= expected.drew_random
        return self._keep(call, check)

    def raised(self, call: str, error: str) -> Check:
        check = Check(*self._tolerances)
        check.fail(phrase("it raised {error}", error=error))
        return self._keep(call, check)

    def verdict(self) -> dict[str, Any]:
        """The fields of a Measurement that concern correctness."""
        if not self._has_compared():
            return {}
        return {
            "correct": not self._faults,
            "max_abs_diff": finite(max(check.largest for check in self._checks)),
            "rtol": max(check.rtol for check in self._checks),
            "atol": max(check.atol for check in self._checks),
            "message": self._faults[0].message if self._faults else None,
        }

    def problems(self) -> list[Problem]:
        problems = self._faults[:1]
        if self._faults and self._drew_random:
            message = phrase(
                "The workload draws random numbers, which a compiler may draw differently. "
                "Turn dropout off, or set Inductor's fallback_random option."
            )
            problems.append(Capturing.RANDOM_WORKLOAD.problem(message))
        if not self._has_compared():
            message = phrase("The workload returns and changes nothing, so its correctness was not checked.")
            problems.append(Capturing.NOTHING_TO_CHECK.problem(message))
        if any(check.has_nan for check in self._checks):
            message = phrase("Eager's own result holds NaN, and a NaN in the same place counts as correct.")
            problems.append(Capturing.NAN_RESULT.problem(message))
        return problems

    def _has_compared(self) -> bool:
        return any(check.compared or check.fault for check in self._checks)

    def _keep(self, call: str, check: Check) -> Check:
        self._checks.append(check)
        if check.fault:
            message = phrase("{call} is wrong: {fault}.", call=call, fault=check.fault)
            self._faults.append(Capturing.WRONG_RESULT.problem(message))
        return check


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
