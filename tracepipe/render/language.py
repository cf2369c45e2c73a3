"""Translation. English templates are the keys of the catalogues in `reports/<language>/`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

from tracepipe.phrases import Phrase, filled, phrase

# Words that results hold as plain data, and the placeholders that take them.
_TERMS = frozenset(
    (
        *(phrase("base"), phrase("head"), phrase("(unset)"), phrase("label"), phrase("commit")),
        *(phrase("backend"), phrase("chip"), phrase("chip family"), phrase("driver"), phrase("profiler")),
        *(phrase("profiler level"), phrase("profiler options"), phrase("counters"), phrase("stacks")),
        *(phrase("memory profiling"), phrase("visible devices"), phrase("cache"), phrase("threads")),
        *(phrase("warmup"), phrase("step source"), phrase("host"), phrase("card"), phrase("steps")),
        *(phrase("ai cores"), phrase("ai core mhz"), phrase("driver build"), phrase("module ranges")),
        *(phrase("kernel table"), phrase("database"), phrase("timeline"), phrase("Kineto trace")),
        *(phrase("library"), phrase("path")),
    )
)
_TERM_PLACES = ("side", "what")
_LIST_COMMA = phrase(", ")
# A Chinese template has spaces around a placeholder, for Latin text. They go where the value is Chinese too.
# U+FDD0, which is no character, marks them until then, so that the spaces within a value stay.
_BESIDE_A_VALUE = re.compile(r" (?=\{)|(?<=\}) ")
_BETWEEN_CHINESE = re.compile(r"(?<=[\u3001-\u9fff\uff01-\uff5e])\ufdd0(?=[\u3001-\u9fff\uff01-\uff5e])")


class Translator:
    """`_("{n} kernel(s)", n=3)` for a literal, which reads `3 kernels`, and `_(result.message)` for a `Phrase`.

    Where one English text has two meanings, `_("Gap", sense="in a history")` has the key `Gap|in a history`.
    """

    def __init__(self, lang: str = "en") -> None:
        self.lang = lang
        self._catalogue = catalogue(lang)

    def __call__(self, text: str, /, *, sense: object = "", **values: Any) -> str:
        if isinstance(text, Phrase):
            values, text = text.values, text.template
        template = self._catalogue.get(f"{text}|{sense}" if sense else text, text)
        if not values:
            return template
        values = {place: self._value(place, value) for place, value in values.items()}
        if template == text:
            return filled(template, **values)
        marked = filled(_BESIDE_A_VALUE.sub("\ufdd0", template), **values)
        return _BETWEEN_CHINESE.sub("", marked).replace("\ufdd0", " ")

    def listed(self, words: Iterable[str]) -> str:
        """Translated words, with the language's own comma between them."""
        return self(_LIST_COMMA).join(words)

    def term(self, word: str) -> str:
        """Translates the name of a side, a setting or a kind of file. Any other word may be a user's, and is kept."""
        spaced = word.replace("_", " ")
        return self._catalogue.get(spaced, word) if spaced in _TERMS else word

    def _value(self, place: str, value: Any) -> Any:
        if isinstance(value, Phrase):
            return self(value)
        is_term = isinstance(value, str) and (place in _TERM_PLACES or value == "(unset)")
        return self.term(value) if is_term else value


@functools.cache
def catalogue(lang: str) -> dict[str, str]:
    if lang == "en":
        return {}
    from tracepipe.reports import FOLDER
    from tracepipe.tomlfile import parse_toml

    files = sorted((FOLDER / lang).iterdir())
    return {k: v for file in files for k, v in parse_toml(file.read_text("utf-8"), file.name).items()}
