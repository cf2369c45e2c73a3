"""A whole bench on a synthetic NPU, through a real wheel's profiler and parser."""

from tests.support import write

WORKLOAD = """
import torch, torch_npu

torch.npu.get_rng_state = torch.get_rng_state

def workload(device):
    assert device == "npu"

    def launch(x):
        torch_npu.launch("MatMul", us=3000)
        torch_npu.launch("Gelu", us=500)
        return x + 1

    return launch, (torch.ones(2),)
"""


def test_the_timer_waits_for_the_device_and_the_profiler_gives_the_kernels(cli, use_wheel):
    use_wheel("2.9.0")
    options = ["--backend", "eager", "inductor-dvm", "--repeat", 1, "--steps", 3]
    # This wheel refuses to write below a folder with `=` in its name.
    eager, dvm = cli.json("bench", write("w.py", WORKLOAD), *options, "--store", "a=b")["results"]

    assert (eager["status"], eager["kernel_count"], eager["kernel_time_us"]) == ("ok", 2, 3500)
    # A launch returns at once, and the synthetic device works only while it is waited for.
    assert eager["steady_us"] > 3500
    assert eager["synchronisation"] == "torch.npu.synchronize() before and after each call"
    facts = [eager["environment"][key] for key in ("chip", "cann", "profiler", "profiler_level")]
    assert facts == ["Ascend910B3", "9.0.0", "torch_npu", "Level1"]
    assert (dvm["status"], dvm["message"]) == (
        "unavailable",
        "this torch_npu has no npu_backend dvm; it has: default",
    )
