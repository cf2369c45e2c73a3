"""What was alive at the peak of a Kineto trace."""

import subprocess

from tests.traces import EPOCH_US, stalled

MIB = 2**20
# The peak is at `cat`: 8 MiB from before the trace, and 2 + 2 + 6 from in it.
PROGRAM = """
import torch
from torch.profiler import profile
floats = 2**18
with profile(profile_memory=True):
    weights, old = torch.ones(8 * floats), torch.ones(3 * floats)
with profile(profile_memory=True) as profiler:
    torch.zeros(2 * floats)
    del old
    a = torch.ones(2 * floats)
    b = a * 2
    c = torch.cat([a, b, a])
    del a, b, c
    d = torch.ones(floats)
profiler.export_chrome_trace("run.json")
"""


def alive(cli, path):
    memory = cli.show(path)["memory"]
    return memory["allocated_bytes"] / MIB, [(a["name"], a["size_bytes"] / MIB) for a in memory["alive"]]


def test_a_real_cpu_trace_names_the_operators_and_what_came_before(cli, warm_python):
    subprocess.run([warm_python, "-c", PROGRAM], check=True, capture_output=True)
    assert alive(cli, "run.json") == (18, [("aten::cat", 6), ("aten::mul", 2), ("aten::ones", 2)])
    text = " ".join(cli("show", "run.json", "--all").stdout.split())
    assert "Allocated before the capture, as weights are 8.00 MiB" in text


def test_devices_share_addresses_and_events_share_a_microsecond(cli):
    trace, totals = stalled("cpu_op", "aten::item"), {(0, -1): 0, (1, 0): 0, (1, 1): 5}

    def event(at, operator, device, address, size):
        totals[device] += size
        args = {"Device Type": device[0], "Device Id": device[1], "Addr": address, "Bytes": size * MIB}
        args["Total Allocated"] = totals[device] * MIB
        trace.events.append(
            {"ph": "i", "name": "[memory]", "pid": 1, "tid": 2, "ts": EPOCH_US + at, "args": args}
        )
        if operator:
            trace.span("cpu_op", operator, at - 2, 4, tid=2)
            trace.span("cpu_op", "aten::empty", at - 1, 2, tid=2)

    host, small, large = totals
    trace.span("cpu_op", "MmBackward0", 25, 20, tid=2)
    event(5, None, large, 64, -1)
    event(10, "aten::freed", large, 64, 2)
    event(20, None, large, 64, -2)
    event(30, "aten::mm", large, 64, 3)
    event(40, None, large, 128, 2)
    event(50, "aten::other", small, 64, 1)
    event(60, "aten::pinned", host, 64, 100)
    event(70, "aten::brief", large, 256, 4)
    event(70, None, large, 256, -4)
    event(70, None, large, 256, 1)
    path = trace.write("run.json")
    assert alive(cli, path) == (13, [("aten::brief", 4), ("aten::mm", 3), ("MmBackward0", 2)])
    assert "This is device 1, the fullest." in " ".join(cli("show", path, "--all").stdout.split())
