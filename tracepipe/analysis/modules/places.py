"""The places in the model that kernels were launched from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from tracepipe.digest.model import Cost, Digest, Frame
from tracepipe.phrases import phrase
from tracepipe.problems import Problem, Timing
from tracepipe.records import Run

NO_FRAME, NO_OPERATOR = "(no host frame)", "(no operator)"


class KernelTime(Struct, frozen=True):
    op_type: str
    time_us: float
    launches: float


class Site(Struct, frozen=True):
    phase: str | None
    frames: tuple[Frame, ...]
    kernels: tuple[KernelTime, ...]

    @property
    def time_us(self) -> float:
        return sum(kernel.time_us for kernel in self.kernels)


def sites_of(
    costs: Iterable[tuple[Digest, Cost, float]], aliases: Mapping[str, str] | None = None
) -> list[Site]:
    """Returns kernel time by launching site, as the weighted sum of some runs' steps.

    It is empty if no kernel has a known site. Otherwise the kernels without one form a site with no phase.
    """
    costs = list(costs)
    places = {place.site: place for digest, _, _ in costs for place in digest.places}
    sums: dict[int | None, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0.0, 0.0]))
    for digest, cost, weight in costs if places else ():
        types = {kernel.signature: kernel.op_type for kernel in digest.signatures}
        for spent in cost.sites or cost.kernels:
            us_and_calls = sums[spent.site][types[spent.signature]]
            us_and_calls[0] += spent.us * weight
            us_and_calls[1] += spent.calls * weight
    sites = []
    for site, by_type in sums.items():
        phase, frames = (None, ()) if site is None else (places[site].phase, places[site].frames)
        if frames and (alias := (aliases or {}).get(frames[-1].step.removeprefix("/"))):
            frames = (*frames[:-1], Frame("operator", f"/{alias}"))
        sites.append(Site(phase, frames, tuple(KernelTime(name, *by_type[name]) for name in sorted(by_type))))
    return sites if any(site.frames for site in sites) else []


def only_a_part(pattern: str) -> Problem:
    message = phrase(
        "Only the kernels launched under {pattern} are counted (--module). A part of the model has no step time, "
        "so idle time and communication are not looked at.",
        pattern=pattern,
    )
    return Timing.PART_OF_THE_MODEL.problem(message)


def why_no_places(runs: Sequence[Run]) -> str:
    if any("host_events" in capture.tables for run in runs for capture in run.captures):
        return phrase(
            "The profile has no framework operators, so its kernels cannot be put under modules. Record them with "
            "`tracepipe capture --profiler torch_npu`, or give the profiler ProfilerActivity.CPU and with_modules=True."
        )
    return phrase(
        "The profile has no host events, so its kernels cannot be put under modules. `tracepipe capture` records them. "
        "In your own profiler, set activities=[ProfilerActivity.CPU, ProfilerActivity.NPU] and with_modules=True, "
        "and ingest the whole folder, with its trace_view.json or .db."
    )


def why_no_modules() -> str:
    return phrase(
        "The profile names operators but no modules. `tracepipe capture --module-ranges` records modules outside "
        "compiled code; in your own profiler, set with_modules=True (torch_npu) or with_stack=True (torch)."
    )
