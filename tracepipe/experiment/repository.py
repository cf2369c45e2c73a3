"""The user's repository, through git's command line. Nothing here changes their files, index, refs or settings."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import TracepipeError
from tracepipe.git import GitError, git

SHORT_HASH = 12
# In a git hook these name the user's repository, and would send every command there.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SUBMODULE_MODE = "160000"
_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


class Commit(Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:SHORT_HASH]


class Repository(Struct, frozen=True):
    top: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        if not shutil.which("git"):
            raise TracepipeError(
                "git is not on PATH. Install it, or compare two commands with --base and --head."
            )
        try:
            return cls(Path(cls(folder).git("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise TracepipeError(f"{error}\nRun this in a git checkout, or name one with --repo.") from None

    def commit(self, revision: str) -> Commit:
        if revision.startswith("-"):
            raise TracepipeError(
                f"git would take {revision!r} for an option. Give its hash, or its full name: refs/heads/{revision}."
            )
        try:
            # In two steps, since a revision such as `:/text` would take the suffix for its own.
            name = self.git("rev-parse", "--verify", "--quiet", revision)
            (commit,) = self._log("-1", f"{name}^{{commit}}")
        except (GitError, ValueError):
            raise TracepipeError(
                f"{revision!r} is not a commit in {self.top}. Check the spelling, or fetch it: "
                "a shallow clone needs `git fetch --unshallow`."
            ) from None
        return commit

    def line(self, good: Commit, bad: Commit) -> list[Commit]:
        """The first parents of `bad` that descend from `good`, oldest first. Empty if `bad` does not."""
        span = f"{good.hash}..{bad.hash}"
        descendants = set(self.git("rev-list", "--ancestry-path", span, "--").split())
        return [
            commit for commit in self._log("--first-parent", "--reverse", span) if commit.hash in descendants
        ]

    def merge_base(self, one: Commit, other: Commit) -> Commit | None:
        try:
            return self.commit(self.git("merge-base", one.hash, other.hash))
        except GitError:
            return None

    def changed(self, base: Commit, head: Commit) -> list[str]:
        return self._list("diff-tree", "-r", "-z", "--name-only", base.hash, head.hash)

    def is_tracked(self, file: Path) -> bool:
        return self._succeeds("--literal-pathspecs", "ls-files", "--error-unmatch", "--", str(file))

    def has_content_of(self, file: str) -> bool:
        return self._succeeds("cat-file", "-e", self.git("hash-object", "--no-filters", "--", file))

    def check_out(self, commit: str, tree: Path) -> None:
        """Makes `tree` a repository that borrows this one's objects.

        `git worktree add` would record it in this repository, where a kill would leave the record behind.
        """
        tree.mkdir(parents=True, exist_ok=True)
        copy, own, shared = Repository(tree), tree / ".git", self._common_folder()
        copy.git("init", "--quiet", "--template=", *(["--object-format=sha256"] if len(commit) == 64 else []))
        (own / "objects/info/alternates").write_bytes(os.fsencode(shared / "objects") + b"\n")
        if (shared / "shallow").exists():
            shutil.copyfile(shared / "shallow", own / "shallow")
        # Builds ask `git describe` for their version.
        tags = self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_bytes(os.fsencode(tags and f"{tags}\n"))
        (own / "HEAD").write_text(f"{commit}\n", encoding="ascii")
        # The user's repository does the checkout, since it has the filters (LFS) and can fetch what a partial
        # clone lacks.
        settings = [word for name in _PLAIN_CHECKOUT for word in ("-c", f"{name}=false")]
        index = {"GIT_INDEX_FILE": str(own / "index")}
        self.git(*settings, f"--work-tree={tree}", "read-tree", "--reset", "-u", commit, variables=index)
        for path, wanted in copy._submodules():
            local = Repository(self.top / path)
            # A submodule's address may be relative to the origin's.
            origin = self.git("config", "--default", str(self.top), "remote.origin.url")
            copy.git("config", "remote.origin.url", origin)
            if (local.top / ".git").exists() and local._succeeds("cat-file", "-e", wanted):
                local.check_out(wanted, tree / path)
                # Builds ask `git submodule status`. This fails for one that .gitmodules does not list.
                copy._succeeds("submodule", "init", "--", path)
            else:
                copy.git("submodule", "update", "--quiet", "--init", "--recursive", "--", path)

    def edited(self, commit: str = "HEAD") -> list[str]:
        """Tracked files that may have been changed or removed. `git diff` would write to the index."""
        return self._list("diff-index", "-z", "--name-only", "--ignore-submodules", commit, "--")

    def untracked(self) -> list[str]:
        """Untracked files, including ignored ones. A folder with no tracked file is one entry."""
        return self._list("ls-files", "-z", "--others", "--directory")

    def uncommitted(self, commit: str = "HEAD") -> Iterator[str]:
        """The files that were edited, and new ones that are not ignored, including those in submodules."""
        yield from self.edited(commit)
        yield from self._list("ls-files", "-z", "--others", "--exclude-standard")
        for path, wanted in self._submodules(commit):
            if (self.top / path / ".git").exists():
                yield from (f"{path}/{name}" for name in Repository(self.top / path).uncommitted(wanted))

    def git(self, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
        inherited = {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}
        return os.fsdecode(git(self.top, arguments, {**inherited, **(variables or {})}))

    def _succeeds(self, *arguments: str) -> bool:
        try:
            self.git(*arguments)
        except GitError:
            return False
        return True

    def _list(self, *arguments: str) -> list[str]:
        return self.git(*arguments).split("\0")[:-1]

    def _log(self, *arguments: str) -> list[Commit]:
        lines = self.git("rev-list", "--format=%P%x00%s", *arguments, "--").split("\n")
        return [
            Commit(header.removeprefix("commit "), tuple(parents.split()), subject)
            for header, line in zip(lines[::2], lines[1::2], strict=False)
            for parents, subject in [line.split("\0", 1)]
        ]

    def _submodules(self, commit: str = "HEAD") -> Iterator[tuple[str, str]]:
        """Yields the path and the commit of each submodule."""
        for entry in self._list("ls-tree", "-r", "-z", commit):
            if entry.startswith(_SUBMODULE_MODE):
                facts, _, path = entry.partition("\t")
                yield path, facts.split()[2]

    def _common_folder(self) -> Path:
        return (self.top / self.git("rev-parse", "--git-common-dir")).resolve()
