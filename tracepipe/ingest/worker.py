"""Stores one capture. The same function runs in this process, in a local pool and on Ray."""

from __future__ import annotations

import json
import os
import warnings
from pathlib import Path

from msgspec import Struct

from tracepipe.charsets import readable
from tracepipe.errors import CacheWarning, InputError, StoreError
from tracepipe.ingest.identity import Identity, identify
from tracepipe.ingest.progress import Meter
from tracepipe.problems import Input
from tracepipe.readers.capture import ReadOptions, read_capture
from tracepipe.readers.discovery import Found, Source
from tracepipe.readers.metadata import Facts, rank_in_name, read_metadata
from tracepipe.readers.sink import Sink
from tracepipe.records import READER_REVISION, Capture, Filing
from tracepipe.scratch import scratch_folder
from tracepipe.store.catalog import Catalog
from tracepipe.store.manifest import checked_capture, stored

# Smaller captures are summarised together afterwards, since planning the queries costs more than running them.
SUMMARISE_ALONE_ROWS = 50_000


class Job(Struct, frozen=True):
    store_location: str
    found: Found
    filing: Filing
    options: ReadOptions
    always_summarise: bool = False
    meter: Meter | None = None

    @property
    def path(self) -> str:
        return readable(os.path.abspath(self.found.shown(self.found.path)))


class Refusal(Struct, frozen=True):
    """A capture that was not stored. `rank`, where known, lets its run record that rank as missing."""

    path: str
    message: str
    rank: int | None = None
    # Its run was stored without it, and says so.
    recorded: bool = False


def store_capture(job: Job, store: Catalog | None = None) -> Capture | Refusal:
    store = store or Catalog.open(job.store_location)
    found = job.found
    facts = read_metadata(found.metadata_folder)
    try:
        identity = identify(found, job.filing, _rank(found, facts), facts, job.options)
        capture = _already_stored(store, identity.capture_id, job.options)
        capture = capture or _read_and_store(store, identity, job, facts)
    except InputError as error:
        return Refusal(found.shown(found.path), found.shown(error), _rank(found, facts))
    if job.always_summarise or capture.rows >= SUMMARISE_ALONE_ROWS:
        from tracepipe.digest.summaries import hand_over

        # The command tries again for what is missing, and so warns once, not once for each worker.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CacheWarning)
            hand_over(store, capture, job.options.threads)
    return capture


def _rank(found: Found, facts: Facts) -> int | None:
    return rank_in_name(Path(found.shown(found.path))) if facts.rank is None else facts.rank


def _receipt(capture_id: str) -> str:
    return f"data/{capture_id}/capture.json"


def _already_stored(store: Catalog, capture_id: str, options: ReadOptions) -> Capture | None:
    """The capture, if it is stored intact. Its receipt is written last, so an interrupted ingest can resume."""
    receipt = store.files.read(_receipt(capture_id))
    try:
        capture = checked_capture(receipt or b"")
    except ValueError:
        return None
    if not options.lenient and any(problem.code == Input.DROPPED_ROWS for problem in capture.problems):
        return None
    files = list(capture.tables.values())
    if store.files.wrong_size(files):
        return None
    try:
        # Ingesting again is how a damaged file is replaced. In a bucket, checking would mean downloading.
        store.verified(files if store.local_root else ())
    except StoreError:
        return None
    return capture


def _read_and_store(store: Catalog, identity: Identity, job: Job, facts: Facts) -> Capture:
    found, capture_id = job.found, identity.capture_id
    with scratch_folder() as scratch:
        sink = Sink(scratch, capture_id, job.meter)
        try:
            source = read_capture(found, sink, facts, job.options)
        except OSError as error:
            raise StoreError(
                f"{scratch}: cannot write: {error.strerror or error}. Free some space, or set TMPDIR."
            ) from None
        tables = {
            t: store.add_file(sink.path(t), capture_id, f"{t}.parquet", layout)
            for t, layout in sink.layouts.items()
        }
    extent = sink.extent
    capture = Capture(
        capture_id=capture_id,
        path=job.path,
        source=source.format.value,
        source_file=readable(_source_file(found.path, source)),
        rows=extent.rows,
        total_ns=extent.total_ns,
        tables=tables,
        rank=_rank(found, facts),
        world_size=facts.world_size,
        devices=tuple(sorted(extent.devices)),
        start_ns=extent.start_ns,
        end_ns=extent.end_ns,
        peak_memory_bytes=peak if (peak := facts.peak_memory_bytes) and 0 < peak < 2**63 else None,
        fusion_passes=facts.fusion_passes,
        environment=facts.environment,
        problems=tuple(facts.problems),
        revision=READER_REVISION,
        # A main file with no kernels is identical in every repeat, so it cannot identify one.
        origin=identity.origin if source in found.sources[:1] and extent.rows else "",
    )
    store.files.write(_receipt(capture_id), json.dumps(stored(capture)).encode())
    return capture


def _source_file(capture: Path, source: Source) -> str:
    first, *rest = source.paths
    name = first.relative_to(capture).as_posix() if capture in first.parents else first.name
    return f"{name} (+{len(rest)})" if rest else name
