"""What a capture of a server was asked to do."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

KEY_VARIABLE = "TRACEPIPE_API_KEY"
DEFAULT_WAIT_S = 60


class ServerOptions(Struct, frozen=True):
    """The window lasts `seconds`, or as long as `command` runs. `url` may hold a password: never show it."""

    url: str
    profile_dir: Path
    command: tuple[str, ...]
    seconds: float | None
    ranks: int | None
    wait_s: float
    python: str | None
    repeat: int
    stacks: bool
    repos: tuple[Path, ...]
    output_dir: Path | None
    parse_timeout_s: float
