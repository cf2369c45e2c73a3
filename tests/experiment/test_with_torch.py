"""Real CPU torch under its profiler. The slowdown is tenfold, so that a busy machine can neither hide nor fake it."""

import json
import os

import pytest

from tests.experiment.scenes import NOTE_THE_RUN, ONCE, interrupt, leftovers, order, snapshot
from tests.support import write

TRAINING = f"""\
import os, time, model, torch
layer = torch.nn.Linear(8, 8)
for _ in range(4):
    time.sleep(model.LOADING_S)
    layer(torch.ones(8))
{NOTE_THE_RUN}"""
JUDGING = ("--metric=step", "--threshold=200%", "--margin=200%")
OPTIONS = (*ONCE, *JUDGING, "--warmup=1", "--steps=3")
COMMAND = (*OPTIONS, "--", "python", "train.py")


@pytest.fixture(autouse=True)
def torch(project, warm_python, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(warm_python), os.environ["PATH"]]))


def model(name, *, slow=False):
    return f"NAME, LOADING_S = {name!r}, {0.5 if slow else 0.05}\n"


def test_a_killed_ab_goes_on_to_call_the_slowdown_and_leaves_same_code_alone(cli, project, monkeypatch):
    monkeypatch.delenv("TRACEPIPE_STORE")
    project.commit("quick", {"train.py": TRAINING, "model.py": model("quick")})
    write("model.py", model("slow", slow=True))

    interrupt(["ab", "HEAD", ".", *COMMAND], in_run=2)
    planted = json.loads(cli("ab", "HEAD", ".", *COMMAND).stdout)
    same = json.loads(cli("ab", "HEAD", "main", *COMMAND).stdout)

    assert (planted["verdict"], planted["clock_verdict"]) == ("slower", "slower")
    assert planted["cases"][0]["clock"]["parts"][0]["part"] == "idle"
    assert (same["verdict"], same["clock_verdict"]) == ("unchanged", "unchanged")
    assert order() == ["slow", *["quick"] * 4]
    assert project.git("status", "--porcelain") == "M model.py"


def test_a_killed_bisect_goes_on_past_a_broken_commit_to_the_planted_one_of_16(cli, project):
    models = ["raise ImportError" if n == 8 else model(f"c{n}", slow=n >= 5) for n in range(17)]
    commits = [project.commit("change", {"train.py": TRAINING, "model.py": text}) for text in models]
    before = snapshot(project)
    args = ["bisect", commits[0], "main", *COMMAND]

    interrupt(args, in_run=4)
    done = cli(*args)

    result = json.loads(done.stdout)
    assert (result["first_bad"], result["caveats"]) == (commits[5], [])
    tried = {commits.index(step["commit"]): step["result"] for step in result["steps"]}
    assert tried == {0: "good", 3: "good", 4: "good", 5: "bad", 7: "bad", 8: "skip", 16: "bad"}
    assert (result["comparison"]["base"], result["comparison"]["verdict"]) == (commits[4][:12], "slower")
    # No finished run is made again. The broken commit is tried again, since its cause may be gone.
    assert order()[:6] == ["c16", "c0", "c7", "c0", "c0", "c3"]
    assert done.stderr.count("Skipping") == 1
    assert (snapshot(project), leftovers()) == (before, [])


def test_a_benchmark_runs_each_sides_own_cases_and_the_gate_sees_its_latency(cli, project):
    cases = "import time, torch\ndef workload(device):\n    return lambda x: time.sleep({}) or x + 1, (torch.ones(8),)"
    base, head = (project.commit("change", {"cases.py": cases.format(seconds)}) for seconds in (0.002, 0.1))
    write("tracepipe.toml", "[gate]\nmin_repeats = 1")
    bench = ("python", "-m", "tracepipe", "bench", "cases.py", "--backend=eager", "--warmup=1", "--steps=3")
    result = json.loads(cli("ab", base, head, "--gate", *ONCE, "--", *bench, status=1).stdout)
    assert {check["name"]: check["result"] for check in result["checks"]}["latency"] == "fail"
    assert sorted(cli.sql("SELECT git_commit FROM runs")) == sorted([(base,), (head,)])


GENERATING = """
import time, model, torch, transformers
sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=32, eos_token_id=None, **sizes))
def wait(layer, inputs):
    time.sleep(model.LOADING_S if inputs[0].shape[1] > 1 else 0.05)
llama.model.norm.register_forward_pre_hook(wait)
for _ in range(2):
    llama.generate(torch.arange(12)[None], max_new_tokens=6)
"""


def test_ab_calls_a_slowdown_of_the_prefill_alone_and_names_it(cli, project, needs_transformers):
    project.commit("quick", {"train.py": GENERATING, "model.py": model("quick")})
    write("model.py", model("slow", slow=True))

    result = json.loads(cli("ab", "HEAD", ".", *COMMAND).stdout)

    kinds = {kind["name"]: kind["clock_verdict"] for kind in result["cases"][0]["step_kinds"]}
    assert (result["clock_verdict"], kinds) == ("slower", {"prefill": "slower", "decode": "unchanged"})
    labels = [label for (label,) in cli.sql("SELECT DISTINCT label FROM runs ORDER BY 1")]
    assert "Prefill is" in cli("report", "--compare", *labels, *JUDGING).stdout
