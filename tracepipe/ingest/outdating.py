"""Relabels earlier runs that are not repeats of the new ones. They stay stored, under a label such as `pr~1`."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from tracepipe.records import CODE_KEY, Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import OUTDATED_TAG, lies_in


def set_aside_outdated(
    store: Catalog, fresh: Sequence[Run], roots: Sequence[str], read: Collection[str]
) -> list[Run]:
    """Relabels the runs that ran other code than `fresh`, or whose profiles are gone, and returns them.

    `roots` are the paths that this ingest searched, and `read` those of the captures that it read.
    """
    by_key: dict[object, list[Run]] = defaultdict(list)
    for run in fresh:
        if not run.evidence:
            by_key[run.filing.key].append(run)
    newest = {key: max(runs, key=_start_ns) for key, runs in by_key.items()}
    fresh_ids = {run.run_id for run in fresh}
    manifests = store.manifests()
    taken = {manifest.filing.label for manifest in manifests}
    aside = []
    for manifest in manifests:
        if not (new := newest.get(manifest.filing.key)) or manifest.damage:
            continue
        old = manifest.run()
        if _ran_other_code(old, new) or (
            old.run_id not in fresh_ids and not _share_code(old, new) and _is_gone(old, roots, read)
        ):
            labels = (f"{old.filing.label}~{number}" for number in itertools.count(1))
            tags = {**old.filing.tags, OUTDATED_TAG: old.filing.label or ""}
            filing = replace(old.filing, label=next(name for name in labels if name not in taken), tags=tags)
            aside.append(replace(old, filing=filing))
            store.commit(aside[-1], [manifest])
    return aside


def _start_ns(run: Run) -> int:
    return max((capture.start_ns or 0 for capture in run.captures), default=0)


def _ran_other_code(old: Run, new: Run) -> bool:
    if CODE_KEY not in new.environment:
        return False
    if CODE_KEY in old.environment:
        return old.environment[CODE_KEY] != new.environment[CODE_KEY]
    # Earlier releases recorded only whether there were uncommitted changes.
    states = ((key, old.environment[key], new.environment.get(key)) for key in old.environment)
    return any(key.startswith("repo.") and (was != now or "+" in was) for key, was, now in states)


def _share_code(old: Run, new: Run) -> bool:
    """Whether a commit or fingerprints show the code to be the same.

    False if `old` has no start times: a further repeat and a corrected file then look alike.
    """
    return bool(
        _start_ns(old)
        and (old.filing.commit or (CODE_KEY in old.environment and CODE_KEY in new.environment))
    )


def _is_gone(run: Run, roots: Sequence[str], read: Collection[str]) -> bool:
    """Whether the run's profiles were where this ingest looked, and have been overwritten or deleted."""
    return bool(run.captures) and all(
        capture.path in read
        or (any(lies_in(capture.path, root) for root in roots) and not os.path.exists(capture.path))
        for capture in run.captures
    )
