"""Checks that the PR computes the right results, to the parent's tolerances, and breaks no unit test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.gate.inputs import Inputs, absent, by_case, measurements, one_sided, passed
from tracepipe.analysis.gate.result import Remark
from tracepipe.phrases import phrase
from tracepipe.readers.unit_results import Status
from tracepipe.records import Run

_TOLERANCES = ("rtol", "atol")
_WORSE: dict[Status, str] = {
    "failed": phrase("It failed, and in the parent it did not."),
    "timeout": phrase("It timed out, and in the parent it did not."),
    "skipped": phrase("It was skipped, and in the parent it was not."),
}


def is_correct(runs: Sequence[Run]) -> bool | None:
    """Returns False if any repeat was wrong or failed, and None if none was checked."""
    found = measurements(runs)
    if any(m.correct is False or m.status == "failed" for m in found):
        return False
    return True if any(m.correct for m in found) else None


def results(inputs: Inputs) -> Iterator[Remark]:
    cases = [case for case in inputs.cases if case.head_runs]
    if all(is_correct([*case.base_runs, *case.head_runs]) is None for case in cases):
        yield absent(phrase("Not measured. Use tracepipe bench, or add latency.csv."))
    else:
        yield from by_case(map(_wrong, cases), phrase("Correct"))


def tolerances(inputs: Inputs) -> Iterator[Remark]:
    if any(_tolerances([*case.base_runs, *case.head_runs]) for case in inputs.shared):
        yield from by_case(map(_loosened, inputs.shared), phrase("No looser than the parent"))
    else:
        yield absent(phrase("Neither side recorded rtol or atol."))


def unit_tests(inputs: Inputs) -> Iterator[Remark]:
    base, head = inputs.base_tests, inputs.head_tests
    if not head:
        if base:
            yield Remark("inconclusive", None, phrase("The parent recorded this and the PR did not."))
        else:
            yield absent(phrase("Neither side has unit results."))
        return
    if not base:
        unknown = phrase("It did not pass, and the parent has no unit results to say whether that is new.")
        yield from (
            Remark("inconclusive", test, unknown) for test in sorted(head) if head[test] != {"passed"}
        )
        yield absent(phrase("The PR recorded this and the parent did not."))
        return
    for test in sorted({*base, *head}):
        if why := _worse(base.get(test), head.get(test)):
            advice = (
                phrase("Run this test on the PR, and fix what it finds.")
                if test in head
                else phrase("Run it on the PR too. If it was renamed or removed on purpose, waive it.")
            )
            yield Remark("fail", test, why, advice)
    good = sum(statuses == {"passed"} for statuses in head.values())
    old = sum(s != {"passed"} and not _worse(base.get(test), s) for test, s in head.items())
    yield passed(
        phrase("{good} test(s) passed; {old} failed or were skipped in the parent too.", good=good, old=old)
    )


def _worse(base: set[Status] | None, head: set[Status] | None) -> str | None:
    if head is None:
        return phrase("It vanished: the parent ran it and the PR did not.")
    new = next((status for status in _WORSE if status in head - (base or set())), None)
    if new is None:
        return None
    why = _WORSE[new] if base else phrase("It is new and did not pass ({status}).", status=new)
    return phrase("{why} A passing rerun does not erase that.", why=why) if "passed" in head else why


def _wrong(case: CaseComparison) -> Remark | None:
    if (correct := is_correct(case.head_runs)) is None:
        return one_sided(case, in_base=is_correct(case.base_runs) is not None, in_head=False)
    if correct:
        return None
    found = measurements(case.head_runs)
    bad = [m for m in found if m.correct is False or m.status == "failed"]
    counts = {"count": len(bad), "total": len(found)}
    if bad[0].status == "failed":
        message = phrase("{count} of {total} repeat(s) did not run to the end.", **counts)
        advice = phrase("Run this case alone on the PR, and fix the error in its log.")
    else:
        message = phrase("{count} of {total} repeat(s) gave a wrong result.", **counts)
        advice = phrase("Run this case alone on the PR, and fix where its output differs from eager's.")
    if bad[0].message:
        message = phrase("{message} ({detail})", message=message, detail=bad[0].message)
    return Remark("fail", case.case, message, advice)


def _loosened(case: CaseComparison) -> Remark | None:
    base, head = _tolerances(case.base_runs), _tolerances(case.head_runs)
    for name in _TOLERANCES:
        if name in base and head.get(name, 0) > base[name]:
            message = phrase(
                "{name} went from {base:g} to {head:g}.", name=name, base=base[name], head=head[name]
            )
            advice = phrase(
                "Set {name} back to {base:g}, and make the result meet it.", name=name, base=base[name]
            )
            return Remark("fail", case.case, message, advice)
    if base and base.keys() == head.keys():
        return None
    return one_sided(case, in_base=bool(base.keys() - head.keys()), in_head=bool(head))


def _tolerances(runs: Sequence[Run]) -> dict[str, float]:
    """Returns the loosest rtol and atol among the repeats."""
    stated = {name: [getattr(m, name) for m in measurements(runs)] for name in _TOLERANCES}
    known = {name: [value for value in values if value is not None] for name, values in stated.items()}
    return {name: max(values) for name, values in known.items() if values}
