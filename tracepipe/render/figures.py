"""How figures are written, in every output. What was not measured is a dash, never a zero."""

MISSING = "-"


def duration(us: float | None, *, signed: bool = False) -> str:
    if us is None:
        return MISSING
    sign = "+" if signed else ""
    if abs(us) >= 1e7:
        return f"{us / 1e6:{sign},.2f} s"
    if abs(us) >= 1e5:
        return f"{us:{sign},.0f} us"
    return f"{us:{sign},.2f} us"


def change(fraction: float | None) -> str:
    if fraction is None:
        return MISSING
    return f"{fraction:+,.2%}" if abs(fraction) < 0.01 else f"{fraction:+,.1%}"


def share(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{fraction:.1%}"


def count(number: float | None) -> str:
    """Calls per unit are fractional where the units differ."""
    return MISSING if number is None else f"{number:,.2f}".rstrip("0").rstrip(".")


def ratio(times: float | None) -> str:
    if times is None:
        return MISSING
    return f"{times:,.2f}x" if times >= 0.1 else f"{times:.3g}x"


def memory(size_bytes: float | None) -> str:
    return MISSING if size_bytes is None else f"{size_bytes / 2**20:,.1f} MiB"


def shorten(text: str, most: int) -> str:
    """Cuts the middle out, since mangled names differ at either end."""
    if len(text) <= most:
        return text
    tail = most // 4
    return f"{text[: most - tail - 1]}…{text[len(text) - tail :]}"
