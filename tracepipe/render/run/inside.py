"""Inside a kernel: cores against pipes, and the bytes that it moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.figures.pipes import PIPE_NAMES, PIPES
from tracepipe.analysis.inside.kernel import Kernel, core_name, limit_of, pipes_of
from tracepipe.analysis.run.description import RunDescription
from tracepipe.digest.insides import CoreWork
from tracepipe.render.document import Block, Chart, Section, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count, duration, memory, shorten
from tracepipe.render.language import Translator

_MOST_DRAWN, _MOST_ROWS = 6, 6


def headline(kernels: Sequence[Kernel], _: Translator) -> str:
    first = kernels[0]
    facts = {"name": shorten(first.name, 48), "time": duration(first.time_us), "limit": _(limit_of(first))}
    if kernels[1:]:
        return _(
            "{name}, the costliest of {count} kernels, takes {time}. {limit}", count=len(kernels), **facts
        )
    return _("{name} takes {time}. {limit}", **facts)


def of_lone_kernels(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not (kernels := [kernel for kernel in run.inside if kernel.record.is_alone]):
        return
    blocks: list[Block] = [_overview(kernels, _)] if kernels[1:] else []
    for kernel in kernels[:_MOST_DRAWN]:
        own = [_facts(kernel, _), *_cores(kernel, _), *_bytes(kernel, _)]
        blocks += [Section(kernel.name, own, weight="aside")] if kernels[1:] else own
    yield Section(_("Inside the kernel"), blocks, queries=["run/insides"], anchor="inside")


def of_a_model(run: RunDescription, _: Translator) -> Iterator[Block]:
    if kernels := [kernel for kernel in run.inside if not kernel.record.is_alone]:
        lead = _("Each pipe's share of the time of the mean core, in the kernels that take most time.")
        has_bytes = any(kernel.moved_bytes for kernel in kernels)
        yield Section(
            _("Inside the kernels"),
            [_overview(kernels, _)],
            lead,
            ["run/insides"],
            weight="main" if has_bytes else "detail",
        )


def _overview(kernels: Sequence[Kernel], _: Translator) -> Table:
    pipes = [pipe for pipe in PIPES if any(kernel.pipes.get(pipe) for kernel in kernels)]
    rows: list[list[Content]] = [
        [
            kernel.name,
            kernel.input_shapes,
            cells.time(kernel.time_us),
            cells.count(kernel.blocks),
            *(
                cells.share(kernel.pipes[p] / kernel.core_us if kernel.pipes and kernel.core_us else None)
                for p in pipes
            ),
            cells.memory(kernel.moved_bytes),
            cells.memory(kernel.least_bytes),
        ]
        for kernel in kernels
    ]
    header = [
        _("Kernel"),
        _("Input shapes"),
        _("A launch"),
        _("Block count"),
        *(_(PIPE_NAMES[p]) for p in pipes),
    ]
    return Table([*header, _("Bytes moved"), _("Bytes needed")], rows)


def _facts(kernel: Kernel, _: Translator) -> str:
    record, said = kernel.record, []
    if kernel.blocks:
        said.append(_("It runs on {count} block(s).", count=kernel.blocks))
    if record.mhz and record.rated_mhz:
        said.append(
            _("The clock is {mhz:,.0f} MHz of a rated {rated:,.0f}.", mhz=record.mhz, rated=record.rated_mhz)
        )
    if idle := len(record.cores) - len(kernel.cores):
        said.append(_("{count} idle core(s) are left out.", count=idle))
    return " ".join(said)


def _cores(kernel: Kernel, _: Translator) -> Iterator[Block]:
    if not (cores := [core for core in kernel.cores if core.pipes]):
        return
    pipes = [pipe for pipe in PIPES if any(pipes_of(core)[pipe] for core in cores)]
    names = [_(PIPE_NAMES[pipe]) for pipe in pipes]

    def row(core: CoreWork) -> list[Content]:
        shares = (cells.share(pipes_of(core)[pipe] / core.time_us) for pipe in pipes)
        return [_(core_name(core)), cells.time(core.time_us), *shares]

    by_time = sorted(cores, key=lambda core: -core.time_us)
    shown = by_time if len(cores) <= _MOST_ROWS else by_time[: _MOST_ROWS // 2] + by_time[-_MOST_ROWS // 2 :]
    yield Chart(
        "cores",
        Table([_("Block/core"), _("Time"), *names], [row(core) for core in shown]),
        columns=[_("Core time"), *names],
        limiting=pipes.index(kernel.pipe) + 1 if kernel.pipe in pipes else None,
        rows=[
            (_(core_name(core)), [core.time_us, *(pipes_of(core)[pipe] for pipe in pipes)]) for core in cores
        ],
        longest_us=by_time[0].time_us,
        say=duration,
    )
    if len(shown) < len(cores):
        yield cells.small(
            _("The table has the slowest and the quickest of {count} cores.", count=count(len(cores)))
        )


def _bytes(kernel: Kernel, _: Translator) -> Iterator[str]:
    moved, least = kernel.moved_bytes, kernel.least_bytes
    if moved and least:
        facts = {"moved": memory(moved), "least": memory(least), "ratio": moved / least}
        yield _("It moves {moved}, {ratio:.1f} times the {least} that its shapes need.", **facts)
    elif moved:
        yield _(
            "It moves {moved}. msprof op records no shapes, so compare that with its inputs and outputs "
            "yourself.",
            moved=memory(moved),
        )
    elif kernel.cores:
        yield _("The bytes that it moves are not known: Memory.csv is missing.")
