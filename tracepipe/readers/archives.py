"""Unpacks a zip or tar archive into a scratch folder: regular files only, and nothing outside it."""

from __future__ import annotations

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from tracepipe.charsets import decode
from tracepipe.errors import InputError
from tracepipe.readers import limits, text

_UTF8_NAME = 0x800
_Member = tuple[str, int, IO[bytes] | None]


def unpack(archive: Path, into: Path) -> Path:
    """Returns the folder that was archived: the single one at the top, if there is one."""
    into.mkdir(parents=True)
    room = limits.expanded_bytes(archive.stat().st_size)
    try:
        members = (
            _zip_members(archive)
            if zipfile.is_zipfile(archive) and not _is_tar(archive)
            else _tar_members(archive)
        )
        for count, (name, size, content) in enumerate(members, 1):
            room -= size
            _check_limits(archive, count, room)
            member = PurePosixPath(name.replace("\\", "/"))
            if member.is_absolute() or ".." in member.parts:
                raise InputError(
                    f"{archive}: the member {name!r} points outside the archive. Pack it again with relative paths."
                )
            if content and member.parts and member.parts[0] != "__MACOSX":
                (into / member).parent.mkdir(parents=True, exist_ok=True)
                with content, (into / member).open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        ValueError,
        RuntimeError,
    ) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{archive}: cannot unpack ({cause}). Copy it again, or unpack it yourself."
        ) from None
    top = list(into.iterdir())
    return top[0] if len(top) == 1 and top[0].is_dir() else into


def _check_limits(archive: Path, members: int, room: int) -> None:
    advice = "which is the limit. Unpack it yourself if you trust it."
    if members > limits.ARCHIVE_MEMBERS:
        raise InputError(f"{archive}: holds more than {limits.ARCHIVE_MEMBERS:,} files and folders, {advice}")
    if room < 0:
        raise InputError(f"{archive}: expands more than {limits.EXPANSION} times, {advice}")


def _is_tar(archive: Path) -> bool:
    return text.raw_head(archive)[257:262] == b"ustar"


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        # A zip lists its members, so one past a limit is refused before any is written.
        size = sum(info.file_size for info in zipped.infolist())
        _check_limits(archive, len(zipped.infolist()), limits.expanded_bytes(archive.stat().st_size) - size)
        for info in zipped.infolist():
            # Chinese Windows writes names in GBK and does not say so.
            name = info.filename if info.flag_bits & _UTF8_NAME else decode(info.filename.encode("cp437"))
            is_file = not name.endswith(("/", "\\")) and not stat.S_ISLNK(info.external_attr >> 16)
            yield name, info.file_size, zipped.open(info) if is_file else None


def _tar_members(archive: Path) -> Iterator[_Member]:
    files: dict[str, tarfile.TarInfo] = {}
    with tarfile.open(archive) as tar:
        for info in tar:
            name = decode(info.name.encode(errors="surrogateescape"))
            # tar stores a file's second hard link as a reference to its first.
            held = files.get(info.linkname) if info.islnk() else info if info.isfile() else None
            if held:
                files[info.name] = held
            yield name, (held or info).size, tar.extractfile(held) if held else None
        # tarfile takes a cut or a damaged header for the end. A whole archive ends in zeros, and in a checksum.
        assert tar.fileobj
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short or damaged")
        room = limits.expanded_bytes(0)
        while room > 0 and tar.fileobj.read(limits.MIB):
            room -= limits.MIB
