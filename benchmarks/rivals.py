"""What people use today: the vendor's tool, a pandas script, and Python's `json.load`."""

from __future__ import annotations

import math
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.timing import Cost, run, self_timed

TABLE = "ASCEND_PROFILER_OUTPUT/kernel_details.csv"
VENDOR_PACKAGE = "msprof-analyze==26.2.0"
_OUTPUT = "vendor-output"

# The base's and the head's kernel time, in microseconds.
Totals = tuple[float, float]

_PANDAS = """
import sys, pandas
sides = [pandas.read_csv(path).groupby(["Type", "Input Shapes"], dropna=False)["Duration(us)"].agg(["sum", "count"])
         for path in sys.argv[1:]]
both = sides[0].merge(sides[1], how="outer", left_index=True, right_index=True)
print(both["sum_x"].sum(), both["sum_y"].sum())
"""
_JSON_LOAD = """
import json, os, sys, time
started = time.perf_counter()
events = json.load(open(sys.argv[1], encoding="utf-8"))
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def install_vendor(folder: Path) -> str:
    if not (folder / "bin/msprof-analyze").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", VENDOR_PACKAGE], check=True)
    return str(folder / "bin/msprof-analyze")


def vendor(program: str, base: Path, head: Path, work: Path) -> tuple[Cost, Totals]:
    cost = _writing("*.xlsx", [program, "compare", "-d", head, "-bp", base, "--enable_kernel_compare"], work)
    with zipfile.ZipFile(next((work / _OUTPUT).glob("*.xlsx"))) as workbook:
        sheet = ElementTree.fromstring(workbook.read("xl/worksheets/sheet1.xml"))
    numbers = [cell for cell in sheet.iterfind(".//{*}c") if cell.get("t") is None and len(cell)]
    base_us, head_us = (
        sum(float(cell[0].text or 0) for cell in numbers if cell.attrib["r"].rstrip("0123456789") == column)
        for column in "DI"
    )
    return cost, (base_us, head_us)


def vendor_in_full(program: str, base: Path, head: Path, work: Path) -> Cost:
    """Every comparison that it has, timelines included."""
    return _writing("*.xlsx", [program, "compare", "-d", head, "-bp", base], work)


def advisor(program: str, capture: Path, work: Path) -> Cost:
    return _writing("*.html", [program, "advisor", "all", "-d", capture], work)


def _writing(result: str, command: list[object], work: Path) -> Cost:
    """It ends with 0 whether or not it failed."""
    shutil.rmtree(work / _OUTPUT, ignore_errors=True)
    cost = run([*command, "--output_path", work / _OUTPUT], work)
    if not any((work / _OUTPUT).glob(result)):
        raise SystemExit(f"{command} wrote no {result}:\n{cost.output[-2000:]}")
    return cost


def json_load(path: Path, work: Path) -> Cost:
    """The call alone: neither Python's start nor the freeing of what it read."""
    return self_timed(_JSON_LOAD, path, work)


def pandas_script(base: Path, head: Path, work: Path) -> tuple[Cost, Totals]:
    cost = run([sys.executable, "-c", _PANDAS, base / TABLE, head / TABLE], work)
    base_us, head_us = map(float, cost.output.split())
    return cost, (base_us, head_us)


def check_agreement(ours: Totals, *others: Totals) -> None:
    for theirs in others:
        if not all(math.isclose(a, b, rel_tol=1e-7) for a, b in zip(ours, theirs, strict=True)):
            raise SystemExit(f"The totals disagree: {ours} against {theirs}")
