"""A fresh folder for each repeat, at a path that the vendor's tools accept."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import TracepipeError

# What old torch_npu wheels and msprof both take, with room for the names that they add below it.
_ACCEPTED = re.compile(r"[A-Za-z0-9./_~ \u4e00-\u9fa5-]{1,700}")


class RawFolder(Struct, frozen=True):
    """The profiler writes in `work`. That is `home`, unless the vendor's tools would refuse its path."""

    home: Path
    work: Path

    @classmethod
    def create(cls, parent: Path, label: str, ascend: bool) -> RawFolder:
        name = re.sub(r"[^A-Za-z0-9\u4e00-\u9fa5]+", "-", label)[:40].strip("-")
        try:
            parent.mkdir(parents=True, exist_ok=True)
            home = _fresh(parent.resolve(), f"{time.strftime('%Y%m%d-%H%M%S')}-{name}")
        except OSError as error:
            raise TracepipeError(
                f"{parent}: cannot keep raw output here: {error.strerror}. Name a folder with --output-dir."
            ) from None
        if accepted(home) or not ascend:
            return cls(home, home)
        home.rmdir()
        scratch = Path(tempfile.gettempdir()).resolve()
        if not accepted(scratch):
            raise TracepipeError(
                f"{parent}: Ascend's profilers take only letters, digits, Chinese, spaces and ./_-~ in a "
                "path. Name such a folder with --output-dir."
            )
        return cls(home, Path(tempfile.mkdtemp(prefix="tracepipe-", dir=scratch)))

    def bring_home(self) -> None:
        if self.work != self.home:
            shutil.move(self.work, self.home)


def default_parent(store_root: Path | None) -> Path:
    """The default folder for raw output: in the store, or in .tracepipe if the store is a bucket."""
    return (store_root or Path(".tracepipe")) / "raw"


def accepted(path: Path) -> bool:
    return _ACCEPTED.fullmatch(str(path)) is not None


def _fresh(parent: Path, stem: str) -> Path:
    folder = parent / f"{stem}-{os.urandom(3).hex()}"
    folder.mkdir(mode=0o750)
    return folder
