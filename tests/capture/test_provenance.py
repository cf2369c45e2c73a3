import shlex

import pytest

from tests.support import write
from tracepipe.capture import provenance
from tracepipe.capture.secrets import public_command


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("run --token=abc --hf-token abc --api_key abc", "run --token=*** --hf-token *** --api_key ***"),
        ("run --password 'two words' --db-password='a b'", "run --password *** --db-password=***"),
        ("env HF_TOKEN=abc python x.py", "env HF_TOKEN=*** python x.py"),
        ("sh -c 'SECRET=abc run --apiKey abc --n 3'", "sh -c 'SECRET=*** run --apiKey *** --n 3'"),
        ("run https://me:abc@host/x?access_token=abc&n=3", "run https://***@host/x?access_token=***&n=3"),
        ("""run '{"password": "abc", "n": 3}'""", """run '{"password": ***, "n": 3}'"""),
        ("run from-a-variable", "run ***"),
        ("run --max-new-tokens 8 --tokenizer=gpt2 --use-auth --n 3", None),
    ],
)
def test_secrets_leave_the_command_and_the_workload_stays(command, shown):
    variables = {"MY_SECRET": "from-a-variable", "PWD": "/some/folder"}

    assert shlex.split(public_command(shlex.split(command), variables)) == shlex.split(shown or command)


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
