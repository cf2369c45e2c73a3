"""Where one side runs: its files, its build, its Python environment and its compile caches."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.bench.jobs import cache_variables
from tracepipe.experiment.environment import lay_over
from tracepipe.experiment.repository import LOCATING_VARIABLES, Repository
from tracepipe.experiment.variants import Variant, is_script

STARTUP = Path(__file__).resolve().parent / "startup"
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "ASCEND_CUSTOM_OPP_PATH")
# Where a path ends, in a word such as a=/x,b=/y or in a line for the shell.
_IN_A_PATH = r"""[^\s:,;'"`()\[\]{}<>&|*?$]"""


class Workspace(Struct):
    """`repository` is the user's. Without one, the side runs in the current folder. The sides differ in `changed`."""

    side: Variant
    folder: Path
    repository: Repository | None
    changed: Collection[str] = ()
    _python: dict[str, str] = {}

    @property
    def tree(self) -> Path:
        """The side's copy of the checkout. It has the same name, since a run records its repository by name."""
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
        for name, value in found.items():
            if name in _SEARCH_PATHS:
                found[name] = os.pathsep.join(map(self._own_if_there, value.split(os.pathsep)))
            elif name != "HOME" and not name.startswith("TRACEPIPE_"):
                # Shells and CI name the top of the checkout, whether or not the command wants data from it.
                is_top = os.path.realpath(value) == str(self.repository.top)
                found[name] = self.own_paths(value, with_data=not (building or is_top))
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

    def named_paths(self) -> list[str]:
        """The full paths in its command."""
        found: list[str] = []

        def note(path: str) -> str:
            found.append(path)
            return path

        assert self.repository
        for word in self.command():
            _with_paths(word, note, self.repository.top)
        return [path for path in found if path.strip(os.sep)]

    def own_paths(self, text: str, *, with_data: bool) -> str:
        """Rewrites each absolute path into the user's checkout to this side's copy, if it has that file or folder."""

        def own(path: str) -> str:
            found = self._own_if_there(path)
            if with_data and found != path:
                self._lend_data(
                    Path(path) if os.path.isdir(path) or os.path.exists(found) else Path(path).parent
                )
            return found

        assert self.repository
        return _with_paths(text, own, self.repository.top)

    def _lend_data(self, folder: Path) -> None:
        """Links what git does not track in a folder of the checkout, such as a data set beside its README."""
        assert self.repository
        own = self._own(folder)
        if not (own and folder.is_dir() and own.is_dir()) or not own.resolve().is_relative_to(
            self.tree.resolve()
        ):
            return
        names = [] if ".git" in own.parts else Repository(folder).untracked()
        # The current folder is made for each side, though git tracks nothing in it.
        for name in os.listdir(folder) if names == ["./"] and own == self.cwd else names:
            source, link = folder / name, own / name
            place = link.relative_to(self.tree)
            is_code = (
                source.suffix in (".py", ".sh", ".so")
                or source.name == "__pycache__"
                or _is_environment(source)
            )
            if not (
                is_code or os.path.lexists(link) or any(Path(c).is_relative_to(place) for c in self.changed)
            ):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)

    def _program(self, word: str) -> str:
        """Resolves a program's path to this side's copy. A Python environment is shared, unless the build
        made its own.
        """
        path = Path(word).absolute()
        if is_script(word) and path.is_file():
            return self._script(word)
        own = self._own(path) or self.cwd / word
        is_shared = not own.exists() and (_is_environment(path.parent.parent) or not self._own(path))
        return str(path if is_shared else own)

    def _argument(self, word: str) -> str:
        if is_script(word) and os.path.isfile(word):
            return self._script(word)
        return self.own_paths(word, with_data=True)

    def _script(self, word: str) -> str:
        """This side's copy of a script. One that the revision lacks is copied in, or it would import the
        checkout's code.
        """
        own = self._own(Path(word))
        if own and not own.exists():
            _mirror(Path(word), own)
        return str(own or Path(word).absolute())

    def _own_if_there(self, path: str) -> str:
        own = self._own(Path(path)) if os.path.isabs(path) else None
        if not own:
            return path
        # As in conf/base for conf/base.yaml.
        is_stem = not os.path.exists(path) and glob.glob(f"{glob.escape(str(own))}[._-]*")
        return f"{own}{os.sep * path.endswith(os.sep)}" if os.path.exists(own) or is_stem else path

    def _own(self, path: Path) -> Path | None:
        """This side's counterpart of a path in the checkout."""
        assert self.repository
        # The last part may be a link that leads out, as a virtual environment's python does.
        real = (
            Path(os.path.realpath(path))
            if os.path.isdir(path)
            else Path(os.path.realpath(path.parent), path.name)
        )
        top = self.repository.top
        return self.tree / real.relative_to(top) if real.is_relative_to(top) else None


def _with_paths(text: str, change: Callable[[str], str], top: Path) -> str:
    """Applies `change` to each absolute path in `text`. One with spaces must start with `top`, or end the text."""
    flag, slash, rest = text.partition(os.sep)
    if re.fullmatch(r"(\S*=)?", flag) and os.path.exists(slash + rest):
        return flag + change(slash + rest)
    start = r"(?:(?<![\w./~})-])|(?<=-\w))"
    return re.sub(f"{start}(?:{re.escape(str(top))}|/){_IN_A_PATH}*", lambda path: change(path[0]), text)


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _mirror(source: Path, target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    elif os.path.lexists(target):
        target.unlink()
    if source.is_file() or source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
