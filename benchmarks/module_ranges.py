"""What capture's module ranges cost the host: `python benchmarks/module_ranges.py`.

It captures itself, and takes capture's patch off `Module` for every other step, so that the machine's drift
cancels. The models are so small that a step is all host time. Figures are medians of CPU time.
"""

import statistics
import subprocess
import sys
import tempfile
import time

PAIRS = 15


def measure() -> None:
    import torch
    from torch import nn

    import tracepipe

    torch.set_num_threads(1)  # Or the wait for other threads counts as CPU time.
    patched = nn.Module._call_impl
    models = {
        "empty modules": nn.Sequential(*[nn.Identity() for _ in range(200)]),
        "transformer": nn.Sequential(*[nn.TransformerEncoderLayer(8, 2, 8) for _ in range(24)]),
    }
    x = torch.ones(2, 1, 8)
    tracepipe.step()
    for name, model in models.items():
        times = {patched.__wrapped__: [], patched: []}
        for call in [*times] * PAIRS:
            nn.Module._call_impl = call
            start = time.thread_time()
            model(x)
            times[call].append(1e6 * (time.thread_time() - start))
        calls = []
        with nn.modules.module.register_module_forward_hook(lambda *_, calls=calls: calls.append(1)):
            model(x)
        off, on = map(statistics.median, times.values())
        print(
            f"{name}: {len(calls)} calls, {(on - off) / len(calls):.1f} us each, {on / off - 1:.0%} of a step"
        )
    tracepipe.step()


def main() -> None:
    with tempfile.TemporaryDirectory() as store:
        window = ["--step-on", "script", "--warmup", "1", "--steps", "1", "--store", store]
        command = [sys.executable, __file__, "measure"]
        subprocess.run(
            [sys.executable, "-m", "tracepipe", "capture", "--module-ranges", *window, "--", *command],
            check=True,
        )


if __name__ == "__main__":
    measure() if sys.argv[1:] else main()
