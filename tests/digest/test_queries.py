"""Single summary queries on a few literal rows. Times are nanoseconds."""

import re

import pytest
from tracepipe.queries import needs_of, queries_in, query_text, stand_in_of

from tracepipe import sql
from tracepipe.sql import database


@pytest.fixture
def run():
    """`run("query", "columns", table="a, b: (1, 2), (3, 4)")`; each table but `scope` gets capture 0."""
    with database(threads=1) as db:

        def run(query, columns, **tables):
            for name, text in tables.items():
                names, rows = text.split(":", 1)
                capture = "" if name == "scope" else "0 AS capture,"
                db.execute(f"CREATE TABLE {name} AS SELECT {capture} * FROM (VALUES {rows}) AS t ({names})")
            db.execute(f"CREATE VIEW {query} AS\n{query_text(f'summary/{query}')}")
            return db.execute(f"SELECT {columns} FROM {query} ORDER BY ALL").fetchall()

        yield run


def test_lanes_need_a_loop_only_with_a_timeline_and_no_steps(run):
    assert run(
        "lanes",
        "device, has_timeline, has_steps, needs_loop",
        work="""device, step, start_ns, duration_ns, signature, is_kernel, is_kept:
            (0, 1,    10,   5, 1, true, true),
            (1, NULL, 10,   5, 1, true, true),
            (1, NULL, NULL, 0, 1, true, true),
            (2, NULL, NULL, 5, 1, true, true)""",
        scope="skip_steps, ignore_steps: (0, false)",
    ) == [(0, True, True, False), (1, True, False, True), (2, False, False, False)]


def test_operator_totals_take_the_median_over_signatures_and_leave_twins_out(run):
    assert run(
        "operator_totals",
        "op_type, calls, median_ns",
        work="""signature, duration_ns, calls, is_twin:
            (1, 10, NULL::INT, false), (1, 20, NULL, false), (2, 90, NULL, false), (2, 999, NULL, true)""",
        interpreted="signature, operator, kind, best_type: (1, 7, 'kernel', 'Add'), (2, 7, 'kernel', 'Add')",
    ) == [("Add", 3, 20)]


def test_durations_share_a_bin_within_one_percent(run):
    assert run(
        "durations",
        "list_sort(bins)",
        work="signature, duration_ns, calls, is_twin: "
        "(1, 1000, NULL::INT, false), (1, 1002, NULL, false), (1, 1020, NULL, false)",
    ) == [([{"b": 694, "n": 2}, {"b": 696, "n": 1}],)]


def test_idle_causes_are_weighed_for_each_reading(run):
    assert run(
        "idle_causes",
        "reading, cause, name, us, closing_us",
        gap_pieces="""device, unit, cause, name, duration_ns, gap_start_ns, gap_ns:
            (0, 1, 'call', 'Dequeue@Add', 2000, 0, 2000), (0, 2, 'call', 'Enqueue@Add', 4000, 10000, 4000),
            (0, 2, 'gc', NULL, 8000, 22000, 8000), (0, 3, 'call', 'Add', 1000, 31000, 1000)""",
        steps="device, unit, until_ns: (0, 1, 9000), (0, 2, 30000), (0, 3, 40000)",
        readings="device, unit, reading, size, turn_weight: "
        "(0, 1, 7, NULL::INT, 0.5), (0, 2, 7, NULL, 0.5), (0, 3, 8, NULL, 1)",
    ) == [(7, "call", "Add", 3, 0), (7, "gc", None, 4, 4), (8, "call", "Add", 1, 0)]


def test_a_gap_goes_by_the_cause_that_fills_most_of_it(run):
    assert run(
        "longest_gaps",
        "offset_us, gap_us, cause",
        gap_pieces="""device, unit, gap_start_ns, gap_ns, next_signature, cause, name, duration_ns:
            (0, 1, 3000, 9000, 5, 'call', 'Add', 4000), (0, 1, 3000, 9000, 5, 'gc', NULL, 5000)""",
        steps="device, unit, step_kind, is_typical, from_ns: (0, 1, 'step', true, 1000)",
    ) == [(2, 9, "gc")]


def test_a_turn_counts_what_reaches_into_it_from_the_one_before(run):
    assert run(
        "turns",
        "unit, step_ns, compute_ns, communication_ns, idle_ns, NOT is_open",
        units="""device, unit, unit_kind, repetitions, is_compared, kept_first_ns, kept_last_ns, busy_ns:
            (0, 1, 'step', 1, true, 0, 130, 10), (0, 2, 'step', 1, true, 100, 160, 20)""",
        placed="""device, unit, start_ns, duration_ns, is_kept, is_kernel, is_communication, own_ns, counted_ns,
            covered_ns, occupied_ns, gap_ns, adjoins_excluded:
            (0, 1, 0,   10, true,  true,  false, 10, 10, 10, 10, 0,  false),
            (0, 1, 50,  80, false, false, true,  80, 80, 80, 80, 40, false),
            (0, 2, 100, 10, true,  true,  false, 10, 0,  0,  0,  0,  false),
            (0, 2, 150, 10, true,  true,  false, 10, 10, 10, 10, 20, false)""",
    ) == [(1, 100, 10, 50, 40, True), (2, 60, 20, 20, 20, False)]


def test_a_query_names_each_summary_that_it_reads():
    """It may get one through another query, but not through one that is sometimes replaced by an empty table."""
    summaries = {name.partition("/")[2]: name for name in queries_in("summary")}
    # The steps are put together from these before any other summary is made.
    given = {"work", "lanes", "placed", "units", "spellings", "landmarks", "traits", "pass_roles"}

    def reached(name):
        needs = [need for need in needs_of(query_text(name)) if "/" in need]
        further = (reached(need) for need in needs if not stand_in_of(query_text(need)))
        return set(needs).union(*further)

    for name in queries_in("summary"):
        sql = re.sub("--.*", "", query_text(name))
        read = set(re.findall(r"(?:FROM|JOIN) (\w+)", sql)) - set(
            re.findall(r"(\w+) AS (?:MATERIALIZED )?\(", sql)
        )
        assert {summaries[table] for table in read & summaries.keys() - given} <= reached(name) | {name}, name


def test_a_statement_that_cannot_spill_gets_more_memory(monkeypatch):
    monkeypatch.setattr(sql, "MEMORY_MB", 20)
    with sql.database(1) as db:
        db.execute(
            "CREATE TABLE small AS SELECT 1; CREATE TABLE large AS SELECT list(range) AS n FROM range(2000000)"
        )
        assert db.value("SELECT len(n) FROM large") == 2_000_000
        assert db.value("SELECT current_setting('memory_limit')") != "19.0 MiB"
