"""The hook against the real profiler of torch-npu wheels, through the real `analyse()`, to a stored run."""

import json
import os
import sys

import pytest

from tests.support import write

START = """
    import torch, torch_npu
    class Net(torch.nn.Linear):
        def forward(self, number):
            torch_npu.launch("MatMul", us=100 + number)
    net = Net(1, 1)
    torch_npu.launch("SetUp")
"""


def kernels(cli):
    return cli.sql("SELECT step, name, duration_ns // 1000 FROM kernels ORDER BY start_ns")


def settings(capture):
    (info,) = capture.raw.glob("*_ascend_pt/profiler_info*.json")
    return json.loads(info.read_bytes())["config"]


def host_events(capture):
    (trace,) = capture.raw.glob("*_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json")
    return [event["name"] for event in json.loads(trace.read_bytes()) if event["ph"] == "X"]


@pytest.mark.parametrize("version", ["2.1.0.post8", "2.7.1.post8", "2.9.0", "2.14.0"])
def test_window_of_steps_reaches_the_store(cli, capture, use_wheel, version):
    use_wheel(version)
    loop = """
        import gc
        waits = []
        for number in range(5):
            with torch.autograd.profiler.record_function("forward"):
                net(number)
            gc.collect(0)
            waits.append(torch_npu._native.State.waits)
        torch_npu.launch("CleanUp")
        print("waits within the window:", waits[-1] - waits[1])
    """
    options = ("--warmup", 2, "--steps", 4, "--counters", "Memory", "--module-ranges")
    done = capture(*options, "--", *capture.script(START, loop))

    assert done.out == "waits within the window: 0\n" and "Profiler: torch_npu (" in done.err
    assert kernels(cli) == [(2, "MatMul", 102), (3, "MatMul", 103), (4, "MatMul", 104), (None, "CleanUp", 5)]
    names = host_events(capture)
    assert names.count("nn.Module: Net") == 3 and names.count("GC") >= 3
    config = settings(capture)
    assert config["common_config"]["record_shapes"] is True
    assert config["experimental_config"]["_profiler_level"] == "Level1"
    assert config["experimental_config"]["_aic_metrics"] == "ACL_AICORE_MEMORY_BANDWIDTH"
    (run,) = capture.runs
    assert run.environment["torch_npu"].startswith(version)
    assert [run.environment[key] for key in ("chip", "cann", "profiler")] == [
        "Ascend910B3",
        "9.0.0",
        "torch_npu",
    ]


def test_a_prefill_has_a_profile_of_its_own_which_is_joined_to_the_window(cli, capture, use_wheel):
    use_wheel("2.14.0")
    generating = """
        class Model(torch.nn.Linear):
            def forward(self, tokens, use_cache):
                torch_npu.launch("Attention", us=tokens.shape[1])
        model = Model(1, 1)
        for length in (30, 1, 1, 1, 1, 1, 1, 40, 1): model(torch.ones(1, length, dtype=int), use_cache=True)
    """
    capture("--steps", 2, "--", *capture.script(START, generating))

    assert kernels(cli) == [(3, "Attention", 1), (4, "Attention", 1), (6, "Attention", 40)]
    assert host_events(capture).count("prefill") == 1
    assert len(capture.runs) == 1 and len(list(capture.raw.glob(".pieces/*_ascend_pt/PROF_*"))) == 2


def test_whole_run_on_a_device_chosen_late_in_a_folder_that_old_wheels_refuse(cli, capture, use_wheel):
    use_wheel("2.1.0.post8")
    script = """
        import torch, torch_npu
        torch.npu._lazy_init()
        torch.npu.set_device(1)
        torch_npu.launch("Add")
    """
    done = capture("--output-dir", "结果（a+b）", "--level", 0, "--", *capture.script(script))

    assert kernels(cli) == [(None, "Add", 5)]
    assert "the whole run was recorded" in done.err
    assert len(list(capture.folder.glob("结果（a+b）/*/*_ascend_pt/ASCEND_PROFILER_OUTPUT"))) == 1


def test_graph_replays_are_steps_and_cann_may_be_sourced_by_the_wrapper(
    cli, capture, use_wheel, cann, monkeypatch
):
    use_wheel("2.13.0")
    monkeypatch.delenv("ASCEND_HOME_PATH")
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{cann}/tools/profiler/bin{os.pathsep}", ""))
    graph = """
        for number in range(3): net(number)
        with torch.npu.NPUGraph() as graph: net(0)
        for _ in range(9): graph.replay()
    """
    capture.script(START, graph)
    write("run.sh", f". {cann}/set_env.sh\npython job.py\n")

    capture("--steps", 2, "--", "sh", "run.sh")

    assert kernels(cli) == [(step, name, 5) for step in (3, 4) for name in ("Execute", "Replayed")]
    assert [problem.code for problem in capture.runs[0].problems] == ["waited_between_steps"]
    assert capture.runs[0].environment["cann"] == "9.0.0"


def test_scripts_own_profiler_keeps_its_folder_and_is_stored(cli, capture, use_wheel):
    use_wheel("2.7.1.post8")
    own = """
        handler = torch_npu.profiler.tensorboard_trace_handler("theirs", analyse_flag=False)
        for number in range(4): net(number)
        torch.npu.synchronize()
        with torch_npu.profiler.profile(on_trace_ready=handler): net(50)
    """
    done = capture("--", *capture.script(START, own))

    assert kernels(cli) == [(None, "MatMul", 150)]
    assert len(list(capture.folder.glob("theirs/*_ascend_pt/profiler_info.json"))) == 1
    assert "ran its own profiler" in done.err


def test_autotuners_profiler_is_given_way_and_not_taken_for_the_scripts(cli, capture, use_wheel):
    use_wheel("2.9.0")
    tuning = """
        tuner = "with torch_npu.profiler.profile(): torch_npu.launch('Candidate')"
        exec(tuner, {"__name__": "torch_npu._inductor.runtime", "torch_npu": torch_npu})
        import tracepipe
        class Trainer(torch.nn.Module):
            def forward(self):
                for number in range(9): net(number), tracepipe.step()
        Trainer()()
    """
    capture("--steps", 2, "--", *capture.script(START, tuning))

    # These steps end inside a module's range, where torch_npu would not see them.
    assert kernels(cli) == [(3, "MatMul", 103), (4, "MatMul", 104)]


def test_profiler_that_a_rival_turns_into_a_no_op_is_a_failure(capture, use_wheel):
    use_wheel("2.14.0")
    rival = "import os; os.environ['PROFILING_MODE'] = 'dynamic'"

    done = capture("--", *capture.script(rival, START, "print('ran on')"), status=2)

    assert done.out == "ran on\n" and "unset PROFILING_MODE" in done.err and not capture.runs


def test_parser_that_fails_with_status_0_stores_nothing(capture, use_wheel, monkeypatch):
    use_wheel("2.14.0")
    monkeypatch.setenv("STANDIN_MSPROF", "export-fails")

    done = capture("--parse-timeout", 12, "--", *capture.script(START), status=2)

    assert sys.executable in done.err and "analyse(" in done.err and not capture.runs
    assert len(list(capture.raw.glob("*_ascend_pt/PROF_*/device_0/data/*"))) == 1
