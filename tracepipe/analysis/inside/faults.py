"""The rules for what happens inside a kernel. The thresholds are the vendor's, and the savings ours."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct

from tracepipe.analysis.inside.kernel import FULL, MUCH_SCALAR, Kernel, core_name, limit_of, pipes_of
from tracepipe.analysis.roofline.chips import Chip
from tracepipe.phrases import duration, phrase

_UNEVEN, _CONFLICTS, _FEW_HITS, _GOOD_LOAD_BYTES, _LEAST_DROP, _IDLE = 0.1, 0.05, 0.5, 16 << 10, 0.05, 0.25
# What a kernel takes however many cores share its work.
START_US = 5
# With fewer loads a core, the data is small, and not the tiles.
_MANY_LOADS = 16
_LESS_ON = {
    "scalar": phrase(
        "Move index arithmetic out of the inner loop and into the tiling, and replace GetValue and SetValue loops "
        "with vector calls. In Triton, use a larger BLOCK_SIZE, make sizes tl.constexpr, and avoid int64 arithmetic."
    ),
    "vec": phrase(
        "Do less vector work: drop Cast calls, keep results in UB between steps, and use combined calls such as Axpy. "
        "In Triton, drop .to() conversions and move what does not change out of the loop."
    ),
    "mac": phrase(
        "The cube is full, as it should be. Only less work helps: less padding in the tiles, or a narrower data type."
    ),
    "mte1": phrase("Reuse what is in L0: raise baseM and baseN (in Triton, BLOCK_M and BLOCK_N)."),
    "mte2": phrase(
        "Load less: use larger tiles, keep what is used again in UB or L1, or fuse with the kernel before. If "
        "it loads each input once, at full memory bandwidth, nothing is left to gain inside this kernel."
    ),
    "mte3": phrase(
        "Store less, or in larger pieces: one DataCopy (in Triton, one tl.store) for a whole tile, aligned to "
        "512 bytes. Or fuse with the kernel after."
    ),
    "fixpipe": phrase(
        "Accumulate along K in L0C and write each tile once, to an address aligned to 512 bytes."
    ),
}


class Fault(Struct, frozen=True):
    """`saving_us` is the most that its fix could take off a launch."""

    code: str
    said: str
    advice: str
    saving_us: float
    evidence: tuple[str, ...] = ()
    may_be_needed: bool = False


def faults_of(kernel: Kernel, chip: Chip | None) -> list[Fault]:
    """Returns the kernel's faults, those surely avoidable first and then the largest. Their savings overlap."""
    found = [
        *_imbalance(kernel),
        *_pipe(kernel),
        *_conflicts(kernel),
        *_misses(kernel),
        *_small_loads(kernel),
    ]
    if kernel.record.is_alone:
        found += [*_blocks(kernel, chip), *_clock(kernel)]
    return sorted(
        (fault for fault in found if fault.saving_us > 0), key=lambda f: (f.may_be_needed, -f.saving_us)
    )


def _room(kernel: Kernel, pipe: str) -> float:
    """Returns the most that work on this pipe could save: its own time, but no more than its lead
    over the next pipe.
    """
    core_us = min(kernel.core_us or 0, kernel.time_us)
    return min(kernel.pipes.get(pipe, core_us), core_us - kernel.beside(pipe))


def _imbalance(kernel: Kernel) -> Iterator[Fault]:
    cores = [core for core in kernel.leading if core.pipes]
    if len(cores) < 2:
        return
    # Loads take longer on a core that is further from the memory, so only computing shows how much work it has.
    work = [own["mac"] + own["vec"] for own in map(pipes_of, cores)]
    if not any(work):
        work = [core.read_bytes or 0 for core in cores]
    times = [core.time_us for core in cores]
    slowest, quickest = times.index(max(times)), times.index(min(times))
    if times[quickest] >= (1 - _UNEVEN) * times[slowest] or work[quickest] >= (1 - _UNEVEN) * work[slowest]:
        return
    yield Fault(
        "core_imbalance",
        phrase(
            "Core {core} has {ratio:.2f} times the mean core's work, and the others wait for it.",
            core=core_name(cores[slowest]),
            ratio=work[slowest] / fmean(work),
        ),
        phrase(
            "Spread the remainder in the tiling, so that no block has more than one tile above another. In Triton, "
            "launch one program a core, and let each stride over smaller tiles."
        ),
        min(times[slowest] - fmean(times), times[slowest] * (1 - fmean(work) / work[slowest])),
        (
            phrase(
                "It takes {slowest}; the mean core takes {mean}, and the quickest {quickest}.",
                slowest=duration(times[slowest]),
                mean=duration(fmean(times)),
                quickest=duration(times[quickest]),
            ),
        ),
    )


def _pipe(kernel: Kernel) -> Iterator[Fault]:
    if not (kernel.pipe and kernel.share and kernel.core_us):
        return
    is_scalar = kernel.pipe == "scalar" and kernel.share >= MUCH_SCALAR
    takes_turns = sum(kernel.pipes.values()) <= 1.1 * kernel.core_us
    # In a model's profile, a full pipe is normal, and one that is not full may only be waiting for the other kind of
    # core. So report only much scalar work, or pipes that never overlap.
    if not kernel.record.is_alone and (
        len(kernel.cores) > 1
        or not (kernel.share >= 0.5 if is_scalar else takes_turns and kernel.share < 0.6)
    ):
        return
    if is_scalar or kernel.share >= FULL:
        stays = phrase(
            "The second busiest pipe works for {time} of a launch, and tuning this one cannot shorten that.",
            time=duration(kernel.beside(kernel.pipe)),
        )
        advice = _LESS_ON[kernel.pipe]
        if is_scalar and kernel.time_us < 2 * START_US:
            advice = phrase(
                "In so short a kernel, much of that is its start: shrink the tiling data, or fuse it with a "
                "neighbour. {advice}",
                advice=advice,
            )
        yield Fault(
            "pipe_bound", limit_of(kernel), advice, _room(kernel, kernel.pipe), (stays,), not is_scalar
        )
        return
    stays_us = max(kernel.pipes[kernel.pipe], kernel.beside(kernel.pipe))
    yield Fault(
        "pipe_bound",
        limit_of(kernel),
        phrase(
            "Let loading, computing and storing overlap: give each queue two buffers in InitBuffer, and remove "
            "PipeBarrier<PIPE_ALL>. In Triton, loop over several tiles in one program, with multibuffer=True."
        ),
        min(kernel.core_us, kernel.time_us) - stays_us,
        (phrase("With every pipe overlapped, a launch would still take {time}.", time=duration(stays_us)),),
    )


def _conflicts(kernel: Kernel) -> Iterator[Fault]:
    if not (cores := [core for core in kernel.leading if core.conflict_us is not None]):
        return
    lost_us = fmean(core.conflict_us or 0 for core in cores)
    if (share := lost_us / fmean(core.time_us for core in cores)) > _CONFLICTS:
        yield Fault(
            "bank_conflict",
            phrase(
                "Bank conflicts in UB stall the vector pipe for {share:.0%} of the cores' time.", share=share
            ),
            phrase(
                "Pad the UB buffers so that the operands of one call lie in different banks, and change block "
                "strides that come back to one bank group. In Triton, keep the last axis of a tile contiguous."
            ),
            min(lost_us, _room(kernel, "vec")),
        )


def _loads_matter(kernel: Kernel) -> bool:
    return kernel.time_us >= 2 * START_US and kernel.pipes.get("mte2", 0) >= 0.3 * (
        kernel.core_us or math.inf
    )


def _misses(kernel: Kernel) -> Iterator[Fault]:
    rates = [core.hit_rate for core in kernel.leading if core.hit_rate is not None]
    if not (rates and _loads_matter(kernel)) or (hits := fmean(rates)) >= _FEW_HITS:
        return
    # The first read of anything must miss.
    avoidable = 1 - hits
    evidence = phrase("Data that is read only once always misses. Without shapes, that part is not known.")
    if kernel.moved_bytes and kernel.least_bytes:
        avoidable -= kernel.least_bytes / kernel.moved_bytes
        evidence = phrase(
            "It moves {ratio:.1f} times the bytes that its shapes need.",
            ratio=kernel.moved_bytes / kernel.least_bytes,
        )
    elif not kernel.record.is_alone:
        return
    yield Fault(
        "cache_miss",
        phrase("Only {share:.0%} of its reads hit the L2 cache.", share=hits),
        phrase(
            "Order the tiles so that cores use the same data at the same time (in Triton, group the program ids). "
            "Keep data that is read once out of L2 with SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)."
        ),
        min(kernel.pipes["mte2"] * avoidable / (1 - hits), _room(kernel, "mte2")),
        (evidence,),
    )


def _small_loads(kernel: Kernel) -> Iterator[Fault]:
    cores = [core for core in kernel.leading if core.block is not None and core.loads and core.read_bytes]
    if not (cores and _loads_matter(kernel)):
        return
    loads = fmean(core.loads or 0 for core in cores)
    size = fmean(core.read_bytes or 0 for core in cores) / loads
    if loads >= _MANY_LOADS and size < _GOOD_LOAD_BYTES:
        yield Fault(
            "small_transfers",
            phrase("A core makes {loads:,.0f} loads of {size:,.0f} bytes each.", loads=loads, size=size),
            phrase(
                "Copy 16 KiB or more at a time: use larger tiles, or one DataCopy with strides in place of a loop "
                "over rows. In Triton, raise BLOCK_SIZE and load along the contiguous axis."
            ),
            min(kernel.pipes["mte2"] * (1 - size / _GOOD_LOAD_BYTES), _room(kernel, "mte2")),
            (phrase("The saving holds if a load of 16 KiB takes no longer than one of these."),),
        )


def _blocks(kernel: Kernel, chip: Chip | None) -> Iterator[Fault]:
    if not kernel.blocks or kernel.time_us < 2 * START_US:
        return
    is_vector = kernel.record.core in ("AI_VECTOR_CORE", "MIX_AIV")
    known = chip and ((is_vector and chip.vector_cores) or chip.cores)
    # The fewest of any listed chip with such cores.
    fewest = 40 if is_vector else 20 if any(core.kind != "unified" for core in kernel.cores) else 8
    blocks = min(kernel.blocks, len({core.block for core in kernel.cores} - {None}) or kernel.blocks)
    cores = known or max(fewest, kernel.blocks)
    if (idle := 1 - blocks / (math.ceil(blocks / cores) * cores)) < _IDLE:
        return
    yield Fault(
        "block_count",
        phrase(
            "It works on {blocks} block(s), which leaves {share:.0%} of the cores idle.",
            blocks=blocks,
            share=idle,
        ),
        phrase(
            "Split the work into a multiple of {cores} blocks: SetBlockDim in the tiling, or the grid in Triton.",
            cores=cores,
        ),
        idle * (kernel.time_us - START_US),
        (
            phrase("The chip has {cores} such cores.", cores=cores)
            if known
            else phrase(
                "The profile names no chip, so {cores} cores are assumed. Name it with --chip.", cores=cores
            ),
        ),
    )


def _clock(kernel: Kernel) -> Iterator[Fault]:
    mhz, rated = kernel.record.mhz, kernel.record.rated_mhz
    if mhz and rated and (drop := 1 - mhz / rated) >= _LEAST_DROP:
        yield Fault(
            "throttled_clock",
            phrase(
                "The AI Cores run at {mhz:,.0f} MHz, {share:.0%} below their rated {rated:,.0f}.",
                mhz=mhz,
                share=drop,
                rated=rated,
            ),
            phrase(
                "Measure again with more warm-up, as in msprof op --warm-up=50. If the clock stays low, check the "
                "card's temperature and power with npu-smi info."
            ),
            drop * kernel.time_us,
        )
