"""A transformer's blocks and layers, for one run and for two sides."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.blocks.of_run import Layers, OddLayer
from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.run.description import RunDescription
from tracepipe.phrases import phrase
from tracepipe.render import common, findings, sentences
from tracepipe.render.document import Block, Note, Notes, Row, Section, Table, cells
from tracepipe.render.figures import duration
from tracepipe.render.language import Translator

_NAMES = {
    "embedding": phrase("Embedding"),
    "attention": phrase("Attention"),
    "mlp": phrase("MLP"),
    "moe": phrase("Mixture of experts"),
    "norm": phrase("Norms"),
    "head": phrase("Head and sampler or loss"),
    "optimizer": phrase("Optimizer"),
    "other": phrase("In no block"),
}
_LEAD = phrase(
    "Found from the kernels' names and order, also inside a replayed graph. "
    "Attention includes its projections and the cache."
)
_BY_NAME = phrase(
    "The profile does not give the kernels' order, so only their names could place them. Matmuls are in no block."
)
_QUERIES = ("summary/sequences", "step/kernels")
_ODD_LAYERS_TOLD = 3


def are_found(run: RunDescription) -> bool:
    named = {block.block for block in run.blocks} - {"other"}
    return "attention" in named and len(named) > 1


def of_run(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not are_found(run):
        return
    whole = sum(block.kernel_time_us for block in run.blocks) or 1
    rows: list[list[cells.Content]] = [
        [_(_NAMES[block.block]), cells.time(block.kernel_time_us), cells.share(block.kernel_time_us / whole)]
        for block in run.blocks
    ]
    measure = sentences.measure("kernel", run.unit, _, on_host="CPU" in run.cores).capitalize()
    what = _("{measure}, summed over the ranks.", measure=measure) if len(run.by_rank) > 1 else ""
    notes = [note for layers in run.layers for note in _layers(layers, len(run.layers) > 1, _)]
    blocks: list[Block] = [
        what,
        Table([_("Block"), measure, _("Share")], rows),
        Notes(notes),
        cells.small(_(_BY_NAME)) if run.blocks_by_name else "",
    ]
    has_modules = any(module.kind == "module" for module in run.modules)
    # A server's modules are mostly one replayed graph, or code that is not the user's.
    serves = any(kind.pace for kind in run.step_kinds)
    is_aside = has_modules and not serves and not any(layers.unlike for layers in run.layers)
    yield Section(_("By block"), blocks, _(_LEAD), _QUERIES, "blocks", "aside" if is_aside else "main")


def _layers(layers: Layers, of_a_stage: bool, _: Translator) -> Iterator[Note]:
    text = _(
        "{count} layers, typically of {time} each.", count=layers.count, time=duration(layers.kernel_time_us)
    )
    if of_a_stage and layers.ranks:
        text = _("{subject}: {said}", subject=findings.ranks(layers.ranks, _), said=text)
    yield Note(text, cells.badge("plain", _("Layers")))
    for odd in layers.unlike[:_ODD_LAYERS_TOLD]:
        yield Note(_odd(odd, layers, _), cells.badge("warn", _("Layers")))


def _odd(odd: OddLayer, layers: Layers, _: Translator) -> str:
    text = _(
        "Layer {layer} (from 0) is unlike the others, at {time}. {block}: {own}, where they have {usual}.",
        layer=odd.layer,
        time=duration(odd.kernel_time_us),
        block=_(_NAMES[odd.block]),
        own=duration(odd.block_us),
        usual=duration(odd.usual_block_us),
    )
    return (
        text
        if layers.steps > 2
        else f"{text} {_('There are too few similar steps to tell whether that recurs.')}"
    )


def culprit(case: CaseComparison, _: Translator) -> Iterator[Note]:
    """Yields a note on the layer, or else the block, with most of the change, unless a module is already blamed."""
    if case.culprit or case.is_blocked or case.verdict not in ("slower", "faster") or not case.blocks:
        return
    first, delta_us = case.blocks[0], sum(block.delta_us for block in case.blocks)
    if found := case.layer:
        where = _("layer {layer} (from 0)", layer=found.layer)
        where += f" · {findings.ranks(found.ranks, _)}" if found.ranks else ""
        where, base_us, head_us = f"{where} · {_(_NAMES[found.block])}", found.base_us, found.head_us
    elif first.block != "other" and first.delta_us / (delta_us or 1) >= 0.6:
        where, base_us, head_us = _(_NAMES[first.block]), first.base_us, first.head_us
    else:
        return
    text = _(
        "Much of the change is in {module}: {base} → {head} ({delta}).",
        module=where,
        base=duration(base_us),
        head=duration(head_us),
        delta=duration(head_us - base_us, signed=True),
    )
    yield Note(text, cells.badge(common.direction(head_us - base_us), _("Block")))


def of_sides(case: CaseComparison, _: Translator) -> Iterator[Block]:
    if not case.blocks or case.is_blocked:
        return
    rows = [
        Row(
            [
                _(_NAMES[block.block]),
                cells.delta(block.delta_us),
                cells.change(block.head_us / block.base_us - 1 if block.base_us and block.head_us else None),
                *map(cells.time, (block.base_us, block.head_us)),
            ]
        )
        for block in case.blocks
    ]
    measure = sentences.measure("kernel", case.unit, _, on_host=case.is_host_time).capitalize()
    blocks: list[Block] = [
        _("{measure}, summed over the ranks.", measure=measure)
        if case.head and case.head.ranks
        else _("{measure}.", measure=measure),
        Table([_("Block"), _("Change"), "%", _("Base"), _("Head")], rows),
        cells.small(_(_BY_NAME)) if case.blocks_by_name else "",
    ]
    is_aside = case.verdict == "unchanged" or any(module.kind == "module" for module in case.modules)
    yield Section(_("By block"), blocks, _(_LEAD), _QUERIES, "blocks", "aside" if is_aside else "main")
