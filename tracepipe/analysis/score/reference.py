"""GPU time over NPU time for each case, against a threshold for the mean and one for each case."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.score.calls import CallTime, call_times
from tracepipe.analysis.score.elapsed import shared, unlike_repeats
from tracepipe.analysis.score.gaps import with_gaps
from tracepipe.analysis.score.naming import (
    Match,
    Matcher,
    Subject,
    literal_key,
    numbered,
    refuse_mixed_filings,
    subjects,
)
from tracepipe.analysis.score.results import CaseRatio, ReferenceScore, Rule
from tracepipe.errors import InputError
from tracepipe.phrases import listing, natural, phrase
from tracepipe.problems import Problem, Scoring
from tracepipe.readers.cann_bench_tables import CaseRow, CaseTable
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection

# Stored runs, a table of times, or one time in microseconds.
Reference = Selection | CaseTable | float


class Thresholds(Struct, frozen=True):
    """Thresholds for the ratio. `mean` overrides any table's; `case` is for cases that no table has a value for."""

    mean: float | None = None
    case: float | None = None
    table: CaseTable | None = None


def score_against(
    store: Catalog,
    selection: Selection,
    reference: Reference,
    thresholds: Thresholds,
    *,
    operator: str | None = None,
    iterations: tuple[int | None, int | None] = (None, None),
) -> ReferenceScore:
    ours = subjects(selection, operator)
    refuse_mixed_filings(selection.name, [(None, subject) for subject in ours])
    name, theirs = _reference_times(store, reference, iterations[1])
    if isinstance(reference, float) and len(ours) > 1:
        raise InputError(
            f"--reference {name} is one time, but {selection.name!r} has {len(ours)} cases. "
            "Select one, or name a CSV with the columns case and gpu_us."
        )
    matches = _pair(ours, list(theirs), is_nameless=isinstance(reference, float))
    times = call_times(store, ours, side="NPU", calls=iterations[0])
    cases = [
        _ratio(subject, time, match, theirs.get(match.key or ""))
        for subject, time, match in zip(ours, times, matches, strict=True)
    ]
    if isinstance(reference, Selection):
        on_gpu = {_key(subject.name): subject.runs for subject in subjects(reference)}
        paired = {s.name: (on_gpu.get(m.key or "", ()), s.runs) for s, m in zip(ours, matches, strict=True)}
        cases = with_gaps(store, cases, paired)
    tables = [table for table in (thresholds.table, reference) if isinstance(table, CaseTable)]
    rows = [_rows_for(table, ours, matches, must_match=table is thresholds.table) for table in tables]
    own_rows = [[table[index] for table in rows] for index in range(len(ours))]
    cases = [_with_threshold(case, own, thresholds.case) for case, own in zip(cases, own_rows, strict=True)]
    mean_threshold = thresholds.mean if thresholds.mean is not None else _mean_threshold(tables, rows)

    ratios = [case.ratio for case in cases if case.ratio is not None]
    mean = statistics.fmean(ratios) if ratios else None
    cases = [_judged(case, _is_below(mean, mean_threshold)) for case in cases]
    rules: tuple[Rule, ...] = ("mean", "case")
    failed = tuple(rule for rule in rules if any(rule in case.failed for case in cases))
    is_checked = any(c.ratio is not None and (c.threshold, mean_threshold) != (None, None) for c in cases)
    said_once = shared([case.flags for case in cases])
    caveats = (*said_once, *_caveats(reference, cases))
    cases = [replace(c, flags=tuple(flag for flag in c.flags if flag not in said_once)) for c in cases]
    unpaired = [key for key in theirs if key not in {match.key for match in matches}]
    if unpaired:
        message = phrase("Only in the reference, so not judged: {names}.", names=listing(unpaired, 20))
        caveats += (Scoring.ONLY_IN_REFERENCE.problem(message),)
    return ReferenceScore(
        selector=selection.name,
        reference=name,
        result="fail" if failed else "pass" if is_checked else "not checked",
        failed_rules=failed,
        mean_ratio=mean,
        mean_threshold=mean_threshold,
        cases=tuple(cases),
        caveats=caveats,
    )


def _key(name: str) -> str:
    return "/".join(literal_key(name))


def _reference_times(
    store: Catalog, reference: Reference, calls: int | None
) -> tuple[str, dict[str, CallTime]]:
    if isinstance(reference, Selection):
        found = subjects(reference)
        refuse_mixed_filings(reference.name, [(None, subject) for subject in found])
        times = call_times(store, found, side="GPU", calls=calls)
        return reference.name, {_key(s.name): time for s, time in zip(found, times, strict=True)}
    if not isinstance(reference, CaseTable):
        return f"{reference:g} us", {f"{reference:g} us": CallTime(reference, "given")}
    given: dict[str, list[float]] = {}
    for row in reference.rows:
        given.setdefault(_key(row.case), []).extend(filter(None, [row.time_us]))
    empty = CallTime(flags=(Scoring.NO_REFERENCE_TIME.problem(phrase("The reference has no time for it.")),))
    return str(reference.path), {
        key: CallTime(statistics.median(us), "given", flags=tuple(unlike_repeats(us, ()))) if us else empty
        for key, us in sorted(given.items(), key=lambda item: natural(item[0]))
    }


def _pair(ours: Sequence[Subject], keys: Sequence[str], *, is_nameless: bool) -> list[Match]:
    if is_nameless:
        return [Match(keys[0])]
    matcher = Matcher(keys)
    matches = [matcher.match(subject, may_guess=len(ours) == 1) for subject in ours]
    if len(ours) == len(keys) == 1 and not ours[0].is_named:
        # One profile against one time is meant as a pair, whatever the files are called.
        return [Match(keys[0])]
    uses = Counter(match.key for match in matches)
    for index, (subject, match) in enumerate(zip(ours, matches, strict=True)):
        if match.key and uses[match.key] > 1 and _key(subject.name) != match.key:
            message = phrase("One of several cases that fit {key}. Select one operator.", key=match.key)
            matches[index] = Match(None, Scoring.AMBIGUOUS_CASE.problem(message))
    return matches


def _ratio(subject: Subject, npu: CallTime, match: Match, gpu: CallTime | None) -> CaseRatio:
    gpu = gpu or CallTime()
    flags = [*filter(None, [match.problem]), *npu.flags, *gpu.flags]
    gpu_us, gpu_unit = gpu.us, gpu.unit
    # Unless the NPU's unit is a step too, take the GPU's step for several calls. That never favours the NPU.
    if gpu_us and gpu.calls_in_step > 1 and npu.unit != "step":
        gpu_us, gpu_unit = gpu_us / gpu.calls_in_step, "call"
    if npu.us and gpu_us and npu.calls_in_step != gpu.calls_in_step:
        side, most = max((("NPU", npu.calls_in_step), ("GPU", gpu.calls_in_step)), key=lambda pair: pair[1])
        message = phrase(
            "A step of the {side} profile launches each kernel {count} times, so the sides may not time "
            "the same work. Say how many calls each profile holds with --iterations.",
            side=side,
            count=most,
        )
        flags.append(Scoring.UNIT_IN_DOUBT.problem(message))
    return CaseRatio(
        case=subject.name,
        reference_case=match.key,
        npu_us=npu.us,
        gpu_us=gpu_us,
        ratio=gpu_us / npu.us if gpu_us and npu.us else None,
        npu_unit=npu.unit,
        gpu_unit=gpu_unit,
        cores=npu.cores,
        flags=tuple(dict.fromkeys(flags)),
    )


def _rows_for(
    table: CaseTable, ours: Sequence[Subject], paired: Sequence[Match], *, must_match: bool
) -> list[CaseRow | None]:
    """Each subject's row of thresholds, found by its own name or by that of its reference."""
    rows: dict[str, CaseRow] = {}
    for row in (r for r in table.rows if (r.case_threshold, r.mean_threshold) != (None, None)):
        first = rows.setdefault(_key(row.case), row)
        if (first.case_threshold, first.mean_threshold) != (row.case_threshold, row.mean_threshold):
            raise InputError(
                f"{table.path}, line {row.line}: {row.case!r} has other thresholds on line {first.line}. Keep one."
            )
    if not must_match:
        return [rows.get(match.key or "") for match in paired]
    matcher = Matcher(rows)
    own = [matcher.match(subject, may_guess=len(ours) == 1 and not subject.is_named) for subject in ours]
    found = [rows.get(a.key or "") or rows.get(b.key or "") for a, b in zip(own, paired, strict=True)]
    if not any(found):
        raise InputError(
            f"{table.path}: has thresholds for none of {listing(s.name for s in ours)}. Use these names in it."
        )
    return found


def _with_threshold(case: CaseRatio, rows: Sequence[CaseRow | None], default: float | None) -> CaseRatio:
    given = [row.case_threshold for row in rows if row and row.case_threshold is not None]
    return replace(case, threshold=given[0] if given else default)


def _mean_threshold(tables: Sequence[CaseTable], rows: Sequence[Sequence[CaseRow | None]]) -> float | None:
    for table, own in zip(tables, rows, strict=True):
        lines = {row.mean_threshold: row.line for row in own if row and row.mean_threshold is not None}
        if len(lines) > 1:
            raise InputError(
                f"{table.path}, lines {listing(lines.values())}: the mean thresholds differ, and there is one "
                "mean. Score one operator at a time, or give --mean-threshold."
            )
        if lines:
            return next(iter(lines))
    return None


def _is_below(value: float | None, threshold: float | None) -> bool:
    """Whether `value` is below by more than a rounding error: 48.6 / 100 is not below 0.486."""
    if value is None or threshold is None:
        return False
    return value < threshold and not math.isclose(value, threshold, rel_tol=1e-12)


def _judged(case: CaseRatio, mean_fails: bool) -> CaseRatio:
    broken: dict[Rule, bool] = {
        "mean": mean_fails and case.ratio is not None,
        "case": _is_below(case.ratio, case.threshold),
    }
    return replace(case, failed=tuple(rule for rule in broken if broken[rule]))


def _caveats(reference: Reference, cases: Sequence[CaseRatio]) -> Iterator[Problem]:
    if isinstance(reference, CaseTable) and reference.unit_is_assumed:
        message = phrase(
            "{file} names no unit; its times are read as microseconds.", file=reference.path.name
        )
        yield Scoring.UNIT_ASSUMED.problem(message)
    judged = [case for case in cases if case.ratio is not None]
    if 0 < len(lacking := [case.case for case in judged if case.threshold is None]) < len(judged):
        message = phrase("No threshold of their own: {names}.", names=listing(lacking, 20))
        yield Scoring.NO_THRESHOLD.problem(message)
    operators = dict.fromkeys(found[0] for c in judged if (found := numbered(tuple(c.case.split("/")))))
    if len(operators) > 1:
        message = phrase(
            "The mean spans several operators ({names}); the rule is for one.", names=listing(operators)
        )
        yield Scoring.SEVERAL_OPERATORS.problem(message)
