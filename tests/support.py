"""Helpers for tests. Every profile written here is synthetic."""

import csv
import io
import json
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TRACEPIPE = [sys.executable, "-m", "tracepipe"]
EPOCH_NS = 1_760_000_000_000_000_000

HEADERS = {
    "step": "Step Id",
    "device": "Device_id",
    "stream": "Stream ID",
    "task": "Task ID",
    "name": "Name",
    "type": "Type",
    "core": "Accelerator Core",
    "start": "Start Time(us)",
    "us": "Duration(us)",
    "shapes": "Input Shapes",
    "dtypes": "Input Data Types",
    "formats": "Input Formats",
    "outputs": "Output Shapes",
}


def lacking(what):
    """Skip a test for a user who lacks something. CI installs everything, so there it fails."""
    if os.environ.get("TRACEPIPE_REQUIRE_ALL"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def kernel(name, us, **columns):
    """A row. Keywords are the keys of HEADERS or literal headers; `start` is microseconds into the run."""
    return {"name": name, "type": name, "core": "AI_VECTOR_CORE", "us": us, **columns}


def steps(count, *rows, first=1):
    return [{**row, "step": step} for step in range(first, first + count) for row in rows]


def kernel_csv(rows, *, at_s=0):
    """The text of a kernel_details.csv. A row with no `start` begins 1 us after the one before ends."""
    keys = list(dict.fromkeys(key for row in rows for key in [*row, "start"]))
    keys = [key for key in HEADERS if key in keys] + [key for key in keys if key not in HEADERS]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(HEADERS.get(key, key) for key in keys)
    clock = 0.0
    for row in rows:
        start = row.get("start", clock)
        clock = start + row["us"] + 1
        ns = EPOCH_NS + at_s * 10**9 + round(start * 1000)
        cells = {**row, "start": f"{ns // 1000}.{ns % 1000:03}\t", "us": f"{row['us']:.3f}"}
        cells |= {key: f'"{row[key]}"' for key in ("shapes", "outputs") if key in row}
        writer.writerow(cells.get(key, "N/A") for key in keys)
    return text.getvalue()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def profile(folder, rows, *, at_s=0, rank=None, **info):
    """A torch_npu capture folder. `info` goes into profiler_info.json."""
    folder = Path(folder)
    write(folder / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", kernel_csv(rows, at_s=at_s))
    if rank is not None:
        write(folder / f"profiler_info_{rank}.json", json.dumps({**info, "rank_id": rank}))
    elif info:
        write(folder / "profiler_info.json", json.dumps(info))
    return folder


def repeats(folder, rows, scales=(1.0, 1.004, 0.997), **options):
    """One capture for each scale, with every duration multiplied by it."""
    for index, scale in enumerate(scales):
        scaled = [{**row, "us": row["us"] * scale} for row in rows]
        profile(Path(folder) / f"repeat{index}_ascend_pt", scaled, at_s=60 * index, **options)
    return Path(folder)


def codes(problems):
    return {problem["code"] for problem in problems}
