"""What a run keeps of an archive besides its profiles: unit tests, env.txt, and files that were not read."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

if TYPE_CHECKING:
    from tracepipe.readers.unit_results import Status

# In the environment of a run whose archive has an env.txt.
ENV_TEXT = "path.env_txt"
# Prefixes what env.txt says, where the profile itself says otherwise.
STATED = "env_txt."
UNIT_RESULTS = "unit-results.json"


def unit_results(store: Catalog, runs: Sequence[Run]) -> dict[str, set[Status]]:
    """Each test's statuses, over every time that it ran."""
    files = [run.attachments[UNIT_RESULTS] for run in runs if UNIT_RESULTS in run.attachments]
    tests: dict[str, set[Status]] = {}
    for path in store.verified(files).values():
        for test, statuses in json.loads(Path(path).read_bytes()).items():
            tests.setdefault(test, set()).update(statuses)
    return tests


def not_read(runs: Sequence[Run]) -> tuple[str, ...]:
    return tuple(sorted({name for run in runs for name in run.evidence.get("not_read", ())}))
