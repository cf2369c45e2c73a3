"""TOML on every supported Python."""

import sys
from typing import Any

from tracepipe.errors import InputError


def parse_toml(text: str, origin: object) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        data: dict[str, Any] = tomllib.loads(text.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{origin}: not valid TOML: {error}. Correct that line.") from None
    return data
