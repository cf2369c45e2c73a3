"""Reads one capture: the first of its sources that has kernels, then its side files."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Input, Problem
from tracepipe.readers import limits, workbooks
from tracepipe.readers.damage import Damage, NoKernels, UnknownLayout
from tracepipe.readers.discovery import OUTPUT_FOLDERS, Files, Found, Source
from tracepipe.readers.formats import Format
from tracepipe.readers.metadata import Facts, rank_in_name
from tracepipe.readers.sink import Extent, Sink

_EMPTY_TRACE_BYTES = 4


class ReadOptions(Struct, frozen=True):
    lenient: bool = False
    # Reading a timeline for the launching operators takes far longer than reading the kernel table beside it.
    launches: bool = True
    threads: int | None = None


def read_capture(found: Found, sink: Sink, facts: Facts, options: ReadOptions) -> Source:
    """Fills `sink` and `facts`, and returns the source that was read. For a rank with no kernels, that is
    step times.
    """
    reasons: list[str] = []
    advice = NoKernels.advice
    for source in found.sources:
        damage = Damage(options.lenient)
        problems_before = len(facts.problems)
        try:
            lacks_cores = _read_source(source, found.side_files, sink, facts, damage, options)
        except NoKernels as error:
            reasons.append(str(error))
            if isinstance(error, UnknownLayout):
                advice = error.advice
            sink.layouts, sink.extent = {}, Extent()
            del facts.problems[problems_before:]
            continue
        _check_extent(sink.extent, source.paths[0])
        facts.problems += [*damage.problems(), *_choice_problems(found, source, reasons)]
        side_files = {f: paths for f, paths in found.side_files.items() if f is not source.format}
        _read_side_files(side_files, source, sink, facts, options, lacks_cores)
        return source
    if not found.sources and (step_times := _read_step_times(found, sink, facts, options)):
        return step_times
    damaged = next(filter(None, map(workbooks.damage, found.side_files.get(Format.WORKBOOK, ()))), None)
    raise InputError(damaged or _why_no_kernels(found, reasons, advice))


def _read_step_times(found: Found, sink: Sink, facts: Facts, options: ReadOptions) -> Source | None:
    """Reads the step times of a rank that has no kernel table."""
    from tracepipe.readers.side_files import reach_of_collectives

    files = found.side_files
    paths = files.get(Format.STEP_TRACE) or files.get(Format.ANALYSIS_DATABASE)
    if not paths or (facts.rank is None and rank_in_name(Path(found.shown(found.path))) is None):
        return None
    source = Source(Format.STEP_TRACE, paths)
    _read_side_files(files, source, sink, facts, options, lacks_cores=False)
    sink.extent.start_ns, sink.extent.end_ns = reach_of_collectives(sink)
    return source if "vendor_steps" in sink.layouts else None


def _check_extent(extent: Extent, path: Path) -> None:
    if absurd := [device for device in extent.devices if not -1 <= device <= limits.DEVICE_ID]:
        raise InputError(f"{path}: {min(absurd)} is not a device number. Export the profile again.")
    if extent.total_ns > limits.TOTAL_US * 1000:
        raise InputError(f"{path}: its durations add up to years. Export the profile again.")


def _choice_problems(found: Found, source: Source, reasons: list[str]) -> Iterator[Problem]:
    file = source.paths[0].name
    if reasons:
        message = phrase("{file} was read instead, because {reasons}.", file=file, reasons="; ".join(reasons))
        yield Input.OTHER_SOURCE.problem(message)
    if found.unread:
        message = phrase(
            "Beside {file}, these were not read: {others}. If they are other runs or ranks, ingest each by its path.",
            file=file,
            others=listing(path.name for path in found.unread),
        )
        yield Input.UNREAD_PROFILES.problem(message)


def _read_source(
    source: Source, side_files: Files, sink: Sink, facts: Facts, damage: Damage, options: ReadOptions
) -> bool:
    """Returns whether task_time could add cores."""
    if source.format in (Format.DATABASE, Format.TIMELINE, Format.KINETO):
        _read_events(source, sink, facts, damage, options, as_source=True)
        return False
    from tracepipe.readers.tables import KernelTables, intact_launches

    paths = intact_launches(source.paths, facts) if source.format is Format.OP_BASIC_INFO else source.paths
    tables = KernelTables(source.format, paths, damage)
    tables.write(sink, facts)
    if source.format is Format.OP_BASIC_INFO:
        from tracepipe.readers.core_counters import write_core_counters

        write_core_counters(tables.task_rows, side_files.get(Format.CORE_COUNTERS, ()), sink, facts)
    return tables.lacks_cores


def _read_events(
    source: Source, sink: Sink, facts: Facts, damage: Damage, options: ReadOptions, *, as_source: bool
) -> None:
    if source.format is Format.DATABASE:
        from tracepipe.readers.database import read_database

        read_database(source.paths[-1], sink, facts, damage, as_source=as_source, threads=options.threads)
    else:
        from tracepipe.readers.timeline import read_timeline

        read_timeline(source.paths, sink, facts, damage, as_source=as_source, threads=options.threads)


def _read_side_files(
    side_files: Files, source: Source, sink: Sink, facts: Facts, options: ReadOptions, lacks_cores: bool
) -> None:
    if not side_files and not facts.parallel_groups:
        return
    from tracepipe.readers.side_files import read_side_files, write_parallel_groups

    read_side_files(side_files, sink, facts, lacks_cores=lacks_cores)
    if source.format is Format.KERNELS and options.launches:
        for trace in _traces(side_files):
            with facts.side_file(trace.paths[0]):
                if trace.paths[0].stat().st_size < _EMPTY_TRACE_BYTES:
                    raise InputError("it is empty")
                _read_events(trace, sink, facts, Damage(), options, as_source=False)
            if sink.layouts.keys() & {"host_events", "launches"}:
                break
    write_parallel_groups(sink, facts)


def _traces(side_files: Files) -> list[Source]:
    """The traces, best first. msprof's own exports lack the framework's events, and a database is quicker to read."""
    traces = [Source(f, side_files[f]) for f in (Format.DATABASE, Format.TIMELINE) if f in side_files]
    return sorted(traces, key=lambda trace: trace.paths[0].name.startswith("msprof"))


def _why_no_kernels(found: Found, reasons: list[str], advice: str) -> str:
    path = found.path
    if not path.is_dir():
        return f"{path}: no kernels: {'; '.join(reasons)}. {advice}"
    outputs = [path / name for name in OUTPUT_FOLDERS if (path / name).is_dir()]
    if not outputs and not found.sources:
        where = path.absolute()
        if (path / "FRAMEWORK").is_dir() or any(path.glob("PROF_*")):
            return (
                f"{path}: captured, not parsed. On a machine with CANN, run this in Python and ingest again:\n"
                f"  from torch_npu.profiler.profiler import analyse; analyse({str(where)!r})\n"
                "(torch_npu.profiler.profiler.analyse does not work in a daemon process.)"
            )
        if (path / "host").is_dir() or any(path.glob("device_*")):
            export = shlex.join(["msprof", "--export=on", f"--output={where}"])
            return f"{path}: captured, not parsed. Run this and ingest again:\n  {export}"
    files = sorted(file.name for folder in outputs or [path] for file in folder.iterdir())
    because = f" ({'; '.join(reasons)})" if reasons else ""
    return f"{path}: parsed, but no kernels{because}. Files found: {listing(files, 12) or 'none'}. {advice}"
