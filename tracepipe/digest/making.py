"""Makes digests by running `queries/run/`, `step/` and `findings/` over the captures' summaries."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tracepipe.digest.cache import Cache
from tracepipe.digest.clues import Clues
from tracepipe.digest.model import UNKNOWN, Digest
from tracepipe.digest.summaries import batches, size_of, summarised
from tracepipe.operators.patterns import load_patterns
from tracepipe.records import Run
from tracepipe.schema import INTEGER, TEXT
from tracepipe.sql import Database, Row
from tracepipe.store.views import define_captures, define_name_readings

# The fields of a digest that hold the rows of the query of their name in `run/`, and those that hold its one row.
_LISTS = (
    *("operators", "signatures", "fused", "totals", "steps", "cores", "ai_cpu", "reconciliation", "places"),
    *("inner_calls", "insides"),
    *("parallel_groups", "exchanges", "heat"),
    *("stalls", "replays", "between_passes", "between_causes", "held_decodes"),
)
_SINGLES = ("units", "host_work", "dominant_call", "overlong", "fused_collectives", "largest_group", "memory")
_OF_STEPS = (
    "recordings",
    "pauses",
    "sequences",
    "kinds",
    "paces",
    "kernels",
    "sites",
    "ranks",
    "budgets",
    "causes",
    "collectives",
    "kernel_waits",
    "gaps",
)
_QUERIES = (
    *(f"run/{name}" for name in (*_LISTS, *_SINGLES)),
    *(f"step/{name}" for name in _OF_STEPS),
    *(f"findings/{name}" for name in Clues.__struct_fields__),
)
_CAPTURES = {
    "capture": "INTEGER",
    "capture_id": TEXT,
    "run_id": INTEGER,
    "rank": INTEGER,
    "peak_memory_bytes": INTEGER,
}
# By query, then by run or by kind of step.
_Rows = dict[str, dict[int, list[Row]]]


def make_digests(cache: Cache, runs: Sequence[Run], draws: bool) -> Iterator[Digest]:
    patterns = load_patterns(cache.scope.fusion_patterns)
    for batch in batches(runs, lambda run: sum(map(size_of, run.all_captures))):
        captures = {capture.capture_id: capture for run in batch for capture in run.all_captures}
        places = {capture_id: place for place, capture_id in enumerate(captures)}
        with summarised(cache, list(captures.values()), draws) as db:
            members = [
                (places[c.capture_id], c.capture_id, number, c.rank, c.peak_memory_bytes, "tasks" in c.tables)
                for number, run in enumerate(batch)
                for c in run.all_captures
            ]
            define_captures(db, _CAPTURES, members)
            db.makers["name_readings"] = functools.partial(define_name_readings, patterns=patterns)
            if any(sum(len(c.devices) or 1 for c in run.all_captures) > 1 for run in batch):
                db.filled.add("several_devices")
            rows: _Rows = dict(zip(_QUERIES, db.side_by_side(_keyed_rows, _QUERIES), strict=True))
        for number in range(len(batch)):
            yield msgspec.convert(_digest(rows, number), Digest, strict=False)


def _keyed_rows(db: Database, query: str) -> dict[int, list[Row]]:
    key = "run_id" if query.startswith("run/") or query == "step/kinds" else "kind_id"
    rows = defaultdict(list)
    for row in db.query(query):
        rows[row[key]].append(row)
    return rows


def _digest(rows: _Rows, run: int) -> dict[str, Any]:
    digest: dict[str, Any] = {name: rows[f"run/{name}"][run] for name in _LISTS}
    digest |= {name: row for name in _SINGLES for row in rows[f"run/{name}"][run]}
    kinds, sizes = [], defaultdict(list)
    for kind in rows["step/kinds"][run]:
        own = {
            query.partition("/")[2]: found[kind["kind_id"]]
            for query, found in rows.items()
            if query[:4] != "run/"
        }
        cost: dict[str, Any] = {name: own[name] for name in ("kernels", "sites", "ranks")}
        cost |= {"figures": kind["figures"], "budgets": _budgets(own)}
        kind["pace"] = next(iter(own["paces"]), None)
        if not (name := kind["step_kind"]):
            digest["whole"] = cost
        elif kind["is_size"]:
            sizes[name].append(kind | {"cost": cost})
        else:
            clues = {name: own[name] for name in Clues.__struct_fields__}
            more = {"gaps": own["gaps"], "orders": own["sequences"], "clues": clues, "sizes": sizes[name]}
            more |= {"recordings": own["recordings"], "pauses": own["pauses"]}
            kinds.append(kind | {"name": name, "cost": cost} | more)
    return digest | {"kinds": kinds or [{"cost": {}}]}


def _with_lent_gap(causes: list[Row], idle_us: float) -> list[Row]:
    """Makes the causes add up to `idle_us`.

    A last step is given the usual gap between steps. That time is split like the gaps after the other steps.
    """
    lent_us = idle_us - sum(cause["us"] for cause in causes)
    key = "closing_us" if lent_us > 0 and any(cause["closing_us"] for cause in causes) else "us"
    whole = sum(cause[key] for cause in causes)
    return [c | {"us": round(c["us"] + lent_us * c[key] / whole, 9)} for c in causes if whole]


def _budgets(rows: dict[str, Any]) -> list[Row]:
    """The budget of each device, with its causes of idle time and its collectives attached."""
    budgets = {
        (b["capture_id"], b["device"]): b | {"idle_causes": [], "collectives": []} for b in rows["budgets"]
    }
    for field, query in (("idle_causes", "causes"), ("collectives", "collectives")):
        for row in rows[query]:
            if budget := budgets.get((row["capture_id"], row["device"])):
                budget[field].append(row)
    for budget in budgets.values():
        causes = _with_lent_gap(budget["idle_causes"], budget["idle_us"])
        unknown = {"cause": UNKNOWN, "name": None, "us": budget["idle_us"]}
        budget["idle_causes"] = [cause for cause in causes or [unknown] if cause["us"]]
        told = [c["waiting_us"] for c in budget["collectives"] if c["waiting_us"] is not None]
        total = sum(collective["time_us"] for collective in budget["collectives"])
        if not budget["communication_us"] or (told and total):
            budget["waiting_us"] = min(1, sum(told) / (total or 1)) * budget["communication_us"]
    for row in rows["kernel_waits"]:
        if budget := budgets.get((row["capture_id"], row["device"])):
            _move_to_waiting(budget, row["op_type"], min(row["waiting_us"], budget["compute_us"]))
    return list(budgets.values())


def _move_to_waiting(budget: Row, op_type: str, us: float) -> None:
    """Moves the time in which a kernel waits for other ranks from compute to communication."""
    budget["compute_us"] -= us
    budget["communication_us"] += us
    budget["waiting_us"] = (budget.get("waiting_us") or 0) + us
    budget["collectives"].append({"op_type": op_type, "time_us": us, "waiting_us": us, "is_sized": False})
