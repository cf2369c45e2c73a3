"""The whole command, on real torch and the CPU."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tracepipe
from tests.experiment.scenes import wait_until
from tests.json_keys import missing_keys
from tests.support import ROOT, TRACEPIPE, codes, write

NPU_BACKENDS = """
    inductor-triton-experimental inductor-mlir inductor-dvm inductor-ascendc npugraphs npugraph_ex torchair-ge
"""
SINE = """
import os, time, torch

def workload(device):
    {}
    return torch.sin, (torch.ones(4),)
"""


def by_backend(output):
    return {row["backend"]: row for row in output["results"]}


def test_eager_aot_eager_and_inductor_run_and_can_be_compared(bench):
    names = ["all", *NPU_BACKENDS.split()]
    file = ROOT / "examples/linear_gelu.py"
    rows = by_backend(bench.json("bench", file, "--backend", *names, "--repeat", 1, "--device", "cpu"))

    # `all` adds what this machine has, and so not cudagraphs.
    assert [row["status"] for row in rows.values()] == ["unavailable"] * 7 + ["ok"] * 3
    eager, aot_eager, inductor = rows["eager"], rows["aot_eager"], rows["inductor"]
    assert [row["correct"] for row in (eager, aot_eager, inductor)] == [True] * 3
    # linear, gelu, mul and add; then addmm and one fused kernel.
    assert (eager["kernel_count"], inductor["kernel_count"]) == (4, 2)
    assert inductor["first_call_us"] > 100 * inductor["steady_us"]
    assert inductor["speedup"] == pytest.approx(inductor["eager_us"] / inductor["steady_us"])
    assert (inductor["recompiles"], inductor["graph_breaks"], inductor["cache"]) == (0, 0, "cold")
    assert inductor["guards"] > eager["guards"] == 0
    assert (eager["speedup"], eager["payback_calls"]) == (1, None)
    assert (rows["npugraphs"]["speedup"], rows["npugraphs"]["kernel_count"]) == (None, None)
    assert "needs device npu" in rows["npugraphs"]["message"]
    assert not any("CACHE_DIR" in key for key in inductor["environment"])

    assert bench.sql("SELECT DISTINCT label, case_name FROM runs") == [("linear_gelu", "default")]
    fused = "SELECT count(*) FROM kernels WHERE name LIKE '%cpp_fused%'"
    assert bench.sql(fused) == [(20,)]
    compared = bench.compare("eager", "inductor")
    assert compared["unit"] == "step"
    assert compared["head_us"] == pytest.approx(inductor["kernel_time_us"])


def test_a_crash_and_a_wrong_result_are_reported_and_the_rest_go_on(bench):
    write(
        "中文 目录/w.py",
        SINE.format("pass")
        + """
def crashing():
    print("last words")
    os.abort()

def off_by_one():
    return lambda graph, inputs: lambda *args: [y + 1 for y in graph(*args)]
""",
    )
    write(
        "mine.toml",
        "[crash]\nfactory = 'crashing'\n[wrong]\nfactory = 'off_by_one'\n[gone]\nmodules = ['gone']",
    )
    options = ["--backend-file", "mine.toml", "--backend", "crash,wrong", "--backend", "gone", "--repeat", 2]
    rows = by_backend(bench.json("bench", "中文 目录/w.py", *options, "--label", "pr", "--tag", "k=v"))

    crash, wrong = rows["crash"], rows["wrong"]
    assert (crash["status"], crash["speedup"], crash["correct"]) == ("failed", None, None)
    assert "Aborted" in crash["message"]
    assert "last words" in Path(crash["log"]).read_text(encoding="utf-8")
    assert (wrong["status"], wrong["correct"], wrong["speedup"], wrong["repeats"]) == ("ok", False, None, 2)
    assert wrong["max_abs_diff"] == pytest.approx(1)
    assert "wrong_result" in codes(wrong["problems"])
    assert "cannot import gone" in rows["gone"]["message"]
    counts = "SELECT backend, count(*) FROM runs WHERE label = 'pr' GROUP BY ALL ORDER BY ALL"
    assert bench.sql(counts) == [("crash", 1), ("gone", 1), ("wrong", 2)]


def test_a_backend_is_stopped_at_the_time_limit(bench):
    write("w.py", SINE.format("time.sleep(600)"))
    text = bench("bench", "w.py", "--backend", "eager", "--timeout", 1).stdout
    assert "eager: Failed: stopped at the time limit of 1 s" in text


@pytest.mark.parametrize(("cache", "files_seen"), [("cold", ["0", "0"]), ("warm", ["0", "1", "2"])])
def test_each_process_has_its_variables_and_its_cache(bench, monkeypatch, cache, files_seen):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "the-users-own")
    write(
        "w.py",
        """
import os, pathlib, torch

def workload(device):
    cache = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
    mark = cache / f"{os.getpid()}.mark"
    if not mark.exists():
        print(len(list(cache.glob("*.mark"))), os.environ["TASK_QUEUE_ENABLE"], cache, file=open("seen", "a"))
        mark.touch()
    return torch.sin, (torch.ones(4),), {"calls": [(torch.ones(8),)]}
""",
    )
    write("mine.toml", "[queued]\nenv = {TASK_QUEUE_ENABLE = '2'}")
    options = ["--backend-file", "mine.toml", "--backend", "queued", "--repeat", 2, "--cache", cache]
    (row,) = bench.json("bench", "w.py", *options)["results"]
    assert missing_keys("bench", {"results": [row]}) == []

    seen = [line.split() for line in Path("seen").read_text(encoding="utf-8").splitlines()]
    assert [line[:2] for line in seen] == [[count, "2"] for count in files_seen]
    assert not any(Path(line[2]).exists() for line in seen)
    assert not Path("the-users-own").exists()
    assert (row["repeats"], row["environment"]["cache"]) == (2, cache)
    assert row["environment"]["env.TASK_QUEUE_ENABLE"] == "2"


def test_an_interrupted_bench_shows_and_keeps_what_it_finished(cli, capture, needs_torch):
    hang = "\ndef workload_slow(device):\n    os.symlink(str(os.getpid()), 'pid')\n    time.sleep(600)"
    write("w.py", SINE.format("pass") + hang)
    args = ["bench", "w.py", "--backend", "eager", "--repeat", "1", "--format", "json"]
    with subprocess.Popen([*TRACEPIPE, *args], stdout=subprocess.PIPE) as process:
        wait_until(lambda: os.path.islink("pid") or process.poll() is not None)
        process.send_signal(signal.SIGTERM)
        output = json.loads(process.stdout.read())

    assert process.returncode == 130
    assert [(row["case"], row["status"]) for row in output["results"]] == [("default", "ok")]
    assert cli.sql("SELECT case_name FROM runs") == [("default",)]
    with pytest.raises(ProcessLookupError):
        os.kill(int(os.readlink("pid")), 0)


def test_a_measured_process_does_not_outlive_a_killed_bench(bench):
    write("w.py", SINE.format("os.symlink(f'/proc/{os.getpid()}/cwd', 'alive'); time.sleep(600)"))
    with subprocess.Popen(
        [sys.executable, "-m", "tracepipe", "bench", "w.py", "--backend", "eager"]
    ) as process:
        wait_until(lambda: os.path.exists("alive") or process.poll() is not None)
        process.kill()

    assert process.returncode == -signal.SIGKILL
    wait_until(lambda: not os.path.exists("alive"))


def dies_under_the_profiler(device):
    import torch

    def sine(x):
        if torch.autograd._profiler_enabled():
            os._exit(3)
        return x.sin()

    return sine, (torch.ones(4),)


def test_python_measures_a_function_and_latencies_outlive_the_profiler(bench):
    (row,) = tracepipe.measure(dies_under_the_profiler, "eager", repeat=1, label="mine")["results"]
    assert (row["case"], row["status"], row["correct"]) == ("dies_under_the_profiler", "ok", True)
    assert row["steady_us"] > 0
    assert row["kernel_count"] is None
    assert "profile_failed" in {problem["code"] for problem in row["problems"]}
    assert bench.sql("SELECT label FROM runs") == [("mine",)]


@pytest.mark.parametrize(
    ("text", "args", "words"),
    [
        ("\nimport absent", [], "w.py: line 2: ModuleNotFoundError: No module named 'absent'"),
        ("x = 1", [], "Define `def workload(device)`"),
        (SINE.format("pass"), ["--backend", "inducter"], "Unknown backend 'inducter'. Choose from eager,"),
    ],
    ids=["import", "empty", "typo"],
)
def test_a_bad_file_or_name_is_refused_before_any_measurement(bench, text, args, words):
    assert words in bench("bench", write("w.py", text), *args, status=2).stderr
    assert not Path(".tracepipe").exists()
