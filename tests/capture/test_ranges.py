"""What capture adds to a real trace of CPU torch: steps, module paths and garbage collection."""

import json

import pytest

from tests.support import write
from tracepipe.capture.runfile import write_run_file
from tracepipe.records import Filing

pytestmark = pytest.mark.usefixtures("warm")

SCRIPT = """
    import gc, time, torch
    from torch import nn

    class Failing(nn.Module):
        def forward(self, x): raise KeyError

    class Block(nn.Module):
        def __init__(self, shared):
            super().__init__()
            self.self_attn, self.act = nn.Linear(8, 8), shared
        def forward(self, x):
            return nn.Softmax(-1)(self.act(self.self_attn(x)))

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            shared = nn.Tanh()
            self.layers = nn.ModuleList([Block(shared), Block(shared)])
            self.failing, self.scripted = Failing(), torch.jit.trace(nn.Sigmoid(), torch.ones(1))
        def forward(self, x):
            try: self.failing(x)
            except KeyError: pass
            for layer in self.layers: x = layer(x)
            return self.scripted(x)

    class Slow(torch.utils.data.Dataset):
        def __len__(self): return 4
        def __getitem__(self, index):
            time.sleep(0.02)
            return torch.ones(8)

    net = Net()
    net.scripted(torch.ones(1))
    for batch in torch.utils.data.DataLoader(Slow()):
        net(batch)
        time.sleep(0.03)
        gc.collect(0)
"""


def ranges(capture):
    (trace,) = capture.raw.glob("*.trace.json")
    events = [e for e in json.loads(trace.read_bytes())["traceEvents"] if e.get("cat") == "user_annotation"]
    return sorted(events, key=lambda event: event["ts"])


def within(outer, events):
    end = outer["ts"] + outer["dur"]
    return [e for e in events if e is not outer and outer["ts"] <= e["ts"] and e["ts"] + e["dur"] <= end]


def test_each_step_holds_its_modules_its_pauses_and_its_collections(cli, capture):
    capture("--warmup", 2, "--steps", 2, "--module-ranges", "--", *capture.script(SCRIPT))

    events = ranges(capture)
    steps = [event for event in events if event["name"].startswith("ProfilerStep#")]
    assert [step["name"] for step in steps] == ["ProfilerStep#2", "ProfilerStep#3"]
    for step in steps:
        inside = within(step, events)
        named = {event["name"]: event for event in inside}
        block = ["", ".self_attn", ".act", ".Softmax"]
        paths = ["Net", "failing", *(f"layers.{n}{part}" for n in (0, 1) for part in block), "scripted"]
        assert [e["name"] for e in inside if "Module" in e["name"]] == [f"nn.Module: {p}" for p in paths]
        assert not [e for e in within(named["nn.Module: failing"], events) if "Module" in e["name"]]
        (loader,) = [event for event in inside if "DataLoader" in event["name"]]
        assert loader["dur"] >= 20_000 and loader["ts"] - step["ts"] >= 30_000
        assert "Python GC" in named
    assert cli.sql("SELECT step, count(*) FROM kernels WHERE name = 'aten::tanh' GROUP BY 1 ORDER BY 1") == [
        (2, 2),
        (3, 2),
    ]
    environment = capture.runs[0].environment
    assert (environment["module_ranges"], environment["step_source"]) == ("on", "Net()")


NESTED = """
    import time, traceback, torch

    class Inner(torch.nn.Module):
        def forward(self, x):
            print("frames of the hook:", sum(f.name == "around" for f in traceback.extract_stack()))
            time.sleep(0.02)
            return x.sin().cos()

    net = torch.nn.Sequential(torch.nn.Identity(), Inner())
    for _ in range(8): net(torch.ones(8))
"""


def test_by_default_a_module_has_no_range_to_pay_for(cli, capture):
    done = capture("--label", "run", "--", *capture.script(NESTED))

    assert set(done.out.splitlines()) == {"frames of the hook: 0"}
    assert not [event for event in ranges(capture) if "Module" in event["name"]]
    assert cli.show("run")["findings"][0]["code"] == "host_bound"


@pytest.mark.parametrize(("recorded", "verdict"), [("on", "inconclusive"), ("off", "slower")])
def test_with_ranges_the_hosts_time_is_neither_blamed_nor_judged(cli, recorded, verdict):
    for label, gap_us in (("base", 100), ("head", 400)):
        rows = [f"{n // 10},Add,Add,{n * gap_us},5\n" for n in range(50)]
        table = write(
            f"{label}/kernel_details.csv", "Step Id,Name,Type,Start Time(us),Duration(us)\n" + "".join(rows)
        )
        write_run_file(table.parent, Filing(label=label), {"module_ranges": recorded})
        cli("ingest", label)

    run = cli.show("head")
    assert ("host_bound" in [finding["code"] for finding in run["findings"]]) == (recorded == "off")
    assert run["host_bound"] is (True if recorded == "off" else None)
    assert cli.compare("base", "head")["clock"]["verdict"] == verdict
