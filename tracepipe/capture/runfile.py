"""The file beside a profiler's output that says what the run was. `ingest` reads it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from tracepipe.problems import Problem
from tracepipe.records import RUN_FILE, Filing, Measurement, plain
from tracepipe.secrets import public_environment


def write_run_file(
    folder: Path,
    filing: Filing,
    environment: Mapping[str, str],
    problems: Iterable[Problem] = (),
    measurement: Measurement | None = None,
    failure: str | None = None,
) -> None:
    """Writes or replaces the run file. With `failure`, a sentence that says why, `ingest` refuses the folder."""
    content = {
        "filing": plain(filing),
        "environment": public_environment(environment),
        "problems": [problem.dump() for problem in problems],
        "measurement": plain(measurement),
        "failure": failure,
    }
    draft = folder / f".{RUN_FILE}.part"
    draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    os.replace(draft, folder / RUN_FILE)
