"""The findings of many runs as rows, for the SQL table `findings`."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.run.describe import describe
from tracepipe.digest.query import FindingRow
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection


def finding_rows(store: Catalog, selection: Selection) -> Iterator[FindingRow]:
    """Yields the findings of every kind of step, numbered as `show` numbers them."""
    for run in describe(store, selection).runs:
        kinds = [(kind.name, kind.findings) for kind in run.step_kinds]
        for kind, findings in kinds if kinds else [(None, run.findings)]:
            for number, it in enumerate(findings, 1):
                yield (
                    *(run.run_id, run.label, run.case, kind, number),
                    *(it.code, it.title, it.advice, it.saving_us, it.pause_us, it.ranks, it.op_types),
                )
