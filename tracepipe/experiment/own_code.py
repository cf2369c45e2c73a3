"""Refuses a run that loaded code which the sides share, where each should have had its own."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from tracepipe.errors import TracepipeError
from tracepipe.experiment.repository import Repository
from tracepipe.experiment.workspace import Workspace
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Experimenting, Problem

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".cce", ".asc", ".pyx", ".rs")


class OwnCode(Struct):
    """`changed` are the files that differ between the sides. `builds` are each build's start and end, as file times."""

    repository: Repository
    changed: Collection[str]
    builds: list[tuple[int, int]] = []
    # The names of the sides' own files that their runs loaded.
    _seen: set[str] = set()

    def check(self, workspace: Workspace, command: Sequence[str]) -> None:
        by_name: dict[str, list[str]] = {}
        for path in self.changed:
            by_name.setdefault(PurePosixPath(path).name, []).append(path)
        for module, file in loaded_files(workspace, command):
            if file.is_relative_to(workspace.folder):
                self._seen.add(file.name)
            elif fault := self._fault(workspace, module, file, by_name.get(file.name, ())):
                raise TracepipeError(
                    f"{workspace.side} did not run its own code, so the comparison would be wrong. "
                    f"It loaded {file}, {fault}"
                )

    def caveats(self, *, built: bool) -> tuple[Problem, ...]:
        """Warns if the runs so far show no sign of having executed the code that differs."""
        python = [path for path in self.changed if path.endswith(".py")]
        compiled = [path for path in self.changed if path.endswith(_COMPILED)]
        if compiled and not built:
            message = phrase(
                "The sides differ in {files}, and nothing was built. If that code must be compiled, add --build.",
                files=listing(sorted(compiled), 3),
            )
        elif python and not compiled and self._seen and self._seen.isdisjoint(map(os.path.basename, python)):
            message = phrase(
                "The sides differ in {files}, which the command never imported. It may not run the change at all.",
                files=listing(sorted(python), 3),
            )
        else:
            return ()
        return (Experimenting.CHANGE_NOT_RUN.problem(message),)

    def _fault(self, workspace: Workspace, module: str, file: Path, namesakes: Sequence[str]) -> str | None:
        if not file.is_file():
            return None
        is_another_sides = file.is_relative_to(workspace.folder.parent)
        if is_another_sides or any(start <= file.stat().st_ctime_ns <= end for start, end in self.builds):
            return (
                "which a build put where all sides share it, so the last build wins. Make --build write inside its "
                "current folder, or install with plain `pip install`, which gets an environment for each side."
            )
        advice = (
            "Let each side install its own with --build 'pip install -e .', "
            "or put the folder that holds the package first on PYTHONPATH, as a relative path."
        )
        top = self.repository.top
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        if (
            file.is_relative_to(top)
            and not is_installed
            and (workspace.tree / file.relative_to(top)).exists()
        ):
            return f"which is in your checkout. {advice}"
        # `a.b` is a/b.py or a/b/__init__.py, wherever the package lies.
        tail = file.parts[-(module.count(".") + 1 + (file.stem == "__init__")) :]
        for path in namesakes if module else ():
            parts = PurePosixPath(path).parts
            # Inside another package it is another module, such as a vendored copy.
            if (
                parts[-len(tail) :] != tail
                or workspace.tree.joinpath(*parts[: -len(tail)], "__init__.py").exists()
            ):
                continue
            # A lone module's name, such as utils.py, proves little.
            if len(tail) > 1 or (file.stat().st_size and self.repository.has_content_of(str(file))):
                return f"an installed copy of {path}. {advice}"
        return None


def loaded_files(workspace: Workspace, command: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yields the module name ("" if none) and the path of each file that the run loaded."""
    if program := shutil.which(command[0], path=workspace.variables().get("PATH")):
        yield "", Path(program).resolve()
    for line in dict.fromkeys(os.fsdecode(workspace.loaded.read_bytes()).splitlines()):
        module, _, file = line.partition("\t")
        yield module, Path(file).resolve()
