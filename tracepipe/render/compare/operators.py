"""A case's change, operator by operator. The bars and the rows add up to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import (
    Detail,
    OperatorChange,
    ShapeChange,
)
from tracepipe.analysis.compare.explanation import FASTER_PER_CALL, SLOWER_PER_CALL
from tracepipe.render import common, sentences
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import (
    Block,
    Cell,
    Chart,
    Row,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.language import Translator


def waterfall(view: CaseView, _: Translator) -> Iterator[Block]:
    case = view.case
    shown = [row for row in case.explanation if row.notable][:8] or case.explanation[:4]
    steps = [(sentences.operator_name(row, _), row.delta_us, _tone(row) or "quiet") for row in shown]
    if others := len(case.explanation) - len(shown):
        rest_us = sum(row.delta_us for row in case.explanation) - sum(row.delta_us for row in shown)
        steps.append((_("{count} other row(s)", count=others), rest_us, "quiet"))
    caption = _("Change from the base, {per_unit}", per_unit=sentences.per_unit(case.unit, _))
    yield Section(
        _("Change by operator"),
        [Chart("waterfall", base_us=case.base_us, head_us=case.head_us, steps=steps, caption=caption)],
        _("From the base to the head, by operator. The bars add up to the change."),
        ["run/signatures", "step/kernels"],
        "waterfall",
    )


def operators(view: CaseView, _: Translator) -> Iterator[Block]:
    changes = view.case.operators
    rows = [_row(operator, _) for operator in changes]

    def rest(shown: Sequence[Row]) -> Row | None:
        kept = set(map(id, shown))
        others = [operator for operator, row in zip(changes, rows, strict=True) if id(row) not in kept]
        if not others:
            return None
        name = _("{count} other row(s)", count=len(others))
        why = _("smaller changes") if any(row.notable for row in others) else _("within noise")
        return Row([name, cells.delta(sum(row.delta_us for row in others)), "", why, *[""] * 4], look="total")

    header = [_("Operator"), _("Change"), "%", _("Cause"), _("Base"), _("Head"), _("Calls"), _("Per call")]
    lead = _(
        "Times are {per_unit}, largest change first. Open a row for its shapes, counters and launching lines.",
        per_unit=sentences.per_unit(view.case.unit, _),
    )
    table = Table(header, rows, rest, widest=64)
    yield Section(_("Operators"), [table], lead, ["run/signatures", "step/kernels"], "operators")


def _tone(row: OperatorChange) -> str:
    return common.direction(row.delta_us) if row.notable else ""


def _row(row: OperatorChange, _: Translator) -> Row:
    is_operator = row.base_calls is not None
    contents: list[Content] = [
        sentences.operator_name(row, _),
        cells.delta(row.delta_us).but(tone=_tone(row)),
        cells.change(row.change),
        _(row.cause) if row.notable or not is_operator else _("within noise"),
        *map(cells.time, (row.base_us, row.head_us)),
        *((_calls(row), _per_call(row)) if is_operator else ("", "")),
    ]
    shapes = [_shapes_row(group, _) for group in row.by_shape]
    opened = _opened(row, _) if is_operator else ()
    return Row(contents, shapes, opened, "" if row.notable else "quiet", row.names)


def _shapes_row(group: ShapeChange, _: Translator) -> Row:
    cause = SLOWER_PER_CALL if group.change > 0 else FASTER_PER_CALL
    return Row(
        [
            sentences.shapes_name(group, _),
            cells.delta(group.head_us - group.base_us).but(
                tone=common.direction(group.change) if group.notable else ""
            ),
            cells.change(group.change),
            _(cause) if group.notable else _("within noise"),
            *map(cells.time, (group.base_us, group.head_us)),
            *(_calls(group), _per_call(group)),
        ]
    )


def _per_call(row: OperatorChange | ShapeChange) -> Cell:
    sides = ((row.base_us, row.base_calls), (row.head_us, row.head_calls))
    return cells.join(*(cells.time((us or 0) / calls if calls else None) for us, calls in sides), by=" → ")


def _calls(row: OperatorChange | Detail | ShapeChange) -> Cell:
    return cells.join(cells.count(row.base_calls), cells.count(row.head_calls), by=" → ")


def _opened(row: OperatorChange, _: Translator) -> Iterator[Block]:
    yield from common.kernel_names(row.names, _)
    yield cells.join(f"{_('Core')}:", cells.cores(row.base_cores), "→", cells.cores(row.head_cores))
    bounds = " → ".join(sentences.bound_text(bound, _) for bound in (row.base_bound, row.head_bound))
    yield f"{_('Bound by')}: {bounds if row.base_bound or row.head_bound else _('no counters')}"
    for title, parts in ((_("Input shapes"), row.shapes), (_("Launched by"), row.sites)):
        rows = [[cells.code(p.label), cells.time(p.base_us), cells.time(p.head_us), _calls(p)] for p in parts]
        yield Table([title, _("Base"), _("Head"), _("Calls")], rows)
