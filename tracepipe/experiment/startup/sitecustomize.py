"""Makes a Python process import its own side's code, and lists what it loads, so that this can be checked.

`ab` and `bisect` put this folder on PYTHONPATH. Any Python 3 may read it, so it keeps to old syntax.
"""

import atexit
import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def enter_own_environment(side: str) -> None:
    """Restarts under the side's Python. `pip`, `torchrun` and full paths start the shared one, whatever PATH says."""
    python = os.path.join(side, "python", "bin", "python")
    is_embedded = os.path.realpath("/proc/self/exe") != os.path.realpath(sys.executable)
    if sys.prefix == os.environ.get("TRACEPIPE_SHARED_PYTHON") and not is_embedded:
        with open("/proc/self/cmdline", "rb") as file:
            words = file.read().split(b"\0")[1:-1]
        os.execv(python, [python] + words)  # noqa: RUF005


def prefer_own_code(side: str, checkout: str, tree: str) -> None:
    """The side's sources come after what its build installed, and before every shared package."""
    for index, entry in enumerate(sys.path):
        # An editable install of the user's checkout.
        if (os.path.realpath(entry) + os.sep).startswith(checkout + os.sep) and not is_installed(entry):
            own = tree + os.path.realpath(entry)[len(checkout) :]
            sys.path[index] = own if os.path.exists(own) else entry
    shared = [i for i, entry in enumerate(sys.path) if is_installed(entry) and not entry.startswith(side)]
    first = shared[0] if shared else len(sys.path)
    sys.path[first:first] = filter(os.path.isdir, [tree, os.path.join(tree, "src")])


class Lister:
    """Logs `module<tab>file` at each import, and not at exit, since the process may be killed."""

    def __init__(self, log: str) -> None:
        self.log = log
        self.searching = set()  # type: set[str]

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name in self.searching or name.startswith("_tracepipe_hook"):
            return None
        self.searching.add(name)
        try:
            for finder in list(sys.meta_path):
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    self.note(name, [spec.origin] if spec.has_location else [])
                    return spec
        finally:
            self.searching.discard(name)
        return None

    def note_the_rest(self) -> None:
        """Logs what no import reveals: the script itself, and native libraries."""
        self.note("", [getattr(sys.modules.get("__main__"), "__file__", None)])
        if os.path.exists("/proc/self/maps"):
            with open("/proc/self/maps", "rb") as file:
                mapped = [line.rstrip(b"\n").split(None, 5) for line in file]
            self.note("", {os.fsdecode(row[5]) for row in mapped if row[5:] and b"x" in row[1]})

    def note(self, name: str, files: "Any") -> None:
        files = [f for f in files if f and (is_installed(f) or not f.startswith(STANDARD_LIBRARY))]
        if files and os.path.exists(self.log):
            with open(self.log, "ab") as log:
                log.write(b"".join(os.fsencode(name + "\t" + os.path.abspath(f) + "\n") for f in files))


def start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    side = os.environ.get("TRACEPIPE_SIDE")
    if side:
        enter_own_environment(side)
    if side and os.environ.get("TRACEPIPE_LOADED"):
        prefer_own_code(side + os.sep, os.environ["TRACEPIPE_CHECKOUT"], os.environ["TRACEPIPE_TREE"])
        lister = Lister(os.environ["TRACEPIPE_LOADED"])
        sys.meta_path.insert(0, lister)
        atexit.register(lister.note_the_rest)
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        from importlib.util import module_from_spec

        hidden.loader.exec_module(module_from_spec(hidden))


start()
