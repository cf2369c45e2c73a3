"""How close a run's kernels come to the chip's limits."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.roofline.chips import Chip
from tracepipe.analysis.roofline.report import Roofline
from tracepipe.analysis.run.description import RunDescription
from tracepipe.phrases import positional, scaled
from tracepipe.render.document import Block, Chart, Section, Table, cells
from tracepipe.render.document.cells import Cell, Content
from tracepipe.render.figures import share
from tracepipe.render.language import Translator
from tracepipe.render.run.roofline_plot import COLOURS, Plot


def rate(value: float | None, doubt: str | None = None) -> Cell:
    """Returns a cell for TFLOPS or GB/s, marked as an upper bound if there is a `doubt`."""
    return cells.figure(value, ("≤ " if doubt else "") + _number(value)) if value else cells.number(None, "")


def section(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not (roofline := run.roofline):
        return
    names = {
        "matmul": _("Matmul"),
        "convolution": _("Convolution"),
        "attention": _("Attention"),
        "vector": _("Elementwise"),
    }
    families = {point.family for point in roofline.points}
    legend = [(COLOURS[family], name) for family, name in names.items() if family in families]
    rows: list[list[Content]] = [
        [
            point.operator,
            cells.code(point.input_shapes),
            cells.time(point.time_us),
            rate(point.tflops, point.doubt),
            rate(point.gbps, point.doubt),
        ]
        for point in roofline.points
    ]
    table = Table([_("Operator"), _("Input shapes"), _("Time"), "TFLOPS", "GB/s"], rows, widest=40)
    chart = Chart("roofline", table, plot=Plot(roofline), legend=legend)
    lead = _(
        "A dot far below the roof is limited by neither the cores nor the memory, and may have room to improve."
    )
    blocks: list[Block] = [" ".join(_roofs(roofline, _)), chart]
    yield Section(_("Roofline"), blocks, lead, ["findings/operations"], "roofline", weight="aside")


def over_the_step(roofline: Roofline | None, _: Translator) -> Iterator[str]:
    if not roofline:
        return
    if roofline.refuted_chip:
        chip = _chip(roofline.refuted_chip, _)
        yield _("A kernel is faster than {chip} can be, so that chip's peaks are not used.", chip=chip)
    if not roofline.step_tflops:
        return
    flops = ("≤ " if roofline.step_doubt else "") + _with_unit(roofline.step_tflops, "TFLOPS")
    if roofline.chip and roofline.cube_utilisation:
        part = ("≤ " if roofline.step_doubt else "") + share(roofline.cube_utilisation)
        yield _(
            "Over the whole step the cube does {rate}: {share} of the peak of {chip}.",
            rate=flops,
            share=part,
            chip=_chip(roofline.chip, _),
        )
    else:
        yield _("Over the whole step, matmuls, convolutions and attention do {rate}.", rate=flops)
    if roofline.step_doubt:
        yield _("≤ marks an upper bound: {doubt}.", doubt=roofline.step_doubt)


def _roofs(roofline: Roofline, _: Translator) -> Iterator[str]:
    def source(kind: str | None) -> str:
        if kind == "run" or not roofline.chip:
            return _("this run's best")
        return _("the peak of {chip}", chip=_chip(roofline.chip, _))

    if roofline.roof_tflops:
        rate = _with_unit(roofline.roof_tflops, "TFLOPS") + (f" ({roofline.dtype})" if roofline.dtype else "")
        yield _("The roof is {rate}: {source}.", rate=rate, source=source(roofline.roof_tflops_source))
    if roofline.roof_gbps:
        rate = _with_unit(roofline.roof_gbps, "GB/s")
        yield _("The slope is {rate}: {source}.", rate=rate, source=source(roofline.roof_gbps_source))
        if any(point.gbps > roofline.roof_gbps for point in roofline.points):
            yield _("A dot above the slope has tensors small enough to stay in the cache.")


def _chip(chip: Chip, _: Translator) -> str:
    if chip.source == "option":
        return f"--chip {chip.name}"
    return _("the capture's {cores} cores at {mhz:,.0f} MHz", cores=chip.cores, mhz=chip.mhz)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.1f}" if value >= 1 else positional(value, ".2g")


def _with_unit(value: float, unit: str) -> str:
    return f"{_number(value)} {unit}" if value >= 1 else scaled(value, unit)
