"""`tracepipe bisect`: find the first bad commit, and explain it by its comparison with the one before."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from tracepipe.analysis.compare.experiments import Bisection, Sought, Step
from tracepipe.analysis.figures.settings import Settings
from tracepipe.errors import TracepipeError
from tracepipe.experiment.lab import Lab, Say, VariantFailed, open_lab
from tracepipe.experiment.questions import Fact, MeasuredSlowdown
from tracepipe.experiment.repository import Commit
from tracepipe.experiment.rounds import Repeats
from tracepipe.experiment.search import Found, Mark, Question, search
from tracepipe.experiment.trial import time_span
from tracepipe.experiment.variants import Request, Variant, at_commit
from tracepipe.phrases import phrase
from tracepipe.problems import Experimenting, Problem
from tracepipe.store.catalog import Catalog


def bisect(
    store: Catalog,
    request: Request,
    revisions: tuple[str, str],
    sought: Sought,
    repeats: Repeats,
    settings: Settings,
    say: Say,
    *,
    timelines: int = 0,
) -> Bisection:
    commits = _line(request, *revisions)
    sides = [at_commit(request, commit) for commit in commits]
    kind = "bisect" if sought == "slower" else "bisect facts"
    with open_lab(store, request, kind, (sides[0], sides[-1]), repeats.most, say) as lab:
        question = (
            MeasuredSlowdown(lab, sides, settings, repeats)
            if sought == "slower"
            else Fact(lab, sides, settings, sought)
        )
        walk = _Walk(question, lab, commits, sides)
        say(f"Commits to search: {len(commits) - 1}. First, do the ends differ?")
        found = search(walk, len(commits) - 1, walk.announce)
        comparison = question.comparison(found.good, found.bad, timelines)
        is_sure = all(mark.sure for mark in found.marks.values()) or found.culprit is not None
        lab.journal.close(None if is_sure or sought != "slower" else repeats.most)
    differ = found.marks[len(commits) - 1].result == "bad"
    return Bisection(
        first_bad=None if found.culprit is None else commits[found.culprit].hash,
        summary=_summary(found, commits, sought),
        sought=sought,
        good=commits[0].hash,
        bad=commits[-1].hash,
        last_good=commits[found.good].hash if differ else None,
        candidates=tuple(commit.hash for commit in commits[found.good + 1 : found.bad + 1]) if differ else (),
        caveats=tuple(_caveats(found, commits)) if differ else lab.caveats,
        steps=tuple(_step(commits[place], found.marks[place]) for place in sorted(found.marks)),
        comparison=comparison,
    )


def _line(request: Request, good: str, bad: str) -> list[Commit]:
    repository = request.repository()
    first, last = repository.commit(good), repository.commit(bad)
    if line := repository.line(first, last):
        return [first, *line]
    if first == last:
        raise TracepipeError(f"{good} and {bad} are the same commit. Give an older, good one first.")
    raise TracepipeError(
        f"{bad} does not descend from {good}. Give the older, good commit first. "
        "For two branches, `git merge-base` finds where they part, and `tracepipe ab A..B` compares their tips."
    )


class _Walk(Struct):
    """Wraps the question to skip commits that fail, and to report progress.

    A failure is not remembered for a resume: its cause, such as a full disk, may have been fixed.
    """

    question: Question
    lab: Lab
    commits: Sequence[Commit]
    sides: Sequence[Variant]
    _seconds: list[float] = []

    def ends(self, last: int) -> Mark:
        with self._timed():
            return self.question.ends(last)

    def announce(self, place: int, good: int, bad: int) -> None:
        self.lab.keep_only([self.sides[kept] for kept in (0, good, place, bad, -1)])
        steps = (bad - good - 1).bit_length() + 1
        left = f", which will take about {time_span(steps * fmean(self._seconds))}" if self._seconds else ""
        commit = self.commits[place]
        self.lab.say(f"Commits left: {bad - good}{left}. Trying {commit.short} {commit.subject}")

    def mark(self, base: int, head: int, attempt: int) -> Mark:
        commit = self.commits[head]
        if base:
            self.lab.say(f"Setting {commit.short} against {self.commits[base].short}.")
            return self.question.mark(base, head, attempt)
        try:
            with self._timed():
                mark = self.question.mark(base, head, attempt)
        except VariantFailed as failure:
            if failure.side != self.sides[head]:
                raise
            self.lab.say(f"Skipping {failure}")
            return Mark("skip", reason=failure.reason)
        result = {"good": "good", "bad": "bad", "skip": "skipped: its runs cannot be compared"}[mark.result]
        self.lab.say(f"{commit.short} is {'' if mark.sure else 'probably '}{result}.")
        return mark

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Times one commit for the estimate, unless its runs were already stored."""
        finished, started = self.lab.journal.finished, time.monotonic()
        yield
        if self.lab.journal.finished > finished:
            self._seconds.append(time.monotonic() - started)


def _step(commit: Commit, mark: Mark) -> Step:
    unmeasured = (
        phrase("Its runs cannot be compared with those of the good commit.")
        if mark.result == "skip"
        else None
    )
    return Step(
        commit.hash,
        mark.result,
        commit.subject,
        mark.sure,
        mark.change,
        mark.pairs,
        mark.reason or unmeasured,
    )


def _summary(found: Found, commits: Sequence[Commit], sought: Sought) -> str:
    ends = found.marks[len(commits) - 1]
    what = {
        "slower": phrase("slowdown"),
        "fallback": phrase("new AI_CPU fallback"),
        "lost-fusion": phrase("lost fusion"),
    }[sought]
    names = {"what": what, "good": commits[found.good].short, "bad": commits[found.bad].short}
    if ends.result != "bad" and ends.sure:
        return phrase(
            "There is no {what} between {good} and {bad}, so there is nothing to search for.", **names
        )
    if ends.result != "bad":
        return phrase(
            "No {what} could be shown between {good} and {bad}, nor ruled out, so nothing was searched.",
            **names,
        )
    if found.culprit is not None:
        return phrase("The {what} begins at {bad}: {subject}", subject=commits[found.bad].subject, **names)
    count = found.bad - found.good
    if all(found.marks.get(place, ends).result == "skip" for place in range(found.good + 1, found.bad)):
        return phrase(
            "The {what} begins in one of the {count} commits after {good}, up to {bad}. "
            "Those between them were skipped.",
            count=count,
            **names,
        )
    return phrase(
        "The {what} begins in one of the {count} commits after {good}, up to {bad}. "
        "The runs are too noisy to say which: raise --max-repeats to go on.",
        count=count,
        **names,
    )


def _caveats(found: Found, commits: Sequence[Commit]) -> Iterator[Problem]:
    bad, last = commits[found.bad], commits[-1]
    if found.culprit is not None and not found.direct.is_surely_bad:
        message = phrase(
            "{bad} is the first commit that differs from {good}, but no difference from the commit before it "
            "could be shown. The change probably crept in over several commits, each too small to see.",
            bad=bad.short,
            good=commits[0].short,
        )
        yield Experimenting.GRADUAL.problem(message)
    if found.rest and found.rest.is_surely_bad:
        message = phrase(
            "It came in several steps: {last} is worse again than {bad}. For the next step, bisect {bad} {last}.",
            bad=bad.short,
            last=last.short,
        )
        yield Experimenting.SEVERAL_STEPS.problem(message)
    if found.culprit is not None and len(bad.parents) > 1:
        message = phrase(
            "{bad} is a merge. To search the branch that it brought in, "
            "bisect $(git merge-base {bad}^1 {bad}^2) {bad}^2.",
            bad=bad.short,
        )
        yield Experimenting.MERGE.problem(message)
