"""Where a reader writes a capture's tables: one Parquet file each, in a scratch folder."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from tracepipe import schema
from tracepipe.records import short_hash

if TYPE_CHECKING:
    import pyarrow as pa

    from tracepipe.sql import Database

# Rising numbers, which store best as differences.
_RISING = ("source_row", "start_ns", "task_id")
_GROUP_ROWS = 100_000
# V2 stores times as differences, and a low limit gives up early on a dictionary of them.
_COPY_OPTIONS = (
    "FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 4096"
)


class Extent(Struct):
    """The row count, total time, time span and devices of `tasks`, by which captures are grouped and recognised."""

    rows: int = 0
    total_ns: int = 0
    start_ns: int | None = None
    end_ns: int | None = None
    devices: set[int] = set()

    def add(
        self,
        rows: int,
        total_ns: int,
        start_ns: int | None,
        end_ns: int | None,
        devices: Iterable[int | None],
    ) -> None:
        self.rows += rows
        self.total_ns += total_ns
        if start_ns is not None and end_ns is not None:
            self.start_ns = start_ns if self.start_ns is None else min(self.start_ns, start_ns)
            self.end_ns = max(self.end_ns or 0, end_ns)
        self.devices.update(device for device in devices if device is not None)


class Sink:
    """Receives a capture's tables. Readers call `progress` with the bytes read since their last call."""

    def __init__(self, folder: Path, capture_id: str, progress: Callable[[int], None] | None = None) -> None:
        self.progress = progress or (lambda _: None)
        self.folder = folder
        self.capture_id = capture_id
        self.layouts: dict[str, str] = {}
        # Tables that a more complete side file may overwrite.
        self.stand_ins: set[str] = set()
        self.extent = Extent()

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def write_batches(
        self, table: str, batches: Iterable[Mapping[str, pa.Array]], extra: Mapping[str, pa.DataType]
    ) -> None:
        """Columns that a batch lacks are NULL. The table exists only once every batch is written."""
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        types = {schema.TEXT: pa.dictionary(pa.int32(), pa.string()), schema.INTEGER: pa.int64()}
        columns = {name: types[kind] for name, kind in (schema.IDENTITY | schema.TABLES[table]).items()}
        layout = pa.schema({**columns, **extra})
        rising = [name for name in _RISING if name in columns]
        # Cycle counts seldom repeat, so a dictionary of them would be as long as the column.
        encodings = dict.fromkeys(rising, "DELTA_BINARY_PACKED")
        encodings |= {
            f.name: "BYTE_STREAM_SPLIT" for f in layout if f.name.endswith("_cycles") and f.type == "double"
        }
        rows = 0
        with (
            self.path(table).open("wb") as file,
            pq.ParquetWriter(
                file,
                layout,
                compression="zstd",
                store_schema=False,
                write_batch_size=_GROUP_ROWS,
                use_dictionary=[name for name in layout.names if name not in encodings],
                column_encoding=encodings,
                write_statistics=["capture_id", "step", "start_ns"],
            ) as writer,
        ):
            for group in _row_groups(batches):
                count = group.num_rows
                known = {
                    **dict(zip(group.column_names, group.columns, strict=True)),
                    "capture_id": _constant(self.capture_id, count),
                    "source_row": pc.cumulative_sum(pa.repeat(1, count), start=rows),
                }
                arrays = [known[f.name] if f.name in known else pa.nulls(count, f.type) for f in layout]
                writer.write_table(pa.Table.from_arrays(arrays, schema=layout))
                rows += count
        pa.default_memory_pool().release_unused()
        if rows:
            self.layouts[table] = short_hash(str(layout))
            self.stand_ins.discard(table)

    def write_rows(self, table: str, names: Iterable[str], rows: Sequence[Sequence[object]]) -> None:
        """For a small table that was read from JSON or SQLite."""
        import pyarrow as pa

        if not rows:
            return
        batch = {
            name: pa.array(values, pa.int64())
            if schema.TABLES[table][name] == schema.INTEGER
            else pa.array(values, pa.string()).dictionary_encode()
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
        }
        self.write_batches(table, [batch], {})

    def write_query(self, table: str, db: Database, query: str) -> None:
        """The query's further columns are kept after the table's own."""
        from tracepipe.sql import literal, no_rows

        rows = (
            f"{no_rows(schema.IDENTITY | schema.TABLES[table])} UNION ALL BY NAME "
            f"SELECT {literal(self.capture_id)} AS capture_id, row_number() OVER () AS source_row, * FROM ({query})"
        )
        if db.value(f"COPY ({rows}) TO {literal(self.path(table))} ({_COPY_OPTIONS})"):
            self.layouts[table] = short_hash([row[:2] for row in db.execute(f"DESCRIBE {rows}").fetchall()])


def _row_groups(batches: Iterable[Mapping[str, pa.Array]]) -> Iterator[pa.Table]:
    import pyarrow as pa

    waiting: list[pa.Table] = []
    for batch in itertools.chain(batches, [None]):
        waiting += [] if batch is None else [pa.Table.from_arrays(list(batch.values()), list(batch))]
        if waiting and (batch is None or sum(table.num_rows for table in waiting) >= _GROUP_ROWS):
            # The writer keeps dictionary encoding only while a column's chunks share one dictionary.
            yield pa.concat_tables(waiting, promote_options="default").unify_dictionaries()
            waiting = []


def _constant(text: str, count: int) -> pa.Array:
    import pyarrow as pa

    return pa.DictionaryArray.from_arrays(
        pa.repeat(pa.scalar(0, pa.int32()), count), pa.array([text]), safe=False
    )
