"""A result as one HTML file that works offline. The templates, styles and scripts are in `reports/`."""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib
import zlib
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from tracepipe import __version__
from tracepipe.phrases import listing
from tracepipe.render import charts, figures, sentences
from tracepipe.render.compare import side_rows
from tracepipe.render.escape import printable
from tracepipe.render.language import Translator
from tracepipe.sql import query_text

MOST_BYTES = 2_000_000
_STYLES = ("page.css", "charts.css")
_SCRIPTS = ("page.js", "tables.js", "timeline.js")


@dataclass(frozen=True)
class Limits:
    """How much a page shows. An entry is a case or a run; the first `in_full` of them get every section."""

    entries: int
    in_full: int
    rows: int
    opened_rows: int
    notes: int
    backends: int
    bars: int
    letters: int


# A page takes the first of these under which it fits.
LIMITS = (
    Limits(
        entries=2000, in_full=12, rows=300, opened_rows=60, notes=20, backends=24, bars=3000, letters=2000
    ),
    Limits(entries=2000, in_full=6, rows=100, opened_rows=20, notes=8, backends=24, bars=3000, letters=600),
    Limits(entries=500, in_full=4, rows=40, opened_rows=10, notes=3, backends=12, bars=1000, letters=300),
    Limits(entries=300, in_full=2, rows=20, opened_rows=5, notes=1, backends=8, bars=500, letters=200),
    Limits(entries=30, in_full=1, rows=10, opened_rows=3, notes=1, backends=6, bars=200, letters=160),
)


def page(result: Any, translate: Translator, command: str | None) -> str:
    """A result with no template of its own is shown as its text form's blocks."""
    template = _environment().select_template([f"{result.VIEW}.html", "blocks.html"])
    context = {
        "result": result,
        "view": importlib.import_module(f"tracepipe.render.{result.VIEW}"),
        "_": Translator(translate.lang, plurals=True),
        "command": command,
    }
    for limits in LIMITS:
        text = _render(template, {**context, "limits": limits, "cited": {}}, whole=limits is LIMITS[-1])
        if text:
            break
    return text


def _render(template: jinja2.Template, context: dict[str, Any], *, whole: bool) -> str:
    """Unless `whole`, gives up with an empty text as soon as the page is too large."""
    pieces, size = [], 0
    for piece in template.generate(context):
        pieces.append(piece)
        size += len(piece.encode())
        if size >= MOST_BYTES and not whole:
            return ""
    return "".join(pieces)


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than a comparison does. A cache that fails is done without."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError, ValueError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _compiled_templates() -> jinja2.BytecodeCache | None:
    # Jinja notices a changed template by itself, but not a change in the settings that this file compiles it with.
    settings = zlib.crc32(Path(__file__).read_bytes() + jinja2.__version__.encode())
    with suppress(OSError, RuntimeError):
        return _CompiledTemplates(pattern=f"tracepipe-{settings:08x}-%s.cache")
    return None


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        auto_reload=False,
        optimized=False,
        bytecode_cache=_compiled_templates(),
    )
    script = "\n".join(map(_asset, _SCRIPTS))
    environment.globals.update(
        version=__version__,
        say=sentences,
        charts=charts,
        history_plot=_history_plot,
        side_rows=side_rows,
        queries_in=_queries_in,
        MISSING=figures.MISSING,
        style=Markup("\n".join(map(_asset, _STYLES))),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    environment.filters.update(
        duration=figures.duration,
        delta=functools.partial(figures.duration, signed=True),
        change=figures.change,
        share=figures.share,
        figure=figures.count,
        ratio=figures.ratio,
        memory=figures.memory,
        shorten=figures.shorten,
        listing=listing,
        flat=lambda items, field: [part for item in items for part in getattr(item, field)],
        sql=lambda name: escape(query_text(name)),
        kind=lambda block: type(block).__name__,
    )
    environment.tests["blocked"] = lambda case: case.is_blocked
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


@jinja2.pass_context
def _as_text(context: jinja2.runtime.Context, value: Any) -> Any:
    """Every text on a page is bounded, and free of control characters that could reorder its neighbours."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return figures.shorten(printable(value, keep="\n"), context["limits"].letters)


def _history_plot(series: Any, revisions: int) -> object:
    from tracepipe.render.chart_history import Plot

    return Plot(series, revisions)


def _queries_in(folder: str) -> list[str]:
    files = resources.files("tracepipe.queries").joinpath(folder).iterdir()
    return sorted(
        f"{folder}/{file.name.removesuffix('.sql')}" for file in files if file.name.endswith(".sql")
    )


def _asset(name: str) -> str:
    return resources.files("tracepipe.reports").joinpath(name).read_text("utf-8")


def _template(name: str) -> str | None:
    """Indentation is for the template's reader; on a large page it would be a third of the size."""
    try:
        return "\n".join(line.lstrip() for line in _asset(name).splitlines())
    except FileNotFoundError:
        return None
