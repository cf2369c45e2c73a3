"""The files that say how a step was spent: step times, collectives, groups and memory."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.readers import synthetic_sides as made
from tests.readers.synthetic import OUTPUT, THREE
from tests.support import EPOCH_NS, profile, write
from tracepipe import schema
from tracepipe.errors import InputError
from tracepipe.readers.capture import ReadOptions, read_capture
from tracepipe.readers.discovery import discover
from tracepipe.readers.formats import Format
from tracepipe.readers.metadata import read_metadata
from tracepipe.readers.sink import Sink

ALL_REDUCE, GROUP, MS = "hcom_allReduce__503_0_1", made.GROUP, 1_000_000
EXPECTED = {
    "vendor_steps": [(1, 60_000, 35_000, 4, 30_000, 5000, 10_000, 98_000, 2000, 28_000, 250)],
    "collective_times": [
        (
            1,
            "collective",
            ALL_REDUCE,
            GROUP,
            EPOCH_NS + 10_250,
            3 * MS,
            MS / 2,
            2 * MS,
            1.5 * MS,
            MS / 2,
            None,
        ),
        (1, "p2p", "hcom_send__503_1_1", GROUP, EPOCH_NS + 4 * MS, MS, 0, 1.25 * MS, 0, -MS / 4, None),
    ],
    "collective_transfers": [(1, ALL_REDUCE, GROUP, "HCCS", 2**23, MS / 2)],
    "links": [
        (1, "allreduce", "top1", ALL_REDUCE, GROUP, 0, 1, "HCCS", 2**23, MS / 2),
        (1, "allreduce", "total", None, GROUP, 0, 1, "HCCS", 2**23, MS / 2),
    ],
}


class Reading:
    """What the readers make of one capture, without a store."""

    def __init__(self, folder, scratch, only=tuple(Format)):
        (found,) = discover(Path(folder), scratch)
        for format in found.side_files.keys() - set(only):
            del found.side_files[format]
        self.sink, self.facts = Sink(scratch, "test"), read_metadata(found.metadata_folder)
        self.source = read_capture(found, self.sink, self.facts, ReadOptions(launches=False))
        self.tables = {
            table: [
                tuple(row.values())
                for row in pq.read_table(
                    self.sink.path(table), columns=list(schema.TABLES[table])
                ).to_pylist()
            ]
            for table in self.sink.layouts.keys() - {"tasks"}
        }


def write_text_files(folder, base=1000):
    write(folder / OUTPUT / "step_trace_time.csv", made.STEP_TRACE)
    write(folder / OUTPUT / "communication.json", made.communication(base))
    write(folder / OUTPUT / "communication_matrix.json", made.communication_matrix(base))


@pytest.mark.parametrize("base", [1000, 1024])
def test_text_files_and_the_database_give_the_same_rows(tmp_path, base):
    write_text_files(profile(tmp_path / "text", THREE), base)
    made.analysis_database(profile(tmp_path / "db", THREE) / OUTPUT / "analysis.db", base)
    assert Reading(tmp_path / "text", tmp_path).tables == EXPECTED
    assert Reading(tmp_path / "db", tmp_path).tables == EXPECTED


def test_the_database_stands_in_for_a_damaged_file(tmp_path):
    write_text_files(folder := profile(tmp_path / "run", THREE))
    write(folder / OUTPUT / "communication.json", made.communication().replace("1760000000004000", '"soon"'))
    made.analysis_database(folder / OUTPUT / "analysis.db")
    reading = Reading(folder, tmp_path)
    assert reading.tables == EXPECTED
    assert [problem.code for problem in reading.facts.problems] == ["side_file_unreadable"]


def test_memory_and_groups(tmp_path):
    folder = profile(tmp_path / "run", THREE)
    write(folder / OUTPUT / "memory_record.csv", made.MEMORY_RECORD + "\nTotal,,2.5,12.0,\n")
    write(folder / OUTPUT / "operator_memory.csv", made.OPERATOR_MEMORY + "\nTotal,2048.5,,,,\n")
    write(folder / "profiler_metadata.json", json.dumps(made.GROUPS))
    assert Reading(folder, tmp_path).tables == {
        "memory_records": [
            (4, "APP", EPOCH_NS + 1250, None, 8 * 2**20),
            (4, "PTA", EPOCH_NS + 2001, 2.5 * 2**20, 4 * 2**20),
        ],
        "allocations": [
            (4, "aten::empty", 512, EPOCH_NS + 2001, None),
            (4, "aten::add", 2 * 2**20, None, EPOCH_NS + 9000),
        ],
        "parallel_groups": [("group_name_3", GROUP, "dp", 0, 2), ("group_name_3", GROUP, "dp", 1, 3)],
    }


def test_a_cell_that_is_no_number_is_empty_and_said_to_be(tmp_path):
    folder = profile(tmp_path / "run", THREE)
    write(folder / OUTPUT / "step_trace_time.csv", made.STEP_TRACE.replace("0.25", "#REF!"))
    reading = Reading(folder, tmp_path)
    assert reading.tables["vendor_steps"] == [(*EXPECTED["vendor_steps"][0][:-1], None)]
    assert [problem.code for problem in reading.facts.problems] == ["unreadable_cells"]


def test_step_times_with_no_kernels_are_read_only_for_a_rank(tmp_path):
    write_text_files(folder := tmp_path / "w_ascend_pt")
    with pytest.raises(InputError, match="parsed, but no kernels"):
        Reading(folder, tmp_path)
    write(folder / "profiler_info_1.json", "{}")
    reading = Reading(folder, tmp_path)
    extent = reading.sink.extent
    assert (reading.source.format, reading.tables) == (Format.STEP_TRACE, EXPECTED)
    assert (extent.rows, extent.start_ns, extent.end_ns) == (0, EPOCH_NS + 10_250, EPOCH_NS + 5 * MS)


@pytest.mark.parametrize("rank", range(4))
def test_real_text_files_agree_with_their_database(corpus, tmp_path, rank):
    folder = corpus / f"torch-npu-llm/rank_{rank}_ascend_pt"
    text_files = (Format.STEP_TRACE, Format.COMMUNICATION, Format.COMMUNICATION_MATRIX)
    text = Reading(folder, tmp_path, text_files).tables
    database = Reading(folder, tmp_path, [Format.ANALYSIS_DATABASE]).tables
    for table in ("collective_times", "collective_transfers", "links"):
        assert sorted(text[table], key=str) == sorted(database[table], key=str)
    # The vendor works out a step's ends twice, once through doubles.
    assert text["vendor_steps"][0] == pytest.approx(database["vendor_steps"][0], abs=250)
    purposes = {group_id: purpose for _, group_id, purpose, *_ in text["parallel_groups"]}
    assert {purposes[row[3]] for row in text["collective_times"] if row[1] == "p2p"} == {"pp"}
    # One step's activations: 4096 by 1024 values of two bytes.
    assert {row[4] for row in text["collective_transfers"] if "SendRecv" in row[1]} == {4096 * 1024 * 2}
