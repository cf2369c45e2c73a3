"""Finds the captures below a path, and sorts each one's files into sources and side files."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.errors import InputError
from tracepipe.readers import launch_folders, limits, text, workbooks
from tracepipe.readers.archives import unpack
from tracepipe.readers.exports import Part, one_table, separate_tables
from tracepipe.readers.formats import LAYOUTS, SOURCE_TIERS, Format
from tracepipe.readers.headers import why_no_header
from tracepipe.readers.recognize import named_format, recognize
from tracepipe.records import RUN_FILE, STORE_FILE

OUTPUT_FOLDERS = ("ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output")
_CAPTURE_NAME = re.compile(r".*_ascend_(pt|ms)|PROF_\d+(_\d{14,}.*)?", re.S)
_DEVICE_FOLDER = re.compile(r"device_\d+|host")
_DEVICE_CONTENT = ("summary", "timeline", "data", "sample.json")
_RAW_FOLDERS = ("FRAMEWORK", "logs", "mindstudio_profiler_log", "analyze")
# Each Kineto trace is a capture of its own, whatever lies beside it.
_SOURCES = tuple(format for tier in SOURCE_TIERS for format in tier if format is not Format.KINETO)

Files = Mapping[Format, tuple[Path, ...]]


class Source(Struct, frozen=True):
    format: Format
    paths: tuple[Path, ...]


class Found(Struct, frozen=True):
    """A capture that has been found but not read. `folders` are the names between the searched path and it."""

    path: Path
    sources: tuple[Source, ...] = ()
    side_files: Files = {}
    metadata_folder: Path | None = None
    folders: tuple[str, ...] = ()
    run_file: Path | None = None
    # Pairs of a scratch folder and the archive unpacked into it, innermost first, so that messages name the archive.
    aliases: tuple[tuple[str, str], ...] = ()
    failure: str | None = None
    # Files that list kernels, lie beside the sources, and may be other runs or ranks.
    unread: tuple[Path, ...] = ()

    def shown(self, message: object) -> str:
        shown = str(message)
        for scratch, archive in self.aliases:
            shown = shown.replace(scratch, archive)
        return shown


def discover(path: Path, scratch: Path) -> list[Found]:
    """Finds the captures below `path`. A run file with no capture is returned too, as a `Found` with that
    file's path.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    search = _Search(scratch)
    top = Found(path, run_file=_run_file_above(path))
    return list(map(_with_counters, search.folder(top, 0) if path.is_dir() else search.lone_file(top)))


class _Search:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._visited: set[tuple[int, int]] = set()

    def lone_file(self, at: Found) -> Iterator[Found]:
        path = at.path
        format = recognize(path) if path.is_file() else None
        if format is Format.ARCHIVE:
            yield from self._archive(at, 0)
        elif format and format.traits.preference is not None:
            paths: tuple[Path, ...] = (path,)
            if Part.of(path).slice is not None:
                siblings = [p for p in path.parent.iterdir() if p.suffix == path.suffix]
                paths = next(
                    t for t in separate_tables(siblings) if Part.of(t[0]).table == Part.of(path).table
                )
            yield replace(at, sources=(Source(format, paths),), metadata_folder=_capture_around(path.parent))
        else:
            raise InputError(_why_not_a_profile(path, format))

    def folder(self, at: Found, depth: int) -> Iterator[Found]:
        """`at.folders` ends with this folder, unless it is the searched path."""
        try:
            status = at.path.stat()
            if (status.st_dev, status.st_ino) in self._visited:
                return
            self._visited.add((status.st_dev, status.st_ino))
            if depth > limits.FOLDER_DEPTH:
                raise InputError(
                    f"{at.path}: more than {limits.FOLDER_DEPTH} folders deep. Name a folder nearer to the profile."
                )
            files, folders = _entries(at.path)
            if at.path / STORE_FILE in files:
                return
            if at.path / RUN_FILE in files:
                at = replace(at, run_file=at.path / RUN_FILE)
            found = list(self._contents(at, files, folders, depth))
        except OSError as error:
            found = [
                replace(
                    at, failure=f"{error.filename}: cannot read: {error.strerror}. Check its permissions."
                )
            ]
        except InputError as error:
            found = [replace(at, failure=str(error))]
        if not found and at.run_file == at.path / RUN_FILE:
            found = [replace(at, path=at.path / RUN_FILE)]
        yield from found

    def _contents(self, at: Found, files: list[Path], folders: list[Path], depth: int) -> Iterator[Found]:
        here = replace(at, folders=at.folders[:-1], metadata_folder=at.path)
        if launch_folders.is_operator_profile(at.path, folders):
            is_renamed = not at.path.name.startswith("OPPROF_")
            yield _operator_profile(replace(here, folders=at.folders) if is_renamed else here)
            return
        if depth == 0 and _is_device_folder(at.path):
            yield _capture(replace(here, metadata_folder=at.path.parent), [_layer({}, [at.path])])
            return
        yield from _broken_links(at)
        own = _by_format(files)
        if _is_capture(at.path, files, folders):
            nested = _nested_copies(folders)
            layers = [_layer(own, folders), *(_layer(_by_format(a), b) for a, b in map(_entries, nested))]
            around = (
                _capture_around(at.path.absolute()) if at.path.absolute().name in OUTPUT_FOLDERS else None
            )
            yield _capture(replace(here, metadata_folder=around or at.path), layers)
            folders = [f for f in folders if f not in nested and not _is_vendor_folder(f)]
        else:
            yield from _loose_files(at, own)
            for path in own.get(Format.ARCHIVE, ()):
                stem = re.sub(r"(\.tar)?\.\w+$", "", path.name)
                if at.path / stem not in folders:
                    yield from self._archive(replace(at, path=path, folders=(*at.folders, stem)), depth)
        for folder in folders:
            yield from self.folder(replace(at, path=folder, folders=(*at.folders, folder.name)), depth + 1)

    def _archive(self, at: Found, depth: int) -> Iterator[Found]:
        if len(at.aliases) >= limits.ARCHIVE_NESTING:
            yield replace(
                at, failure=f"{at.path}: archives are nested too deeply. Unpack the outer one yourself."
            )
            return
        into = self._scratch / os.urandom(8).hex()
        try:
            top = unpack(at.path, into)
        except InputError as error:
            yield replace(at, failure=str(error))
            return
        yield from self.folder(
            replace(at, path=top, aliases=((str(into), str(at.path)), *at.aliases)), depth + 1
        )


def _operator_profile(at: Found) -> Found:
    """All that one call of `msprof op` wrote is one capture."""
    files = launch_folders.below(at.path)
    kernels = launch_folders.tables(files, launch_folders.BASIC_INFO)
    if not kernels and next(at.path.rglob("simulator"), None):
        cause = "it holds the simulator's output, which is not read. Run msprof op on an NPU, without `simulator`."
        return replace(at, failure=f"{at.path}: {cause}")
    counters = launch_folders.tables(files, *launch_folders.PER_CORE)
    return replace(
        at,
        sources=(Source(Format.OP_BASIC_INFO, kernels),) if kernels else (),
        side_files={Format.CORE_COUNTERS: counters} if counters else {},
    )


def _with_counters(at: Found) -> Found:
    """Attaches the per-core counter files beside an OpBasicInfo file that was copied out of the vendor's folders."""
    if (
        not at.sources
        or at.sources[0].format is not Format.OP_BASIC_INFO
        or Format.CORE_COUNTERS in at.side_files
    ):
        return at
    counters = launch_folders.per_core_beside(at.sources[0].paths[0])
    return replace(at, side_files={**at.side_files, Format.CORE_COUNTERS: counters}) if counters else at


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Regular files and folders. Links come last, so that a folder is filed under its own name."""
    with os.scandir(folder) as scan:
        entries = sorted(
            (e for e in scan if not e.name.startswith(".")), key=lambda e: (e.is_symlink(), e.name)
        )
    paths = [folder / entry.name for entry in entries]
    return [p for p in paths if os.path.isfile(p)], [p for p in paths if os.path.isdir(p)]


def _is_device_folder(folder: Path) -> bool:
    return bool(_DEVICE_FOLDER.fullmatch(folder.name)) and any((folder / n).exists() for n in _DEVICE_CONTENT)


def _is_vendor_folder(folder: Path) -> bool:
    return folder.name in (*OUTPUT_FOLDERS, *_RAW_FOLDERS) or bool(_DEVICE_FOLDER.fullmatch(folder.name))


def _is_capture(path: Path, files: list[Path], folders: list[Path]) -> bool:
    named = path.absolute().name
    if named in OUTPUT_FOLDERS or any(
        f.name in (*OUTPUT_FOLDERS, "FRAMEWORK") or _is_device_folder(f) for f in folders
    ):
        return True
    # A name, or a stray profiler_info.json, does not make one capture of a folder that holds several.
    inner = [f for f in folders if _CAPTURE_NAME.fullmatch(f.name)]
    if len(inner) > 1 or any(not f.name.startswith("PROF_") or named.startswith("PROF_") for f in inner):
        return False
    infos = [f for f in files if f.name.startswith("profiler_info") and f.suffix == ".json"]
    return len(infos) == 1 or bool(_CAPTURE_NAME.fullmatch(named))


def _nested_copies(folders: list[Path]) -> list[Path]:
    """The msprof folders that torch_npu keeps inside its own for the same run. One inside msprof's is another run."""
    is_msprof = any(f.name == "mindstudio_profiler_output" or _is_device_folder(f) for f in folders)
    return [] if is_msprof else [f for f in folders if f.name.startswith("PROF_")]


def _broken_links(at: Found) -> Iterator[Found]:
    with os.scandir(at.path) as scan:
        links = sorted(at.path / entry.name for entry in scan if entry.is_symlink())
    for link in links:
        if not os.path.exists(link) and (_CAPTURE_NAME.fullmatch(link.name) or named_format(link)):
            yield replace(at, path=link, failure=f"{link}: a link that leads nowhere. Mend it or remove it.")


def _by_format(files: Iterable[Path]) -> Files:
    found: dict[Format, list[Path]] = defaultdict(list)
    for path in files:
        if format := recognize(path):
            found[format].append(path)
    return {format: _without_saved_copies(paths) for format, paths in found.items()}


def _without_saved_copies(paths: list[Path]) -> tuple[Path, ...]:
    """Drops x.xlsx where x.csv exists. It is the same table, and with its starts rounded would look like a repeat."""
    originals = {path.with_suffix("") for path in paths if path.suffix.lower() == ".csv"}
    return tuple(p for p in paths if p.suffix.lower() != ".xlsx" or p.with_suffix("") not in originals)


def _layer(own: Files, folders: list[Path]) -> Files:
    """The files that one profiler wrote."""
    outputs = [f for f in folders if f.name in OUTPUT_FOLDERS]
    outputs += [
        f / n for f in folders if _is_device_folder(f) for n in ("summary", "timeline") if (f / n).is_dir()
    ]
    inner = _by_format(path for folder in outputs for path in _entries(folder)[0])
    return {**own, **inner}


def _capture(at: Found, files: Sequence[Files]) -> Found:
    """Chooses a capture's sources and side files. `files` has torch_npu's first, then those of nested msprof
    folders.
    """
    layers = [
        {f: one_table(paths, [p for p in paths if named_format(p) is f]) for f, paths in layer.items()}
        for layer in files
    ]
    sources = [Source(f, layer[f]) for tier in SOURCE_TIERS for layer in layers for f in tier if f in layer]
    side_files = {format: paths for layer in reversed(layers) for format, paths in layer.items()}
    unread = []
    if sources:
        best = sources[0]
        holders = [layer[best.format] for layer in files if best.format in layer]
        # Other files with the vendor's names are earlier exports. But further nested folders are other processes.
        unread = [p for p in holders[0] if p not in best.paths and not Part.of(p).is_vendors]
        if best.format not in files[0]:
            unread += [paths[0] for paths in holders[1:]]
    return replace(at, sources=tuple(sources), side_files=side_files, unread=(*at.unread, *unread))


def _loose_files(at: Found, files: Files) -> Iterator[Found]:
    """Profiles copied out of their folders. Side files are used only where there is one table they can belong to."""
    for path in files.get(Format.KINETO, ()):
        yield replace(at, path=path, sources=(Source(Format.KINETO, (path,)),))
    for path in files.get(Format.WORKBOOK, ()):
        if damage := workbooks.damage(path):
            yield replace(at, path=path, failure=damage)
    best = next((format for format in _SOURCES if format in files), None)
    if best is None:
        return
    tables = separate_tables(files[best])
    # Other formats are taken for the same runs again, unless there are more of them, or names say otherwise.
    stems = {Part.of(paths[0]).table for paths in tables}
    others = [(f, separate_tables(files[f])) for f in _SOURCES if f in files and f is not best]
    unread = tuple(
        path
        for format, found in others
        for path, *_ in found
        if len(found) > len(tables) or (named_format(path) is not format and Part.of(path).table not in stems)
    )
    unread += tuple(sorted(set(files[best]).difference(*tables)))
    if len(tables) == 1:
        layer: Files = {
            f: paths
            for f, paths in files.items()
            if f is not Format.KINETO and (f is best or paths[0] not in unread)
        }
        yield _capture(replace(at, path=tables[0][0], unread=unread), [layer])
        return
    for paths in tables:
        yield replace(at, path=paths[0], sources=(Source(best, paths),), unread=unread)


def _capture_around(folder: Path) -> Path | None:
    folder = Path(os.path.abspath(folder))
    if folder.name in OUTPUT_FOLDERS:
        return folder.parent
    return folder if _CAPTURE_NAME.fullmatch(folder.name) else None


def _run_file_above(path: Path) -> Path | None:
    """Finds the run file in the folders above, so that part of a capture keeps its provenance and any failure mark."""
    nearest = Path(os.path.abspath(path)).parents[:3]
    return next((folder / RUN_FILE for folder in nearest if os.path.isfile(folder / RUN_FILE)), None)


def _why_not_a_profile(path: Path, format: Format | None) -> str:
    if format is not None and format is not Format.WORKBOOK:
        return f"{path}: a {format.value} file, which lists no kernels. Ingest the folder that holds it."
    if not path.is_file():
        return f"{path}: not a regular file. Save the profile to a file first."
    if not os.access(path, os.R_OK):
        return f"{path}: cannot read: permission denied. Check its permissions."
    if format is None and not text.head(path):
        return f"{path}: the file is empty, so nothing was measured. Capture again."
    return why_no_header(path, [LAYOUTS[source] for source in _SOURCES if source in LAYOUTS]) or (
        f"{path}: not a profile. A table needs the columns Name, Start Time(us) and Duration(us), as in "
        "kernel_details.csv, or those of op_summary or op_statistic. Timelines and SQLite exports are read too."
    )
