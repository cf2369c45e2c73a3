"""With real CPU torch, a slowdown in one of twelve like layers is put down to that layer."""

import pytest

pytestmark = pytest.mark.usefixtures("warm")

TRAINING = """
    import sys, torch
    from torch import nn

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.copies = nn.Linear(256, 256), 1
        def forward(self, x):
            return self.fc(x.expand(self.copies, -1, -1)).mean(0)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(Layer() for _ in range(12))
        def forward(self, x):
            for layer in self.layers: x = layer(x)
            return x

    net = Net()
    net.layers[7].copies = int(sys.argv[1])
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for _ in range(8):
        optimizer.zero_grad()
        net(torch.ones(32, 256)).sum().backward()
        optimizer.step()
"""


def test_the_layer_is_named_in_forward_and_in_backward(cli, capture):
    command = capture.script(TRAINING)
    for label, copies in (("base", 1), ("head", 200)):
        capture("--label", label, "--steps", 3, "--module-ranges", "--", *command, copies)

    case = cli.compare("base", "head")

    assert case["culprit"]["module"].startswith("Net/layers.7")
    for phase in ("forward", "backward"):
        layers = [m["path"] for m in case["modules"] if m["path"].startswith(f"{phase}/Net/layers.")]
        assert layers[0].startswith(f"{phase}/Net/layers.7")
