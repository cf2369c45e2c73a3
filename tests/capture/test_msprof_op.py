"""`--profiler msprof-op`, against a stand-in that keeps the rules in msopprof's source."""

import json

import pytest

from tests.support import write

pytestmark = pytest.mark.usefixtures("cann")

# The first kernel only makes an input.
KERNELS = [{"name": "Fill", "us": 2}, {"name": "my_add", "us": 7}, {"name": "my_add", "us": 9}]
CORES = (
    "SELECT name, c.aiv_time_us FROM kernels k JOIN core_counters c "
    "ON c.capture_id = k.capture_id AND task_row = source_row ORDER BY ALL"
)


def command(ending=""):
    write("app", f"#!/bin/sh\necho '{json.dumps(KERNELS)}' > \"$PROFILER_SAMPLECONFIG\"\n{ending}").chmod(
        0o755
    )
    return ["--profiler", "msprof-op", "--", "./app"]


def test_every_kernel_is_measured_and_not_the_first_alone(cli, capture):
    capture(*command())

    assert cli.sql(CORES) == [("Fill", 1), ("my_add", 6), ("my_add", 8)]
    (run,) = capture.runs
    assert [problem.code for problem in run.problems] == ["whole_run"]
    assert run.environment["msprof_flags"] == "--kernel-name=* --launch-count=50"


def test_repeats_of_a_chosen_kernel_say_that_the_limit_was_reached(cli, capture):
    flags = ["--msprof-flag=--kernel-name=my_", "--msprof-flag=--launch-count=1"]

    capture("--label=v2", "--repeat=2", "--warmup=20", "--counters=PipeUtilization", *flags, *command())

    assert cli.sql(CORES) == [("my_add", 6)] * 2
    assert [[problem.code for problem in run.problems] for run in capture.runs] == [["launch_limit"]] * 2
    assert capture.runs[0].environment["msprof_flags"].endswith("--aic-metrics=PipeUtilization --warm-up=20")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--msprof-flag=--kernel-name=Sub", "measured no kernel"),
        ("--msprof-flag=--launch-count=5001", "Argument --launch-count"),
        ("--msprof-flag=--kill=on", "run once, to its end"),
        ("--steps=3", "cannot honour --steps"),
        ("--level=0", "cannot honour --level"),
    ],
)
def test_each_failure_has_its_own_message(capture, option, message):
    assert message in capture(option, *command(), status=2).err
    assert not capture.runs


def test_failing_program_keeps_the_status_that_msprof_op_hides(capture):
    capture(*command("exit 3"), status=3)

    assert not capture.runs
