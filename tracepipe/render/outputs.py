"""A result in the format that was asked for."""

from __future__ import annotations

import importlib
import json
from typing import Any

from tracepipe.records import plain
from tracepipe.render.document import to_markdown, to_text
from tracepipe.render.language import Translator


def render(
    result: Any, format: str, *, lang: str = "en", command: str | None = None, width: int | None = None
) -> str:
    """`command` is the command line that reproduces the result, shown on its page. Text is folded to `width`."""
    if format == "json":
        return json.dumps(plain(result), indent=2, ensure_ascii=False) + "\n"
    translate = Translator(lang)
    if format == "junit":
        from tracepipe.render.junit import junit

        return junit(result, translate)
    if format == "html":
        from tracepipe.render.html import page

        return page(result, translate, command)
    blocks = importlib.import_module(f"tracepipe.render.{result.VIEW}").blocks(result, translate)
    return to_markdown(blocks) if format == "markdown" else to_text(blocks, width)
