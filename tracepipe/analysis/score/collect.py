"""Merges the times of stored runs into a CANN-Bench baseline."""

from __future__ import annotations

import copy
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tracepipe.analysis.score.batches import Naming, timed_cases
from tracepipe.analysis.score.elapsed import Elapsed
from tracepipe.analysis.score.naming import (
    Matcher,
    Subject,
    literal_key,
    numbered,
    refuse_mixed_filings,
    task_path,
)
from tracepipe.analysis.score.platforms import (
    Values,
    chip_caveats,
    chips_of,
    is_family,
    platform,
)
from tracepipe.analysis.score.rules import choose_rules
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.problems import Input, Scoring
from tracepipe.readers.cann_bench import BASELINE, BOUND, ESTIMATE_LISTS, METADATA, Baseline
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection


class Collected(Struct, frozen=True):
    """`text` is the whole new file. The tuples of cases hold keys."""

    text: str
    added: tuple[str, ...]
    replaced: tuple[str, ...]
    kept: tuple[str, ...]
    warnings: tuple[str, ...]


def collect(
    store: Catalog,
    selection: Selection,
    existing: Baseline,
    *,
    naming: Naming | None = None,
    chip: str | None = None,
    version: str | None = None,
    skip_existing: bool = False,
    force: bool = False,
) -> Collected:
    """Returns the new baseline. Without `force`, it raises if any case's time is unsound or from another chip."""
    chips = [chip] if chip else chips_of(selection.runs)
    timed = timed_cases(store, selection, existing.entries, naming or Naming())
    keys = _keys(selection.name, [subject for subject, _ in timed], existing)
    rules = choose_rules(existing.path, version)
    values = Values(existing, chips, rules)
    kept = [key for key in keys if skip_existing and _has_own_time(values, key)]
    wanted = {key: time for key, (_, time) in zip(keys, timed, strict=True) if key not in kept}
    doubts = [f"{key}: {f.message}" for key, time in wanted.items() for f in time.flags if f.withholds]
    doubts += [
        c.message
        for c in chip_caveats(chips, existing.hardware, rules)
        if c.code == Scoring.OTHER_CHIP and wanted
    ]
    written = {key: time.us for key, time in wanted.items() if time.us}
    if doubts and not (force and written):
        advice = " --force writes the cases that have a time." if written else ""
        raise TracepipeError("\n  ".join([f"{existing.path}: not written.{advice}", *doubts[:20]]))

    document = copy.deepcopy(existing.document) or {METADATA: _about(selection, chips, timed)}
    for key, us in written.items():
        node = document
        for part in existing.entries[key].path if key in existing.entries else key.split("/"):
            node[part] = node.get(part) or {}
            node = _branch(existing, key, node[part])
        if isinstance(node.get(BASELINE), dict):
            node[BASELINE][_platform_of_map(existing, key, chips)] = us
        else:
            node[BASELINE] = us
        node.setdefault(BOUND, None)
    for name in ESTIMATE_LISTS if existing.estimated else ():
        if isinstance(listed := document[METADATA].get(name), list):
            document[METADATA][name] = [key for key in listed if str(key) not in written]
    replaced = tuple(key for key in written if _has_own_time(values, key))
    added = tuple(key for key in written if key not in replaced)
    warnings = (*doubts, *_warnings(wanted, values))
    return Collected(_text(document, existing.text), added, replaced, tuple(kept), warnings)


def _keys(selector: str, subjects: Sequence[Subject], existing: Baseline) -> list[str]:
    """A key for each subject, under which `score` finds that subject again, and no other."""
    known = Matcher(existing.entries)
    keys = []
    for subject in subjects:
        found = known.certain(subject)
        if len(found) > 1:
            raise TracepipeError(
                f"{existing.path}: {subject.name!r} could be any of {listing(found)}. Say which with --operator."
            )
        keys.append(found[0] if found else _new_key(subject))
    refuse_mixed_filings(selector, zip(keys, subjects, strict=True))
    while True:
        merged, uses = Matcher([*existing.entries, *keys]), Counter(keys)
        settled = [
            key if uses[key] == 1 and merged.certain(s) == [key] else "/".join(literal_key(s.name))
            for key, s in zip(keys, subjects, strict=True)
        ]
        if settled == keys:
            break
        keys = settled
    if twice := [key for key in uses if uses[key] > 1]:
        raise TracepipeError(f"{selector!r} has several profiles of {listing(twice)}. Select one of each.")
    return keys


def _new_key(subject: Subject) -> str:
    """Returns a key in CANN-Bench's form, `level1/exp/1`, as far as the names show it, or else the name itself."""
    name = tuple(subject.name.split("/"))
    if path := next(filter(None, map(task_path, subject.places)), None):
        return "/".join(literal_key(path))
    if len(name) == 1 and (found := numbered(subject.places[0]) if numbered(name) else None) and found[0]:
        return "/".join(literal_key("/".join(found)))
    return "/".join(literal_key(subject.name))


def _has_own_time(values: Values, key: str) -> bool:
    time, is_default = values.get(key, BASELINE)
    return time is not None and not is_default


def _branch(existing: Baseline, key: str, node: Any) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise TracepipeError(
            f"{existing.path}: {key!r} would replace other data. Ingest it with another --case."
        )
    return node


def _platform_of_map(existing: Baseline, key: str, chips: Sequence[str]) -> str:
    name = next((platform(chip) for chip in chips if not is_family(chip)), existing.hardware)
    if name is None:
        raise TracepipeError(
            f"{existing.path}, key {key}: has a time for each platform. Name yours with --chip."
        )
    return name


def _about(selection: Selection, chips: Sequence[str], timed: Sequence[tuple[Subject, Elapsed]]) -> Any:
    is_synthetic = any(flag.code == Input.SYNTHETIC for _, time in timed for flag in time.flags)
    return {
        "description": "Synthetic: no figure was measured." if is_synthetic else "Measured device times.",
        "hardware": platform(chips[0]) if len(chips) == 1 and not is_family(chips[0]) else None,
        "source": f"tracepipe baseline {selection.name}",
    }


def _warnings(times: dict[str, Elapsed], values: Values) -> list[str]:
    cases: dict[str, list[str]] = {}
    for key, time in times.items():
        messages = [flag.message for flag in time.flags if flag.warns]
        if time.us and time.us < (values.get(key, BOUND)[0] or 0):
            messages.append("Faster than the hardware bound, t_hw_us.")
        for message in messages:
            cases.setdefault(message, []).append(key)
    return [f"{listing(keys)}: {message}" for message, keys in cases.items()]


def _text(document: dict[str, Any], before: str) -> str:
    """Formats the JSON like the old file, so that a diff shows only the times that changed."""
    indent = re.search(r'\n([ \t]+)"', before)
    escaped = before.isascii() and "\\u" in before
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=escaped)
    text += "\n" if before.endswith("\n") else ""
    return text.replace("\n", "\r\n") if "\r\n" in before else text
