"""A model so small that a compiled call's overhead can outweigh what fusion saves.

tracepipe bench examples/linear_gelu.py --backend eager aot_eager inductor
"""

import torch


class Block(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)

    def forward(self, x):
        return x + 0.5 * torch.nn.functional.gelu(self.linear(x))


def workload(device):
    return Block(128).to(device).eval(), (torch.randn(32, 128, device=device),)
