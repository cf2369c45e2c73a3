"""Which case each profile is of, and which entry of a baseline or a reference goes with it."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.repeats import refuse_mixture
from tracepipe.phrases import listing, natural, phrase
from tracepipe.problems import Problem, Scoring
from tracepipe.readers.cann_bench import FIELDS, METADATA
from tracepipe.records import DEFAULT_CASE, Capture, Filing, Run
from tracepipe.store.selectors import Selection

Parts = tuple[str, ...]

BATCHED = "_batched"
LEVEL = re.compile(r"(?i)l(?:evel)?[_-]?(\d)")
_ENDING = re.compile(r"(?i)(\.(csv|tsv|txt|json|gz|db|pt|trace|zip|tar|tgz))+$")
# What profilers call their files and folders, and what people call repeats and ranks.
_NAMES_NO_CASE = re.compile(
    r"(?is).*_ascend_(pt|ms)|PROF_\d.*|OPPROF_.*|ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|.*\.\d{10,}"
    r"|(kernel_details|op_summary|op_statistic|trace_view|msprof|ascend_\w+_profiler)[\W\d_]*(slice[\d_]*)?"
    r"|(r|run|rep|repeat|round|try|retry|rank|device|card|worker)[_-]?\d+|(prof|profile|profiling|trace)[_-]?\d*"
)
_NUMBERED = re.compile(r"(?is)(?:(?P<operator>.*?)[\W_]+)??(?:case[\W_]*)?(?P<id>[0-9]{1,9})")


class Subject(Struct, frozen=True):
    """A case to be scored, with its repeats.

    `places` are paths that may name the case, such as ("level1", "exp", "1"), the most trusted first. Without
    `is_named`, the user gave no case, and `name` is only the label.
    """

    name: str
    filing: Filing
    places: tuple[Parts, ...]
    is_named: bool
    runs: tuple[Run, ...]

    @property
    def is_batch(self) -> bool:
        return any(BATCHED in place for place in self.places)


def subjects(selection: Selection, operator: str | None = None) -> list[Subject]:
    filed: dict[tuple[str | None, ...], list[Run]] = defaultdict(list)
    for run in selection.runs:
        filed[run.filing.key].append(run)
    several_labels = len({run.filing.label for run in selection.runs}) > 1
    found = [s for runs in filed.values() for s in _split(runs, operator, several_labels)]
    return sorted(found, key=lambda subject: natural(subject.name))


def numbered(parts: Parts) -> tuple[str, str] | None:
    """The operator and the id in `exp/1`, `exp_1` or `exp/case_01`."""
    if not parts or not (match := _NUMBERED.fullmatch(parts[-1])):
        return None
    return match["operator"] or (parts[-2] if len(parts) > 1 else ""), str(int(match["id"]))


def task_path(place: Parts) -> str | None:
    """`level1/exp/1`, where a place ends in a level, an operator and an id."""
    if not (found := numbered(place)):
        return None
    above = place[:-2] if place[-2:-1] == found[:1] else place[:-1]
    level = LEVEL.fullmatch(above[-1]) if above else None
    return f"level{level[1]}/{found[0]}/{found[1]}" if level else None


def literal_key(name: str) -> Parts:
    """Splits a name into a path in a baseline, prefixing any part that would clash with one of the file's own keys."""
    return tuple(f"case:{part}" if part in (METADATA, *FIELDS) else part for part in name.split("/"))


def folded(parts: Iterable[str]) -> tuple[str, str | None]:
    """Normalises a name to its letters and final number: `L1_RmsNorm_case_07` and `level1/rms_norm/7` are equal."""
    text = unicodedata.normalize("NFKC", "/".join(parts)).casefold()
    text = re.sub(r"^l(\d)(?=[\W_])", r"level\1", text)
    match = _NUMBERED.fullmatch(text)
    stem = re.sub(r"(?<=\d)[\W_]+(?=\d)", " ", (match["operator"] or "") if match else text)
    return re.sub(r"[^\w ]|_|(?<!\d) | (?!\d)", "", stem), str(int(match["id"])) if match else None


def _folders(capture: Capture) -> Parts:
    return tuple(_ENDING.sub("", part) for part in PurePath(capture.path).parts)


def _without_vendor_names(parts: Parts) -> Parts:
    while parts and _NAMES_NO_CASE.fullmatch(parts[-1]):
        parts = parts[:-1]
    return parts


def _is_filed_by_place(run: Run, capture: Capture) -> bool:
    """Whether the run's case is the default or came from its folders. If the user named it, that name wins."""
    return run.case == DEFAULT_CASE or f"/{'/'.join(_folders(capture)[:-1])}".endswith(f"/{run.case}")


def _own_name(run: Run, capture: Capture) -> str | None:
    """Returns the capture's own folder or file name if that may be its case. The store uses only the folders above."""
    own = _folders(capture)[-1]
    is_case = _is_filed_by_place(run, capture) and len(run.ranks) < 2 and not _NAMES_NO_CASE.fullmatch(own)
    return own if is_case else None


def _split(runs: Sequence[Run], operator: str | None, with_label: bool) -> Iterable[Subject]:
    owns = {_own_name(run, capture) for run in runs for capture in run.captures} - {None}
    has_number = runs[0].case != DEFAULT_CASE and numbered(tuple(runs[0].case.split("/")))
    if has_number or not (len(owns) > 1 or any(numbered((own or "",)) for own in owns)):
        yield _subject(runs, None, operator, with_label)
        return
    by_own: dict[str | None, list[Run]] = defaultdict(list)
    for run in runs:
        # Cases that ran at once on different cards were stored as one run.
        for own in dict.fromkeys(_own_name(run, capture) for capture in run.captures) or [None]:
            captures = tuple(capture for capture in run.captures if _own_name(run, capture) == own)
            by_own[own].append(replace(run, run_id=f"{run.run_id}/{own}", captures=captures))
    for own, repeats in by_own.items():
        yield _subject(repeats, own, operator, with_label)


def _subject(runs: Sequence[Run], own: str | None, operator: str | None, with_label: bool) -> Subject:
    run = next((run for run in runs if run.captures), runs[0])
    label = tuple(_ENDING.sub("", run.filing.label or DEFAULT_CASE).split("/"))
    parts = (*(() if run.case == DEFAULT_CASE else run.case.split("/")), *([own] if own else ()))
    labelled = parts if parts == label[-1:] and own else (*label, *parts)
    places = [(*operator.split("/"), *_without_vendor_names(parts or label)[-1:])] if operator else []
    places += [tuple(operator.split("/"))] if operator and not parts else []
    places.append(labelled)
    if run.captures and _is_filed_by_place(run, run.captures[0]):
        folders = _folders(run.captures[0])
        places += [folders] if own else [folders[:-1]] if parts else [folders, folders[:-1]]
    places = [*dict.fromkeys(p for place in places for p in (place, _without_vendor_names(place)) if p)]
    name = "/".join(labelled if with_label or not parts else parts)
    return Subject(name, run.filing, tuple(places), bool(parts), tuple(runs))


class Match(Struct, frozen=True):
    """`key` is None where nothing, or more than one thing, fits. A guess has a key and a problem."""

    key: str | None
    problem: Problem | None = None


class Matcher:
    """Finds a subject among keys such as `level1/exp/1`. Only whole folder names match: `rms_norm` is not `norm`."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = dict.fromkeys(keys)
        self._whole: dict[object, list[str]] = defaultdict(list)
        self._endings: dict[object, list[str]] = defaultdict(list)
        for key in self.keys:
            parts = key.split("/")
            self._whole[folded(parts)].append(key)
            if len(parts) > 1 and LEVEL.fullmatch(parts[0]):
                self._whole[folded(parts[1:])].append(key)
            for start in range(1, len(parts)):
                self._endings[folded(parts[start:])].append(key)
        self._has_one_operator = len({key.rpartition("/")[0] for key in self.keys}) == 1

    def certain(self, subject: Subject) -> list[str]:
        """Returns the keys that match the subject's name, or the end of one of its places, without any guessing."""
        if (exact := "/".join(literal_key(subject.name))) in self.keys:
            return [exact]
        return next(filter(None, map(self.ending, subject.places)), [])

    def ending(self, place: Parts) -> list[str]:
        for start in range(len(place)):
            if (exact := "/".join(literal_key("/".join(place[start:])))) in self.keys:
                found = [exact]
            else:
                found = self._whole.get(folded(place[start:]), [])
            if start and (level := LEVEL.fullmatch(place[start - 1])):
                levels = [LEVEL.fullmatch(key.partition("/")[0]) for key in found]
                found = [key for key, own in zip(found, levels, strict=True) if not own or own[1] == level[1]]
            if found:
                return found
        return []

    def match(self, subject: Subject, *, may_guess: bool = False) -> Match:
        """Finds the subject's key. With `may_guess`, the only key is taken unless its case number differs."""
        found = self.certain(subject)
        if len(found) == 1:
            return Match(found[0])
        name = folded(_without_vendor_names(tuple(subject.name.split("/"))))
        found = found or self._endings.get(name, [])
        if not found and may_guess and len(self.keys) == 1:
            found = [key for key in self.keys if None in (name[1], folded([key])[1])]
        if len(found) == 1 and not name[0] and any(map(task_path, subject.places)):
            # Only the number matched, and the folders name a different operator.
            found = []
        if len(found) == 1 and (name[0] or self._has_one_operator):
            message = phrase("Assumed to be {key}, though the names match only in part.", key=found[0])
            return Match(found[0], Scoring.GUESSED_CASE.problem(message))
        if found:
            # List operators and not keys, so that all cases of one operator get the same message, shown once.
            operators = [key.rpartition("/")[0] for key in found]
            is_by_operator = len(set(operators)) == len(found) > 1 and all(operators)
            message = phrase(
                "Could be any of {keys}. Say which with --operator, or ingest it with --case.",
                keys=listing(operators if is_by_operator else found, 4),
            )
            return Match(None, Scoring.AMBIGUOUS_CASE.problem(message))
        message = phrase(
            "Matches none of {keys}. Name its operator with --operator, or ingest it with --case.",
            keys=listing(self.keys, 3),
        )
        return Match(None, Scoring.UNMATCHED_CASE.problem(message))


def refuse_mixed_filings(selector: str, keyed: Iterable[tuple[str | None, Subject]]) -> None:
    """Raises if subjects with the same key differ in commit, backend or label."""
    filings = defaultdict(list)
    for key, subject in keyed:
        filings[key or subject.name].append(subject.filing)
    for case, own in filings.items():
        refuse_mixture(selector, case, own)
