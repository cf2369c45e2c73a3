"""A result in the format that was asked for."""

from __future__ import annotations

import importlib
import json
from typing import Any

from tracepipe.records import plain
from tracepipe.render.brief import BRIEFS
from tracepipe.render.document.markdown import to_markdown
from tracepipe.render.document.text import to_text
from tracepipe.render.language import Translator


def render(
    result: Any,
    format: str,
    *,
    lang: str = "en",
    command: str | None = None,
    width: int | None = None,
    whole: bool = False,
) -> str:
    """`command` is the command line that reproduces the result, shown on its page.

    Text is folded to `width`, and is brief unless it is to be `whole`.
    """
    if format in ("json", "brief"):
        data = BRIEFS[result.VIEW].of(plain(result)) if format == "brief" else plain(result)
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    translate = Translator(lang)
    if format == "junit":
        from tracepipe.render.junit import junit

        return junit(result, translate)
    document = importlib.import_module(f"tracepipe.render.{result.VIEW}").document(result, translate)
    if format == "html":
        from tracepipe.render.document.html import to_html

        return to_html(document, translate, command)
    return (
        to_markdown(document, translate)
        if format == "markdown"
        else to_text(document, translate, width, whole=whole)
    )
