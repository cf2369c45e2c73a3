"""`with tracepipe.capture()`, in a process of its own as a notebook's kernel is."""

import subprocess
import sys

# Runs text as IPython does: in one namespace, and under a new file name each time.
NOTEBOOK = """
    import itertools, linecache, textwrap, warnings
    warnings.simplefilter("ignore")
    numbers = itertools.count()
    def cell(text):
        name, text = f"<cell {next(numbers)}>", textwrap.dedent(text)
        linecache.cache[name] = (len(text), None, text.splitlines(True), name)
        exec(compile(text, name, "exec"), globals())
    def refusal(text):
        try:
            cell(text)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
"""


def run(capture, *parts):
    done = subprocess.run(capture.script(NOTEBOOK, *parts), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_cell_is_a_repeat_until_it_or_what_it_uses_changes(cli, capture, warm):
    printed = run(
        capture,
        '''
        import tracepipe.capture.provenance, torch
        MODEL = """
            class Net(torch.nn.Linear):
                def forward(self, x):
                    return torch.relu(super().forward(x))
            net, x, losses = Net(8, 8), torch.ones(4, 8), []
            optimizer = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9)
        """
        LOOP = """
            with tracepipe.capture(label="a", warmup=2) as run:
                for _ in range(5):
                    loss = net(x).sum()
                    loss.backward()
                    optimizer.step()
                    losses.append(loss.item())
                    run.step()
        """
        def labels(*cells):
            for text in cells:
                cell(text)
            print(*sorted(run["label"] for run in tracepipe.open_store().runs("case=default")))
        labels(MODEL, LOOP, "unrelated = 1", LOOP.replace("run:", "run:  # Again."), MODEL, LOOP)
        labels(MODEL.replace("relu", "tanh"), LOOP)
        print(run.show()["runs"][0]["steps"], "<iframe" in run._repr_html_())
        labels("x = torch.ones(16, 8)", LOOP)
        ''',
    )
    assert printed == ["a a a", "a", "3 True", "a"]
    assert sorted(run.filing.label for run in capture.runs) == ["a", "a~1", "a~1", "a~1", "a~2"]
    assert cli.json("query", "SELECT step FROM kernels WHERE name = 'aten::tanh' ORDER BY 1", "a") == [
        {"step": step} for step in (2, 3, 4)
    ]
    facts = capture.runs[0].environment
    assert (facts["profiler"], facts["warmup"], facts["steps"]) == ("torch", "2", "3") and facts["torch"]


def test_a_block_that_fails_stores_nothing_and_the_next_one_works(capture, warm):
    printed = run(
        capture,
        """
        from tracepipe import capture, step
        import torch
        for text in (
            "with capture(): torch.ones(2); 1 / 0",
            "with torch.profiler.profile(), capture(): pass",
            "with capture(), capture(): pass",
            "with capture(), torch.profiler.profile(): torch.ones(2)",
            "with capture(warmup=3): torch.ones(2); step()",
            "with capture(): pass",
            "capture(steps=0)",
            "with capture(): torch.ones(2) + 1",
        ):
            print(refusal(text))
        """,
    )
    expected = ("ZeroDivision", "already running", "already running", "ran inside", "warmup=3", "no operator")
    for line, words in zip(printed, (*expected, "steps must be", "None"), strict=True):
        assert words in line
    (stored,) = capture.runs
    assert capture.raw and stored.filing.label.startswith("block-")


def test_torch_npu_records_one_block_after_another(cli, capture, use_wheel):
    use_wheel("2.14.0")
    printed = run(
        capture,
        """
        import tracepipe, torch, torch_npu
        print(refusal("with tracepipe.capture(): 1 / 0"))
        with tracepipe.capture("loop", warmup=1, steps=2):
            for number in range(5):
                torch_npu.launch("MatMul", us=100 + number)
                torch.npu.NPUGraph().replay()
                tracepipe.step()
        with tracepipe.capture("once"):
            torch_npu.launch("Add", us=7)
        with torch_npu.profiler.profile():
            print(refusal("with tracepipe.capture(): pass"))
        """,
    )
    assert printed[0].startswith("ZeroDivisionError") and any("already running" in line for line in printed)
    sql = "SELECT label, step, name, duration_ns // 1000 FROM kernels JOIN runs USING (run_id) ORDER BY start_ns"
    assert [row for row in cli.sql(sql) if row[2] in ("MatMul", "Add")] == [
        ("loop", 1, "MatMul", 101),
        ("loop", 2, "MatMul", 102),
        ("once", None, "Add", 7),
    ]
    assert "waited_between_steps" in {problem["code"] for problem in cli.show("loop")["problems"]}
    assert {run.environment["chip"] for run in capture.runs} == {"Ascend910B3"}


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tracepipe; tracepipe.step(); print(callable(tracepipe.capture), 'msgspec' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
