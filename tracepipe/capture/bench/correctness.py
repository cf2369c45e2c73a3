"""Compares a call with eager's: its output, what it changed in place, and its gradients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from tracepipe.phrases import phrase, positional

# Used as both rtol and atol. assert_close's own are for one operator, and fail a correct transformer.
TOLERANCES = {"float64": 1e-7, "complex128": 1e-7, "float16": 1e-2, "bfloat16": 3e-2}
DEFAULT_TOLERANCE = 1e-4
GRADIENT = ".grad"


class Check:
    """The comparison of one call. `fault` is the first thing found wrong."""

    def __init__(self, rtol: float | None, atol: float | None) -> None:
        self._asked = rtol, atol
        self.compared = 0
        self.fault: str | None = None
        self.has_nan = False
        self.largest = 0.0
        self.rtol = self.atol = 0.0

    def fail(self, fault: str, *, difference: float = math.inf) -> None:
        self.fault = self.fault or fault
        self.largest = max(self.largest, difference)

    def compare(self, actual: Mapping[str, Any], expected: Mapping[str, Any]) -> None:
        for path in actual:
            if path not in expected:
                self.fail(phrase("eager has no {path}", path=path))
        for path, value in expected.items():
            self.compared += value is not None
            if path not in actual:
                self.fail(phrase("{path} is missing", path=path))
            elif isinstance(value, torch.Tensor) and isinstance(actual[path], torch.Tensor):
                self._tensors(path, actual[path], value, expected.get(path + GRADIENT))
            else:
                self._values(path, actual[path], value)

    def _values(self, path: str, actual: Any, expected: Any) -> None:
        if isinstance(actual, float) and isinstance(expected, float):
            # Mostly `loss.item()`, which has the precision of the tensor that it came from.
            pair = (torch.tensor(number, dtype=torch.float64) for number in (actual, expected))
            self._close(path, *pair, tolerance=DEFAULT_TOLERANCE)
        elif type(actual) is not type(expected) or actual != expected:
            self._differs(path, repr(actual)[:60], repr(expected)[:60])

    def _tensors(self, path: str, actual: Any, expected: Any, gradient: Any) -> None:
        if _form(actual) != _form(expected):
            self._differs(path, _form(actual), _form(expected))
            return
        actual, expected = _dense(actual), _dense(expected)
        tolerance = TOLERANCES.get(str(expected.dtype).removeprefix("torch."), DEFAULT_TOLERANCE)
        if path.endswith(GRADIENT) or isinstance(gradient, torch.Tensor):
            for side, tensor in (("eager", expected), (phrase("the backend"), actual)):
                if not tensor.isfinite().all():
                    self.fail(phrase("{path} is not finite under {side}", path=path, side=side))
        if isinstance(gradient, torch.Tensor) and gradient.shape == expected.shape:
            # Where a gradient is only rounding noise, Adam takes a whole step in the direction of its sign.
            moved = _dense(gradient).abs() > tolerance
            actual, expected = actual[moved], expected[moved]
        self._close(path, actual, expected, tolerance=tolerance)

    def _close(self, path: str, actual: Any, expected: Any, *, tolerance: float) -> None:
        rtol = atol = 0.0
        if expected.is_floating_point() or expected.is_complex():
            rtol, atol = (tolerance if asked is None else asked for asked in self._asked)
            self.has_nan |= bool(expected.isnan().any())
        self.rtol, self.atol = max(self.rtol, rtol), max(self.atol, atol)
        difference = _largest_difference(actual, expected)
        self.largest = max(self.largest, difference)
        try:
            torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
        except AssertionError:
            fault = phrase(
                "{path} differs from eager by up to {difference} (rtol {rtol:g}, atol {atol:g})",
                path=path,
                difference=positional(difference),
                rtol=rtol,
                atol=atol,
            )
            self.fail(fault, difference=difference)

    def _differs(self, path: str, actual: str, expected: str) -> None:
        self.fail(
            phrase(
                "{path} is {actual}, and eager's is {expected}", path=path, actual=actual, expected=expected
            )
        )


def _form(tensor: Any) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


def _dense(tensor: Any) -> Any:
    """The tensor as a dense one on the CPU, so that the device under test does not check its own result."""
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() == 1:
        return tensor.float()
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def _largest_difference(actual: Any, expected: Any) -> float:
    """The largest absolute difference. Matching NaNs and infinities are equal; one on only one side gives infinity."""
    unequal = (actual != expected) & ~(actual.isnan() & expected.isnan())
    if not unequal.any():
        return 0.0
    wide = torch.complex128 if expected.is_complex() else torch.float64
    largest = float((actual[unequal].to(wide) - expected[unequal].to(wide)).abs().max())
    return math.inf if math.isnan(largest) else largest
