"""The budget's parts and causes in words, for the gate's messages and for every page."""

from __future__ import annotations

from tracepipe.analysis.compare.comparison import LateRank, StepDetail, StepPart, StepTime
from tracepipe.phrases import duration, phrase

PART_NAMES = {
    "compute": phrase("Compute"),
    "communication": phrase("Communication"),
    "copy": phrase("Copies"),
    "idle": phrase("Idle"),
    "remainder": phrase("On other ranks"),
}
CAUSES = {
    "data_loader": phrase("the data loader"),
    "jit_compile": phrase("compiling"),
    "gc": phrase("garbage collection"),
    "sync": phrase("a synchronisation"),
    "allocation": phrase("allocating memory"),
    "call": phrase("other host calls"),
    "python": phrase("code between operators"),
    "queued": phrase("launched kernels waiting to start"),
    "unknown": phrase("cause not recorded"),
    "other": phrase("the rest"),
}


def cause_name(cause: str, name: str | None) -> str:
    if name is None or cause in ("data_loader", "gc"):
        return CAUSES[cause]
    return _as_it_is(name) if cause == "call" else phrase("{cause} ({name})", cause=CAUSES[cause], name=name)


def _as_it_is(name: str) -> str:
    """Wraps a name so that it is not translated, as an operator called Maximum would be."""
    return phrase("{name}", name=name)


def detail_name(detail: StepDetail) -> str:
    if detail.kind == "waiting":
        return phrase("{name}, waiting", name=detail.name)
    if detail.kind == "transfer":
        return phrase("{name}, transfer", name=detail.name)
    return cause_name(detail.kind, detail.name) if detail.kind in CAUSES else _as_it_is(str(detail.name))


def _by(delta_us: float) -> str:
    time = duration(abs(delta_us))
    return phrase("{time} more", time=time) if delta_us > 0 else phrase("{time} less", time=time)


def main_cause(step: StepTime) -> str:
    """Returns the main cause as a clause, such as `hcom_allReduce_ waits 1.19 s more`.

    It names an operator or a host call only if that accounts for most of the change in its part.
    """
    part = max((p for p in step.parts if p.part != "remainder"), key=lambda p: p.delta_us * step.change)
    detail = next(
        (d for d in part.details[:1] if d.kind != "other" and d.delta_us / (part.delta_us or 1) > 0.5), None
    )
    if not (late := step.late):
        return _clause(step, part, detail)
    if part.part == "idle" and not step.graph_change and not (detail and detail.kind == "queued"):
        cause = _late_host(late, part, detail)
    else:
        cause = phrase("on rank {rank}, {cause}", rank=late.rank, cause=_clause(step, part, detail))
    return phrase("{cause}, and the other ranks wait for it in {op_type}", cause=cause, op_type=late.op_type)


def _late_host(late: LateRank, idle: StepPart, detail: StepDetail | None) -> str:
    facts = {"rank": late.rank, "time": duration(idle.delta_us)}
    if late.is_one_gap:
        clause = phrase("rank {rank}'s host is {time} late once a step", **facts)
    else:
        clause = phrase("rank {rank}'s host is {time} late", **facts)
    if detail and detail.kind != "unknown":
        return phrase("{cause} ({name})", cause=clause, name=detail_name(detail))
    return clause


def _clause(step: StepTime, part: StepPart, detail: StepDetail | None) -> str:
    by = _by((detail or part).delta_us)
    if part.part == "idle":
        if step.graph_change and (not detail or detail.kind in ("call", "python", "unknown", "queued")):
            return phrase(
                "{clause}, so the device idles {by}", clause=step.graph_change, by=_by(part.delta_us)
            )
        if detail and detail.kind != "unknown":
            return phrase("there is {by} idle time from {cause}", by=by, cause=detail_name(detail))
        return phrase("there is {by} idle time", by=by)
    if detail and detail.kind == "waiting":
        return phrase("{name} waits {by}", name=detail.name, by=by)
    if detail:
        return phrase("{name} takes {by}", name=detail.name, by=by)
    if part.part == "communication":
        return phrase("communication takes {by}", by=by)
    return phrase("copies take {by}", by=by) if part.part == "copy" else phrase("kernels take {by}", by=by)
