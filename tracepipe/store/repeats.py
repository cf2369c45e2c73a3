"""Spots repeats that were filed as cases, as `base/run1` and `base/run2` are, and says how to file them again."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Storing
from tracepipe.records import REPEAT_FOLDER, Run
from tracepipe.store.catalog import Catalog, default_location
from tracepipe.store.selectors import PATH_TAG

# run2, mlp/run2, mlp_run2 and run2/mlp. A bare number is left alone: it is as often a batch size.
_NUMBERED = re.compile(
    rf"(?:.+(?P<joint>[-_/]))?(?P<repeat>{REPEAT_FOLDER.pattern})(?(joint)|(?P<below>/.+)?)", re.I
)


def repeats_filed_as_cases(runs: Iterable[Run], store: Catalog | None = None) -> Problem | None:
    """Returns a problem with the command that refiles the runs. It includes --store if `store` is not the default."""
    by_origin: dict[tuple[str, tuple[str, ...]], list[Run]] = defaultdict(list)
    for run in runs:
        if root := _ingested_path(run):
            by_origin[root, _filing_flags(run, root)].append(run)
    elsewhere = ("--store", store.location) if store and store.location != default_location() else ()
    roots_by_flags: dict[tuple[str, ...], list[str]] = defaultdict(list)
    cases: list[str] = []
    for (root, flags), members in by_origin.items():
        names = sorted({run.case for run in members})
        if pattern := _pattern_of(names):
            roots_by_flags[(*flags, "--pattern", pattern, "--refile", *elsewhere)].append(root)
            cases += names
    if not cases:
        return None
    commands = [
        shlex.join(["tracepipe", "ingest", *roots, *flags]) for flags, roots in roots_by_flags.items()
    ]
    message = phrase(
        "{cases} are filed as separate cases, after their folders. If they are repeats, file them as such, "
        "and then select them by label: {command}",
        cases=listing(dict.fromkeys(cases), 4),
        command=" && ".join(commands),
    )
    return Storing.REPEATS_AS_CASES.problem(message)


def _ingested_path(run: Run) -> str | None:
    """The folder above those that named the case. None if the case was named in another way."""
    if not run.captures:
        return None
    folders, case = PurePosixPath(run.captures[0].path).parent.parts, PurePosixPath(run.case).parts
    return os.path.join(*folders[: -len(case)]) if folders[1:][-len(case) :] == case and case else None


def _filing_flags(run: Run, root: str) -> tuple[str, ...]:
    filing = run.filing
    label = None if filing.label == os.path.basename(root) else filing.label
    pairs = [("--label", label), ("--commit", filing.commit), ("--backend", filing.backend)]
    pairs += [("--tag", f"{key}={value}") for key, value in filing.tags.items() if key != PATH_TAG]
    return tuple(word for flag, value in pairs if value for word in (flag, value))


def _pattern_of(cases: Sequence[str]) -> str | None:
    """The one pattern that fits every case, provided that it brings some of them together."""
    patterns, remaining = set(), set()
    for case in cases:
        if not (match := _NUMBERED.fullmatch(case)):
            return None
        before = f"{{case}}{match['joint']}" if match["joint"] else ""
        after = "/{case}" if match["below"] else ""
        patterns.add(before + re.sub(r"\d+$", "{repeat}", match["repeat"]) + after)
        remaining.add(case[: match.start("repeat")] + case[match.end("repeat") :])
    return patterns.pop() if len(patterns) == 1 and len(remaining) < len(cases) else None
