"""Sentences that remember their template, so that a report can say them again in another language."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

# A counted noun, as in `{count} other row(s)`, and the rest of its sentence up to the next count.
_COUNTED = re.compile(r"(\{(\w+)[^{}]*\}[^{}().]*)\((e?s)\)((?:(?!\{\w+[^{}]*\}[^{}().]*\(e?s\))[^.])*)")
_SINGULAR = {"are": "is", "were": "was", "have": "has", "come": "comes", "stay": "stays", "lack": "lacks"}
# A verb whose subject is that noun: the first after it, or one that `and`, `or` or `which` leads to.
_VERB = re.compile(rf"(^(?: of [^,]*?)?| and| or| which) ({'|'.join(_SINGULAR)})\b")


class Phrase(str):
    """English text that also holds the template and the values it was made from."""

    template: str
    values: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.template, self.values)


def phrase(template: str, /, **values: Any) -> Phrase:
    """`template` is a literal in `str.format` syntax: it is the key into the translations."""
    return _restore(template, values)


def _restore(template: str, values: dict[str, Any]) -> Phrase:
    text = Phrase(filled(template, **values))
    text.template, text.values = template, values
    return text


def dumped(text: Phrase) -> dict[str, Any]:
    """The phrase as JSON data. Values that are phrases themselves are also dumped under `phrases`."""
    inner = {place: dumped(value) for place, value in text.values.items() if isinstance(value, Phrase)}
    return {"template": text.template, "values": text.values} | ({"phrases": inner} if inner else {})


def loaded(data: Mapping[str, Any]) -> Phrase:
    inner = {place: loaded(own) for place, own in data.get("phrases", {}).items()}
    return _restore(data["template"], {**data["values"], **inner})


def phrases_in(text: object) -> Iterator[Phrase]:
    """Yields the phrase and, recursively, every phrase among its values."""
    if isinstance(text, Phrase):
        yield text
        for value in text.values.values():
            yield from phrases_in(value)


def filled(template: str, /, **values: Any) -> str:
    """As `str.format`, but `{n} row(s) were` reads `1 row was` or `2 rows were`."""
    if "s)" in template:
        template = _COUNTED.sub(lambda match: _counted(match, values), template)
    return _NoExponents().format(template, **values) if "g}" in template else template.format(**values)


class _NoExponents(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return positional(value, format_spec) if format_spec.endswith("g") else format(value, format_spec)


def _counted(match: re.Match[str], values: dict[str, Any]) -> str:
    noun, place, ending, rest = match.groups()
    if values[place] not in (1, "1"):
        return noun + ending + rest
    # In `The types of 1 kernel were read`, the subject is another word.
    is_subject = not re.search(r"[a-z] of $", match.string[: match.start()])
    return noun + (_VERB.sub(lambda verb: f"{verb[1]} {_SINGULAR[verb[2]]}", rest) if is_subject else rest)


def listing(items: Any, most: int = 8) -> str:
    """Items joined by commas, cut short with a count of the rest."""
    words = [str(item) for item in items]
    rest = f", ... (+{len(words) - most})" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def natural(name: str) -> list[str | int]:
    """A sort key that puts b8 before b64."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]{1,18})", name))]


def duration(us: float) -> str:
    """Three digits in the unit that suits them: `6.80 us`, `810 ms`, `1.19 s`."""
    per, unit = next(
        (per, unit)
        for per, unit in ((1, "us"), (1e3, "ms"), (1e6, "s"))
        if abs(us) < 999.5 * per or unit == "s"
    )
    size = us / per
    decimals = 0 if abs(size) >= 99.95 or not size else 1 if abs(size) >= 9.995 else 2
    return f"{size:,.{decimals}f} {unit}"


def positional(value: float, spec: str = ",.3g") -> str:
    """As `format` with a `g` spec, but never with an exponent: `0.00008` and `1,230`."""
    text = format(value, spec)
    return format(Decimal(text), ",f" if "," in spec else "f") if "e" in text else text


def scaled(value: float, unit: str) -> str:
    """Three digits under the decimal prefix that suits them: 0.076 TFLOPS is `76 GFLOPS`, 8,000 B is `8 kB`.

    A `unit` with a prefix is the largest that is used.
    """
    prefixes = ["", "k", "M", "G", "T"]
    if unit[0] in prefixes:
        prefixes = prefixes[: prefixes.index(unit[0]) + 1]
        value, unit = value * 1000 ** (len(prefixes) - 1), unit[1:]
    while abs(value) >= 999.5 and len(prefixes) > 1:
        value, prefixes = value / 1000, prefixes[1:]
    return f"{positional(value)} {prefixes[0]}{unit}"


def percent_change(fraction: float) -> str:
    return f"{fraction:+,.2%}" if abs(fraction) < 0.01 else f"{fraction:+,.1%}"
