"""The critical path as a table, on a run's page and on a prediction's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tracepipe.analysis.compare.step_words import PART_NAMES, cause_name
from tracepipe.analysis.replay.joining import UNCAPTURED
from tracepipe.analysis.replay.path import PathPart
from tracepipe.phrases import phrase
from tracepipe.render import findings
from tracepipe.render.document import Chart, Row, Table, cells
from tracepipe.render.figures import share, shorten
from tracepipe.render.language import Translator

_PARTS = {**PART_NAMES, "host": phrase("Host")}
_ROWS_OF_A_PART = 4
_WORTH_A_ROW = 0.01
_WORTH_A_PART = 0.001


def table(path: Sequence[PathPart], _: Translator) -> Table:
    """Each part with its largest rows beneath it. One more row makes the part add up."""
    whole, has_ranks = sum(row.us for row in path) or 1, len({row.rank for row in path} - {None}) > 1

    def line(name: cells.Content, us: float, rank: int | None = None) -> list[cells.Content]:
        where = [] if rank is None or not has_ranks else [cells.small(f"({findings.ranks([rank], _)})")]
        meter = Chart("meter", parts=[("", us / whole)], wide=False)
        return [cells.join(name, *where), cells.time(us), cells.share(us / whole).but(extra=(meter,))]

    rows = []
    parts = _by_part(path).most_common()
    for part, us in (pair for pair in parts if pair[1] >= _WORTH_A_PART * whole):
        own = [row for row in path if row.part == part and row.name and row.us >= _WORTH_A_ROW * whole]
        children = [Row(line(_name(row, _), row.us, row.rank)) for row in own[:_ROWS_OF_A_PART]]
        if children and (rest_us := us - sum(row.us for row in own[:_ROWS_OF_A_PART])) > 1e-4 * whole:
            children.append(Row(line(cells.small(_("the rest")), rest_us)))
        rows.append(Row(line(cells.strong(_(_PARTS[part])), us), children))
    if rest_us := sum(us for _part, us in parts if us < _WORTH_A_PART * whole):
        rows.append(Row(line(cells.small(_("the rest")), rest_us)))
    total = Row(line(_("Step time"), whole), look="total")
    return Table(
        [_("Part"), _("Time"), _("Share")], [*rows, total], whole=True, sortable=False, style="brief"
    )


def limit(path: Sequence[PathPart], _: Translator) -> str:
    """Describes the path's largest part, as in `Compute, with 78% of the step; most of all MatMul (Rank 7)`."""
    if not path:
        return ""
    ((part, us),) = _by_part(path).most_common(1)
    facts = {"part": _(_PARTS[part]), "share": share(us / (sum(row.us for row in path) or 1))}
    if not (first := next((row for row in path if row.part == part and row.name), None)):
        return _("{part}, with {share} of the step", **facts)
    where = f" ({findings.ranks([first.rank], _)})" if len({row.rank for row in path} - {None}) > 1 else ""
    return _("{part}, with {share} of the step; most of all {name}", name=_name(first, _) + where, **facts)


def _by_part(path: Sequence[PathPart]) -> Counter[str]:
    times: Counter[str] = Counter()
    for row in path:
        times[row.part] += row.us  # type: ignore[assignment]
    return times


def _name(row: PathPart, _: Translator) -> str:
    if row.part == "communication" and row.name == UNCAPTURED:
        return _("waiting for a rank that was not captured")
    if row.part == "host" and row.name == "call":
        return _("host calls, and the code between them")
    return (
        _(cause_name(row.name or "", None)) if row.part in ("host", "idle") else shorten(row.name or "", 60)
    )
