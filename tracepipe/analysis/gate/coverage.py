"""Checks that the PR ran every case, and each often enough."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.gate.advice import more_repeats
from tracepipe.analysis.gate.inputs import Inputs, absent, by_case, passed
from tracepipe.analysis.gate.policy import matches
from tracepipe.analysis.gate.result import Remark
from tracepipe.phrases import phrase
from tracepipe.records import DEFAULT_CASE, REPEAT_FOLDER, Run


def cases(inputs: Inputs) -> Iterator[Remark]:
    both = 0
    for case in inputs.cases:
        in_base, in_head = _ran(case.base_runs), _ran(case.head_runs)
        # A comparison pairs two single cases whatever their names. If the user named them differently, the parent's
        # case is missing.
        names = [runs[0].case for runs in (case.base_runs, case.head_runs) if runs]
        if in_base and (not in_head or (len(set(names)) > 1 and DEFAULT_CASE not in names)):
            subject = names[0] if in_head else case.case
            advice = phrase("Run it on the PR under the same --case. If it was removed on purpose, waive it.")
            yield Remark("fail", subject, phrase("The parent ran it and the PR did not."), advice)
        elif in_head and not in_base:
            message = phrase("It is new, so its speed was compared with nothing.")
            yield Remark(
                "warning", case.case, message, phrase("Run it on the parent too, if it can run there.")
            )
        both += in_base and in_head
    for pattern in inputs.policy.cases:
        if not any(matches(pattern, case.case) for case in inputs.cases):
            message = phrase("The policy has thresholds for it, but no case matches.")
            yield Remark(
                "warning", pattern, message, phrase("Correct the pattern in the policy, or remove it.")
            )
    if both:
        yield passed(phrase("{count} case(s) ran on both sides.", count=both))


def repeats(inputs: Inputs) -> Iterator[Remark]:
    least = inputs.policy.min_repeats
    counted = {case.case: counts for case in inputs.cases if (counts := repeats_of(case, inputs))}
    if not counted:
        yield absent(phrase("No case was timed on both sides."))
    elif all(counts == (1, 1) for counts in counted.values()) and least > 1:
        last = [case.rpartition("/")[2] for case in counted]
        if len(last) > 1 and all(REPEAT_FOLDER.fullmatch(name) or name.isdigit() for name in last):
            advice = phrase(
                "If folders such as {folder} are repeats, ingest them under a new label with --pattern '{pattern}'.",
                folder=last[0],
                pattern="{case}/{repeat}" if all("/" in case for case in counted) else "{repeat}",
            )
            message = phrase("Every case has one run a side, and is named like a repeat.")
            yield Remark("inconclusive", None, message, advice)
            return
    yield from by_case(
        (_too_few(case, *counts, least) for case, counts in counted.items()),
        phrase("At least {least} repeat(s) a side", least=least),
    )


def repeats_of(case: CaseComparison, inputs: Inputs) -> tuple[int, int] | None:
    """Returns each side's number of repeats: the fewest among the figures that both sides measured."""
    samples = [inputs.latency.values[case.case], inputs.slowdown.values[case.case]]
    if case.base and case.head:
        samples.append((case.base.values, case.head.values))
    counts = [(len(base), len(head)) for base, head in samples if base and head]
    return (min(c[0] for c in counts), min(c[1] for c in counts)) if counts else None


def _too_few(case: str, base: int, head: int, least: int) -> Remark | None:
    if min(base, head) >= least:
        return None
    message = phrase(
        "The parent has {base} repeat(s) and the PR {head}; each needs {least}.",
        base=base,
        head=head,
        least=least,
    )
    return Remark("inconclusive", case, message, more_repeats(least), offers_waiver=False)


def _ran(runs: Sequence[Run]) -> bool:
    return any(not run.measurement or run.measurement.status != "unavailable" for run in runs)
