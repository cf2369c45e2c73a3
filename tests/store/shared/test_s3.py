"""A store in S3, against SeaweedFS."""

import os
import shutil
import time

from tests.store.shared.profiles import KERNELS_A_RANK, job, results
from tests.store.shared.servers import READER, WRITER, finish

pytest_plugins = ["tests.store.shared.fixtures"]


def test_results_equal_a_local_stores_and_hold_no_credentials(machine, cli, s3):
    job("base")
    job("pr", matmul_us=70, straggler=1)
    cli("ingest", "base", "pr")
    machine("ingest", "base", "pr")

    found = results(machine.another().json)

    assert found == results(cli.json)
    (case,) = found["compare"]["cases"]
    assert (case["base_us"], case["head_us"], case["head"]["ranks"]["stragglers"]) == (180, 310, [1])
    assert s3.objects("grep", machine.prefix, "MatMul")
    for secret in WRITER.values():
        assert secret not in str(found)
        assert not s3.objects("grep", machine.prefix, secret)


def test_a_comparison_fetches_only_its_own_summaries_and_only_once(machine, proxy):
    job("base", ranks=10)
    job("pr", ranks=10)
    job("other", ranks=1)
    machine("ingest", "base", "pr", "other")
    time.sleep(2)  # A copy of a younger object is not trusted.
    runner = machine.another()
    proxy.clear()

    first = runner.json("report", "--compare", "label=base", "label=pr", **READER)

    assert not proxy.requests(".parquet")
    assert len([line for line in proxy.requests(".digest") if line.startswith("GET")]) == 2
    assert len(proxy.requests("/data/")) == 1, "one listing checks every file's size"
    proxy.clear()
    assert runner.json("report", "--compare", "label=base", "label=pr", **READER) == first
    assert len(proxy.requests()) < 12


def test_removing_a_run_of_many_ranks_spares_the_others(machine, s3):
    job("base", ranks=33)
    job("pr", ranks=1)
    machine("ingest", "base", "pr")

    machine("rm", "base")

    left = [key.removeprefix(machine.prefix) for key in s3.objects("keys", machine.prefix)]
    ((capture,),) = [row.values() for row in machine.json("query", "SELECT capture_id FROM captures")]
    of_captures = [key for key in left if "/data/" in key or key.endswith(".digest")]
    assert all(capture in key for key in of_captures)
    assert {key.rpartition(".")[2] for key in of_captures} == {"json", "digest", "parquet"}
    assert sum("/runs/" in key for key in left) == 1
    assert machine.kernel_counts("pr") == [KERNELS_A_RANK]


def test_read_only_keys_report_with_summaries_that_are_not_stored_yet(machine):
    job("base")
    job("pr", matmul_us=70)
    machine("ingest", "base", "pr")

    report = machine.another().json("report", "--compare", "base", "pr", "--exclude", "Add", **READER)
    refused = machine("rm", "base", status=2, **READER)

    assert [(case["base_us"], case["head_us"]) for case in report["cases"]] == [(150, 210)]
    assert ("may remove" in refused.stderr, "credentials" in refused.stderr) == (True, False)
    assert machine.labels() == ["base", "pr"]


def test_two_writers_at_once_store_each_run_once_and_join_their_ranks(machine, proxy):
    job("node0/pr", ranks=range(0, 3))
    job("node1/pr", ranks=range(3, 5))
    job("base")
    proxy.rule(match=r"PUT .*/runs/\w+\.json", fault="hold")

    writers = [machine.another().start("ingest", f"node{node}/pr", "base") for node in (0, 1)]
    proxy.wait_until_holding(2)
    proxy.rule()
    for writer in writers:
        finish(writer)

    assert machine.labels() == ["base", "pr"]
    assert machine.kernel_counts("pr") == [5 * KERNELS_A_RANK]


def test_a_listing_of_more_than_a_page(machine, s3, proxy):
    job("base", ranks=1)
    machine("ingest", "base")
    (manifest,) = s3.objects("keys", f"{machine.prefix}/runs")
    s3.objects("multiply", manifest, 40)

    runs = machine.json("runs")["runs"]

    assert len({run["run_id"] for run in runs}) == 41
    assert proxy.requests("continuation-token")
    proxy.rule(match="continuation-token", fault=500)
    assert "cannot list" in machine("runs", status=2, AWS_MAX_ATTEMPTS=1).stderr


def test_a_run_removed_and_stored_again_elsewhere_is_seen_anew(machine):
    job("base", ranks=1)
    elsewhere = machine.another()
    elsewhere("ingest", "base", "--tag", "try=1")
    time.sleep(2)
    (before,) = machine.json("runs", "try=1")["runs"]

    elsewhere("rm", "base")
    assert machine.labels() == []
    elsewhere("ingest", "base", "--tag", "try=2")

    (after,) = machine.json("runs", "try=2")["runs"]
    assert after["run_id"] == before["run_id"]


def test_damaged_local_copies_are_fetched_again(machine):
    job("base", ranks=1)
    machine("ingest", "base")
    time.sleep(2)
    total = "SELECT sum(duration_ns) AS ns FROM kernels"
    before = machine.json("show", "base"), machine.json("query", total)
    copies = [path for path in machine.cache.rglob("*") if path.suffix in (".json", ".digest", ".parquet")]
    assert {path.suffix for path in copies} == {".json", ".digest", ".parquet"}

    for path in copies:
        path.write_bytes(path.read_bytes().replace(b"0", b"7"))

    assert (machine.json("show", "base"), machine.json("query", total)) == before


def test_a_missing_or_cut_object_is_named_even_with_a_good_local_copy(machine, s3):
    job("base", ranks=2)
    machine("ingest", "base")
    first, second = (key for key in s3.objects("keys", machine.prefix) if key.endswith(".parquet"))

    s3.objects("rm", first)
    assert f"s3://{first}: this stored file is missing" in machine("show", "base", status=2).stderr
    machine("ingest", "base")
    s3.objects("put", second, "PAR1")
    assert f"s3://{second}: this stored file is missing" in machine("show", "base", status=2).stderr


def test_a_damaged_manifest_is_named_in_the_bucket_and_can_be_removed(machine, s3):
    job("base", ranks=1)
    machine("ingest", "base")
    (manifest,) = s3.objects("keys", f"{machine.prefix}/runs")
    s3.objects("put", manifest, "{")

    assert f"s3://{manifest}: damaged manifest" in machine("runs", status=2).stderr
    machine("rm", manifest[-21:-5], "--leftovers", "--older-than", "0")

    left = {key.rpartition("/")[2] for key in s3.objects("keys", machine.prefix)}
    assert left == {"tracepipe-store.json"}


def test_a_cache_that_cannot_be_written_is_done_without(machine):
    job("base", ranks=1)
    machine("ingest", "base", TRACEPIPE_CACHE=os.devnull)
    shutil.rmtree("base")

    assert machine.json("show", "base", TRACEPIPE_CACHE=os.devnull)["runs"][0]["kernel_time_us"] == 180
