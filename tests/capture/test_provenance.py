import json
import shlex

import click
import pytest

from tests.support import write
from tracepipe.capture import provenance
from tracepipe.cli.output import _own_command
from tracepipe.secrets import public_command, public_environment

SECRET = "madeUp7x"


@pytest.mark.parametrize(
    "form",
    [
        *("--token={}", "--login {}", "-p{}", "-p {}", "-u me:{}", "{}", "{}==", "DB={}", "db.dsn={}"),
        *("-H 'Authorization: Token {}'", "-H 'Cookie: a=1; b={}'", "https://host/hook/{}", "--key {}.json"),
        *("https://host/x.py?sig={}", "-c 'login(\"{}\")'", '\'{{"a": "{}"}}\'', "-m {}", "'a #{}'"),
    ],
)
def test_no_form_of_secret_is_kept_and_commands_still_differ(form):
    one, other = (f"run {form.format(secret)}" for secret in (SECRET, "another9"))

    shown = public_command(shlex.split(one), {})

    assert SECRET not in shown and shown != public_command(shlex.split(other), {})
    assert (
        public_environment({"command": one}) == public_environment({"command": shown}) == {"command": shown}
    )


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("python -m pkg.job --max-new-tokens 8 --dtype=bf16 --use-auth --lr 1e-4 conf/a.yaml", None),
        ("env HF_TOKEN=1 N=2 python x.py --pin 1234", "env HF_TOKEN=*** N=2 python x.py --pin ***"),
        ("run from-a-variable.json", "run ***"),
    ],
)
def test_the_workload_stays(command, shown):
    variables = {"MY_SECRET": "from-a-variable", "PWD": "/some/folder"}

    assert public_command(shlex.split(command), variables).partition(" #")[0] == (shown or command)


def test_what_an_earlier_release_stored_is_not_shown(cli, tmp_path):
    write("p/kernel_details.csv", "Name,Type,Start Time(us),Duration(us)\nAdd,Add,0,5\n")
    cli("ingest", "p", "--label", "old")
    (manifest,) = tmp_path.glob(".tracepipe/runs/*.json")
    data = json.loads(manifest.read_bytes())
    data["run"]["environment"] |= {
        "command": f"python x.py -H 'Authorization: *** {SECRET}'",
        "env.TRITON_REMOTE": SECRET,
        "msprof_flags": f"--environment=A={SECRET}",
    }
    manifest.write_text(json.dumps(data), encoding="utf-8")

    for question in (
        ("show", "old", "--format", "json"),
        ("report", "old", "--format", "html", "-o", "-"),
    ):
        assert SECRET not in cli(*question).stdout
    assert "x.py -H *** #" in cli("show", "old", "--format", "json").stdout
    assert SECRET not in str(cli.sql("SELECT * FROM runs"))


def test_the_foot_of_a_page_keeps_no_secret_of_an_experiment():
    with click.Context(click.Command("ab"), info_name="ab"):
        foot = _own_command(["ab", "--build", f"make K={SECRET}", "--", "python", "x.py", SECRET])

    assert foot.startswith("tracepipe ab --build *** -- python x.py *** #")


def test_only_listed_variables_are_recorded():
    variables = {
        "HOME": "/h",
        "HCCL_BUFFSIZE": "200",
        "TRITON_API_KEY": "k",
        "ASCEND_RT_VISIBLE_DEVICES": "1",
    }

    assert provenance.variable_environment(variables) == {
        "env.HCCL_BUFFSIZE": "200",
        "env.ASCEND_RT_VISIBLE_DEVICES": "1",
        "visible_devices": "1",
    }


@pytest.mark.parametrize(
    ("rows", "chip"),
    [
        (
            "| 0     910B4   | OK  | 88.2 30 0 / 0 |\n| 0 | 0000:C1:00.0 | 0 0 / 0 26838/ 32768 |",
            "Ascend910B4",
        ),
        ("| 0 Ascend910 | OK | - 36 0 / 0 |\n| 1 1 | 0000:9F:00.0 | 0 0 / 0 3195 / 65536 |", "Ascend910"),
        ("| 0 310P3 | Warning | 15.8 42 0 / 0 |\n| 0 0 | NA | 0 1074 / 21534 |", "Ascend310P3"),
        ("DrvMngGetConsoleLogLevel failed", None),
    ],
)
def test_chip_and_driver(tmp_path, monkeypatch, rows, chip):
    write(tmp_path / "npu-smi", f"#!/bin/sh\necho '| NPU Name | Health |\n{rows}'").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(provenance, "DRIVER_INFO", write(tmp_path / "version.info", "Version=25.2.0\n"))

    found = provenance.machine_environment()

    assert (found.get("chip"), found["driver"]) == (chip, "25.2.0")
