"""What a git repository knows of the stored commits. It only reads, and fetches nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.git import ask_git

_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_TAG = re.compile(r"[\w./+-]+")


class Commit(Struct, frozen=True):
    """`follows` is whether the commit before it in the list is its ancestor."""

    hash: str
    date: str
    subject: str
    follows: bool


class Repository(Struct, frozen=True):
    path: Path

    def exists(self) -> bool:
        return bool(self._git("rev-parse", "--git-dir"))

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The full hash of each name that is a hash or a tag here. A branch has moved on, so it is not looked up."""
        asked = [name for name in names if _TAG.fullmatch(name)]
        revisions = [f"{'' if _HASH.fullmatch(name) else 'refs/tags/'}{name}^{{commit}}" for name in asked]
        lines = self._git("cat-file", "--batch-check", given=revisions)
        answers = zip(asked, map(str.split, lines), strict=False)
        return {name: words[0] for name, words in answers if words[1:2] == ["commit"]}

    def in_order(self, hashes: Sequence[str]) -> list[Commit]:
        """Ancestors first. Empty if git cannot walk them."""
        # Nothing older than the common ancestor need be walked.
        bases = self._git("merge-base", "--octopus", *hashes)
        walk = ("rev-list", "--topo-order", "--reverse", "--format=%P%x00%cI%x00%s", "--stdin")
        lines = self._git(*walk, given=[*hashes, *(f"^{base}^@" for base in bases)])
        wanted = set(hashes)
        commits: list[Commit] = []
        # For each commit: the position in `commits`, from 1, of its newest wanted ancestor or itself.
        reach: dict[str, int] = {}
        for header, line in zip(lines[::2], lines[1::2], strict=False):
            commit = header.removeprefix("commit ")
            parents, date, subject = line.split("\0", 2)
            reach[commit] = max((reach.get(parent, 0) for parent in parents.split()), default=0)
            if commit in wanted:
                commits.append(Commit(commit, date, subject, reach[commit] == len(commits)))
                reach[commit] = len(commits)
        return commits

    def between(self, older: str, newer: str) -> int | None:
        """How many commits `newer` brings in besides itself."""
        lines = self._git("rev-list", "--count", f"{older}..{newer}")
        return max(0, int(lines[0]) - 1) if lines else None

    def _git(self, *arguments: str, given: Sequence[str] = ()) -> list[str]:
        answer = ask_git(self.path, *arguments, given="".join(f"{line}\n" for line in given))
        return answer.split("\n") if answer else []
