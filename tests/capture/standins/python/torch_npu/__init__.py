"""torch_npu without an NPU: the profiler is the real one, from the wheel unzipped at $STANDIN_WHEEL.

Replaced are the native library, the device runtime above it, and the start-up that patches torch, which
needs both and the wheel's own release of torch. Every kernel and time is synthetic.
"""

import atexit
import importlib
import os
import sys
import types

import torch

from . import _native

_WHEEL = os.path.join(os.environ["STANDIN_WHEEL"], "torch_npu")
__path__ = [_WHEEL]


def _package(name, **members):
    module = types.ModuleType(f"torch_npu.{name}")
    module.__path__ = [os.path.join(_WHEEL, *name.split("."))]
    vars(module).update(members)
    sys.modules[module.__name__] = module
    parent, _, last = module.__name__.rpartition(".")
    setattr(sys.modules[parent], last, module)
    return module


_package("_C")
_package("_C._profiler", **_native.PROFILER)
_package("_init")
_package("_init.common")
_package("utils", should_print_warning=lambda: True, _should_print_warning=lambda: True)
torch.npu = _package("npu", **_native.RUNTIME)
_package("npu.mstx", mstx=_native.Anything())
torch.npu.mstx = _native.Anything()

launch = _native.launch
atexit.register(_native.shut_down)
__version__ = importlib.import_module("torch_npu.version").__version__
importlib.import_module("torch_npu.profiler")
