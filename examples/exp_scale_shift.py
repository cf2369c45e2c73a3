"""exp(scale * x + shift): three kernels that a compiler can fuse into one. Two cases, by dtype.

tracepipe bench examples/exp_scale_shift.py --backend all
"""

import torch


def exp(x, scale, shift):
    return torch.exp(scale * x + shift)


def workload_float32(device):
    return exp, (torch.randn(1024, 1024, device=device), 0.5, 1.0)


def workload_float16(device):
    return exp, (torch.randn(1024, 1024, device=device, dtype=torch.float16), 0.5, 1.0)
