"""Real captures with PyTorch's profiler on the CPU. Tests that take `warm` are spared the import of torch."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from tests.support import write

pytestmark = pytest.mark.usefixtures("needs_torch")

MODEL = """
    import os, sys, torch
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh())
    x = torch.ones(4, 8)
"""
INFERENCE = "for _ in range(10): model(x)"


def per_step(cli, name):
    return cli.sql(f"SELECT step, count(*) FROM kernels WHERE name = '{name}' GROUP BY 1 ORDER BY 1")


def module_paths(capture):
    (trace,) = capture.raw.glob("*.trace.json")
    return set(re.findall('"nn.Module: (.*?)"', trace.read_text(encoding="utf-8")))


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def test_repeats_of_two_versions_flow_into_a_comparison(cli, capture, warm):
    command = capture.script(MODEL, "for _ in range(9): [model(x), *(x.erf() for _ in sys.argv[1:])]")
    capture("--label", "base", "--repeat", 2, "--", *command)
    capture("--label", "pr", "--", *command, "extra")

    assert sorted(run.filing.label for run in capture.runs) == ["base", "base", "pr"]
    case = cli.compare("base", "pr")
    assert case["unit"] == "step"
    assert [op["delta_us"] > 0 for op in case["operators"] if "erf" in op["op_type"]] == [True]


def test_arguments_streams_and_start_up_are_the_scripts_own(cli, capture, monkeypatch):
    write("site/sitecustomize.py", "import builtins; builtins.GREETING = 'theirs'")
    monkeypatch.setenv("PYTHONPATH", "site")
    monkeypatch.setenv("HF_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("TRITON_REMOTE_PASSWORD", "swordfish")
    write("pkg/__init__.py", "")
    before = """
        import json, os, sys
        assert "torch" not in sys.modules
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "3"
        os.chdir("pkg")
    """
    after = """
        assert "torch._inductor.config" not in sys.modules
        print(json.dumps([sys.argv[1:], sys.stdin.read(), GREETING, __name__]))
        print("to stderr", file=sys.stderr)
    """
    capture.script(before, MODEL, INFERENCE, after, name="pkg/job.py")
    git(".", "init", "-q")
    git(".", "add", "pkg")
    git(".", "commit", "-qm", "first")
    write("pkg/__init__.py", "# changed")
    arguments = ["", "两 个", "--steps", "--token=s3cr3t", "hunter2hunter2"]

    done = capture.piped("piped", "--", sys.executable, "-m", "pkg.job", *arguments)

    assert json.loads(done.out) == [arguments, "piped", "theirs", "__main__"]
    said = done.err.splitlines()
    assert said[0].startswith("Profiler: torch (") and said[1].startswith("Label: python")
    assert said[2] == "to stderr" and "5 steps of Sequential() after 3 of warm-up" in said[3]
    assert per_step(cli, "aten::tanh") == [(step, 1) for step in range(3, 8)]
    (run,) = capture.runs
    commit = git(".", "rev-parse", "HEAD")
    assert run.filing.commit == commit
    assert run.environment[f"repo.{capture.folder.name}"] == commit + "+dirty"
    assert run.environment["visible_devices"] == "3"
    assert os.path.exists(run.environment["path.torch"] + "/nn")
    cli.show(run.run_id)  # Its digest is then among the files.
    stored = b"".join(path.read_bytes() for path in capture.folder.glob(".tracepipe/**/*") if path.is_file())
    assert not [secret for secret in (b"s3cr3t", b"hunter2", b"swordfish") if secret in stored]


def test_training_with_accumulation_and_data_loaders_behind_a_shell(cli, capture):
    training = """
        def main():
            with torch.no_grad():
                for _ in range(6): model(x)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
            for context in ("fork", "spawn"):
                data = torch.utils.data.DataLoader(x, num_workers=1, multiprocessing_context=context)
                for batch in data:
                    for _ in range(3): torch.nn.MSELoss()(model(batch), batch).backward()
                    optimizer.step()
                    schedule.step()
            model(x)
        if __name__ == "__main__": main()
    """
    capture.script(MODEL, training)
    write("run.sh", "set -e\npython job.py\n")

    capture("--warmup", 2, "--steps", 7, "--", "sh", "run.sh")

    # The call after the last optimizer step is no step of its own.
    assert per_step(cli, "aten::tanh") == [*((step, 3) for step in range(2, 8)), (None, 1)]
    (run,) = capture.runs
    assert run.environment["step_source"] == "SGD.step()"
    assert run.environment["module_ranges"] == "off" and not module_paths(capture)
    assert [problem.code for problem in run.problems] == ["short_window"]


def test_torchrun_is_one_run_with_its_ranks_and_can_be_stopped(cli, capture, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    endless = """
        torch.distributed.init_process_group("gloo")
        while True:
            torch.distributed.all_reduce(model(x).detach())
    """
    capture.script(MODEL, endless)
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]

    done = capture("--stop", "--steps", 2, "--", "torchrun", *local, "--nproc-per-node=2", "job.py")

    (run,) = capture.runs
    assert (run.ranks, len(run.captures), run.missing_ranks) == ((0, 1), 2, ())
    assert per_step(cli, "aten::tanh") == [(3, 2), (4, 2)]
    assert "the command was stopped" in done.err and "left out" not in done.err


def test_script_with_no_steps_is_recorded_whole_through_fork_and_hard_exit(cli, capture):
    forking = """
        import time
        time.sleep(0.2)  # Until the profiler's own thread is waiting, which is what can hang a child.
        if os.fork() == 0:
            print("child")
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        x.erf()
        os._exit(0)
    """
    done = capture("--", *capture.script(MODEL, forking))

    assert done.out == "child\n7\n"
    assert per_step(cli, "aten::erf") == [(None, 1)]
    assert len(capture.runs) == 1 and "the whole run was recorded" in done.err


def test_forked_worker_that_runs_the_model_is_profiled_by_the_steps_it_declares(cli, capture, warm):
    worker = """
        import multiprocessing, tracepipe
        def work():
            for _ in range(4):
                for _ in range(5): model(x)
                tracepipe.step()
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
    """
    done = capture("--warmup", 1, "--steps", 3, "--", *capture.script(MODEL, worker))

    assert per_step(cli, "aten::tanh") == [(1, 5), (2, 5), (3, 5)]
    assert "3 steps of tracepipe.step()" in done.err


def test_compiled_code_is_what_it_would_have_been_and_its_backend_is_filed(cli, capture, warm_python):
    compiling = """
        import gc
        from torch._dynamo.utils import counters, get_compilation_metrics
        for _ in range(10): model(x)
        whole = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=False)
        @torch.compile(backend="aot_eager")
        def broken(x):
            y = x.erf()
            torch._dynamo.graph_break()
            return whole(y).cos()
        inplace = torch.nn.Linear(8, 8)
        inplace.compile(backend="aot_eager")
        class Breaking(torch.nn.Tanh):
            def forward(self, x):
                torch._dynamo.graph_break()
                gc.collect(0)
                return x.sin()
        nested = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(8, 8), Breaking()), torch.nn.ELU())
        unseen = torch._dynamo.optimize("eager")(lambda x: nested(x.exp()).log())
        class Act(torch.nn.Module):
            def forward(self, x): return x.abs()
        class Mixed(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.eager, self.inplace = torch.nn.ReLU(), torch.nn.Linear(8, 8)
                self.wrapped = torch.compile(Act(), backend="aot_eager")
                self.inplace.compile(backend="aot_eager")
            def forward(self, x): return unseen(self.wrapped(self.inplace(self.eager(x))))
        mixed = Mixed()
        with torch.no_grad():
            whole(torch.ones(2, 8))
            for _ in range(9): whole(x), broken(x), inplace(x), mixed(x)
        stats = counters["stats"]
        print(stats["unique_graphs"], stats["calls_captured"], sum(counters["graph_break"].values()))
        print(sorted(record.co_name for record in get_compilation_metrics()))
    """
    command = capture.script(MODEL, compiling)
    alone = subprocess.check_output([warm_python, *command[1:]], text=True)

    done = capture("--module-ranges", "--", *command)

    assert done.out == alone
    (run,) = capture.runs
    assert run.filing.backend == run.environment["compile_backend"] == "aot_eager"
    assert (run.environment["compiles"], run.environment["recompiles"]) == (alone.split()[0], "1")
    assert {"Sequential", "Linear", "Mixed", "eager", "inplace", "wrapped"} <= module_paths(capture)
    assert per_step(cli, "aten::erf") == [(step, 1) for step in range(3, 8)]
    assert not run.problems


def test_scripts_own_profilers_work_and_each_profile_is_a_case(cli, capture, warm):
    own = """
        with torch.profiler.profile() as saved: x.erf()
        saved.export_chrome_trace("theirs.json.gz")
        with torch.profiler.profile() as printed: x.cos()
        print("aten::cos" in printed.key_averages().table())
    """
    done = capture("--", *capture.script(MODEL, INFERENCE, own))

    assert done.out == "True\n" and os.path.getsize("theirs.json.gz")
    kernels = cli.sql("SELECT case_name, name FROM kernels JOIN runs USING (run_id) ORDER BY 1")
    assert kernels == [("job", "aten::erf"), ("job-2", "aten::cos")]
    assert "ran its own profiler" in done.err


def test_failed_script_keeps_its_status_profile_and_log_and_is_never_stored(cli, capture, warm):
    done = capture("--repeat", 3, "--", *capture.script(MODEL, INFERENCE, "raise KeyError('坏')"), status=1)

    assert "KeyError: '坏'" in done.err and str(capture.raw) in done.err
    log = (capture.raw / "capture.log").read_text(encoding="utf-8")
    assert "uncaught KeyError" in log and "job.py:" in log and "坏" not in log
    assert len(list(capture.raw.glob("*.trace.json"))) == 1
    assert "status 1" in cli("ingest", capture.raw, status=2).stderr
    assert not capture.runs


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_reaches_the_script_which_saves_its_profile(capture, number):
    waiting = "print('ready', flush=True); import time; time.sleep(200)"
    running = capture.start(
        "--",
        *capture.script(MODEL, waiting),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert running.stdout.readline() == "ready\n"

    running.send_signal(number)
    running.communicate(timeout=100)

    assert running.returncode == 128 + number
    assert len(list(capture.raw.glob("*.trace.json"))) == 1 and not capture.runs


def test_wrapper_that_hides_a_failure_and_a_script_shorter_than_the_warm_up(cli, capture, warm):
    capture.script(MODEL, "model(x); raise KeyError")

    capture("--", "sh", "-c", "python job.py; true")

    assert [problem.code for problem in capture.runs[0].problems] == ["too_few_steps", "script_raised"]
    assert per_step(cli, "aten::tanh") == [(None, 1)]


def test_capture_with_no_kernels_is_refused(capture, warm):
    done = capture("--", *capture.script("import torch"), status=2)

    assert "The capture has no kernels" in done.err and not capture.runs
