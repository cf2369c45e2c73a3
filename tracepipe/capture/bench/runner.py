"""One copy of the workload, eager or compiled: calls it, times it, and says what a call left behind."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from typing import Any

import torch
from msgspec import Struct

from tracepipe.capture.bench.correctness import GRADIENT
from tracepipe.capture.bench.leaves import leaves, tensors
from tracepipe.capture.bench.workload import Instance, seed


class Observation(Struct, frozen=True):
    """One call's outputs and the state after it, by path. `state` leaves out weights that the call did not train."""

    outputs: dict[str, Any]
    state: dict[str, Any]
    written: set[str]
    drew_random: bool
    elapsed_us: float


class Runner:
    def __init__(self, instance: Instance, device: str) -> None:
        self.instance = instance
        self.function = instance.function
        self.synchronize: Callable[[], None] = (
            _nothing if device == "cpu" else getattr(torch, device).synchronize
        )
        self._device = device
        self._inputs = self._inputs_of(instance.args)
        self._pristine = {path: tensor.detach().clone() for path, tensor in self._inputs.items()}
        self.overwritten: Collection[str] = ()

    def call(self, args: tuple[Any, ...]) -> tuple[Any, float]:
        """The output, and the microseconds from an idle device to an idle device."""
        self.synchronize()
        start = time.perf_counter_ns()
        output = self.function(*args)
        self.synchronize()
        return output, (time.perf_counter_ns() - start) / 1000

    def time_calls(self, count: int) -> list[float]:
        times = []
        for _ in range(count):
            self.restore_inputs()
            times.append(self.call(self.instance.args)[1])
        return times

    def restore_inputs(self) -> None:
        """Restores the inputs that a call overwrites, or an in-place workload would soon be timed on infinities."""
        for path in self.overwritten:
            if path in self._inputs:
                _overwrite(self._inputs[path], self._pristine[path])

    def state(self, args: tuple[Any, ...]) -> dict[str, Any]:
        """Every tensor that the callable or its arguments hold, with its gradient."""
        home = self.instance.module
        held = {**tensors(args, "args", home), **tensors(self.instance.function, "callable", home)}
        first_paths = {id(tensor): path for path, tensor in reversed(held.items())}
        held = {path: tensor for path, tensor in held.items() if first_paths[id(tensor)] == path}
        gradients = {path + GRADIENT: t.grad for path, t in held.items() if t.is_leaf and t.grad is not None}
        return held | gradients

    def adopt_state(self, other: Runner) -> None:
        """Copies the other runner's tensors. Training magnifies rounding, so later calls are compared from
        equal weights.
        """
        theirs = other.state(other.instance.args)
        for path, tensor in self.state(self.instance.args).items():
            if path in theirs and not _equal(tensor, theirs[path]):
                _overwrite(tensor, theirs[path])

    def observe(self, args: tuple[Any, ...]) -> Observation:
        """Makes one seeded call, and copies its results at once: a replayed graph overwrites them on its next call."""
        before = {path: (tensor, _version(tensor)) for path, tensor in self.state(args).items()}
        seed()
        seeded = self._random_state()
        output, elapsed_us = self.call(args)
        outputs = {path: _copy(leaf) for path, leaf in leaves(output, "output", self.instance.module).items()}
        state = self.state(args)
        written = {
            path
            for path, tensor in state.items()
            if path not in before or before[path][0] is not tensor or before[path][1] != _version(tensor)
        }
        if args is self.instance.args:
            # A custom kernel writes without telling autograd.
            written |= {p for p, t in self._inputs.items() if p in state and not _equal(t, self._pristine[p])}
        copies = {
            path: _copy(tensor)
            for path, tensor in state.items()
            if path in written or path + GRADIENT in state or not isinstance(tensor, torch.nn.Parameter)
        }
        drew_random = not torch.equal(seeded, self._random_state())
        return Observation(outputs, copies, written, drew_random, elapsed_us)

    def _random_state(self) -> Any:
        return (torch if self._device == "cpu" else getattr(torch, self._device)).get_rng_state()

    def _inputs_of(self, args: tuple[Any, ...]) -> dict[str, Any]:
        """The input tensors among the arguments. Modules, parameters and optimizers are state, and are left out."""
        given = [None if isinstance(arg, (torch.nn.Module, torch.optim.Optimizer)) else arg for arg in args]
        found = tensors(given, "args", self.instance.module)
        return {path: tensor for path, tensor in found.items() if not isinstance(tensor, torch.nn.Parameter)}


def _nothing() -> None:
    """A call on the CPU has finished when it returns."""


def _copy(leaf: Any) -> Any:
    return leaf.detach().to("cpu", copy=True) if isinstance(leaf, torch.Tensor) else leaf


def _version(tensor: Any) -> object:
    """A value that changes when the tensor is written. An inference tensor has no version, so it always differs."""
    return object() if tensor.is_inference() else tensor._version


def _equal(one: Any, other: Any) -> bool:
    if one.layout != torch.strided or one.is_meta:
        return True
    if one is other or (one.dtype, one.shape, one.device) != (other.dtype, other.shape, other.device):
        return one is other
    return bool(torch.equal(one, other) or ((one == other) | (one.isnan() & other.isnan())).all())


def _overwrite(tensor: Any, source: Any) -> None:
    # A broadcast view cannot be written to.
    if tensor.shape == source.shape and all(
        s or n < 2 for s, n in zip(tensor.stride(), tensor.shape, strict=True)
    ):
        with torch.inference_mode(tensor.is_inference()), torch.no_grad():
            tensor.copy_(source)
