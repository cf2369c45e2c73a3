"""From `capture` to the answer, with real CPU torch: a pause, a slow data loader, and twelve like layers."""

import pytest

pytestmark = pytest.mark.usefixtures("warm")

TRAINING = """
    import gc, sys, time, torch
    from torch import nn

    class Batches(torch.utils.data.Dataset):
        def __len__(self): return 5
        def __getitem__(self, index):
            time.sleep(float(sys.argv[1]))
            return torch.ones(8)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(12))
        def forward(self, x):
            for layer in self.layers: x = layer(x)
            return x

    class Litter:
        def __init__(self): self.cycle = self
        def __del__(self): time.sleep(0.1)

    net = Net()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for batch in torch.utils.data.DataLoader(Batches()):
        optimizer.zero_grad()
        net(batch).sum().backward()
        optimizer.step()
        if "pause" in sys.argv: time.sleep(0.8)
        if "litter" in sys.argv:
            Litter()
            gc.collect()
"""
WINDOW = ("--warmup", 2, "--steps", 3)
# A backward operator has the sequence number of its forward one, which ran inside its module's range.
BACKWARD_BY_MODULE = """
    SELECT module.name, count(DISTINCT backward.start_ns)
    FROM host_events AS backward
    JOIN host_events AS forward ON forward.sequence = backward.sequence AND forward.name = 'aten::addmm'
    JOIN host_events AS module ON forward.start_ns - module.start_ns BETWEEN 0 AND module.duration_ns
    WHERE backward.name = 'AddmmBackward0' AND module.name LIKE 'nn.Module: layers.%'
    GROUP BY ALL
"""


def test_a_pause_between_steps_fails_the_gate_and_its_removal_does_not(cli, capture):
    def step_time(base, head, status):
        checks = cli.json("gate", base, head, status=status)["checks"]
        return next(check["result"] for check in checks if check["name"] == "step_time")

    # In turns, and with 0.15 s of loading in every step, so that a busy machine adds little noise.
    for label in ("base", "pause") * 3:
        capture("--label", label, *WINDOW, "--", *capture.script(TRAINING), 0.15, label)

    assert step_time("base", "pause", status=1) == "fail"
    assert step_time("pause", "base", status=None) == "pass"
    clock = cli.compare("base", "pause")["clock"]
    assert (clock["verdict"], clock["parts"][0]["part"]) == ("slower", "idle")
    assert clock["parts"][0]["delta_us"] > 400_000
    assert clock["parts"][0]["details"][0]["kind"] == "python"


def test_a_slow_data_loader_leads_the_findings_and_each_layer_is_named_in_both_passes(cli, capture):
    capture("--label", "run", *WINDOW, "--module-ranges", "--", *capture.script(TRAINING), 0.8, "litter")

    run = cli.show("run")
    assert run["findings"][0]["code"] == "data_loader" and run["findings"][0]["saving_us"] >= 800_000
    assert sum(idle["us"] for idle in run["budget"][0]["idle_causes"] if idle["cause"] == "gc") >= 100_000
    assert dict(cli.sql(BACKWARD_BY_MODULE)) == {f"nn.Module: layers.{n}": 3 for n in range(12)}
