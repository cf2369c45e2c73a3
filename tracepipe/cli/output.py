"""Sends a result to standard output or to a file."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from tracepipe.cli.options import WHOLE_TEXT, say
from tracepipe.errors import TracepipeError

_ENDINGS = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json", ".txt": "text"}
_ENDINGS |= {".csv": "csv", ".xml": "junit"}


def chosen_format(format: str | None, output: str | None) -> str:
    """`--format`, else what the ending of `-o` implies, else the command's first format."""
    option = next(param for param in click.get_current_context().command.params if param.name == "format")
    assert isinstance(option.type, click.Choice)
    implied = _ENDINGS.get(Path(output or "").suffix.lower())
    return format or str(implied if implied in option.type.choices else option.type.choices[0])


def emit(result: Any, format: str | None, output: str | None, lang: str = "en") -> None:
    """A page always goes to a file, and the terminal gets the same result as text."""
    from tracepipe.render.outputs import render

    format = chosen_format(format, output)
    command = _own_command(sys.argv[1:])
    if format == "html" and output != "-":
        write(render(result, format, lang=lang, command=command), output or f"tracepipe-{result.VIEW}.html")
        format, output = "text", None
    whole = click.get_current_context().meta.get(WHOLE_TEXT, False)
    width = _terminal_width() if output in (None, "-") else None
    write(render(result, format, lang=lang, command=command, width=width, whole=whole), output)


def _own_command(words: list[str]) -> str:
    """For the foot of a page. That of `ab` and `bisect` holds the user's commands."""
    from tracepipe.secrets import public_command

    name = click.get_current_context().info_name
    if name in ("ab", "bisect") and name in words:
        return f"tracepipe {public_command(words[words.index(name) :], os.environ)}"
    return shlex.join(["tracepipe", *words])


def _terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _is_for_a_terminal(output: str | None) -> bool:
    """Only text follows the locale. Every other format is a file's content, and is UTF-8 wherever it goes."""
    format = chosen_format(click.get_current_context().params["format"], output)
    return format in ("text", "table") or (format == "html" and output != "-")


def write(text: str | Iterable[str], output: str | None) -> None:
    pieces = [text] if isinstance(text, str) else text
    if output is None or output == "-":
        if isinstance(sys.stdout, io.TextIOWrapper) and not _is_for_a_terminal(output):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
        return
    try:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        with open(output, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(pieces)
    except OSError as error:
        raise TracepipeError(
            f"{output}: cannot write: {error.strerror}. Name another file with -o."
        ) from None
    say(f"Wrote {output}")
