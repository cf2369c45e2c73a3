"""What a guard filter saves, and what it can cost. Three variants of one function, with further calls.

tracepipe bench examples/guard_filter.py --backend aot_eager

unfiltered  recompiles for a flag that does not change the result
filtered    drops that flag's guard, and is spared the recompile
careless    also drops the guard of a flag that matters, reuses the wrong graph, and is reported as wrong
"""

import torch

check_shapes = False
use_relu = True


def activate(x):
    if check_shapes:
        assert x.dim() == 2
    return (torch.relu(x) if use_relu else torch.tanh(x)) * 2


def variant(device, unguarded):
    x = torch.randn(64, 64, device=device)

    def checking():
        global check_shapes
        check_shapes = True
        return (x,)

    def with_tanh():
        global use_relu
        use_relu = False
        return (x,)

    def keep(guards):
        return [not any(flag in guard.name for flag in unguarded) for guard in guards]

    calls = {"checks on": checking, "tanh": with_tanh, "new shape": (torch.randn(16, 64, device=device),)}
    options = {"guard_filter_fn": keep} if unguarded else {}
    return activate, (x,), {"calls": calls, "compile": {"options": options}}


def workload_unfiltered(device):
    return variant(device, [])


def workload_filtered(device):
    return variant(device, ["check_shapes"])


def workload_careless(device):
    return variant(device, ["check_shapes", "use_relu"])
