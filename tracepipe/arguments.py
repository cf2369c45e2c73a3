"""Checks of what a Python caller passes, equal to those of the command line. Each error names the argument."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracepipe.errors import TracepipeError

_MOST = 10**9


def text(name: str, value: Any) -> str:
    # Surrogates that escape a byte (U+DC80 to U+DCFF) are allowed, since a command line can hold those too.
    if not isinstance(value, str) or re.search("[\ud800-\udc7f\udd00-\udfff]", value):
        raise _refusal(name, value, "text")
    return value


def optional_text(name: str, value: Any) -> str | None:
    return None if value is None else text(name, value)


def texts(name: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
        return (text(name, value),)
    return tuple(text(f"each of {name}", item) for item in value)


def path(name: str, value: Any) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise _refusal(name, value, "text or a path")
    if "\0" in (found := text(name, os.fspath(value))):
        raise _refusal(name, value, "free of NUL characters")
    return found


def optional_path(name: str, value: Any) -> str | None:
    return None if value is None else path(name, value)


def tags(name: str, value: Any) -> dict[str, str]:
    """Keys and values of any kind become text."""
    if not isinstance(value or {}, Mapping):
        raise _refusal(name, value, "a dictionary")
    pairs = {text(name, str(key)): text(name, str(item)) for key, item in (value or {}).items()}
    if any(not key or "=" in key for key in pairs):
        raise _refusal(name, value, "a dictionary whose keys are not empty and hold no '='")
    return pairs


def switch(name: str, value: Any) -> bool:
    if value not in (True, False, None):
        raise _refusal(name, value, "True or False")
    return bool(value)


def count(name: str, value: Any, least: int = 0) -> int:
    with suppress(TypeError):
        if least <= (number := operator.index(value)) <= _MOST:
            return number
    raise _refusal(name, value, f"a whole number from {least} to {_MOST:,}")


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise _refusal(name, value, f"one of {', '.join(map(repr, choices))}")
    return value


def paths(name: str, value: Any) -> tuple[Path, ...]:
    several = isinstance(value, (list, tuple))
    return tuple(Path(path(name, item)) for item in (value if several else [value]))


def counts_of_sides(name: str, value: Any) -> tuple[int, int] | dict[str, int] | None:
    """One count applies to both sides, a pair is (base, head), and a dictionary is keyed by backend or label."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {text(f"each key of {name}", key): count(name, item, least=1) for key, item in value.items()}
    sides = value if isinstance(value, (tuple, list)) else (value, value)
    if len(sides) != 2:
        raise _refusal(name, value, "a count, or the base's and the head's as in (10, 8)")
    return count(name, sides[0], least=1), count(name, sides[1], least=1)


def fraction(name: str, value: Any) -> float:
    """Accepts `0.02` or `"2%"`. A bare 2 could mean either 2% or 200%, so it is refused."""
    is_percentage = isinstance(value, str) and value.strip().endswith("%")
    with suppress(OverflowError, TypeError, ValueError):
        number = float(value.strip()[:-1]) / 100 if is_percentage else float(value)
        if 0 <= number < (100 if is_percentage else 1):
            return number
    raise _refusal(name, value, "a fraction below 1 such as 0.05, or a percentage such as '5%'")


def speed_ups(name: str, value: Any) -> tuple[tuple[str, float], ...]:
    """Accepts a dictionary from patterns to factors, or a sequence of (pattern, factor) pairs."""
    try:
        pairs = [
            (pattern, factor)
            for pattern, factor in (value.items() if isinstance(value, Mapping) else value or ())
        ]
    except (TypeError, ValueError):
        raise _refusal(name, value, "a dictionary such as {'MatMul*': 2}") from None
    return tuple((text(f"a pattern of {name}", p), _factor(f"the factor of {name}", f)) for p, f in pairs)


def _factor(name: str, value: Any) -> float:
    with suppress(OverflowError, TypeError, ValueError):
        if (number := float(value.rstrip("xX×") if isinstance(value, str) else value)) >= 1 / _MOST:
            return number
    raise _refusal(name, value, "a number above 0, such as 2 for twice as fast or 0.5 for half as fast")


def _refusal(name: str, value: Any, wanted: str) -> TracepipeError:
    return TracepipeError(f"{name} must be {wanted}, not {value!r}.")
