"""Runs the queries of `queries/compare/`, for all cases at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tracepipe.analysis.findings import grouped
from tracepipe.analysis.fusion import Fusion, load_patterns
from tracepipe.analysis.fusion_rows import Alignable, define_fusions
from tracepipe.analysis.sample import SIDE_COLUMNS, Sample
from tracepipe.analysis.settings import Settings
from tracepipe.schema import TEXT
from tracepipe.sql import Row
from tracepipe.store.summaries import Summarised


@dataclass(frozen=True)
class Evidence:
    """`rows[query][case]` are a query's rows for a case."""

    rows: Mapping[str, Mapping[str, list[Row]]]
    dominant: Mapping[str, list[Row]]
    fusions: Mapping[str, list[Fusion]]

    def side_row(self, query: str, case: str, side: str) -> Row | None:
        return next((row for row in self.rows[query].get(case, ()) if row["side"] == side), None)


def gather_evidence(summaries: Summarised, samples: Sequence[Sample], settings: Settings) -> Evidence:
    db = summaries.db
    db.script("figures/macros")
    db.table("sides", SIDE_COLUMNS, [row for sample in samples for row in sample.side_rows()])
    db.define("compare/portions", materialize=True)
    names = ("side_facts", "cores", "fallbacks", "exclusions", "ranks", "shape_changes")
    *found, dominant = db.queries(*(f"compare/{name}" for name in names), "figures/dominant_calls")
    rows = {name: grouped(part, "case_name") for name, part in zip(names, found, strict=True)}
    changed = _changed_mixes(samples, rows["side_facts"])
    patterns = load_patterns(settings.fusion_patterns) if changed or settings.fusion_patterns else None
    fusions = define_fusions(summaries, changed, patterns)
    db.define("compare/shares", materialize=True)
    operators = db.query("compare/operators")
    db.table(
        "listed",
        {"case_name": TEXT, "row_key": TEXT},
        [(row["case_name"], row["row_key"]) for row in operators],
    )
    rows |= {
        "operators": grouped(operators, "case_name"),
        "details": grouped(db.query("compare/details"), "case_name"),
    }
    return Evidence(rows, grouped(dominant, "run_id"), fusions)


def _changed_mixes(samples: Sequence[Sample], side_facts: Mapping[str, list[Row]]) -> list[Alignable]:
    changed = []
    for sample in samples:
        facts = side_facts[sample.pair.case]
        if len({row["mix"] for row in facts}) > 1:
            base, head = (sample.central(side)[0].run for side in (0, 1))
            changed.append(
                Alignable(sample.pair.case, base, head, not all(row["has_types"] for row in facts))
            )
    return changed
