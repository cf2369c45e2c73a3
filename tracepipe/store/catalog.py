"""The store: a folder of runs. A run exists once its manifest does, and its tables never change.

tracepipe-store.json             the format version
runs/<run id>.json               manifests
data/<capture id>/*.parquet      what the profiler said
cache/                           summaries, which can be deleted
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from tracepipe.errors import InputError, StoreError
from tracepipe.records import STORE_FILE, Run, StoredFile
from tracepipe.store.files import Files, LocalFiles, crc32
from tracepipe.store.manifest import FORMAT, Manifest, checked_run, manifest_text, refuse_newer

DEFAULT_LOCATION = ".tracepipe"
_LISTINGS = 3


class Catalog:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.location = files.location
        self.local_root = Path(files.location) if isinstance(files, LocalFiles) else None
        self._marked_format: int | None = None
        if (marker := files.read(STORE_FILE)) is not None:
            self._check_format(marker)

    @classmethod
    def open(cls, location: str | os.PathLike[str] | None = None) -> Catalog:
        location = os.fspath(location or default_location())
        if "://" in location:
            from tracepipe.store.s3 import S3Files

            return cls(S3Files(location))
        return cls(LocalFiles(location))

    @property
    def is_marked(self) -> bool:
        return self._marked_format is not None

    def manifests(self) -> list[Manifest]:
        """The manifest of each run, oldest first. One that a later manifest replaces is left out."""
        for _ in range(_LISTINGS):
            names = [name for name in self.files.names("runs") if name.endswith(".json") and name[0] != "."]
            paths = [f"runs/{name}" for name in sorted(names)]
            found = list(filter(None, map(self._read_manifest, paths, self.files.fetch(paths))))
            # A manifest that vanished since the listing may have been replaced by one that the listing lacks,
            # so list again.
            if len(found) == len(names):
                break
        by_id: dict[str, Manifest] = {}
        # Of the copies of a manifest, the one under the run's own name is the one that gets updated.
        for manifest in sorted(found, key=lambda m: m.paths != (_manifest_path(m.run_id),)):
            if (first := by_id.setdefault(manifest.run_id, manifest)) is not manifest:
                by_id[first.run_id] = replace(first, paths=first.paths + manifest.paths)
        replaced = {run_id for manifest in found for run_id in manifest.replaces}
        return sorted(
            (m for m in by_id.values() if m.run_id not in replaced), key=lambda m: (m.created, m.run_id)
        )

    def runs(self) -> list[Run]:
        return [manifest.run() for manifest in self.manifests()]

    def commit(self, run: Run, earlier: Sequence[Manifest] = ()) -> None:
        """Writes the run's manifest, and deletes the `earlier` ones that it replaces."""
        text, path = manifest_text(run, earlier), _manifest_path(run.run_id)
        try:
            checked_run(text)
        except ValueError as error:
            raise InputError(
                f"A run of {run.filing.label!r} cannot be stored ({error}). Correct that, and ingest it again."
            ) from None
        self.check(run.files)
        self.mark()
        self.files.write(path, text)
        self.files.delete(*{old for manifest in earlier for old in manifest.paths} - {path})

    def add_file(self, source: Path, owner_id: str, name: str, layout: str = "") -> StoredFile:
        """Copies a file into the store. Its checksum is in its name, so two writers never put different bytes
        at one path.
        """
        self.mark()
        checksum = crc32(source)
        file = StoredFile(f"data/{owner_id}/{checksum:08x}-{name}", source.stat().st_size, checksum, layout)
        self.files.upload(source, file.path)
        return file

    def check(self, files: Sequence[StoredFile]) -> None:
        if wrong := self.files.wrong_size(files):
            raise self._damaged(wrong)

    def verified(self, files: Iterable[StoredFile]) -> dict[StoredFile, str]:
        """Local paths of stored files, each checked against its manifest."""
        files = list(files)
        paths = dict(zip(files, self.files.fetch([file.path for file in files]), strict=True))
        for file, path in paths.items():
            if not os.path.isfile(path) or crc32(path) != file.crc32:
                raise self._damaged(file)
        return paths

    def mark(self) -> None:
        """Writes the store's format version, before any other write. A store that is only read keeps its old
        version.
        """
        if self._marked_format != FORMAT:
            self.files.write(STORE_FILE, json.dumps({"format": FORMAT}).encode())
            self._marked_format = FORMAT

    def _check_format(self, marker: bytes) -> None:
        path = f"{self.location}/{STORE_FILE}"
        try:
            refuse_newer(format := json.loads(marker)["format"], path)
        except (LookupError, TypeError, ValueError):
            raise StoreError(f"{path}: damaged. Remove that file; the next ingest writes it again.") from None
        self._marked_format = format

    def _read_manifest(self, path: str, local_path: str) -> Manifest | None:
        try:
            with open(local_path, "rb", buffering=0) as file:
                return Manifest.parse(file.read(), self.location, path)
        except FileNotFoundError:
            return None
        except OSError as error:
            return replace(Manifest.parse(b"", self.location, path), unreadable=error.strerror or str(error))

    def _damaged(self, file: StoredFile) -> StoreError:
        owner = file.path.split("/")[1]
        if not (runs := [manifest.run_id for manifest in self.manifests() if owner in manifest.owners]):
            return StoreError(
                f"{self.location}/{file.path}: gone, since its run was removed or replaced while this command ran. "
                "Run the command again."
            )
        return StoreError(
            f"{self.location}/{file.path}: this stored file is missing or damaged. "
            f"Ingest the profile again, restore the file, or run `tracepipe rm {runs[0]}`."
        )


def default_location() -> str:
    named = os.environ.get("TRACEPIPE_STORE") or DEFAULT_LOCATION
    return named if "://" in named else os.path.abspath(os.path.expanduser(named))


def _manifest_path(run_id: str) -> str:
    return f"runs/{run_id}.json"
