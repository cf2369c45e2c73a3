"""What a person reads: widths, empty columns, repeated lines and --help."""

import json
import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress

import pytest

from tests.analysis.gate.archive import archive, latencies
from tests.support import TRACEPIPE, kernel, profile, steps, write
from tracepipe.cli import COMMANDS
from tracepipe.render.document.flat import Bullets, Words
from tracepipe.render.document.text import lay_out


def test_a_last_column_folds_beside_the_others_or_below_them():
    table = Words(
        ["Check", "Evidence"], "ll", [["repeats", "The parent has 1 repeat and the PR 1; each needs 3."]]
    )
    assert lay_out([table], 50).splitlines()[2:] == [
        "  repeats  The parent has 1 repeat and the PR 1;",
        "           each needs 3.",
    ]
    assert lay_out([table], 40).splitlines()[3:] == [
        "  repeats",
        "      The parent has 1 repeat and the PR",
        "      1; each needs 3.",
    ]


def test_chinese_folds_by_its_width_and_names_stay_whole():
    assert lay_out([Bullets(["融合丢失，算子 triton_poi_fused 变慢"])], 14).splitlines() == [
        "  - 融合丢失，",
        "    算子",
        "    triton_poi_fused",
        "    变慢",
    ]


def on_a_terminal(columns, *args):
    ours, theirs = pty.openpty()
    variables = os.environ | {"COLUMNS": str(columns), "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen([*TRACEPIPE, *args], stdout=theirs, env=variables):
        os.close(theirs)
        shown = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    return shown.decode()


def test_the_gate_fits(cli):
    case = "layer_norm_1024"
    archive("base", table=latencies(case))
    archive("pr", table=latencies(case, compiled=1.5))
    log, terminal = cli("gate", "base", "pr", status=1).stdout, on_a_terminal(100, "gate", "base", "pr")
    for text in (log, terminal):
        assert "1.00 ms → 1.50 ms" in " ".join(text.split())
    assert max(map(len, terminal.splitlines())) <= 100
    # In a log only tables are folded. A sentence stays on its line, for grep.
    assert 100 < max(len(line) for line in log.splitlines() if line.startswith("  ")) <= 120


def test_many_findings_that_say_the_same_share_a_line(cli):
    for side in ("base", "pr"):
        archive(side, table="".join(latencies(f"case{n}", scales=(1, 1.001)) for n in range(20)))
    lines = cli("gate", "base", "pr", status=3).stdout.splitlines()
    assert sum(line.startswith("  - ") and "each needs 3" in line for line in lines) == 1


def test_show_gives_the_times_of_a_latency_table(cli):
    text = cli("show", archive("base", table=latencies(scales=(1, 1, 1, 1)))).stdout
    assert len(re.findall(r"base / mlp +ok +1,000 us +2.00x +pass", text)) == 4
    assert "Kernel time" not in text


def test_the_query_that_show_offers_reads_that_run_alone(cli):
    cli("ingest", profile("other", [kernel("Elsewhere", 1)]))
    text = cli("show", profile("many", [kernel(f"Op{n}", n + 1) for n in range(14)])).stdout
    assert len(cli.json(*shlex.split(re.search(r"All: tracepipe (.*)", text)[1]))) == 14


def test_host_time_is_never_called_kernel_time(cli, corpus):
    trace = corpus / "kineto/cpu_only.pt.trace.json.gz"
    for label in ("base", "pr"):
        cli("ingest", trace, "--label", label)
    for args in (["show", "base"], ["report", "--compare", "base", "pr"]):
        text = cli(*args, "--format", "text", "--all").stdout
        assert "Host time" in text
        assert "Kernel time" not in text


def test_a_missing_operator_is_said_once(cli):
    cases = {str(n): {"baseline_perf_us": 20, "t_hw_us": 5} for n in (1, 2, 3)}
    write("baseline.json", json.dumps({"level1": {"exp": cases, "mish": cases}}))
    for n in cases:
        profile(f"mine/case_{n}", steps(2, kernel("Exp", 10 + int(n))))
    result = cli("score", "mine", "--baseline", "baseline.json", status=2)
    for text in (result.stdout, result.stderr):
        assert text.count("--operator") == 1
        assert "case_1, case_2, case_3: Could be any of level1/exp, level1/mish." in text


@pytest.mark.parametrize("name", COMMANDS)
def test_help_prints_no_ranges(cli, name):
    assert not re.search(r"x[<>]=", cli(name, "--help").stdout)


def test_ranges_are_still_checked(cli):
    assert "--skip-steps" in cli("gate", "a", "b", "--skip-steps", "-1", status=2).stderr


def test_compare_points_to_report(cli):
    assert "tracepipe report --compare BASE HEAD" in cli("compare", "a", "b", status=2).stderr
