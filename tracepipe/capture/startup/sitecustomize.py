"""Loads the capture hook into a Python process. `tracepipe capture` puts this folder first on PYTHONPATH.

Any interpreter that the command starts reads this file, so its syntax is that of every Python.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

if sys.version_info >= (3, 8) and os.environ.get("TRACEPIPE_CAPTURE"):
    import importlib.util

    # Under a name of its own, since tracepipe may be absent from this interpreter or be another version.
    _spec = importlib.util.spec_from_file_location(
        "_tracepipe_hook", os.path.join(os.path.dirname(_here), "hook", "__init__.py")
    )
    assert _spec and _spec.loader
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])
    sys.modules[_spec.name].install()

# This file hides any other of its name, so that one is run in its place.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
