"""Reads the files beside a capture's kernels, other than traces. A damaged one is only a warning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tracepipe import schema
from tracepipe.readers import communication
from tracepipe.readers.discovery import Files
from tracepipe.readers.formats import Format
from tracepipe.readers.metadata import Facts, fusion_passes
from tracepipe.readers.sink import Sink
from tracepipe.readers.tables import Batch, drop_rows, side_batches, without_total_row

# From Level1 on, task_time gives a kernel's core as its type.
_KERNEL_TYPE = "^(KERNEL_|AI_|MIX_|DSA_SQE)"
_READERS = {
    Format.COMMUNICATION: communication.read_communication,
    Format.COMMUNICATION_MATRIX: communication.read_matrix,
    Format.ANALYSIS_DATABASE: communication.read_analysis_database,
}


def read_side_files(files: Files, sink: Sink, facts: Facts, *, lacks_cores: bool) -> None:
    """Reads each side file. task_time's kernel rows add only their core, so they are kept only with `lacks_cores`."""
    for format in (format for format in Format if format in files):
        paths, table = files[format], format.traits.fills
        with facts.side_file(paths[0]):
            if table and table not in sink.layouts:
                sink.write_batches(table, _batches(format, paths, facts, lacks_cores), {})
            elif format is Format.FUSION_RESULT:
                facts.fusion_passes = fusion_passes(paths)
            elif format in _READERS:
                _READERS[format](paths[0], sink)
            if format not in (Format.DATABASE, Format.TIMELINE):
                sink.progress(sum(path.stat().st_size for path in paths))


def write_parallel_groups(sink: Sink, facts: Facts) -> None:
    rows = [
        (group.name, group.id, group.purpose, position, rank)
        for group in facts.parallel_groups
        for position, rank in enumerate(group.ranks)
    ]
    sink.write_rows("parallel_groups", schema.TABLES["parallel_groups"], rows)


def reach_of_collectives(sink: Sink) -> tuple[int | None, int | None]:
    """The start of the first collective and the end of the last."""
    if "collective_times" not in sink.layouts:
        return None, None
    import pyarrow.parquet as pq

    with sink.path("collective_times").open("rb") as file:
        times = pq.ParquetFile(file).read(["start_ns", "elapsed_ns"], use_threads=False)
    return pc.min(times["start_ns"]).as_py(), pc.max(pc.add(times["start_ns"], times["elapsed_ns"])).as_py()


def _batches(format: Format, paths: Sequence[Path], facts: Facts, lacks_cores: bool) -> Iterator[Batch]:
    peak_bytes = 0
    for batch in side_batches(format, paths, facts):
        if format is Format.TASK_TIME and not lacks_cores:
            batch = drop_rows(
                batch, pc.match_substring_regex(batch["runtime_type"].cast(pa.string()), _KERNEL_TYPE)
            )
        elif format is Format.OP_STATISTIC:
            batch = without_total_row(batch)
        elif format is Format.API_STATISTIC:
            batch = without_total_row(batch, "name")
        elif format is Format.MEMORY_RECORD:
            batch = without_total_row(batch, "component")
            peak_bytes = max(peak_bytes, pc.max(batch["allocated_bytes"]).as_py() or 0)
        elif format is Format.OPERATOR_MEMORY:
            batch = without_total_row(batch, "name", lacks=("start_ns", "end_ns", "device"))
        yield batch
    facts.peak_memory_bytes = peak_bytes or facts.peak_memory_bytes
