"""How near a decode step comes to the time that reading its weights and cache must take."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from tracepipe.analysis.roofline.floor import Floor
from tracepipe.analysis.run.description import RunDescription
from tracepipe.render.document import Block, Section
from tracepipe.render.figures import duration, memory, share
from tracepipe.render.language import Translator
from tracepipe.render.run.roofline import rate

_LEAST_UNREAD = 0.02


def section(run: RunDescription, _: Translator) -> Iterator[Block]:
    anchor = "floor"
    for floor in filter(None, (kind.floor for kind in run.step_kinds)):
        blocks = (
            [_("It cannot be worked out from this profile. {why}", why=floor.unknown)]
            if floor.unknown
            else _told(floor, _)
        )
        lead = _(
            "A decode reads every weight for a few tokens, so memory bandwidth sets the shortest time "
            "that it can take."
        )
        title, in_menu = _("The floor of a decode"), _("Decode floor")
        section = Section(title, list(blocks), lead, ["findings/operations"], anchor, in_menu=in_menu)
        yield replace(section, weight="detail") if floor.unknown else section
        anchor = ""


def _told(floor: Floor, _: Translator) -> Iterator[str]:
    assert floor.floor_us and floor.gbps
    read = _("{weights} of weights", weights=memory(floor.weights_bytes))
    if floor.cache_bytes:
        read = _("{weights} and {cache} of cache", weights=read, cache=memory(floor.cache_bytes))
    yield _(
        "The floor (the shortest possible time) is {floor}, {share} of a decode step: a device must read "
        "{read}, at {rate} GB/s.",
        floor=duration(floor.floor_us),
        share=share(floor.share),
        read=read,
        rate=rate(floor.gbps).text,
    )
    if floor.gbps_source == "run":
        yield _("That rate is the best that a kernel of this run reached. The memory may be faster.")
    else:
        yield _("That rate is the chip's peak, which no kernel quite reaches.")

    def time_of(size: float) -> str:
        return duration(size / (floor.gbps or 1) / 1e3)

    if floor.cached_token_bytes:
        yield _(
            "The paged cache is left out: its shape gives its capacity, not how much is read. Each 1,000 "
            "tokens that attention reads, summed over the requests, add {time}.",
            time=time_of(1000 * floor.cached_token_bytes),
        )
    elif floor.cache_left_out:
        yield _("A cache is left out: shapes do not show how much of it is read.")
    if floor.experts_bytes:
        yield _(
            "The experts are left out: shapes do not show which were used. They add up to {size}, or {time}.",
            size=memory(floor.experts_bytes),
            time=time_of(floor.experts_bytes),
        )
    if (floor.unread_share or 0) > _LEAST_UNREAD:
        yield _(
            "{share} of the matmul and attention time is left out: the shapes do not show how much data it "
            "reads.",
            share=share(floor.unread_share),
        )
