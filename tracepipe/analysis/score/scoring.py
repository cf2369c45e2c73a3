"""Scores the cases of a selection against a CANN-Bench baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from tracepipe.analysis.score import formulas
from tracepipe.analysis.score.batches import Naming, timed_cases
from tracepipe.analysis.score.elapsed import Elapsed, shared
from tracepipe.analysis.score.expectations import case_lists_beside, read_expected, with_expectations
from tracepipe.analysis.score.limits import with_limits
from tracepipe.analysis.score.naming import Match, Matcher, Subject, refuse_mixed_filings
from tracepipe.analysis.score.platforms import Values, chip_caveats, chips_of
from tracepipe.analysis.score.results import CaseScore, OperatorScore, Score
from tracepipe.analysis.score.rules import Rules, choose_rules
from tracepipe.errors import InputError
from tracepipe.phrases import listing, natural, phrase
from tracepipe.problems import Problem, Scoring
from tracepipe.readers.cann_bench import (
    BASELINE,
    BOUND,
    Baseline,
    Evaluation,
    read_report,
)
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection


def score(
    store: Catalog,
    selection: Selection,
    baseline: Baseline,
    *,
    naming: Naming | None = None,
    chip: str | None = None,
    case_lists: Sequence[Path] = (),
    evaluation: Path | None = None,
    version: str | None = None,
) -> Score:
    if not baseline.entries:
        raise InputError(
            f"{baseline.path}: no case has {BASELINE} or {BOUND}. Name a file that has one of them."
        )
    report = read_report(evaluation) if evaluation else None
    evaluations = report.operators if report else {}
    rules = choose_rules(baseline.path, version, report)
    chips = [chip] if chip else chips_of(selection.runs)
    values = Values(baseline, chips, rules)
    timed = timed_cases(store, selection, values.keys, naming or Naming())
    own, every = Matcher(baseline.entries), Matcher(values.keys)
    matches = [_match(subject, own, every, is_alone=len(timed) == 1) for subject, _ in timed]
    refuse_mixed_filings(selection.name, [(m.key, s) for m, (s, _) in zip(matches, timed, strict=True)])
    cases = [
        _case(*case, match, values, evaluations, rules) for case, match in zip(timed, matches, strict=True)
    ]
    uses = Counter(run.run_id for subject, _ in timed for run in subject.runs)
    own_runs = {
        case.case: run
        for case, (subject, _) in zip(cases, timed, strict=True)
        for run in subject.runs
        if run.captures and uses[run.run_id] == 1
    }
    cases = sorted(_mark_duplicates(cases), key=lambda case: natural(case.baseline_case or case.case))
    operators = list(dict.fromkeys(case.operator for case in cases if case.operator))
    expected = read_expected(case_lists or case_lists_beside(baseline.path, operators))
    cases = with_limits(store, with_expectations(cases, expected), own_runs)

    said_once = shared([case.flags for case in cases])
    caveats = [*said_once, *chip_caveats(chips, baseline.hardware, rules)]
    if case_lists and not any(case.expectation for case in cases):
        message = phrase("{file} has baseline_kernels for none of these cases.", file=listing(case_lists))
        caveats.append(Scoring.NO_EXPECTATIONS.problem(message))
    if evaluation and (absent := [operator for operator in operators if operator not in evaluations]):
        message = phrase("{file} says nothing of {names}.", file=str(evaluation), names=listing(absent))
        caveats.append(Scoring.NOT_EVALUATED.problem(message))
    if void := [name for name in operators if name in evaluations and evaluations[name].is_void]:
        message = phrase(
            "No points for {names}: CANN-Bench found its own reference result invalid. Evaluate it again.",
            names=listing(void),
        )
        caveats.append(Scoring.REFERENCE_INVALID.problem(message))
    present = {case.baseline_case for case in cases}
    return Score(
        selector=selection.name,
        baseline=str(baseline.path),
        hardware=baseline.hardware,
        chip=listing(chips) or None,
        rules=rules,
        cases=tuple(replace(c, flags=tuple(f for f in c.flags if f not in said_once)) for c in cases),
        absent=tuple(k for k in values.keys if k.rpartition("/")[0] in operators and k not in present),
        operators=tuple(
            _operator(name, values.keys, cases, evaluations.get(name), rules) for name in operators
        ),
        caveats=tuple(caveats),
    )


def _match(subject: Subject, own: Matcher, every: Matcher, *, is_alone: bool) -> Match:
    """Matches a subject with the file's own cases first, and then with those of the default platform."""
    if subject.is_batch:
        return Match(None)
    matcher = every if not own.certain(subject) and every.certain(subject) else own
    return matcher.match(subject, may_guess=is_alone and not subject.is_named)


def _case(
    subject: Subject,
    time: Elapsed,
    match: Match,
    values: Values,
    evaluations: Mapping[str, Evaluation],
    rules: Rules,
) -> CaseScore:
    case = CaseScore(
        case=subject.name,
        elapsed_us=time.us,
        repeats=time.repeats,
        steps=time.steps,
        launches=sum(kernel.launches for kernel in time.kernels) or None,
        kernels=time.kernels,
        flags=(*filter(None, [match.problem]), *time.flags),
    )
    if match.key is None:
        return case
    operator, _, case_id = match.key.rpartition("/")
    (baseline, baseline_is_default), (bound, bound_is_default) = (
        values.get(match.key, field) for field in (BASELINE, BOUND)
    )
    borrowed = [BASELINE] * baseline_is_default + [BOUND] * bound_is_default
    is_estimate = values.is_listed_as_estimate(match.key) or bool(
        values.has_estimates and baseline and bound and formulas.is_estimate(baseline, bound)
    )
    return replace(
        case,
        case=subject.name if subject.is_named or match.problem else match.key,
        baseline_case=match.key,
        operator=operator or None,
        baseline_perf_us=baseline,
        t_hw_us=bound,
        speedup=baseline / time.us if baseline and time.us else None,
        sol=bound / time.us if bound and time.us else None,
        perf_score=formulas.perf_score(baseline, time.us, bound, rules),
        correct=_correct(
            subject, evaluations[operator].passed.get(case_id) if operator in evaluations else None
        ),
        flags=(*case.flags, *_flags(baseline, time.us, bound, borrowed, is_estimate)),
    )


def _correct(subject: Subject, evaluated: bool | None) -> bool | None:
    measured = [run.measurement for run in subject.runs if run.measurement]
    said = [evaluated, *(False if m.status == "failed" else m.correct for m in measured)]
    return False if False in said else True if True in said else None


def _flags(
    baseline: float | None,
    elapsed: float | None,
    bound: float | None,
    borrowed: Sequence[str],
    is_estimate: bool,
) -> Iterator[Problem]:
    if borrowed:
        message = phrase(
            "The file has no {fields} for this chip, so that of 910b2 is used, as CANN-Bench does.",
            fields=listing(borrowed),
        )
        yield Scoring.DEFAULT_PLATFORM.problem(message)
    if baseline is None:
        message = phrase(
            "The file has no baseline time (baseline_perf_us), so there is no speedup. "
            "The score takes 10 times the hardware bound for it, and at least 10 us."
        )
        yield Scoring.NO_BASELINE.problem(message)
    elif is_estimate:
        message = phrase(
            "CANN-Bench estimated this baseline and did not measure it, so the speedup means little."
        )
        yield Scoring.BASELINE_ESTIMATED.problem(message)
    if bound is None:
        message = phrase("The file has no hardware bound (t_hw_us), so the case earns no performance points.")
        yield Scoring.NO_BOUND.problem(message)
        return
    if baseline and formulas.is_capped(baseline, bound):
        message = phrase(
            "This baseline is not a measured time. It is CANN-Bench's cap: "
            "10 times the hardware bound, and at least 10 us."
        )
        yield Scoring.BASELINE_CAPPED.problem(message)
    if baseline and baseline <= bound:
        message = phrase("The baseline is not above the hardware bound, so the score means little.")
        yield Scoring.BASELINE_AT_BOUND.problem(message)
    if elapsed and elapsed < bound:
        message = phrase("Faster than the hardware bound. Check that all the work ran, on the right inputs.")
        yield Scoring.BELOW_HARDWARE_BOUND.problem(message)


def _mark_duplicates(cases: Sequence[CaseScore]) -> Iterator[CaseScore]:
    uses = Counter(case.baseline_case for case in cases)
    for case in cases:
        if case.baseline_case and uses[case.baseline_case] > 1:
            message = phrase(
                "There are several profiles of {key}, so none earns points. Select only one of them.",
                key=case.baseline_case,
            )
            case = replace(case, flags=(Scoring.DUPLICATE_CASE.problem(message), *case.flags))
        yield case


def _operator(
    name: str, keys: Sequence[str], cases: Sequence[CaseScore], evaluation: Evaluation | None, rules: Rules
) -> OperatorScore:
    own = [
        c
        for c in cases
        if c.operator == name and all(flag.code != Scoring.DUPLICATE_CASE for flag in c.flags)
    ]
    return formulas.operator_score(
        name, [k for k in keys if k.rpartition("/")[0] == name], own, evaluation, rules
    )
