"""Stores that earlier releases wrote open whole."""

import json
import shutil
from pathlib import Path

from tests.support import EPOCH_NS, ROOT, codes, kernel, profile


def test_a_store_of_the_first_release(cli):
    shutil.copytree(ROOT / "fixtures/store-format-1", ".tracepipe")
    assert cli.sql(
        "SELECT label, count(*), sum(duration_ns) FROM kernels JOIN runs USING (run_id) GROUP BY 1 ORDER BY 1"
    ) == [
        ("base", 4, 26_000),
        ("job", 2, 14_000),
        ("pr", 4, 80_000),
    ]
    assert cli.sql(
        "SELECT DISTINCT start_ns % 1000, aiv_vec_ratio, note FROM kernels WHERE name = 'Mul'"
    ) == [(123, 0.75, "加")]
    assert cli.sql("SELECT steady_us, correct FROM measurements ORDER BY 1") == [(20, True), (50, True)]
    job = cli.show("job")
    assert (job["communication_time_us"], job["missing_ranks"], job["tags"]) == (
        60,
        [2],
        {"data": "synthetic"},
    )
    assert job["environment"]["cann"] == "8.3.RC1"
    assert "2 of 3 ranks" in job["problems"][0]["message"]
    assert "2 of 3 ranks" in cli("show", "job", "--lang", "zh").stdout
    checks = {
        check["name"]: check["result"] for check in cli.json("gate", "aaaaaaa", "bbbbbbb", status=1)["checks"]
    }
    assert (checks["ai_cpu"], checks["unit_tests"], checks["correctness"]) == ("fail", "fail", "pass")


# A row count and a sum for each view, as that release gave them.
FULL = {
    "kernels": ("duration_ns", 6, 540_000),
    "collectives": ("duration_ns", 1, 40_000),
    "measurements": ("steady_us", 2, 2_500),
    "host_events": ("duration_ns", 2, 20_000),
    "host_calls": ("calls", 1, 3),
    "runtime_tasks": ("duration_ns", 1, 3_000),
    "collective_times": ("elapsed_ns", 2, 4_000_000),
    "collective_transfers": ("size_bytes", 1, 2**23),
    "links": ("size_bytes", 2, 2**24),
    "parallel_groups": ("member_rank", 2, 5),
    "memory_records": ("reserved_bytes", 2, 12 * 2**20),
    "allocations": ("size_bytes", 2, 512 + 2**21),
    "core_clocks": ("mhz", 1, 1800),
    "vendor_operators": ("duration_ns", 2, 40_000),
    "vendor_steps": ("computing_ns", 1, 40_000),
}


def test_a_store_with_every_table(cli):
    shutil.copytree(ROOT / "fixtures/store-format-1-full", ".tracepipe")
    sums = (f"SELECT '{view}', count(*), sum({own[0]})::BIGINT FROM {view}" for view, own in FULL.items())
    assert set(cli.sql(" UNION ALL ".join(sums))) == {(view, *own[1:]) for view, own in FULL.items()}
    assert cli.sql(
        "SELECT start_ns, launch_op, members, aiv_vec_ratio, note FROM kernels WHERE name = 'MulCast'"
    ) == [(EPOCH_NS + 100_000, "aten::mul", "Mul;Cast", 0.75, "加")]
    assert len(cli.json("runs")["runs"]) == 7
    job = cli.show("job")
    assert (job["kernel_time_us"], job["communication_time_us"], job["budget"][0]["copy_us"]) == (40, 40, 3)
    assert "synthetic" in codes(job["problems"])
    assert cli.sql("SELECT tags['data'], environment['cann'] FROM runs WHERE label = 'job'") == [
        ("synthetic", "8.3.RC1")
    ]
    checks = {
        check["name"]: check["result"] for check in cli.json("gate", "aaaaaaa", "bbbbbbb", status=1)["checks"]
    }
    assert (checks["ai_cpu"], checks["unit_tests"], checks["correctness"]) == ("fail", "fail", "pass")


def test_writing_to_an_old_store_raises_its_format_and_reading_does_not(cli):
    def formats(pattern):
        return sorted(json.loads(path.read_bytes())["format"] for path in Path(".tracepipe").glob(pattern))

    shutil.copytree(ROOT / "fixtures/store-format-1-full", ".tracepipe")
    cli.show("job")
    assert formats("*.json") == [1]
    cli("ingest", profile("new", [kernel("Add", 10)]))
    assert (formats("*.json"), formats("runs/*.json")) == ([2], [1] * 7 + [2])
    assert len(cli.json("runs")["runs"]) == 8
