"""What runs depend on besides their commit. If any of it changes, earlier runs cannot be reused."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

# Each file's size and time of change.
Stamps = dict[str, tuple[int, int]]
# A folder may be a data set.
_FILES_A_FOLDER = 2000
# These differ between terminals, logins or CI jobs, and are ignored. The command may read any other variable.
_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOW|WINDOWID|STY|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|(TERM|COLORTERM|TMUX|SSH|XDG_SESSION|DBUS|VSCODE|ACTIONS|CI_JOB|CI_PIPELINE)(_.*)?|RUNNER_TRACKING_ID"
    r"|GITHUB_(RUN_.*|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|TOKEN|TRIGGERING_ACTOR)"
)


def variables() -> list[tuple[str, str]]:
    return sorted(item for item in os.environ.items() if not _OF_THE_SESSION.fullmatch(item[0]))


def stamps(files: Iterable[str | Path]) -> Stamps:
    """The size and modification time of each file that exists."""
    found = {str(file): os.stat(file) for file in files if os.path.isfile(file)}
    return {file: (stat.st_size, stat.st_mtime_ns) for file, stat in found.items()}


def files_at(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        yield path
        within = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        yield from itertools.islice(within, _FILES_A_FOLDER)
