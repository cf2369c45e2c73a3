"""Runs git. It takes no optional lock, so that a question never writes to the user's repository."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracepipe.errors import TracepipeError
from tracepipe.processes import ask

_QUESTION_TIMEOUT_S = 60


class GitError(TracepipeError):
    pass


def git(
    folder: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    timeout_s: float | None = None,
    given: str = "",
) -> bytes:
    done = ask(["git", "--no-optional-locks", "-C", folder, *arguments], timeout_s, variables, given)
    if done is None or done.returncode:
        raise GitError(
            f"{folder}: git failed: {os.fsdecode(done.stderr).strip() if done else 'it did not run'}"
        )
    return done.stdout.removesuffix(b"\n")


def ask_git(folder: Path, *arguments: str, given: str = "") -> str | None:
    """Returns git's output, or None if git is missing, fails or hangs. It never fetches from a remote."""
    try:
        answer = git(folder, arguments, os.environ | {"GIT_NO_LAZY_FETCH": "1"}, _QUESTION_TIMEOUT_S, given)
    except GitError:
        return None
    return answer.decode("utf-8", "replace")
