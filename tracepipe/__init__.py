"""Did it get slower, and which kernels are the reason? Profile comparison for Ascend NPUs."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracepipe.api import Store, capture, open_store
    from tracepipe.capture.bench import measure
    from tracepipe.capture.step import step
    from tracepipe.errors import TracepipeError

__version__ = "0.1.0"

# Resolved on first use, so that `import tracepipe` costs a profiled script nothing.
_PUBLIC = {
    "Store": "tracepipe.api",
    "TracepipeError": "tracepipe.errors",
    "measure": "tracepipe.capture.bench",
    "open_store": "tracepipe.api",
    "step": "tracepipe.capture.step",
}
__all__ = ["Store", "TracepipeError", "capture", "measure", "open_store", "step"]


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'tracepipe' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)


class _CallablePackage(ModuleType):
    """Makes the subpackage `tracepipe.capture` callable. A function of that name would be replaced on importing it."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        return importlib.import_module("tracepipe.api").capture(*args, **options)

    @property
    def __signature__(self) -> Any:
        return importlib.import_module("inspect").signature(importlib.import_module("tracepipe.api").capture)


importlib.import_module("tracepipe.capture").__class__ = _CallablePackage
