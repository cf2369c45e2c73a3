"""What people expect of any command."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from tracepipe.queries import queries_in

import tracepipe
from tests.support import ROOT, TRACEPIPE, kernel, profile
from tracepipe.cli import COMMANDS


def run(*args, **options):
    return subprocess.run([*TRACEPIPE, *args], capture_output=True, encoding="utf-8", check=False, **options)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_takes_a_store(cli, name):
    text = cli(name, "--help").stdout
    assert f"  tracepipe {name}" in text.partition("Example")[2]
    assert "--store" in text


def test_every_named_query_is_listed_and_every_query_documented(cli):
    listed = cli("query", "--help").stdout
    assert [name for name in queries_in("") if name not in listed] == []
    for path in (ROOT / "queries").rglob("*.sql"):
        text = path.read_text("utf-8")
        assert text.startswith("-- Purpose:"), path
        assert "-- Rows:" in text, path
        assert "-- Columns:" in text, path


def test_version(cli):
    assert tracepipe.__version__ in cli("--version").stdout


def test_shell_completion(cli):
    asked = {
        "_TRACEPIPE_COMPLETE": "bash_complete",
        "COMP_WORDS": "tracepipe report --comp",
        "COMP_CWORD": "2",
    }
    assert run(env=os.environ | asked).stdout.strip() == "plain,--compare"


def test_a_utf8_table_is_read_and_compared_without_a_heavy_library(cli):
    profile("a", [kernel("加法", 1)])
    heavy = {"pandas", "numpy", "torch", "chardet", "openpyxl"}
    code = (
        "import atexit, sys; from tracepipe.cli import run;"
        f"atexit.register(lambda: print({heavy} & set(sys.modules), file=sys.stderr)); run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "report", "--compare", "a", "a"], capture_output=True, check=True
    )
    assert done.stderr.splitlines()[-1] == b"set()"
    assert cli.sql("SELECT name FROM kernels") == [("加法",)]


def test_a_closed_pipe_is_quiet(cli):
    command = [*TRACEPIPE, "query", "FROM range(3000000)", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_without_a_traceback(cli):
    command = [*TRACEPIPE, "query", "FROM range(100000000000)", "--format", "csv"]

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=hear_interrupts
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"Interrupted.\n", 130)


@pytest.mark.parametrize("no_color", [False, True])
def test_a_terminal_shows_progress_and_heeds_no_color(no_color):
    lasts_until_input_ends = (
        "import sys, types; from tracepipe.cli.progress import showing\n"
        "with showing(types.SimpleNamespace(done_bytes=1000, total_bytes=4000)): sys.stdin.read()"
    )
    ours, theirs = pty.openpty()
    variables = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm-256color"}
    with subprocess.Popen(
        [sys.executable, "-c", lasts_until_input_ends],
        stdin=subprocess.PIPE,
        stderr=theirs,
        env=variables | ({"NO_COLOR": "1"} if no_color else {}),
    ):
        os.close(theirs)
        shown = b""
        while b"left" not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert b"Read 1.0 kB of 4.0 kB, about" in shown
    assert (b"\x1b[32m" in shown) != no_color


def test_output_survives_an_ascii_terminal(cli):
    profile("基线", [kernel("加法", 1)])
    done = run(
        "report",
        "--compare",
        "基线",
        "基线",
        "--format",
        "text",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stdout.split(" ")[0]) == (0, "UNCHANGED")


def test_what_a_program_reads_is_utf8_in_any_locale(cli):
    profile("a", [kernel("Café", 1)])
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for args in (
        ["show", "a", "--format", "json"],
        ["report", "a", "--format", "html", "-o", "-"],
        ["query", "SELECT name FROM kernels", "a", "--format", "csv"],
    ):
        printed = run(*args, env=os.environ | ascii_only).stdout
        assert "Café" in printed and "\\xe9" not in printed, args


@pytest.mark.parametrize("error", ["ZeroDivisionError", "EOFError"])
def test_a_crash_is_not_a_failed_gate(cli, error):
    code = (
        "from unittest.mock import Mock; from tracepipe.cli import gate, run;"
        f"gate.command.callback = Mock(side_effect={error}); run()"
    )
    done = subprocess.run([sys.executable, "-c", code, "gate", "a", "b"], capture_output=True, text=True)
    assert done.returncode == 70
    assert error in done.stderr
    assert "a bug in tracepipe" in done.stderr.splitlines()[-1]


def test_a_name_cannot_drive_the_terminal(cli):
    assert "\\x1b[2J[bold]" in cli("show", profile("a", [kernel("\x1b[2J[bold]", 1)])).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--threshold", "5"], "write 5%"),
        (["--noise", "0"], "more than 0"),
        (["--iterations", "0"], "BASE,HEAD"),
        (["--exclude", "kind=x"], "no key 'kind'"),
    ],
)
def test_a_bad_option_names_its_fix(cli, options, cause):
    assert (
        cause in cli("report", "--compare", profile("a", [kernel("Add", 1)]), "a", *options, status=2).stderr
    )
