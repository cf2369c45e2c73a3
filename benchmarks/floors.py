"""The least that reading costs: a parser alone, with no checks, no store and no page."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from benchmarks.timing import Cost, run, self_timed

TEN_COLUMNS = (
    *("Step Id", "Stream ID", "Name", "Type", "Accelerator Core"),
    *("Start Time(us)", "Duration(us)", "Wait Time(us)", "Input Shapes", "Input Data Types"),
)

_A_FILE_A_CORE = """
import os, sys
is_first = os.fork() != 0
path, target, columns = sys.argv[2 - is_first], f"floor-{{is_first:d}}.parquet", sys.argv[3:]
{convert}
os.remove(target)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) if is_first else 0)
"""
_CONVERT = {
    "Arrow": """
from tracepipe.lean import keep_out_heavy_imports
keep_out_heavy_imports()
from pyarrow import csv, parquet
table = csv.read_csv(path, csv.ReadOptions(use_threads=False), None, csv.ConvertOptions(include_columns=columns))
parquet.write_table(table, target, compression="zstd")
""",
    "Polars": """
os.environ["POLARS_MAX_THREADS"] = "1"
import polars
table = polars.read_csv(path, columns=columns or None, null_values="N/A", infer_schema_length=1000)
table.write_parquet(target, compression_level=1)
""",
}
_MSGSPEC = """
import os, sys, time, msgspec
class Event(msgspec.Struct, gc=False):
    ph: str = ""
    name: str = ""
    cat: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    id: int | str | None = None
    ts: float | str | None = None
    dur: float | str | None = None
    args: msgspec.Raw = msgspec.Raw()
started = time.perf_counter()
events = msgspec.json.decode(open(sys.argv[1], "rb").read(), type=list[Event])
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def to_parquet(library: str, python: str, base: Path, head: Path, columns: Sequence[str], work: Path) -> Cost:
    """Two tables side by side. No `columns` means all."""
    return run([python, "-c", _A_FILE_A_CORE.format(convert=_CONVERT[library]), base, head, *columns], work)


def typed_events(path: Path, work: Path) -> Cost:
    """The call alone, as `rivals.json_load` is timed."""
    return self_timed(_MSGSPEC, path, work)
