"""A case's change by the part of the model, and by the operators that were called."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import CaseComparison, Detail, OperatorChange
from tracepipe.render import blocks as model_blocks
from tracepipe.render import common, modules, sentences
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import Block, Note, Row, Section, Table, cells
from tracepipe.render.figures import duration, shorten
from tracepipe.render.language import Translator

_KERNELS_A_SIDE = 2


def culprit(case: CaseComparison, _: Translator) -> Iterator[Note]:
    if found := case.culprit:
        text = _(
            "Much of the change is in {module}: {base} → {head} ({delta}).",
            module=shorten(found.module, 160),
            base=duration(found.base_us),
            head=duration(found.head_us),
            delta=duration(found.delta_us, signed=True),
        )
        if len(found.phases) > 1:
            parts = (f"{modules.label(p, _)} {duration(us, signed=True)}" for p, us in found.phases.items())
            text += " " + _("By phase: {parts}.", parts=_.listed(parts))
        yield Note(text, cells.badge(common.direction(found.delta_us), _("Module")))


def calls(view: CaseView, _: Translator) -> Iterator[Block]:
    if not view.case.calls_lead:
        return
    changes = view.case.calls
    rows = [_call(change, _) for change in changes]

    def rest(shown: Sequence[Row]) -> Row | None:
        kept = set(map(id, shown))
        others = [change.delta_us for change, row in zip(changes, rows, strict=True) if id(row) not in kept]
        name = _("{count} other row(s)", count=len(others))
        return Row([name, cells.delta(sum(others)), *[""] * 4], look="total") if others else None

    header = [_("Operator call"), _("Change"), "%", _("Base"), _("Head"), _("Kernels")]
    why = _("The sides run different kernels, so they are matched by the operators that launched them.")
    lead = _(
        "Times are {per_unit}. Beneath each call are its largest kernels; open it for all of them.",
        per_unit=sentences.per_unit(view.case.unit, _),
    )
    queries = [*modules.QUERIES, "modules/inner_calls"]
    yield Section(_("Operator calls"), [why, Table(header, rows, rest, widest=48)], lead, queries, "calls")


def tree(view: CaseView, _: Translator) -> Iterator[Block]:
    case = view.case
    yield from model_blocks.of_sides(case, _)
    if case.module_tree and any(case.module_tree.times):
        lead = _(
            "{measure}, down to the deepest level that both sides name. A box's width is its time on both "
            "sides together.",
            measure=sentences.measure("kernel", case.unit, _, on_host=case.is_host_time).capitalize(),
        )
        blocks = [_(case.modules_unknown or ""), *modules.of_sides(case.module_tree, _)]
        yield Section(
            _("By module"),
            blocks,
            lead,
            modules.QUERIES,
            "modules",
            "aside" if case.verdict == "unchanged" else "main",
        )
    elif case.modules_unknown:
        yield Section(_("By module"), [_(case.modules_unknown)], weight="detail")


def _call(row: OperatorChange, _: Translator) -> Row:
    largest = [
        kernel
        for time in (lambda k: k.base_us, lambda k: k.head_us)
        for kernel in sorted(filter(time, row.kernels), key=time, reverse=True)[:_KERNELS_A_SIDE]
    ]
    shown = list(dict.fromkeys(largest)) if row.notable and len(row.kernels) > 1 else []
    header = [_("Kernel"), _("Base"), _("Head"), _("Calls")]
    return Row(
        [
            sentences.operator_name(row, _),
            cells.delta(row.delta_us).but(tone=common.direction(row.delta_us) if row.notable else ""),
            cells.change(row.change),
            *map(cells.time, (row.base_us, row.head_us)),
            cells.join(cells.count(row.base_calls), cells.count(row.head_calls), by=" → "),
        ],
        [Row([cells.code(shorten(kernel.label, 60)), "", "", *_sides(kernel)]) for kernel in shown],
        [Table(header, [[cells.code(kernel.label), *_sides(kernel)] for kernel in row.kernels])],
        "" if row.notable else "quiet",
        [kernel.label for kernel in row.kernels],
    )


def _sides(kernel: Detail) -> list[cells.Content]:
    return [
        cells.time(kernel.base_us if kernel.base_calls else None),
        cells.time(kernel.head_us if kernel.head_calls else None),
        cells.join(cells.count(kernel.base_calls), cells.count(kernel.head_calls), by=" → "),
    ]
