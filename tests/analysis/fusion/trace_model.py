"""Traces one small model on the CPU, eager and under Inductor: python trace_model.py FOLDER"""

import sys
from pathlib import Path

import torch
import torch._inductor.config


def model(x, gain, up, down):
    x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * gain
    x = x @ up
    return (torch.sigmoid(x) * x) @ down


def trace(function, arguments, folder):
    function(*arguments)
    folder.mkdir(parents=True)
    with torch.profiler.profile(
        record_shapes=True,
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=3),
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(str(folder / "model.pt.trace.json")),
    ) as profiler:
        for _ in range(4):
            function(*arguments)
            profiler.step()


if __name__ == "__main__":
    torch._inductor.config.cpp.enable_kernel_profile = True
    torch._inductor.config.compile_threads = 1
    torch.set_num_threads(1)
    tensors = [torch.randn(shape) for shape in ((32, 64), (64,), (64, 128), (128, 64))]
    trace(model, tensors, Path(sys.argv[1], "eager"))
    trace(torch.compile(model), tensors, Path(sys.argv[1], "inductor"))
