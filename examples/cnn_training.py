"""A training step: forward, backward and update. Its loss, gradients, weights and buffers are all checked.

tracepipe bench examples/cnn_training.py --backend eager aot_eager inductor
"""

import torch
from torch import nn


def workload(device):
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.SiLU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    ).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step(images, labels):
        # Cleared first, not last, so that the gradients are still there to be checked.
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, (torch.randn(16, 3, 32, 32, device=device), torch.randint(10, (16,), device=device))
