"""A run's typical unit on some of its ranks, as a page draws it. The work is in `queries/timeline/`."""

from __future__ import annotations

import base64
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from tracepipe.analysis.findings.finding import Finding
from tracepipe.digest.loading import Digests, load_drawings
from tracepipe.digest.model import UNKNOWN, Drawing, Gap
from tracepipe.digest.scope import Scope
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.records import Capture, Run
from tracepipe.store.catalog import Catalog

MOST_RANKS = 16
# The runs of a page share these. The bytes bound the page, and the others the time that it takes to make.
_PAGE_BYTES = 1_000_000
_PAGE_RANKS = 32
_PAGE_ROWS = 2_000_000


class DrawnGap(Struct, frozen=True):
    start_us: float
    duration_us: float
    cause: str
    name: str | None


class Sheet(Struct, frozen=True):
    """One device's unit: a row of `timeline/timelines.sql`, its `drawing` deflated and in Base64."""

    rank: int | None
    device: int | None
    unit_kind: str
    number: int
    span_us: float
    tasks: int | None
    is_merged: bool
    gaps: tuple[DrawnGap, ...]
    drawing: str


class Timeline(Struct, frozen=True):
    """The first sheet is the one to show first. `left_out` counts the ranks or devices that have no room."""

    sheets: tuple[Sheet, ...]
    left_out: int


def ranks_of(findings: Sequence[Finding]) -> list[int | None]:
    """Those worth drawing: where each finding is seen, and the first rank that it blames."""
    return [rank for f in findings for rank in (*([f.place.rank] if f.place else ()), *f.ranks[:1])]


def check_ranks(ranks: Sequence[int], runs: Sequence[Run]) -> None:
    known = sorted({c.rank for run in runs for c in run.captures if c.rank is not None})
    if len(set(ranks)) > MOST_RANKS:
        raise TracepipeError(f"A page draws at most {MOST_RANKS} ranks. Give --rank fewer times.")
    if absent := sorted(set(ranks) - set(known)):
        has = f"Choose among {listing(known)}." if known else "These profiles name no ranks: leave it out."
        raise TracepipeError(f"--rank {absent[0]}: no kernels of that rank are stored. {has}")


def load_timelines(
    store: Catalog,
    scope: Scope,
    digests: Digests,
    runs: Sequence[Run],
    telling: Mapping[str, Sequence[int | None]],
    asked: Sequence[int] = (),
) -> dict[str, Timeline]:
    """By run id. The `asked` ranks are drawn, then as room allows a run's `telling` ones, then its others.

    A run with no start times is absent, and a part of a model has none.
    """
    if not runs or scope.module:
        return {}
    chosen = {run.run_id: list(_chosen(run, asked, telling.get(run.run_id, ()), len(runs))) for run in runs}
    drawings = load_drawings(store, [capture for own in chosen.values() for capture in own], scope)
    timelines = {}
    for run in runs:
        devices = [
            [_sheet(capture, row, digests[run.run_id].kinds[0].gaps) for row in coarse_to_fine]
            for capture in chosen[run.run_id]
            for coarse_to_fine in _by_device(drawings[capture.capture_id])
        ]
        if sheets := _fitting(devices[:MOST_RANKS], _PAGE_BYTES // len(runs), asked):
            left_out = len(devices) - len(sheets) + len(run.captures) - len(chosen[run.run_id])
            timelines[run.run_id] = Timeline(tuple(sheets), left_out)
    return timelines


def _by_device(drawings: Sequence[Drawing]) -> Iterator[Iterator[Drawing]]:
    ordered = sorted(drawings, key=lambda row: (row.device or 0, row.detail))
    return (own for _, own in itertools.groupby(ordered, key=lambda row: row.device))


def _chosen(run: Run, asked: Sequence[int], telling: Sequence[int | None], runs: int) -> Iterator[Capture]:
    wanted = list(dict.fromkeys((*asked, *telling)))
    ordered = sorted(run.captures, key=lambda c: wanted.index(c.rank) if c.rank in wanted else len(wanted))
    rows = 0
    for count, capture in enumerate(ordered[:MOST_RANKS], 1):
        rows += capture.rows
        has_room = count * runs <= _PAGE_RANKS and rows * runs <= _PAGE_ROWS
        if count == 1 or has_room or capture.rank in asked:
            yield capture


def _fitting(devices: Sequence[Sequence[Sheet]], room: int, asked: Sequence[int]) -> list[Sheet]:
    """As many devices as fit coarsely. What room is left makes them fine, from the first on."""
    sheets: list[Sheet] = []
    for coarse, *_finer in devices:
        if sheets and coarse.rank not in asked and len(coarse.drawing) > room:
            break
        sheets.append(coarse)
        room -= len(coarse.drawing)
    for index, (coarse, versions) in enumerate(zip(sheets, devices, strict=False)):
        if (more := len(versions[-1].drawing) - len(coarse.drawing)) <= room:
            sheets[index] = versions[-1]
            room -= more
    return sheets


def _sheet(capture: Capture, row: Drawing, gaps: Sequence[Gap]) -> Sheet:
    causes = {
        (gap.offset_us, gap.gap_us): (gap.cause, gap.name)
        for gap in gaps
        if gap.is_drawn and gap.rank == capture.rank
    }
    spans = [(gap.start_us, gap.duration_us) for gap in row.gaps]
    return Sheet(
        rank=capture.rank,
        gaps=tuple(DrawnGap(*span, *causes.get(span, (UNKNOWN, None))) for span in spans),
        drawing=base64.b64encode(zlib.compress(row.drawing.encode())).decode(),
        **{
            key: getattr(row, key)
            for key in ("device", "unit_kind", "number", "span_us", "tasks", "is_merged")
        },
    )
