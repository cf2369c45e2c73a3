"""Synthetic profiles of any size for the benchmarks. No figure here was measured on hardware.

Kernels come from `fixtures`; Arrow jitters and formats the rows, a batch of whole steps at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fixtures import kernel_table, layers, metadata, summaries, writers
from fixtures.archives import small_case
from fixtures.execution import DAY, EPOCH_NS, FIRST_STEP, MINUTE, TICK_NS, bell, made_up_hash
from fixtures.kernels import (
    COMMUNICATION,
    CUBE_CORES,
    MEGAHERTZ,
    Kernel,
    Tensor,
    attention,
    collective,
    library,
    matmul,
    vector,
)

STEP_KERNELS = 2500
SLOWED_TYPE = "MatMulV3"
STRAGGLER_SLOWDOWN = 0.2
SERVED_LAYERS = 15
SERVED_CYCLE = 500

BATCH_ROWS = 50_000
_Column = Any  # An Arrow array, or a string that every row shares.


@dataclass(frozen=True)
class Written:
    """A capture and its exact totals, collectives apart, against which to check whoever reads it."""

    folder: Path
    kernels: int
    kernel_time_ns: int


def large_capture(
    folder: Path,
    kernels: int,
    seed: int,
    slower: float = 0.0,
    distinct_names: int | None = None,
    steps: bool = True,
) -> Written:
    """Write a Level1 capture of exactly `kernels` rows into `folder`, itself the `*_ascend_pt` folder.

    `slower` lengthens every SLOWED_TYPE kernel by that fraction. `distinct_names` gives the kernels that
    many names. The last step is cut short unless STEP_KERNELS divides `kernels`. Each seed has its own day.
    """
    step = [
        k.scaled(1 + slower) if k.op_type == SLOWED_TYPE else k for k in _model(min(kernels, STEP_KERNELS))
    ]
    rows = _Rows(step, Random(f"large {seed}"), _start_ns(seed), distinct_names=distinct_names)
    return _capture(Path(folder), rows, kernels, steps=steps)


def many_ranks(
    folder: Path, ranks: int, kernels: int, seed: int, straggler: int | None = None
) -> list[Written]:
    """Write one run as `rank<n>_ascend_pt` folders, each with `kernels` kernels and an all-reduce a step.

    The straggler's kernels are longer by STRAGGLER_SLOWDOWN, and the other ranks' collectives wait for it.
    """
    model = _model(min(kernels, STEP_KERNELS))
    lag_us = STRAGGLER_SLOWDOWN * math.fsum(kernel.us for kernel in model)
    written = []
    for rank in range(ranks):
        step = [kernel.scaled(1 + STRAGGLER_SLOWDOWN) for kernel in model] if rank == straggler else model
        step = [*step, collective(400 + (0 if straggler in (None, rank) else lag_us))]
        rows = _Rows(step, Random(f"rank {seed} {rank}"), _start_ns(seed), device=rank % 8)
        capture = Path(folder) / f"rank{rank}_ascend_pt"
        written.append(_capture(capture, rows, kernels + kernels // len(model), rank=rank, world_size=ranks))
    return written


def served_ranks(folder: Path, ranks: int, steps: int, seed: int) -> list[Written]:
    """Write a tensor-parallel server as vllm-ascend profiles it: Level1, no step ids, 199 rows a step.

    One step in twenty is a prefill, and the others decode 1 to 64 requests. The sizes recur after SERVED_CYCLE
    steps. Every rank has the same durations, so that their collectives end together. The timeline is empty.
    """
    random, requests = Random(f"served {seed}"), 16
    cycle: list[Kernel] = []
    for index in range(min(steps, SERVED_CYCLE)):
        requests = min(64, max(1, requests + random.choice((-1, 0, 0, 1))))
        cycle += _served_pass(requests) if index % 20 else _served_pass(1, random.randrange(128, 4096))
    written = []
    for rank in range(ranks):
        rows = _Rows(cycle, Random(f"served {seed}"), _start_ns(seed) + rank * TICK_NS, device=rank % 8)
        capture = Path(folder) / f"dp0_pp0_tp{rank}_rank{rank}_{4000 + rank}_20260101120000000_ascend_pt"
        row_count = steps * len(_served_pass(1))
        written.append(_capture(capture, rows, row_count, steps=False, rank=rank, world_size=ranks))
    return written


def _served_pass(requests: int, prompt: int = 0) -> list[Kernel]:
    """A prefill attends to its own keys. A decode has the whole cache, and a block table as its fifteenth input."""
    x, cache = Tensor((prompt or requests, 4096)), Tensor((2048, 128, 128))
    query, key, narrow = Tensor((x.shape[0], 4, 128)), Tensor((x.shape[0], 1, 128)), x.last(512)
    keys = (key, key) if prompt else (cache, cache, *[x.scalar] * 11, Tensor((requests, 64), "INT32"))
    fused = "FusedInferAttentionScore"
    norm = library("AddRmsNorm", "npu::npu_add_rms_norm", x, x, Tensor(x.shape[-1:]))
    packed, up, reduce = matmul(x, 768), matmul(x, 3072), collective(15 + x.size / 1e5)
    layer = [
        norm,
        packed,
        vector("SplitVD", "aten::split_with_sizes_copy", packed.out, out=(query, key, key)),
        library("RotaryPositionEmbedding", "npu::npu_rotary_mul", query, key),
        library("ReshapeAndCacheNdKernel", "atb::_npu_reshape_and_cache", key, key),
        replace(attention(narrow), name=fused, op_type=fused, inputs=(query, *keys), outputs=(query,)),
        *(matmul(narrow, 4096), reduce, norm),
        *(up, *layers.swiglu(up.out), matmul(x.last(1536), 4096), reduce),
    ]
    ids = Tensor(x.shape[:1], "INT32")
    embedding = vector(
        "GatherV2", "aten::embedding", Tensor((19_000, 4096)), ids, ids.scalar, out=x, api="Embedding"
    )
    logits = matmul(Tensor((requests, 4096)), 19_000)
    sampler = vector("ArgMaxV2", "aten::argmax", logits.out, out=Tensor((requests,), "INT32"))
    return [replace(embedding, us=norm.us), *layer * SERVED_LAYERS, norm, logits, sampler]


def tiny_captures(folder: Path, cases: int, repeats: int, seed: int) -> list[Path]:
    """Write `<case>/*_ascend_pt`, 20 to 45 kernels each. Seeds differ in noise, day and commit only."""
    filing = {"commit": made_up_hash(f"tiny {seed}")}
    captures = []
    for index in range(cases):
        case, step = small_case(index)
        start_ns = _start_ns(seed) + index * repeats * MINUTE
        captures += writers.repeats(
            Path(folder) / case, step, f"{seed} {case}", count=repeats, start_ns=start_ns, filing=filing
        )
    return captures


def _start_ns(seed: int) -> int:
    return EPOCH_NS + seed % 10_000 * DAY


def _model(kernels: int) -> list[Kernel]:
    """One step: transformer blocks of several sizes and variants. It is the same for every seed."""
    step: list[Kernel] = []
    for layer in count():
        x = Tensor(((4096, 2048, 1024, 32)[layer % 4], 1024))
        step += layers.block(x, fused_norm=layer % 3 == 0, fused_swiglu=layer % 5 != 0)
        step += layers.masked_softmax(Tensor((1, 16, x.shape[0], 128)))
        step += layers.optimizer_update(Tensor((3072 // (1 + layer % 4), 1024), "FLOAT"))
        if len(step) >= kernels:
            break
    return [_as_in_training(kernel) for kernel in step[:kernels]]


def _as_in_training(kernel: Kernel) -> Kernel:
    """Add batch dimensions and absent optional inputs, which give real rows their length."""

    def batched(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(Tensor((1, 1, *t.shape), t.dtype) if len(t.shape) == 2 else t for t in tensors)

    absent = {"FlashAttentionScore": 15, "RotaryPositionEmbedding": 4, "MatMulV3": 2}.get(kernel.op_type, 0)
    inputs = batched(kernel.inputs) + (kernel.out.scalar,) * absent
    return replace(kernel, inputs=inputs, outputs=batched(kernel.outputs))


def _capture(
    folder: Path,
    rows: _Rows,
    row_count: int,
    *,
    steps: bool = True,
    rank: int | None = None,
    world_size: int | None = None,
) -> Written:
    headers = kernel_table.LEVEL1 if steps else kernel_table.LEVEL1[1:]
    output = folder / writers.OUTPUT
    writers.write(output / "trace_view.json", "[]")
    with (output / "kernel_details.csv").open("wb") as file:
        file.write(",".join(headers).encode() + b"\n")
        for columns in rows.batches(row_count):
            cells = [columns[header] for header in headers]
            lines = _join(*cells[:-1], _join(cells[-1], "\n"), separator=",")
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
    writers.write(output / "op_statistic.csv", summaries.op_statistic(rows.tallies, rows.device, "\n"))
    info = metadata.profiler_info(
        rows.clock_ns, steps=-(-row_count // len(rows.step)) if steps else 0, rank=rank
    )
    writers.write(folder / ("profiler_info.json" if rank is None else f"profiler_info_{rank}.json"), info)
    writers.write(folder / "profiler_metadata.json", metadata.profiler_metadata(rank, world_size))
    tallies = rows.tallies.values()
    return Written(folder, sum(tally.calls for tally in tallies), sum(tally.total_ns for tally in tallies))


class _Rows:
    """Launches of a step, over and over, as columns of text.

    The spread follows repeats of one kernel in a real training step: the computing pipe's time is constant,
    durations vary by about 2% (cube) to 10% (vector), the other pipes by more, and waits over four decades.
    """

    def __init__(
        self,
        step: Sequence[Kernel],
        random: Random,
        start_ns: int,
        *,
        device: int = 0,
        distinct_names: int | None = None,
    ) -> None:
        self.step, self.device, self.clock_ns = step, device, start_ns
        self.tallies: dict[tuple[str, str], summaries.Tally] = {}
        self._random, self._distinct_names = random, distinct_names
        self._last_collective = FIRST_STEP - 1
        self._speed = 1 + 0.005 * bell(random)
        distinct = {kernel: index for index, kernel in enumerate(dict.fromkeys(step))}
        self._places = pa.array([distinct[kernel] for kernel in step])
        self._kernels = pa.Table.from_pylist([_describe(kernel) for kernel in distinct])

    def batches(self, row_count: int) -> Iterator[dict[str, _Column]]:
        for first in range(0, row_count, BATCH_ROWS):
            yield self._batch(pa.array(range(first, min(first + BATCH_ROWS, row_count)), pa.int64()))

    def _batch(self, numbers: _Column) -> dict[str, _Column]:
        self._size = len(numbers)
        table = self._kernels.take(self._places.take(_modulo(numbers, len(self.step)))).combine_chunks()
        columns = {name: table[name].chunk(0) for name in table.column_names}
        nominal = pc.multiply(columns["ns"], self._speed)
        duration = pc.multiply(_whole(pc.divide(self._jitter(nominal, columns["spread"]), TICK_NS)), TICK_NS)
        wait = pc.multiply(_whole(pc.power(20_000.0, self._uniform())), 10)
        wait = pc.if_else(pc.equal(numbers, 0), 0, pc.subtract(wait, 10))
        end = pc.cumulative_sum(pc.add(wait, duration), start=self.clock_ns)
        self.clock_ns = end[-1].as_py()
        self._tally(columns, duration)

        step_ids = _text(pc.add(pc.divide(numbers, len(self.step)), FIRST_STEP))
        talks = pc.equal(columns["Accelerator Core"], COMMUNICATION)
        sequence = pc.cumulative_sum(pc.cast(talks, pa.int64()), start=self._last_collective)
        self._last_collective = sequence[-1].as_py()
        names = columns["Name"]
        if self._distinct_names:
            names = _join("triton_poi_fused_add_mul_", _text(_modulo(numbers, self._distinct_names)))
        counters = self._counters(columns, duration)
        if pc.any(talks).as_py():
            counters = [pc.if_else(talks, "N/A", column) for column in counters]
        return {
            **columns,
            **dict(zip(kernel_table.COUNTERS, counters, strict=True)),
            "Step Id": step_ids,
            "Device_id": str(self.device),
            "Task ID": pc.if_else(talks, "N/A", _text(_modulo(numbers, 65536))),
            "Name": pc.if_else(talks, _join(names, "_507_", _text(sequence), "_1"), names),
            "Start Time(us)": _join(_decimal(pc.subtract(end, duration)), "\t"),
            "Duration(us)": _decimal(duration),
            "Wait Time(us)": _join(_decimal(wait), "000"),
        }

    def _counters(self, columns: dict[str, _Column], duration: _Column) -> list[_Column]:
        start_up = pc.min_element_wise(self._jitter(pc.add(pc.multiply(duration, 0.04), 500), 0.15), 4000)
        busy = pc.subtract(duration, start_up)
        cells = []
        for unit, pipes in (("aic", kernel_table.CUBE_PIPES), ("aiv", kernel_table.VECTOR_PIPES)):
            used = pc.cast(pc.greater(columns[f"{unit} blocks"], 0), pa.float64())
            cycles = _whole(pc.multiply(pc.multiply(busy, columns[f"{unit} blocks"]), MEGAHERTZ / 1000))
            cells += [_short(pc.multiply(busy, used)), _text(cycles)]
            for index, pipe in enumerate(pipes):
                time = pc.multiply(columns[f"{unit} {pipe}"], pc.subtract(columns["ns"], 600))
                if index:
                    time = self._jitter(time, pc.multiply(columns["spread"], 2))
                time = pc.min_element_wise(time, busy)
                cells += [_short(time), _short(pc.divide(pc.multiply(time, 1000), busy))]
            misses = pc.divide(pc.multiply(used, 900_000), pc.add(busy, 3000))
            cells.append(_short(self._jitter(misses, 0.25)))
        occupied = pc.divide(pc.multiply(busy, columns["aic blocks"]), pc.multiply(duration, CUBE_CORES))
        return [*cells, _decimal(_whole(pc.multiply(occupied, 100_000)))]

    def _tally(self, columns: dict[str, _Column], duration: _Column) -> None:
        table = pa.table({"type": columns["Type"], "core": columns["Accelerator Core"], "ns": duration})
        figures = [("ns", function) for function in ("count", "sum", "min", "max")]
        for row in table.group_by(["type", "core"], use_threads=False).aggregate(figures).to_pylist():
            if row["core"] != COMMUNICATION:
                key = row["type"], row["core"]
                calls, total, least, most = self.tallies.get(key, (0, 0, row["ns_min"], 0))
                self.tallies[key] = summaries.Tally(
                    calls + row["ns_count"],
                    total + row["ns_sum"],
                    min(least, row["ns_min"]),
                    max(most, row["ns_max"]),
                )

    def _uniform(self) -> _Column:
        return pc.random(self._size, initializer=self._random.getrandbits(31))

    def _jitter(self, values: _Column, deviation: _Column) -> _Column:
        # The difference of two uniforms has variance 1/6.
        noise = pc.multiply(pc.subtract(self._uniform(), self._uniform()), math.sqrt(6))
        return pc.multiply(values, pc.add(pc.multiply(noise, deviation), 1))


def _describe(kernel: Kernel) -> dict[str, object]:
    """A kernel's fixed cells, and the numbers from which the varying ones are drawn."""
    row: dict[str, object] = {
        **dict.fromkeys(("Stream ID", *kernel_table.IDENTITY, *kernel_table.DESCRIPTION), "N/A"),
        **kernel_table.fixed_cells(kernel),
        "Name": kernel.name,
        "ns": 1000.0 * kernel.us,
        "spread": 0.1 if kernel.core == "AI_VECTOR_CORE" else 0.02,
    }
    for unit, pipes, shares, blocks in (
        ("aic", kernel_table.CUBE_PIPES, kernel.cube_pipes, kernel.blocks),
        ("aiv", kernel_table.VECTOR_PIPES, kernel.vector_pipes, kernel.vector_blocks),
    ):
        row[f"{unit} blocks"] = blocks if shares else 0
        row |= {f"{unit} {pipe}": shares[index] if shares else 0.0 for index, pipe in enumerate(pipes)}
    return row


def _join(*parts: _Column, separator: str = "") -> _Column:
    return pc.binary_join_element_wise(*parts, separator)


def _text(values: _Column) -> _Column:
    return pc.cast(values, pa.string())


def _whole(values: _Column) -> _Column:
    return pc.cast(pc.add(values, 0.5), pa.int64(), safe=False)


def _modulo(values: _Column, divisor: int) -> _Column:
    return pc.subtract(values, pc.multiply(pc.divide(values, divisor), divisor))


_PADDED = pa.array([f".{n:03}" for n in range(1000)])
_TRIMMED = pa.array([str(n / 1000)[1:] for n in range(1000)])


def _decimal(thousandths: _Column, fractions: _Column = _PADDED) -> _Column:
    """Whole thousandths as text with three decimals: `6.700`."""
    return _join(_text(pc.divide(thousandths, 1000)), fractions.take(_modulo(thousandths, 1000)))


def _short(thousandths: _Column) -> _Column:
    """Thousandths as the counters are written: `6.7`, `0.0`."""
    return _decimal(_whole(thousandths), _TRIMMED)
