"""Where one side runs: its files, its build, its Python environment and its compile caches."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.bench.jobs import cache_variables
from tracepipe.experiment.environment import lay_over
from tracepipe.experiment.repository import LOCATING_VARIABLES, Repository
from tracepipe.experiment.variants import Variant, is_script

STARTUP = Path(__file__).resolve().parent / "startup"
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "ASCEND_CUSTOM_OPP_PATH")


class Workspace(Struct):
    """`repository` is the user's. Without one, the side runs in the current folder."""

    side: Variant
    folder: Path
    repository: Repository | None
    _python: dict[str, str] = {}

    @property
    def tree(self) -> Path:
        """Named as the checkout is, since a run records its repository by name."""
        assert self.repository
        return self.folder / "tree" / self.repository.top.name

    @property
    def cwd(self) -> Path:
        return (self._own(Path.cwd()) or self.tree) if self.repository else Path.cwd()

    @property
    def loaded(self) -> Path:
        """Where its Python processes list the files that they load."""
        return self.folder / "loaded"

    def create(self, *, with_python: bool) -> None:
        self.folder.mkdir()
        if not (self.repository and self.side.commit):
            return
        self.repository.check_out(self.side.commit.hash, self.tree)
        # Removals first: a folder may have taken a file's place.
        for source in sorted(
            (self.repository.top / name for name in self.side.uncommitted), key=Path.is_file
        ):
            _mirror(source, self.tree / source.relative_to(self.repository.top))
        self.cwd.mkdir(parents=True, exist_ok=True)
        if with_python:
            self._python = lay_over(self.side.command, self.folder / "python")

    def variables(self, *, building: bool = False) -> dict[str, str]:
        found = os.environ | cache_variables(self.folder / "caches")
        found["TORCH_EXTENSIONS_DIR"] = str(self.folder / "caches/extensions")
        if not self.repository:
            return found
        found = {
            name: value for name, value in found.items() if name not in LOCATING_VARIABLES
        } | self._python
        for name in found.keys() & _SEARCH_PATHS:
            found[name] = os.pathsep.join(map(self._own_if_there, found[name].split(os.pathsep)))
        found["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), found.get("PYTHONPATH")]))
        found |= {"PWD": str(self.cwd), "TRACEPIPE_SIDE": str(self.folder)}
        running = {"CHECKOUT": self.repository.top, "TREE": self.tree, "LOADED": self.loaded}
        return found | (
            {} if building else {f"TRACEPIPE_{name}": str(path) for name, path in running.items()}
        )

    def command(self) -> tuple[str, ...]:
        """The side's command, in which each file of the checkout is this side's."""
        if not self.repository:
            return self.side.command
        program, *arguments = self.side.command
        return (self._program(program) if os.sep in program else program, *map(self._argument, arguments))

    def _program(self, word: str) -> str:
        """A Python environment in the checkout is shared, unless the build made one. No other program there is."""
        path = Path(word).absolute()
        if is_script(word) and path.is_file():
            return self._script(word)
        own = self._own(path) or self.cwd / word
        is_environment = any((path.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        is_shared = not own.exists() and (is_environment or not self._own(path))
        return str(path if is_shared else own)

    def _argument(self, word: str) -> str:
        if is_script(word) and os.path.isfile(word):
            return self._script(word)
        flag, equals, value = word.rpartition("=")
        return flag + equals + self._own_if_there(value) if os.path.isfile(value) else word

    def _script(self, word: str) -> str:
        """One that the revision lacks is copied in. Where it is, it would import the checkout's code beside it."""
        own = self._own(Path(word))
        if own and not own.exists():
            _mirror(Path(word), own)
        return str(own or Path(word).absolute())

    def _own_if_there(self, path: str) -> str:
        own = self._own(Path(path)) if os.path.isabs(path) else None
        return str(own) if own and own.exists() else path

    def _own(self, path: Path) -> Path | None:
        """This side's counterpart of a path in the checkout."""
        assert self.repository
        # The last part may be a link that leads out, as a virtual environment's python does.
        real = path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name
        top = self.repository.top
        return self.tree / real.relative_to(top) if real.is_relative_to(top) else None


def _mirror(source: Path, target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    elif os.path.lexists(target):
        target.unlink()
    if source.is_file() or source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
