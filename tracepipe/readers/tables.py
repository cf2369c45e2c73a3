"""Reads the vendors' CSV files: the three that list kernels, and the side files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tracepipe import schema
from tracepipe.errors import InputError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Input, Problem
from tracepipe.readers import text
from tracepipe.readers.columns import BatchReader, stored_type
from tracepipe.readers.damage import Damage, NoKernels
from tracepipe.readers.delimited import TOTAL_WORDS, find_table
from tracepipe.readers.exports import SLICE_ROWS, Part, check_slices
from tracepipe.readers.formats import LAYOUTS, Format
from tracepipe.readers.headers import missing_columns, why_no_header
from tracepipe.readers.metadata import Facts
from tracepipe.readers.sink import Sink
from tracepipe.readers.vocabulary import Kind

Batch = dict[str, pa.Array]

_MSPROF_OP_CORES = {"VECTOR": "AI_VECTOR_CORE", "CUBE": "AI_CORE"}
_WORKING_CORE = "^(AI_|MIX_|DSA|COMMUNICATION)"
_TOTAL_ROW = rf"(?i)^({TOTAL_WORDS}|sum)\W*$"


class KernelTables:
    """The slices of one table of kernels, or of their totals."""

    def __init__(self, format: Format, paths: Sequence[Path], damage: Damage) -> None:
        check_slices(paths)
        self.format = format
        self.lacks_cores = False
        # The `source_row`s that each file became.
        self.task_rows: dict[Path, range] = {}
        self._has_work = False
        self._untimed_rows = 0
        self._unnamed_rows = 0
        self._readers = [_reader(format, path, damage, keep_others=True) for path in paths]
        self._columns = {c.name: c for reader in self._readers for c in reader.columns}

    def write(self, sink: Sink, facts: Facts) -> None:
        extra = {n: stored_type(c.kind) for n, c in self._columns.items() if n not in schema.TABLES["tasks"]}
        sink.write_batches("tasks", self._batches(sink), extra)
        path = self._readers[0].table.path
        if not sink.extent.rows:
            raise NoKernels(
                f"{path.name} has a header and no rows"
                + (" that can be read" if self._readers[0].damage.dropped else "")
            )
        if not self._has_work and self._unnamed_rows:
            raise NoKernels(f"no row of {path.name} has a name or a core, so none can be told to be a kernel")
        if not self._has_work:
            raise NoKernels(f"{path.name} has only placeholder rows")
        if any(reader.rounded_timestamps for reader in self._readers):
            sink.extent.start_ns = sink.extent.end_ns = None
        facts.problems += self._problems(path.name)
        # The vendor numbers slices only when there are several, and fills each but the last.
        last = Part.of(self._readers[-1].table.path)
        if last.slice == 0 or (last.slice and sink.extent.rows % SLICE_ROWS == 0):
            message = phrase(
                "{file} is the last slice here, but more seem to have followed.", file=last.path.name
            )
            facts.problems.append(Input.LAST_SLICE_MISSING.problem(message))

    def _batches(self, sink: Sink) -> Iterator[Batch]:
        for reader in self._readers:
            reader.progress = sink.progress
            first_row = sink.extent.rows + 1
            for batch in map(self._adapt, _with_device(reader)):
                durations = batch["duration_ns"]
                if not len(durations):
                    continue
                self.lacks_cores |= "core" not in batch or batch["core"].null_count > 0
                self._note_names(batch)
                starts = self._timed_starts(batch)
                devices = pc.unique(batch["device"]).to_pylist() if "device" in batch else []
                ends = pc.max(pc.add(starts, durations)).as_py()
                sink.extent.add(
                    len(durations), pc.sum(durations).as_py(), pc.min(starts).as_py(), ends, devices
                )
                yield batch
            self.task_rows[reader.table.path] = range(first_row, sink.extent.rows + 1)

    def _note_names(self, batch: Batch) -> None:
        names = batch["name"]
        self._has_work |= names.null_count < len(names)
        if names.null_count:
            cores = batch.get("core", names).filter(names.is_null()).cast(pa.string())
            self._unnamed_rows += cores.null_count
            self._has_work |= bool(pc.any(pc.match_substring_regex(cores, _WORKING_CORE)).as_py())

    def _timed_starts(self, batch: Batch) -> pa.Array:
        """A kernel that the profiler failed to time has a start and a duration of 0. It did not run in 1970."""
        durations = batch["duration_ns"]
        starts = batch.get("start_ns", pa.nulls(len(durations), pa.int64()))
        if pc.min(starts).as_py() != 0:
            return starts
        is_untimed = pc.and_(pc.equal(starts, 0), pc.equal(durations, 0))
        is_work = batch["name"].is_valid()
        if "core" in batch:
            is_work = pc.or_kleene(
                is_work, pc.match_substring_regex(batch["core"].cast(pa.string()), _WORKING_CORE)
            )
        self._untimed_rows += pc.and_(is_untimed, is_work).true_count
        return pc.if_else(is_untimed, None, starts)

    def _adapt(self, batch: Batch) -> Batch:
        if self.format is Format.OP_STATISTIC:
            batch = without_total_row(batch)
            is_idle = pc.equal(batch["calls"], 0)
            if pc.any(pc.and_(is_idle, pc.greater(batch["duration_ns"], 0))).as_py():
                raise InputError(
                    f"{self._readers[0].table.path}: a row has a time and a count of 0. Correct it."
                )
            batch = drop_rows(batch, is_idle)
            return {**batch, "name": batch["op_type"]}
        if self.format is Format.OP_BASIC_INFO and "core" in batch:
            cores = [_MSPROF_OP_CORES.get(core, core) for core in batch["core"].dictionary.to_pylist()]
            batch = {
                **batch,
                "core": pa.DictionaryArray.from_arrays(batch["core"].indices, pa.array(cores, pa.string())),
            }
        # With start times, a row of sums has no valid one, and never comes this far.
        return batch if "start_ns" in batch else without_total_row(batch, "name")

    def _problems(self, file: str) -> Iterator[Problem]:
        if self.format is Format.OP_STATISTIC:
            yield Input.TOTALS_ONLY.problem(
                phrase("op_statistic holds totals only: no steps, shapes or timeline.")
            )
        elif self.format is Format.OP_BASIC_INFO:
            message = phrase(
                "msprof op warms up and replays each kernel alone: these are not a whole program's timings."
            )
            yield Input.REPLAYED_KERNELS.problem(message)
        elif any(reader.rounded_timestamps for reader in self._readers):
            message = phrase(
                "A spreadsheet rounded the start times in {file}. Durations are intact; for busy time, span and idle, "
                "ingest the original file.",
                file=file,
            )
            yield Input.ROUNDED_TIMESTAMPS.problem(message)
        elif "start_ns" not in self._columns:
            yield Input.NO_TIMESTAMPS.problem(
                phrase("{file} has no start times, so there is no timeline.", file=file)
            )
        if self._untimed_rows:
            message = phrase(
                "{file} has no timing for {count} of its kernels, so kernel time is a lower bound.",
                count=self._untimed_rows,
                file=file,
            )
            yield Input.UNTIMED_KERNELS.problem(message)
        if self._unnamed_rows:
            message = phrase(
                "{count} row(s) of {file} have neither a name nor a core, and were not counted as kernels.",
                count=self._unnamed_rows,
                file=file,
            )
            yield Input.UNNAMED_ROWS.problem(message)
        yield from _unreadable_cells(sum(reader.unreadable_cells for reader in self._readers), file)
        if unknown := [c.name for c in self._columns.values() if not c.headers and c.kind is Kind.TEXT]:
            yield Input.UNKNOWN_COLUMNS.problem(
                phrase("Unknown columns were kept as text: {names}.", names=listing(unknown))
            )
        if any(Part.of(reader.table.path).is_one_iteration for reader in self._readers):
            yield Input.SOME_ITERATIONS.problem(
                phrase("This export covers only the iterations named in its files.")
            )


def intact_launches(paths: Sequence[Path], facts: Facts) -> Sequence[Path]:
    """Leaves out the launches whose OpBasicInfo is damaged. If all are, it keeps them, so that reading reports why."""
    causes = {}
    for path in paths if len(paths) > 1 else ():
        try:
            if not list(_reader(Format.OP_BASIC_INFO, path, Damage(), keep_others=False)):
                causes[path] = f"{path}: it has a header and no rows"
        except InputError as error:
            causes[path] = str(error).split(". ")[0]
    if not causes or len(causes) == len(paths):
        return paths
    message = phrase(
        "{count} launch(es) were left out, so the totals are too low. The first: {first}.",
        count=len(causes),
        first=next(cause.replace(str(path), "/".join(path.parts[-3:])) for path, cause in causes.items()),
    )
    facts.problems.append(Input.UNREAD_LAUNCHES.problem(message))
    return [path for path in paths if path not in causes]


def side_batches(format: Format, paths: Sequence[Path], facts: Facts) -> Iterator[Batch]:
    check_slices(paths)
    for path in paths:
        reader = _reader(format, path, Damage(), keep_others=False)
        yield from _with_device(reader)
        facts.problems += _unreadable_cells(reader.unreadable_cells, path.name)
        if reader.rounded_timestamps:
            message = phrase(
                "A spreadsheet rounded the timestamps in {file}, so its rows were kept without them. "
                "To see what happened when, ingest the original file.",
                file=path.name,
            )
            facts.problems.append(Input.ROUNDED_SIDE_FILE.problem(message))


def _unreadable_cells(count: int, file: str) -> Iterator[Problem]:
    if count:
        message = phrase(
            "{count} id or counter cell(s) of {file} are not numbers and were left empty.",
            count=count,
            file=file,
        )
        yield Input.UNREADABLE_CELLS.problem(message)


def _with_device(reader: BatchReader) -> Iterator[Batch]:
    """Yields the batches, adding the device from the path where the table has no such column, as in the old layout."""
    device = Part.of(reader.table.path).device
    for batch in reader:
        if device is not None and "device" not in batch:
            batch["device"] = pa.repeat(device, len(next(iter(batch.values()))))
        yield batch


def _reader(format: Format, path: Path, damage: Damage, *, keep_others: bool) -> BatchReader:
    layout = LAYOUTS[format]
    table = find_table(path, layout.matches)
    if table is None:
        if not text.head(path).strip() and Part.of(path).slice is None:
            raise NoKernels(f"{path.name} is empty")
        needed = listing(missing_columns(layout))
        raise InputError(
            why_no_header(path, [layout])
            or f"{path}, line 1: no header with the columns {needed}. Export the profile again."
        )
    return BatchReader(table, layout.columns_of(table, keep_others=keep_others), damage)


def without_total_row(
    batch: Batch, column: str = "op_type", lacks: Sequence[str] = ("core", "op_type")
) -> Batch:
    """Drops a row of totals that someone added below the table, which would count everything twice."""
    names = batch[column]
    is_sum = pc.match_substring_regex(names.dictionary, _TOTAL_ROW).take(names.indices).fill_null(True)
    # Sum is an operator's name too, so a row of sums must lack what a true row has.
    for other in set(lacks) & batch.keys() - {column}:
        is_sum = pc.and_(is_sum, pc.is_null(batch[other]))
    return drop_rows(batch, is_sum)


def drop_rows(batch: Batch, unwanted: pa.Array) -> Batch:
    if not unwanted.true_count:
        return batch
    keep = pc.invert(unwanted.fill_null(False))
    return {name: values.filter(keep) for name, values in batch.items()}
