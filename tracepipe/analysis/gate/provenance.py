"""Checks that only the code under test differs, and that each side is one known commit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, Setting
from tracepipe.analysis.compare.environment import affects_timing, settings_of
from tracepipe.analysis.gate.advice import for_caveat
from tracepipe.analysis.gate.inputs import Inputs, absent, passed
from tracepipe.analysis.gate.policy import matches
from tracepipe.analysis.gate.result import Remark
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Effect, Storing
from tracepipe.records import Run
from tracepipe.store.attachments import ENV_TEXT, STATED

# Settings that must agree, besides those that a comparison warns about.
_PROTOCOL = ("backend", "compile_backend", "card", "warmup", "steps", "threads", "profiler_options")
# Until one of each group is known for both sides, they have not been shown to be comparable.
_ESSENTIAL = (("chip", "chip_family"), ("torch",))
_ESSENTIAL_ON_ASCEND = (("cann",), ("driver", "driver_build"))


def comparable(inputs: Inputs) -> Iterator[Remark]:
    commits = (*commits_of(inputs.base.runs), *commits_of(inputs.head.runs))
    rows = [
        row
        for row in _settings(inputs.shared)
        if _must_agree(row, commits) and not any(matches(p, row.key) for p in inputs.policy.may_differ)
    ]
    differing = {row.key: row for row in rows if row.differs}
    for key, row in differing.items():
        message = phrase("{base} in the parent, {head} in the PR.", base=row.base, head=row.head)
        advice = phrase(
            "Measure both sides with the same value. If this setting is what the PR changes, "
            "add it to may_differ under [gate] in the policy."
        )
        yield Remark("warning" if key == "host" else "fail", key, message, advice)
    for case in inputs.profiled:
        yield from _unlike_work(case)
    if {run.run_id for run in inputs.base.runs} & {run.run_id for run in inputs.head.runs}:
        message = phrase("The same runs are on both sides, so they prove nothing.")
        yield Remark(
            "warning", None, message, phrase("Name each side by a label of its own: see tracepipe runs.")
        )
    known = {row.key: row.base for row in rows if row.base and row.head}
    is_ascend = "chip_family" in known or "ascend" in known.get("chip", "Ascend").lower()
    lacking = [
        keys[0]
        for keys in (*_ESSENTIAL, *(_ESSENTIAL_ON_ASCEND if is_ascend else ()))
        if known.keys().isdisjoint(keys) and not any(matches(p, keys[0]) for p in inputs.policy.may_differ)
    ]
    if lacking:
        yield absent(phrase("Not recorded for both sides: {settings}.", settings=listing(lacking)))
    if equal := sorted(known.keys() - differing.keys()):
        yield passed(phrase("The same on both sides: {settings}.", settings=listing(equal, 12)))


def traceable(inputs: Inputs) -> Iterator[Remark]:
    named = []
    for side in (inputs.base, inputs.head):
        commits = commits_of(side.runs)
        conflicts = [p for run in side.runs for p in run.problems if p.code == Storing.COMMIT_CONFLICT]
        if conflicts:
            yield Remark(
                "fail",
                side.name,
                conflicts[0].message,
                phrase("Take the other commit's files out of the archive, and ingest it again."),
            )
        elif len(commits) > 1:
            message = phrase("The runs come from several commits: {commits}.", commits=listing(commits, 4))
            yield Remark(
                "fail",
                side.name,
                message,
                phrase("Name one commit for this side, as in label=LABEL,commit=HASH."),
            )
        elif not all(run.filing.commit for run in side.runs):
            yield Remark("not checked", side.name, phrase("No commit was recorded. Ingest with --commit."))
        else:
            named.append(commits[0][:12])
        facts = {fact for run in side.runs for fact in run.environment.items() if fact[1].endswith("+dirty")}
        if dirty := sorted({key.removeprefix("repo.") for key, _ in facts}):
            message = phrase("{repositories} had uncommitted changes.", repositories=listing(dirty))
            yield Remark(
                "warning", side.name, message, phrase("Commit the changes, and measure that side again.")
            )
    if len(named) == 2:
        yield passed(phrase("Parent {base}, PR {head}.", base=named[0], head=named[1]))


def commits_of(runs: Sequence[Run]) -> tuple[str, ...]:
    """Returns the runs' distinct commits, counting a short hash and its full form as one."""
    found = {run.filing.commit for run in runs if run.filing.commit}
    return tuple(sorted(c for c in found if not any(other != c and other.startswith(c) for other in found)))


def _settings(cases: Sequence[CaseComparison]) -> Iterator[Setting]:
    """Yields the settings of both sides case by case, since cases may run on different cards.

    Profiled runs are compared separately from those that were only timed.
    """
    seen = set()
    for case in cases:
        sides = (case.base_runs, case.head_runs)
        kinds = [
            [tuple(r for r in runs if bool(r.captures) is kind) for runs in sides] for kind in (True, False)
        ]
        for base, head in list(filter(all, kinds)) or [list(sides)]:
            conditions = tuple(
                frozenset((run.filing.backend, *run.environment.items()) for run in runs)
                for runs in (base, head)
            )
            if conditions not in seen:
                seen.add(conditions)
                yield from _with_env_text(settings_of(base, head))


def _with_env_text(settings: Sequence[Setting]) -> Iterator[Setting]:
    """Yields the settings, and also any difference between the sides' env.txt files that their profiles override."""
    rows = {row.key: row for row in settings}
    files = rows.get(ENV_TEXT)
    is_one_sided = files is not None and not (files.base and files.head)
    for key, row in rows.items():
        if key.startswith(STATED):
            own = rows[key.removeprefix(STATED)]
            base, head = row.base or own.base, row.head or own.head
            if not is_one_sided and base and head and base != head:
                yield Setting(own.key, base, head, True)
        elif not (is_one_sided and "(unset)" in (row.base, row.head)):
            yield row


def _must_agree(row: Setting, commits: Sequence[str]) -> bool:
    if row.key.startswith("repo."):
        # The repository whose commit the runs are filed under is the code under test.
        return not any((value or "").startswith(tuple(commits)) for value in (row.base, row.head))
    if row.key.startswith("env.") and row.key.endswith("_DIR"):
        # Each side should have compiler caches of its own.
        return False
    return row.key in (*_PROTOCOL, "host") or affects_timing(replace(row, differs=True))


def _unlike_work(case: CaseComparison) -> Iterator[Remark]:
    same_kernels = (
        case.base and case.head and case.base.per_unit.kernel_count == case.head.per_unit.kernel_count
    )
    for caveat in case.caveats:
        if caveat.effect is Effect.UNLIKE_WORK:
            yield Remark("fail", case.case, caveat.message, for_caveat(caveat))
        elif caveat.code == Comparing.DIFFERENT_SHAPES and same_kernels and not case.fusions:
            # Fusion changes shapes. With the same kernel count and no fusion, the inputs probably differed.
            yield Remark("inconclusive", case.case, caveat.message, for_caveat(caveat))
        elif caveat.effect is Effect.WEAKENS:
            yield Remark("warning", case.case, caveat.message, for_caveat(caveat))
