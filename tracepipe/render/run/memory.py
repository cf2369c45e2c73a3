"""A run's device memory: allocated against reserved, and what was alive at the peak."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.run.description import RunDescription
from tracepipe.digest.overview import Memory
from tracepipe.render import figures
from tracepipe.render.document import Block, Chart, Row, Section, Table, cells
from tracepipe.render.document.geometry import axis
from tracepipe.render.language import Translator

_MOST_OWNERS = 8


def section(run: RunDescription, _: Translator) -> Iterator[Block]:
    if (memory := run.memory) is None:
        return
    words = [
        _(
            "Tensors take at most {allocated}, {time} after the first record.",
            allocated=figures.memory(memory.allocated_bytes),
            time=figures.duration(memory.peak_us),
        )
    ]
    if memory.reserved_bytes:
        words.append(
            _(
                "The allocator then holds {reserved}, of which {share} is unused.",
                reserved=figures.memory(memory.reserved_bytes),
                share=figures.share(max(0, 1 - memory.allocated_bytes / memory.reserved_bytes)),
            )
        )
    if memory.component == "CPU":
        words.append(_("On a CPU, torch counts only what was allocated while it profiled memory."))
    if memory.devices > 1:
        words.append(_("This is device {device}, the fullest.", device=memory.device))
    ranks: list[Block] = []
    if len(memory.ranks) > 1:
        words.append(_("This is rank {rank}, the fullest.", rank=memory.rank))
        rows = [
            [
                cells.count(r.rank),
                *(
                    cells.memory(size, memory.allocated_bytes)
                    for size in (r.allocated_bytes, r.most_reserved_bytes)
                ),
            ]
            for r in sorted(memory.ranks, key=lambda r: -r.allocated_bytes)
        ]
        table = Table([_("Rank"), _("Most allocated"), _("Most reserved")], rows)
        ranks = [Section(_("Memory of each rank"), [table], weight="detail")]
    blocks = [" ".join(words), *_chart(memory), *_alive(memory, _), *ranks]
    yield Section(_("Memory"), blocks, queries=["summary/memory", "run/memory"], anchor="memory")


def _chart(memory: Memory) -> Iterator[Chart]:
    if not memory.span_us:
        return
    most = max(memory.allocated_bytes, memory.most_reserved_bytes or 0)
    unit, per = figures.memory_unit(most)
    scale = axis([0, most / per], 4)

    def height(size_bytes: int) -> float:
        return round(100 - scale.at(size_bytes / per), 2)

    def area(sizes: Sequence[int | None]) -> list[tuple[float, float]]:
        pairs = zip(memory.curve, sizes, strict=True)
        return [
            (round(100 * p.at_us / memory.span_us, 2), height(size)) for p, size in pairs if size is not None
        ]

    yield Chart(
        "memory",
        allocated=area([point.allocated_bytes for point in memory.curve]),
        reserved=area([point.reserved_bytes for point in memory.curve]) if memory.most_reserved_bytes else [],
        peak=(round(100 * memory.peak_us / memory.span_us, 2), height(memory.allocated_bytes)),
        sizes=[(scale.at(tick), scale.label(tick)) for tick in scale.ticks],
        times=[(25 * part, figures.duration(memory.span_us * part / 4)) for part in range(5)],
        unit=unit,
    )


def _alive(memory: Memory, _: Translator) -> Iterator[Block]:
    is_kineto = memory.component in ("CPU", "GPU")
    if not memory.alive:
        yield cells.small(
            _(
                "No stored allocation was alive at the peak. If an earlier release stored this run, ingest it again."
            )
            if is_kineto
            else _("No operator_memory.csv names what was alive at the peak.")
        )
        return

    whole = memory.allocated_bytes

    def row(name: str, count: int | None, size_bytes: int) -> list[cells.Content]:
        return [name, cells.memory(size_bytes, whole), cells.share(size_bytes / whole), cells.count(count)]

    rows = [
        Row(row(a.name or _("(no operator)"), a.count, a.size_bytes)) for a in memory.alive[:_MOST_OWNERS]
    ]
    if rest := memory.alive[_MOST_OWNERS:]:
        sums = sum(a.count for a in rest), sum(a.size_bytes for a in rest)
        rows.append(Row(row(_("{count} other row(s)", count=len(rest)), *sums), look="total"))
    if (earlier := whole - sum(a.size_bytes for a in memory.alive)) > whole / 1000:
        rows.append(Row(row(_("Allocated before the capture, as weights are"), None, earlier), look="total"))
    yield Table([_("Alive at the peak, allocated by"), _("Size"), _("Share"), _("Tensors")], rows)
    if is_kineto and -earlier > whole / 1000:
        text = _(
            "These add up to {size} more than the peak: the trace lacks some releases.",
            size=figures.memory(-earlier),
        )
        yield cells.small(text)
