"""Checks each case against the `baseline_kernels` of its operator's `cases.csv`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from tracepipe.analysis.fusion import check_expectation, parse_expectation
from tracepipe.analysis.score.naming import folded
from tracepipe.analysis.score.results import CaseScore
from tracepipe.errors import InputError
from tracepipe.readers.cann_bench_tables import read_case_list

Expected = dict[tuple[str, str | None], Mapping[str, int]]


def case_lists_beside(baseline: Path, operators: Iterable[str]) -> list[Path]:
    """CANN-Bench keeps `metadata/910b2.json` and `level1/exp/cases.csv` in one folder."""
    folder = baseline.absolute().parent
    paths = [folder.parent.joinpath(*op.split("/"), "cases.csv") for op in operators if ".." not in op]
    return [path for path in paths if folder.name == "metadata" and path.is_file()]


def read_expected(paths: Iterable[Path]) -> Expected:
    """Returns the expected kernels, keyed by the `folded` operator and case id.

    An operator is listed under the name in its column and, if the file has no other, under its folder's name.
    """
    expected: Expected = {}
    for path in paths:
        listed = read_case_list(path)
        folder = [path.absolute().parent.name] if len({case.operator for case in listed}) == 1 else []
        for case in (case for case in listed if case.baseline_kernels):
            try:
                kernels = parse_expectation(case.baseline_kernels or "")
            except InputError as error:
                raise InputError(f"{path}, line {case.line}: {error}") from None
            expected |= {folded([name, case.case_id]): kernels for name in (*folder, case.operator)}
    return expected


def with_expectations(cases: Sequence[CaseScore], expected: Expected) -> list[CaseScore]:
    has_fused_case = {case.operator for case in cases if case.launches == 1 and case.operator}
    checked = []
    for case in cases:
        parts = (case.baseline_case or case.case).split("/")
        wanted = next(filter(None, (expected.get(folded(parts[-n:])) for n in (2, 1))), None)
        if case.launches and wanted:
            observed: dict[str, float] = defaultdict(float)
            for kernel in case.kernels:
                observed[kernel.op_type] += kernel.launches
            unfused = case.launches > sum(wanted.values())
            case = replace(case, expectation=check_expectation(wanted, observed), unfused=unfused)
        elif case.launches and case.operator in has_fused_case:
            case = replace(case, unfused=case.launches > 1)
        checked.append(case)
    return checked
