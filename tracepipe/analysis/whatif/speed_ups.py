"""Reads the patterns of `--speed-up`."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.replay.changes import Cut
from tracepipe.analysis.replay.lanes import UNLISTED
from tracepipe.digest.model import UNKNOWN, Signature
from tracepipe.digest.scope import FIELDS, module_regex
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing

_KEYS = (*FIELDS, "rank", "module")


def cuts_of(pattern: str, factor: float, subject: Subject) -> list[Cut]:
    """Empty if it matches nothing in this kind of step."""
    rule, keep = _parse(pattern), 1 / factor
    ranks = _ranks(rule.pop("rank"), pattern, subject) if "rank" in rule else None
    word = rule["any"].casefold() if rule.keys() == {"any"} else None
    if word == "host":
        cuts = [Cut("host", keep=keep), Cut("idle", {UNKNOWN}, keep)]
    elif word == "communication":
        cuts = [Cut("communication", keep=keep)]
    elif not rule:
        cuts = [Cut("compute", keep=keep)]
    else:
        shares = _shares_in(rule.pop("module"), subject) if "module" in rule else None
        kernels = {kernel.signature for kernel in subject.digest.signatures if _matches(kernel, rule)}
        kernels |= {UNLISTED} if rule == {"any": "*"} else set()
        cuts = [Cut("compute", kernels, keep, shares=shares)]
        if not kernels and (name := rule.get("any") or rule.get("type") or rule.get("name")):
            types = {row.op_type for row in subject.digest.operators if fnmatchcase(row.op_type, name)}
            cuts = [Cut("communication", types, keep)]
    cuts = [Cut(cut.part, cut.names, keep, ranks, cut.shares) for cut in cuts]
    return cuts if word == "host" or any(map(subject.replay.time_of, cuts)) else []


def matches_nothing(pattern: str, subject: Subject) -> TracepipeError:
    types = [row.op_type for row in subject.digest.operators]
    rule = _parse(pattern)
    if "module" in rule:
        hint = "`tracepipe query modules` lists the paths. A capture names modules only with --module-ranges."
    elif rule.get("any", "").casefold() == "communication":
        hint = "The run has no collectives."
    else:
        name = rule.get("any") or rule.get("type") or rule.get("name") or ""
        near = [t for t in types if name.casefold().strip("*") in t.casefold()] or difflib.get_close_matches(
            name, types
        )
        hint = f"Give an operator type such as {listing(near or types, 3)} (* is a wildcard), host or communication."
    return TracepipeError(f"--speed-up {pattern!r} matches nothing in these steps. {hint}")


def _parse(pattern: str) -> dict[str, str]:
    rule = {}
    for part in re.split(r",(?=\w+=)", pattern):
        key, value = part.split("=", 1) if re.match(r"\w+=", part) else ("any", part)
        if key not in ("any", *_KEYS):
            raise TracepipeError(f"--speed-up {pattern!r}: there is no key {key!r}. Use {', '.join(_KEYS)}.")
        rule[key] = value
    return rule


def _matches(kernel: Signature, rule: dict[str, str]) -> bool:
    """As `--exclude` does in `summary/work`."""
    shapes = kernel.input_shapes
    texts: dict[str, Sequence[str | None]] = {
        "any": (kernel.name, kernel.name_key, kernel.op_type),
        "name": (kernel.name, kernel.name_key),
        "type": (kernel.op_type,),
        "shape": (shapes, *(shapes or "").split(";")),
        "range": (kernel.user_range,),
    }
    return all(
        any(text and (text == wanted or fnmatchcase(text, wanted)) for text in texts[key])
        for key, wanted in rule.items()
    )


def _ranks(text: str, pattern: str, subject: Subject) -> set[int | None]:
    """`6`, `6,7` or `4-7`. A run of one process that records no rank is rank 0."""
    known = {lane.rank or 0: lane.rank for lane in subject.replay.lanes}
    found: set[int | None] = set()
    for item in text.split(","):
        span = re.fullmatch(r"\s*(\d{1,9})-(\d{1,9})\s*", item)
        own = [
            n
            for n in known
            if (int(span[1]) <= n <= int(span[2]) if span else fnmatchcase(str(n), item.strip()))
        ]
        if not own or (not subject.replay.is_recorded and len(subject.run.captures) > 1):
            raise TracepipeError(
                f"--speed-up {pattern!r}: the replay has no rank {item.strip()}. "
                + (
                    f"It has {listing(sorted(known))}."
                    if subject.replay.is_recorded
                    else "Ranks need start times."
                )
            )
        found |= {known[number] for number in own}
    return found


def _shares_in(module: str, subject: Subject) -> dict[int | str, float]:
    """How much of each kernel's time is launched under the module."""
    inside = {
        place.site
        for place in subject.digest.places
        if re.search(
            module_regex(module), (place.phase or "") + "".join(frame.step for frame in place.frames)
        )
    }
    times: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for spent in subject.kind.cost.sites:
        times[spent.signature][spent.site in inside] += spent.us
    return {signature: us / (us + other) for signature, (other, us) in times.items() if us}
