"""How figures are written, in every output. What was not measured is a dash, never a zero."""

import math

from tracepipe import phrases

MISSING = "-"
_PER_UNIT = {"us": 1, "ms": 1e3, "s": 1e6}


def unit_for(longest_us: float) -> str:
    """The unit of a column: the smallest in which its longest time has four digits at most."""
    return next((unit for unit, per in _PER_UNIT.items() if longest_us < 9999.5 * per), "s")


def duration(us: float | None, *, signed: bool = False, unit: str | None = None) -> str:
    """Formats a time. In a fixed `unit`, a short time gets more decimals, so that it never shows as zero."""
    if us is None:
        return MISSING
    us = round(us, 3) or 0
    sign = "+" if signed and us > 0 else ""
    if not unit and abs(us) >= 1:
        return sign + phrases.duration(us)
    scaled = us / _PER_UNIT[unit or "us"]
    nanosecond = 3 + round(math.log10(_PER_UNIT[unit or "us"]))
    return f"{sign}{scaled:,.{min(_decimals(scaled), nanosecond)}f} {unit or 'us'}"


def _decimals(scaled: float) -> int:
    """Returns the number of decimals that gives three significant digits."""
    return max(0, 2 - math.floor(math.log10(abs(float(f"{scaled:.3g}"))))) if scaled else 0


def change(fraction: float | None) -> str:
    return MISSING if fraction is None else phrases.percent_change(fraction)


def share(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{fraction:.1%}"


def count(number: float | None) -> str:
    """Formats a count with up to two decimals, since an average per step can be fractional."""
    return MISSING if number is None else f"{number:,.2f}".rstrip("0").rstrip(".")


def ratio(times: float | None) -> str:
    if times is None:
        return MISSING
    return f"{times:,.2f}x" if times >= 0.1 else f"{phrases.positional(times)}x"


def memory_unit(size_bytes: float) -> tuple[str, int]:
    """The smallest unit in which the size has four digits at most, and its bytes."""
    units = (("KiB", 2**10), ("MiB", 2**20), ("GiB", 2**30))
    return next((unit for unit in units if size_bytes < 9999.5 * unit[1]), units[-1])


def memory(size_bytes: float | None, beside: float | None = None) -> str:
    """Formats a size, in the unit that suits `beside` if that is given: the largest size in its column."""
    if size_bytes is None:
        return MISSING
    unit, per = memory_unit(beside or size_bytes)
    scaled = size_bytes / per
    return f"{scaled:,.{_decimals(scaled)}f} {unit}"


def shorten(text: str, most: int) -> str:
    """Cuts the middle out, since mangled names differ at either end."""
    if len(text) <= most:
        return text
    tail = most // 4
    return f"{text[: most - tail - 1]}…{text[len(text) - tail :]}"
