"""Where `msprof op` puts its files: at the top for one kernel, else in `[device<N>/]<kernel>/<launch>/`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers import text

BASIC_INFO = "OpBasicInfo"
# A column that several have is taken from the first.
PER_CORE = (
    "PipeUtilization",
    "ArithmeticUtilization",
    "Memory",
    "MemoryL0",
    "MemoryUB",
    "L2Cache",
    "ResourceConflictRatio",
)
_FILE = re.compile(r"([A-Za-z\d]+?)(_.*)?\.(?i:csv|xlsx)")
_DEVICE = re.compile(r"device\d+")


def is_operator_profile(folder: Path, inner: Sequence[Path]) -> bool:
    """Whether this is the output of `msprof op`. A renamed folder is recognised by its kernels' subfolders."""
    if folder.name.startswith("OPPROF_") or _holds_launches(folder):
        return True
    kernels = [f for f in inner if f.name != "dump" and not _DEVICE.fullmatch(f.name)]
    kernels += [
        kernel for f in inner if _DEVICE.fullmatch(f.name) for kernel in f.glob("*") if kernel.is_dir()
    ]
    # Any other folder may be a profile of its own.
    return all(os.path.isdir(kernel / "0") for kernel in kernels) and any(map(_holds_launches, kernels))


def _holds_launches(folder: Path) -> bool:
    """Whether this is a kernel's folder of numbered launches. Its name must be the kernel's, or they may be repeats."""
    try:
        first = next(folder.glob(f"[0-9]*/{BASIC_INFO}_*.csv"), None)
        if first is None or not first.parent.name.isdigit():
            return False
        name = re.escape(folder.absolute().name).encode(errors="replace")
        return bool(re.search(rb'(?m)(^|[,;\t"])' + name + rb'[,;\t"]', text.head(first)))
    except (OSError, InputError):
        return False


def table_of(path: Path) -> str | None:
    """`Memory` for Memory_20260731195922781.csv."""
    named = _FILE.fullmatch(path.name)
    return named[1] if named else None


def tables(paths: Iterable[Path], *kinds: str) -> tuple[Path, ...]:
    """The files of these tables, in numeric order of launch. A workbook counts only if its CSV is gone."""
    found = {path for path in paths if table_of(path) in kinds}
    kept = (p for p in found if p.suffix == ".csv" or p.with_suffix(".csv") not in found)
    return tuple(sorted(kept, key=lambda path: [(len(p) * p.isdigit(), p) for p in path.parts]))


def below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if table_of(path) and not path.is_dir()]


def per_core_beside(basic_info: Path) -> tuple[Path, ...]:
    """The counter files of one launch. If a folder holds several launches, the time in the names pairs them."""
    if table_of(basic_info) != BASIC_INFO:
        return ()
    beside = list(basic_info.parent.glob("*"))
    found = tables(beside, *PER_CORE)
    if len(tables(beside, BASIC_INFO)) == 1:
        return found
    return tuple(p for p in found if p.stem.partition("_")[2] == basic_info.stem.partition("_")[2])
