"""What is to be measured: the sides, and what all their runs have in common."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from tracepipe.capture.options import Options
from tracepipe.errors import TracepipeError
from tracepipe.experiment.repository import Commit, Repository
from tracepipe.records import Filing, short_hash

# As a revision: the checkout as it is now.
WORKING_TREE = "."
_NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?~\n]|^\s*\w+=")


class Request(Struct, frozen=True):
    """`options.command` is empty where each side has its own. `output` is where the result will be written."""

    options: Options
    filing: Filing
    build: str | None = None
    timeout_s: float | None = None
    fresh: bool = False
    output: str | None = None

    def repository(self) -> Repository:
        return Repository.around(self.options.repos[0] if self.options.repos else Path.cwd())

    def label(self, command: Sequence[str]) -> str:
        """The default label. It is the same for every commit, so that a history joins them, and differs for
        other work.
        """
        scripts = [word for word in command if is_script(word)]
        settings = {name: value for name, value in structs.asdict(self.options).items() if name != "repeat"}
        work = short_hash(ascii((command, self.build, settings)))
        return f"{Path((scripts or command)[0]).stem}-{work[:6]}"


class Variant(Struct, frozen=True):
    """One side. With no `commit` it runs in the current folder. `uncommitted` files are copied over the commit."""

    name: str
    command: tuple[str, ...]
    label: str
    commit: Commit | None = None
    uncommitted: tuple[str, ...] = ()

    def __str__(self) -> str:
        is_named = self.commit and not self.commit.hash.startswith(self.name)
        return f"{self.name} ({self.commit.short})" if self.commit and is_named else self.name


def at_commit(request: Request, commit: Commit, name: str | None = None) -> Variant:
    command = request.options.command
    return Variant(name or commit.short, command, request.filing.label or request.label(command), commit)


def at_revision(request: Request, repository: Repository, revision: str, store_root: Path | None) -> Variant:
    if revision != WORKING_TREE:
        return at_commit(request, repository.commit(revision), revision)
    head = at_commit(request, repository.commit("HEAD"))
    places = (store_root, ".tracepipe", request.options.output_dir, request.output)
    outputs = [Path(place).resolve() for place in places if place]

    def is_output(file: Path) -> bool:
        is_by_product = "__pycache__" in file.parts or file.match("tracepipe-*.html")
        return is_by_product or any(map(file.is_relative_to, outputs))

    files = tuple(name for name in repository.uncommitted() if not is_output(repository.top / name))
    return Variant("uncommitted", head.command, f"{head.label}-uncommitted", head.commit, files)


def of_revisions(
    request: Request, base: str, dots: str, head: str, store_root: Path | None
) -> tuple[Variant, Variant]:
    """The two sides for two revisions. A branch is compared with where it left `base`; `dots` are as in `git diff`."""
    repository = request.repository()
    first, second = (at_revision(request, repository, name, store_root) for name in (base, head))
    assert first.commit and second.commit
    if dots == ".." or base == WORKING_TREE:
        return first, second
    fork = repository.merge_base(first.commit, second.commit)
    if fork is None:
        raise TracepipeError(
            f"git cannot find where {head} left {base}. A shallow clone needs `git fetch --unshallow`. "
            f"To compare the two as they are, write {base}..{second.commit.short}."
        )
    is_older = fork == second.commit and head != WORKING_TREE
    if fork == first.commit or (is_older and not dots):
        return first, second
    return at_commit(request, fork, f"merge base with {base}"), second


def of_command(request: Request, name: str, text: str) -> Variant:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise TracepipeError(f"--{name} {text!r}: {error}. Quote it as you would for a shell.") from None
    if not words:
        raise TracepipeError(f"--{name} is empty. Give a command, as in --{name} 'python train.py'.")
    label = f"{request.filing.label or request.label(words)}-{name}"
    if not _NEEDS_A_SHELL.search(re.sub(r"'[^']*'", "", text)):
        return Variant(name, tuple(words), label)
    # `bench` is told where to store its runs by further arguments.
    return Variant(name, ("sh", "-c", f'{text} "$@"', "sh") if is_bench(words) else ("sh", "-c", text), label)


def is_script(word: str) -> bool:
    return re.fullmatch(r"[^=]+\.(py|sh)", word) is not None


def is_bench(command: Sequence[str]) -> bool:
    return any(
        (os.path.basename(program), word) == ("tracepipe", "bench")
        for program, word in itertools.pairwise(" ".join(command).split())
    )
