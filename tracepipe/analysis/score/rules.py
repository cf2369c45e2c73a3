"""CANN-Bench's rules for points, which follow the major version of its task set."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.errors import InputError
from tracepipe.readers.cann_bench import Report, read_tasks_version

VARIABLE = "CANN_BENCH_SCORE_WEIGHTS"


class Rules(Struct, frozen=True):
    """The points that each part is worth. `source` is what chose these rules, or None where nothing did."""

    version: int
    compilation: int
    function: int
    bonus: int
    performance: int
    case_cap: int | None = None
    total_cap: int | None = None
    source: str | None = None


RULES = {
    "1": Rules(1, compilation=20, function=30, bonus=0, performance=50),
    "2": Rules(2, compilation=5, function=20, bonus=5, performance=70, case_cap=10, total_cap=120),
}


def choose_rules(baseline: Path, given: str | None = None, report: Report | None = None) -> Rules:
    source, version = next((said for said in _versions(baseline, given, report) if said[1]), (None, None))
    if not version:
        return RULES["1"]
    major = version.partition(".")[0]
    # No rules older than those of 1.x are kept.
    rules = RULES.get("1" if major == "0" else major)
    if rules is None:
        raise InputError(
            f"{source}: the rules for tasks of version {version[:40]!r} are not known. "
            "Choose the nearest with --rules 1 or --rules 2."
        )
    return replace(rules, source=source)


def _versions(baseline: Path, given: str | None, report: Report | None) -> Iterator[tuple[str, str | None]]:
    """Yields each source with the version that it gives, in CANN-Bench's order of precedence."""
    yield "--rules", given
    yield VARIABLE, os.environ.get(VARIABLE, "").strip()
    # Elsewhere, a file of this name is some other project's.
    if (file := baseline.with_name("VERSION")).is_file() and file.absolute().parent.name == "metadata":
        yield str(file), read_tasks_version(file)
    if report:
        yield str(report.path), report.tasks_version
