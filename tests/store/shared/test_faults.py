"""A service that fails, for a moment or for good."""

import sys
from pathlib import Path

import pytest

from tests.store.shared.profiles import KERNELS_A_RANK, job
from tests.store.shared.servers import CLOSED_PORT, PROXY_PORT, S3, WRITER, finish

pytest_plugins = ["tests.store.shared.fixtures"]

NO_KEYS = dict.fromkeys(WRITER)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "mistyped-secret"}, "refused the credentials"),
        ({"AWS_ACCESS_KEY_ID": "mistyped-key"}, "refused the credentials"),
        ({"TRACEPIPE_STORE": "s3://absent/runs"}, "has no bucket 'absent'"),
    ],
)
def test_a_lasting_fault_is_told_without_retrying(machine, proxy, env, message):
    result = machine("runs", status=2, **env)

    assert message in result.stderr
    assert not any(secret in result.stderr for secret in ("mistyped", *WRITER.values()))
    assert len(proxy.requests()) <= 2


def test_a_dead_endpoint_is_named(machine):
    endpoint = f"http://127.0.0.1:{CLOSED_PORT}"

    result = machine("runs", status=2, AWS_ENDPOINT_URL_S3=endpoint)

    assert f"no usable answer from {endpoint}" in result.stderr
    assert not result.stdout


def test_without_keys_or_region_no_metadata_service_is_asked(machine, proxy):
    """The metadata service's address is the proxy's, which would log a request for /latest/."""
    stand_in = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{PROXY_PORT}"}

    result = machine("runs", status=2, **NO_KEYS, **stand_in, AWS_REGION=None, AWS_EC2_METADATA_DISABLED=None)

    assert "Set AWS_ACCESS_KEY_ID" in result.stderr
    assert proxy.requests()
    assert not proxy.requests("/latest/")


def test_keys_from_a_profile(machine, tmp_path):
    lines = ["[ci]", *(f"{name.lower()} = {value}" for name, value in WRITER.items())]
    Path("credentials").write_text("\n".join(lines), "utf-8")
    profile = {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials", "AWS_PROFILE": "ci"}

    assert machine.json("runs", **NO_KEYS, **profile)["runs"] == []


def test_passing_faults_are_retried(machine, proxy):
    job("base", ranks=1)
    proxy.rule(match=r"PUT .*\.parquet", fault=503, times=2)
    machine("ingest", "base")
    proxy.rule(match=r"GET .*\.digest", fault="cut", times=2)

    assert machine.another().kernel_counts("base") == [KERNELS_A_RANK]
    assert (len(proxy.requests("!503")), len(proxy.requests("!cut"))) == (2, 2)


def test_a_throttled_first_request_is_waited_for(machine, proxy):
    """An endpoint that never answered would have been given up by the fifth attempt."""
    proxy.rule(match="", fault=503, times=5)

    assert machine.labels() == []


def test_removing_needs_no_permission_to_write(machine, proxy):
    job("base", ranks=1)
    machine("ingest", "base")
    proxy.rule(match="^(PUT|POST) ", fault=403)

    assert "Removed 1 run" in machine("rm", "base").stderr
    assert machine.labels() == []


def test_a_fault_never_reads_as_an_empty_store_or_a_missing_file(machine, proxy):
    job("base", ranks=1)
    machine("ingest", "base")
    rules = [
        {"match": "", "fault": 404},
        {"match": "", "fault": 404, "after": 2},
        {"match": "", "fault": 404, "after": 3},
        {"match": r"GET .*/runs/\w+\.json", "fault": 404},
        {"match": "prefix=.*/data/", "fault": 404},
        {"match": "prefix=.*/data/", "fault": 500},
        {"match": r"\.digest", "fault": 503},
    ]
    for rule in rules:
        proxy.rule(**rule)

        result = machine.another()("show", "base", status=2, AWS_MAX_ATTEMPTS=1)

        assert "no usable answer" in result.stderr, rule


def test_a_large_object_appears_whole_or_not_at_all(machine, network, proxy, s3):
    """Large enough to go up in parts and come down in pieces."""
    Path("large").write_bytes(bytes(range(251)) * 90_000)
    code = (
        "import pathlib, sys; from tracepipe.store.s3 import S3Files\n"
        "files, source = S3Files(sys.argv[1]), pathlib.Path('large')\n"
        "files.upload(source, 'data/a/large')\n"
        "assert pathlib.Path(*files.fetch(['data/a/large'])).read_bytes() == source.read_bytes()"
    )
    env = {**S3, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PROXY_PORT}", "AWS_MAX_ATTEMPTS": 1}
    command = (sys.executable, "-c", code, f"s3://{machine.prefix}")

    for request in (r"POST .*\?uploads", "partNumber=2"):
        proxy.rule(match=request, fault=500, times=1)
        assert "cannot write" in network.run(*command, env=env, status=1).stderr
        assert s3.objects("keys", machine.prefix) == []
    network.run(*command, env=env)


def test_a_service_lost_midway_leaves_whole_runs_and_the_retry_completes(machine, proxy):
    job("base")
    job("pr", ranks=6)
    machine("ingest", "base")
    proxy.rule(match=r"PUT .*\.parquet", fault="hold", after=4)
    ingest = machine.start("ingest", "pr", AWS_MAX_ATTEMPTS=2)
    proxy.wait_until_holding()

    proxy.rule(match="", fault="drop")
    assert "Stored runs are intact" in finish(ingest, status=2).stderr
    proxy.rule()

    assert machine.labels() == ["base"]
    proxy.clear()
    machine("ingest", "pr")
    assert len([line for line in proxy.requests(".parquet") if line.startswith("PUT")]) == 2
    assert machine.another().kernel_counts("pr") == [6 * KERNELS_A_RANK]
