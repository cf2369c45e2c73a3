"""A few of a run's units on some of its ranks, as a page draws them. The work is in `queries/timeline/`."""

from __future__ import annotations

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.replay.path import PathLine
from tracepipe.digest.loading import Digests, load_drawings
from tracepipe.digest.model import Drawing, DrawnGap
from tracepipe.digest.scope import Scope
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.records import Capture, Run
from tracepipe.store.catalog import Catalog

MOST_RANKS = 16
# Limits for all the runs of a page together. The bytes bound its size, and the others the time to make it.
_PAGE_BYTES = 1_000_000
_PAGE_RANKS = 32
_PAGE_ROWS = 2_000_000


class Sheet(Struct, frozen=True):
    """The drawing of one step (or other unit) on one device: a row of `timeline/timelines.sql`.

    `drawing` is deflated and in Base64. If the step is shown with the critical path, `origin_us` is its start on that
    path's clock.
    """

    rank: int | None
    device: int | None
    unit_kind: str
    number: int
    step_kind: str
    tokens: int | None
    is_typical: bool
    is_open: bool
    span_us: float
    tasks: int | None
    is_merged: bool
    gaps: tuple[DrawnGap, ...]
    drawing: str
    has_host_events: bool
    origin_us: float | None = None


class Timeline(Struct, frozen=True):
    """The sheets of each device, in the order shown. `left_out` counts the ranks or devices that did not fit."""

    devices: tuple[tuple[Sheet, ...], ...]
    left_out: int
    line: PathLine | None = None


def ranks_of(findings: Sequence[Finding]) -> list[int | None]:
    """Returns the ranks worth drawing: where each finding shows, and the first rank that it blames."""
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
    preferred: Mapping[str, Sequence[int | None]],
    leading: Mapping[str, str],
    asked: Sequence[int] = (),
    lines: Mapping[str, PathLine] | None = None,
) -> dict[str, Timeline]:
    """Returns each run's timeline by run id. There is none without start times, or with --module.

    The `asked` ranks are always drawn. Then come a run's `preferred` ranks and its others, while there is room. Each
    device shows the critical path's step first, then the `leading` kind of step, the other kinds by cost, and last a
    stalled step.
    """
    if not runs or scope.module:
        return {}
    chosen = {run.run_id: list(_chosen(run, asked, preferred.get(run.run_id, ()), len(runs))) for run in runs}
    drawings = load_drawings(store, [capture for own in chosen.values() for capture in own], scope)
    timelines = {}
    for run in runs:
        kinds = digests[run.run_id].kinds
        order = [leading.get(run.run_id), *(kind.name for kind in kinds)]
        line = (lines or {}).get(run.run_id)
        devices = [
            own
            for capture in chosen[run.run_id]
            for units in _by_device(drawings[capture.capture_id], order)
            if (own := _sheets(capture, units, line))
        ]
        if fitting := _fitting(devices[:MOST_RANKS], _PAGE_BYTES // len(runs), asked):
            left_out = len(devices) - len(fitting) + len(run.captures) - len(chosen[run.run_id])
            has_line = any(sheets[0].origin_us is not None for sheets in fitting)
            timelines[run.run_id] = Timeline(tuple(map(tuple, fitting)), left_out, line if has_line else None)
    return timelines


def _by_device(drawings: Sequence[Drawing], kinds: Sequence[str | None]) -> list[list[list[Drawing]]]:
    """For each device its units, and for each unit its drawings from coarse to fine."""

    def place(row: Drawing) -> tuple[int, bool, int, int]:
        kind = kinds.index(row.step_kind) if row.step_kind in kinds else len(kinds)
        return row.device or 0, not row.is_typical, kind, row.detail

    devices: dict[int | None, dict[int, list[Drawing]]] = defaultdict(dict)
    for row in sorted(drawings, key=place):
        devices[row.device].setdefault(row.unit, []).append(row)
    return [list(units.values()) for units in devices.values()]


def _sheets(capture: Capture, units: Sequence[Sequence[Drawing]], line: PathLine | None) -> list[list[Sheet]]:
    """Returns a device's sheets, each in versions from coarse to fine.

    A typical step that is also the critical path's is listed twice, so that all ranks offer the same steps.
    """
    origins = {(step.rank, line.unit): step.from_us for step in line.steps} if line else {}
    under_line, others = [], []
    for rows in units:
        first, versions = rows[0], [_sheet(capture, row) for row in rows]
        rank = first.device if capture.rank is None else capture.rank
        if rank is not None and (origin_us := origins.get((rank, first.unit))) is not None:
            under_line.append([replace(one, is_typical=False, origin_us=origin_us) for one in versions])
        if first.is_typical or first.is_stalled:
            others.append(versions)
    return under_line + others


def _chosen(run: Run, asked: Sequence[int], preferred: Sequence[int | None], runs: int) -> Iterator[Capture]:
    wanted = list(dict.fromkeys((*asked, *preferred)))
    ordered = sorted(run.captures, key=lambda c: wanted.index(c.rank) if c.rank in wanted else len(wanted))
    rows = 0
    for count, capture in enumerate(ordered[:MOST_RANKS], 1):
        rows += capture.rows
        has_room = count * runs <= _PAGE_RANKS and rows * runs <= _PAGE_ROWS
        if count == 1 or has_room or capture.rank in asked:
            yield capture


def _fitting(
    devices: Sequence[Sequence[Sequence[Sheet]]], room: int, asked: Sequence[int]
) -> list[list[Sheet]]:
    """Takes as many devices as fit in `room` bytes when drawn coarsely, then spends the rest on finer drawings."""
    fitting: list[list[Sheet]] = []
    for units in devices:
        coarse = [versions[0] for versions in units]
        size = sum(len(sheet.drawing) for sheet in coarse)
        if fitting and coarse[0].rank not in asked and size > room:
            break
        fitting.append(coarse)
        room -= size
    for sheets, units in zip(fitting, devices, strict=False):
        for index, versions in enumerate(units):
            if (more := len(versions[-1].drawing) - len(versions[0].drawing)) <= room:
                sheets[index] = versions[-1]
                room -= more
    return fitting


def _sheet(capture: Capture, row: Drawing) -> Sheet:
    return Sheet(
        rank=capture.rank,
        has_host_events="host_events" in capture.tables,
        drawing=base64.b64encode(zlib.compress(row.drawing.encode())).decode(),
        **{
            key: getattr(row, key)
            for key in Sheet.__struct_fields__
            if key not in ("rank", "has_host_events", "drawing", "origin_us")
        },
    )
