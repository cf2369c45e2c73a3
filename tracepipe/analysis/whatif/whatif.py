"""Predicts one run's step after some changes. Times are microseconds a step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from tracepipe.analysis.figures.units import time_of, unknown_kind
from tracepipe.analysis.findings.diagnose import diagnose
from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.fixes import Outlook, fix_of
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.replay.assumptions import assumptions
from tracepipe.analysis.replay.changes import Change
from tracepipe.analysis.replay.path import PathPart, critical_path
from tracepipe.analysis.whatif.speed_ups import cuts_of, matches_nothing
from tracepipe.digest.loading import Digests, load_digests
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection


class Question(Struct, frozen=True):
    """A speed-up is a pattern and a factor. `fixes` count the findings from 1, as `show` lists them."""

    speed_ups: Sequence[tuple[str, float]] = ()
    balance: bool = False
    fixes: Sequence[int] = ()
    step_kind: str | None = None
    chip: str | None = None


class KindPrediction(Struct, frozen=True):
    name: str
    steps: float
    measured_us: float
    predicted_us: float


class Prediction(Struct, frozen=True):
    """The times are those of the first of `step_kinds`. `critical_path` is that of the predicted step."""

    VIEW: ClassVar[str] = "whatif"

    run_id: str
    label: str | None
    case: str
    unit: str
    measured_us: float
    replayed_us: float
    predicted_us: float
    changes: tuple[str, ...]
    critical_path: tuple[PathPart, ...]
    assumptions: tuple[str, ...]
    step_kinds: tuple[KindPrediction, ...]
    problems: tuple[Problem, ...]


def whatif(store: Catalog, selection: Selection, question: Question) -> Prediction:
    digests = load_digests(store, selection.runs)
    run = _middle_run(selection, digests)
    digest = digests[run.run_id]
    if digest.overlong:
        raise TracepipeError(
            f"{selection.name}: some kernels' durations are wrong, so nothing can be predicted. Profile it again."
        )
    kinds = [kind for kind in digest.kinds if kind.cost.figures]
    if name := question.step_kind:
        kinds = [kind for kind in kinds if kind.name.casefold() == name.casefold()]
        if not kinds:
            raise unknown_kind(name, [kind.name for kind in digest.kinds])
    subjects = [Subject(run, digest, kind, question.chip) for kind in kinds]
    # A finding belongs to one kind of step.
    first, *_ = subjects = subjects[:1] if question.fixes else subjects
    findings = _findings(first, question.fixes)
    cuts = [
        [cuts_of(pattern, factor, subject) for pattern, factor in question.speed_ups] for subject in subjects
    ]
    for (pattern, _), found in zip(question.speed_ups, zip(*cuts, strict=True), strict=True):
        if not any(found):
            raise matches_nothing(pattern, first)
    if question.balance and len(first.replay.lanes) < 2:
        raise TracepipeError(
            f"--balance needs two ranks or more with start times, which {selection.name} does not have."
        )
    outlooks = []
    for subject, own in zip(subjects, cuts, strict=True):
        change = Change(tuple(cut for each in own for cut in each), question.balance)
        step_us = subject.replay.predict(change)
        outlooks.append(
            Outlook(step_us, step_us, change).after([fix_of(f, subject) for f in findings], subject)
        )
    replay, outlook = first.replay, outlooks[0]
    said = assumptions(replay, outlook.change)
    if len(selection.runs) > 1:
        said += (phrase("Of the {count} repeats, the middle one was replayed.", count=len(selection.runs)),)
    return Prediction(
        *(
            run.run_id,
            run.filing.label,
            run.case,
            first.unit,
            first.step_us,
            replay.replayed_us,
            outlook.step_us,
        ),
        changes=_in_words(question, findings),
        critical_path=critical_path(replay, replay.walk(outlook.change), outlook.step_us, digest),
        assumptions=said,
        step_kinds=tuple(
            KindPrediction(subject.kind.name, subject.kind.steps, subject.step_us, own.step_us)
            for subject, own in zip(subjects, outlooks, strict=True)
        ),
        problems=tuple(problem for problem in run.all_problems if problem.withholds),
    )


def _middle_run(selection: Selection, digests: Digests) -> Run:
    runs = [
        run for run in selection.runs if run.run_id in digests and digests[run.run_id].kinds[0].cost.figures
    ]
    if not runs:
        raise TracepipeError(
            f"{selection.name} has no kernels to replay. `tracepipe runs` lists what is stored."
        )
    if len(filings := {run.filing.key: run for run in runs}) > 1:
        names = (f"{run.run_id} ({' / '.join(filter(None, key))})" for key, run in filings.items())
        raise TracepipeError(
            f"{selection.name} holds runs that are not repeats of one case. Name one, by its id or as in "
            f"'label=pr,case=bert': {listing(names, 6)}."
        )
    kinds = {run.run_id: digests[run.run_id].kinds[0] for run in runs}
    runs.sort(key=lambda run: (time_of(kinds[run.run_id]) / (kinds[run.run_id].steps or 1), run.run_id))
    return runs[(len(runs) - 1) // 2]


def _findings(subject: Subject, numbers: Sequence[int]) -> list[Finding]:
    diagnosis = diagnose(subject) if numbers else None
    found = [*diagnosis.findings, *diagnosis.minor] if diagnosis else []
    if wrong := [number for number in numbers if not 1 <= number <= len(found)]:
        raise TracepipeError(
            f"--fix {wrong[0]}: the run has {len(found)} findings. `tracepipe show {subject.run.run_id}` numbers them."
        )
    return [found[number - 1] for number in dict.fromkeys(numbers)]


def _in_words(question: Question, findings: Sequence[Finding]) -> tuple[str, ...]:
    return (
        *(
            phrase("{pattern} is {factor:g} times as fast.", pattern=p, factor=f)
            for p, f in question.speed_ups
        ),
        *[phrase("In each step, every rank computes for the mean of the ranks' times.")] * question.balance,
        *(phrase("Assumed to be fixed: {finding}", finding=finding.title) for finding in findings),
    )
