"""Ingest on a Ray cluster of two nodes."""

import importlib.util
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.store.shared.profiles import KERNELS_A_RANK, job, results
from tests.store.shared.servers import (
    CLOSED_PORT,
    NODE,
    RAY_ADDRESS,
    S3,
    S3_PORT,
    WRITER,
    RayCluster,
    descendants,
    finish,
    read_proc,
)
from tests.support import codes, lacking

pytest_plugins = ["tests.store.shared.fixtures"]

ON_RAY = ("--ray", RAY_ADDRESS)
# The command line, which also writes to ./sent what it hands to Ray for each task.
RECORDING = """
import ray
from tracepipe.cli import run
declare = ray.remote
def recording(**options):
    def decorate(function):
        task = declare(**options)(function)
        submit = task.remote
        def remote(*arguments):
            with open("sent", "ab") as file:
                file.write(ray.cloudpickle.dumps((options, function, arguments)))
            return submit(*arguments)
        task.remote = remote
        return task
    return decorate
ray.remote = recording
run()
"""


def needs_ray():
    if not importlib.util.find_spec("ray"):
        lacking("Ray: install the `ray` extra")


@pytest.fixture(scope="module")
def cluster(network):
    needs_ray()
    cluster = RayCluster(network)
    yield cluster
    cluster.close()


def busy_workers(cluster):
    return [
        pid for pid in descendants(cluster.process.pid) if "_run_task" in read_proc(f"/proc/{pid}/cmdline")
    ]


def test_results_equal_a_local_ingests_and_the_driver_reads_no_rows(cluster, machine, cli):
    job("base")
    job("pr", matmul_us=70, straggler=1)
    cli("ingest", "base", "pr")

    result = machine("ingest", "base", "pr", *ON_RAY)

    assert result.stderr.count("has no S3 keys") == 1
    assert not list(machine.cache.rglob("*.parquet"))
    assert results(machine.json) == results(cli.json)
    logs = b"".join(path.read_bytes() for path in cluster.logs.rglob("*") if path.is_file())
    assert b"_run_task" in logs
    assert not any(secret.encode() in logs for secret in WRITER.values())


def test_a_shared_folder_with_an_archive_and_an_unreadable_rank(cluster, machine, cli):
    job("pr", ranks=3)
    Path("pr/rank2_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_bytes(b"")
    job("base", ranks=2)
    shutil.make_archive("base", "zip", base_dir="base")

    result = machine("ingest", "base.zip", "pr", *ON_RAY, "--store", ".tracepipe", status=2)

    assert "Captures in archives (2 here)" in result.stderr
    assert "rank2_ascend_pt" in result.stderr
    shown = cli.show("pr")
    assert cli.show("base.zip")["kernel_count"] == shown["kernel_count"] == 2 * KERNELS_A_RANK
    assert "missing_ranks" in codes(shown["problems"])


def test_workers_killed_midway_are_retried(cluster, machine, proxy):
    job("pr", ranks=6)
    proxy.rule(match=r"PUT .*capture\.json", fault="hold", after=2)
    ingest = machine.start("ingest", "pr", *ON_RAY)
    proxy.wait_until_holding(2)
    workers = busy_workers(cluster)
    parents = {read_proc(f"/proc/{pid}/stat").rpartition(")")[2].split()[1] for pid in workers}
    assert len(parents) == 2, "one worker on each node"
    assert machine.labels() == []

    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    proxy.rule()

    finish(ingest)
    assert machine.kernel_counts("pr") == [6 * KERNELS_A_RANK]


def test_a_rank_that_changes_for_a_node_commits_nothing_and_the_command_resumes(cluster, machine, proxy):
    job("pr", ranks=3)
    proxy.rule(match=r"PUT .*capture\.json", fault="hold", after=1)
    ingest = machine.start("ingest", "pr", *ON_RAY, "--jobs", "1")
    proxy.wait_until_holding()
    os.rename("pr/rank2_ascend_pt", "unmounted")
    proxy.rule()

    assert "storage that every node mounts" in finish(ingest, status=2).stderr
    assert machine.labels() == []

    os.rename("unmounted", "pr/rank2_ascend_pt")
    proxy.clear()
    machine("ingest", "pr", "--ray", "auto", RAY_ADDRESS=RAY_ADDRESS)
    assert len([line for line in proxy.requests(".parquet") if line.startswith("PUT")]) == 1
    assert machine.kernel_counts("pr") == [3 * KERNELS_A_RANK]


def test_a_store_that_the_nodes_do_not_share_is_refused(cluster, machine):
    """To a node, /proc/self/cwd is another folder."""
    job("pr", ranks=1)

    result = machine("ingest", "pr", *ON_RAY, "--store", "/proc/self/cwd/private", status=2)

    assert "not the driver's store" in result.stderr
    assert not Path("private/runs").exists()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        (f"127.0.0.1:{CLOSED_PORT}", "no Ray cluster answers"),
        (f"127.0.0.1:{S3_PORT}", "not the dashboard's"),
        ("local", "takes a running cluster"),
    ],
)
def test_an_address_that_is_no_cluster(machine, address, message):
    needs_ray()
    job("pr", ranks=1)

    hurried = {
        "RAY_py_gcs_connect_timeout_s": 1,
        "RAY_gcs_rpc_server_connect_timeout_s": 1,
        "RAY_NUM_REDIS_GET_RETRIES": 1,
    }

    assert (
        message
        in machine("ingest", "pr", "--ray", address, status=2, RAY_AUTH_TOKEN="made-up", **hurried).stderr
    )


def test_no_task_holds_a_key_and_a_node_with_its_own_asks_for_none(cluster, machine, network):
    """The job's runtime_env gives the nodes keys of their own."""
    job("pr", ranks=2)
    env = {**S3, "TRACEPIPE_STORE": f"s3://{machine.prefix}", "TRACEPIPE_CACHE": machine.cache}
    own_keys = {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": {"env_vars": NODE}})}

    result = network.run(
        sys.executable, "-c", RECORDING, "ingest", "pr", *ON_RAY, env=env | own_keys, cwd=Path.cwd()
    )

    assert "has no S3 keys" not in result.stderr
    assert machine.kernel_counts("pr") == [2 * KERNELS_A_RANK]
    sent = Path("sent").read_bytes()
    assert b"rank0_ascend_pt" in sent and b"rank1_ascend_pt" in sent
    assert not any(secret.encode() in sent for secret in WRITER.values())
