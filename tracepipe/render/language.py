"""Translation. English templates are the keys of the catalogues in `reports/<language>/`."""

from __future__ import annotations

import functools
import re
from importlib import resources
from typing import Any

from tracepipe.phrases import Phrase
from tracepipe.tomlfile import parse_toml

# A counted noun, as in `{count} other row(s)`, and the next word, which may be a verb that agrees with the plural.
_COUNTED = re.compile(r"(\{(\w+)[^{}]*\}(?: [\w-]+){1,3})\((e?s)\)(?=( \w+)?)")
_AGREE_WITH_EITHER = (
    None,
    " and",
    " of",
    " in",
    " on",
    " that",
    " with",
    " fewer",
    " more",
    " not",
    " failed",
)


class Translator:
    """`_("{n} kernels", n=3)` for a literal, and `_(result.message)` for a `Phrase`.

    With `plurals`, `{n} kernel(s)` reads `1 kernel` or `3 kernels`.
    """

    def __init__(self, lang: str = "en", *, plurals: bool = False) -> None:
        self.lang = lang
        self._plurals = plurals
        self._catalogue = catalogue(lang)

    def __call__(self, text: str, /, **values: Any) -> str:
        if isinstance(text, Phrase):
            values, text = text.values, text.template
        template = self._catalogue.get(text, text)
        if not values:
            return template
        if self._plurals and "s)" in template:
            template = _COUNTED.sub(lambda match: _counted(match, values), template)
        return template.format(**{k: self(v) if isinstance(v, Phrase) else v for k, v in values.items()})


def _counted(match: re.Match[str], values: dict[str, Any]) -> str:
    if values[match[2]] not in (1, "1"):
        return match[1] + match[3]
    return match[1] if match[4] in _AGREE_WITH_EITHER else match[0]


@functools.cache
def catalogue(lang: str) -> dict[str, str]:
    if lang == "en":
        return {}
    files = sorted((resources.files("tracepipe.reports") / lang).iterdir(), key=lambda file: file.name)
    return {k: v for file in files for k, v in parse_toml(file.read_text("utf-8"), file.name).items()}
