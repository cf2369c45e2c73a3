"""What a run's page opens with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.run.description import RunDescription
from tracepipe.render import common, sentences
from tracepipe.render.document import (
    Block,
    Cell,
    Note,
    Notes,
    Tile,
    Tiles,
    cells,
)
from tracepipe.render.figures import count, duration, share, shorten
from tracepipe.render.language import Translator
from tracepipe.render.run import inside, step


def title(run: RunDescription) -> str:
    commit = (run.commit or "")[:12]
    if run.label and run.label.startswith(commit):
        commit = ""
    return " / ".join(filter(None, (run.label, commit, run.backend, run.case)))


def summed(runs: Sequence[RunDescription], _: Translator) -> str:
    """Returns the heading for summed durations: "Kernel time", or "Host time" for a run on a CPU."""
    on_host = {"CPU" in run.cores for run in runs if run.cores}
    if len(on_host) > 1:
        return _("Kernel or host time")
    return _("Host time") if True in on_host else _("Kernel time")


def scope(run: RunDescription, _: Translator) -> list[Block]:
    """Returns a note that the table holds totals, since the figures above it are per step."""
    return [cells.small(_("Totals {within}.", within=_within(run, _)))] if _is_summed(run) else []


def _is_summed(run: RunDescription) -> bool:
    return len(run.by_rank) > 1 or (run.units or 0) > 1


def _within(run: RunDescription, _: Translator) -> str:
    within = _("in {count} step(s)", count=count(run.steps)) if run.steps else _("in the whole run")
    if len(run.by_rank) > 1:
        return _("{within}, summed over {count} ranks", within=within, count=count(len(run.by_rank)))
    return within


def is_npu(run: RunDescription) -> bool:
    return bool(run.cores) and not run.cores.keys() & {"CPU", "GPU"}


def ai_cpu_count(run: RunDescription) -> Cell:
    if "AI_CPU" in run.cores:
        return cells.count(run.cores["AI_CPU"].count).but(tone="bad")
    return cells.figure(None, "?") if run.ai_cpu_unknown else cells.count(0 if is_npu(run) else None)


def headline(run: RunDescription, _: Translator) -> str:
    if not run.operators:
        return _("This run has no kernels to show.")
    if run.inside and all(kernel.record.is_alone for kernel in run.inside) and not run.step_us:
        return inside.headline(run.inside, _)
    if top := run.looped:
        return _(
            "One operator in a loop: {operator} takes {time} a call, over {calls} calls.",
            operator=shorten(top.op_type, 48),
            time=duration(top.time_us / top.count),
            calls=count(top.count),
        )
    pace = run.step_kinds[0].pace if run.step_kinds else None
    if run.step_us and pace and pace.request_wait_us:
        facts = {"sentence": step.sentence(run, _), "time": duration(pace.mean_us)}
        return _("{sentence} Without waiting for requests, a step takes {time}.", **facts)
    if run.step_us:
        return step.sentence(run, _)
    return _(
        "{time} of {what}; {operator} takes {share} of it.",
        time=duration(run.kernel_time_us),
        what=sentences.metric_name("kernel", _, on_host="CPU" in run.cores),
        operator=shorten(run.operators[0].op_type, 48),
        share=share(run.operators[0].share),
    )


def tiles(run: RunDescription, _: Translator) -> Tiles:
    return Tiles(list(_tiles(run, _)) if run.cores else [])


def _tiles(run: RunDescription, _: Translator) -> Iterator[Tile]:
    yield from step.tiles(run, _)
    within = _within(run, _)
    yield Tile(summed([run], _), duration(run.kernel_time_us), within)
    yield Tile(_("Kernels"), count(run.kernel_count), within)
    if is_npu(run):
        on_ai_cpu = run.cores.get("AI_CPU")
        spent = _("{time} {within}", time=duration(on_ai_cpu.time_us), within=within) if on_ai_cpu else ""
        yield Tile(_("On AI_CPU"), ai_cpu_count(run), spent, ai_cpu_count(run).tone)


def errors(run: RunDescription, _: Translator) -> Iterator[Block]:
    yield common.errors(run.problems, _)


def caveats(run: RunDescription, _: Translator) -> Iterator[Block]:
    yield common.caveats(run.problems, _)


def expectation(run: RunDescription, _: Translator) -> Iterator[Block]:
    if run.expectation:
        badge = cells.badge("good" if run.expectation.met else "bad", "--expect")
        yield Notes([Note(sentences.expectation_line(run.expectation, _), badge)])
