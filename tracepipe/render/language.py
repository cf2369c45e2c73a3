"""Translation. English templates are the keys of the catalogues in `reports/<language>/`."""

from __future__ import annotations

import functools
from importlib import resources
from typing import Any

from tracepipe.phrases import Phrase
from tracepipe.tomlfile import parse_toml


class Translator:
    """`_("{n} kernels", n=3)` for a literal, and `_(result.message)` for a `Phrase`."""

    def __init__(self, lang: str = "en") -> None:
        self.lang = lang
        self._catalogue = catalogue(lang)

    def __call__(self, text: str, /, **values: Any) -> str:
        if isinstance(text, Phrase):
            text, values = text.template, text.values
        template = self._catalogue.get(text, text)
        if not values:
            return template
        return template.format(**{k: self(v) if isinstance(v, Phrase) else v for k, v in values.items()})


@functools.cache
def catalogue(lang: str) -> dict[str, str]:
    if lang == "en":
        return {}
    files = sorted((resources.files("tracepipe.reports") / lang).iterdir(), key=lambda file: file.name)
    return {k: v for file in files for k, v in parse_toml(file.read_text("utf-8"), file.name).items()}
