"""A document as one HTML file that works offline. The templates, styles and scripts are in `reports/`."""

from __future__ import annotations

import base64
import functools
import hashlib
import itertools
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape
from msgspec.structs import replace

from tracepipe import __version__
from tracepipe.queries import query_text
from tracepipe.render import figures
from tracepipe.render.document import cells, geometry, shorten
from tracepipe.render.document.shorten import Limits
from tracepipe.render.document.tree import Block, Document, Section
from tracepipe.render.escape import printable
from tracepipe.render.language import Translator
from tracepipe.reports import FOLDER

MOST_BYTES = 2_000_000
# Every page has these. `charts/<kind>.css` and `.js` are added to the pages that draw that kind.
_ON_EVERY_PAGE = ("page", "breaks", "charts", "marks", "tables")
# A page uses the first of these limits that keeps it under MOST_BYTES.
LIMITS = (
    Limits(entries=2000, in_full=12, rows=300, opened_rows=60, notes=20, letters=2000),
    Limits(entries=2000, in_full=6, rows=100, opened_rows=20, notes=8, letters=600),
    Limits(entries=500, in_full=4, rows=40, opened_rows=10, notes=3, letters=300),
    Limits(entries=300, in_full=2, rows=20, opened_rows=5, notes=1, letters=200),
    Limits(entries=30, in_full=1, rows=10, opened_rows=3, notes=1, letters=160),
)


def to_html(document: Document, translate: Translator, command: str | None = None) -> str:
    template = _environment().get_template("page.html")
    document = _with_a_menu(document)
    for limits in LIMITS:
        text = template.render(
            document=document, _=translate, command=command, limits=limits, cited={}, drawn=set()
        )
        if len(text.encode()) < MOST_BYTES:
            break
    return _without_dead_links(text)


def _with_a_menu(document: Document) -> Document:
    """A page that picks no sections for its menu lists them all."""
    if any(isinstance(block, Section) and block.anchor for block in document.blocks):
        return document
    blocks = [
        replace(block, anchor=f"section-{at}") if isinstance(block, Section) else block
        for at, block in enumerate(document.blocks, 1)
    ]
    return replace(document, blocks=blocks)


def _without_dead_links(text: str) -> str:
    """Removes links to sections that were cut. Quotes in users' text are escaped, so only our own attributes match."""
    anchors = set(re.findall(r' id="([^"]*)"', text))
    return re.sub(r' href="#([^"]*)"', lambda link: link[0] if link[1] in anchors else "", text)


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Caches compiled templates, since compiling takes longer than a comparison. Errors in the cache are ignored."""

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
    environment.globals.update(
        version=__version__,
        geometry=geometry,
        shorten=shorten,
        cell=cells.cell,
        side_by_side=_side_by_side,
        draw=_draw,
        inlined=_inlined,
    )
    environment.filters.update(
        duration=figures.duration,
        delta=functools.partial(figures.duration, signed=True),
        change=figures.change,
        share=figures.share,
        figure=figures.count,
        unit=figures.unit_for,
        shorten=figures.shorten,
        sql=lambda name: escape(query_text(name)),
        sha256=lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
        kind=lambda block: type(block).__name__,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


@jinja2.pass_context
def _as_text(context: jinja2.runtime.Context, value: Any) -> Any:
    """Every text on a page is bounded, and free of control characters that could reorder its neighbours."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return figures.shorten(printable(value, keep="\n"), context.get("limits", LIMITS[-1]).letters)


@jinja2.pass_context
def _draw(context: jinja2.runtime.Context, chart: cells.Drawing) -> Markup:
    context["drawn"].add(chart.kind)
    template = context.environment.get_template(f"charts/{chart.kind}.html")
    return Markup(template.render(chart.data, _=context["_"], limits=context["limits"]))


def _side_by_side(blocks: Sequence[Block]) -> list[tuple[bool, list[Block]]]:
    runs = itertools.groupby(filter(None, blocks), lambda block: isinstance(block, Section) and block.half)
    return [(is_half, list(run)) for is_half, run in runs]


def _inlined(extension: str, drawn: set[str]) -> Markup:
    texts = []
    for name in (*_ON_EVERY_PAGE, *(f"charts/{kind}" for kind in sorted(drawn))):
        with suppress(FileNotFoundError):
            texts.append(_script(name) if extension == "js" else _asset(f"{name}.{extension}"))
    return Markup("\n".join(texts))


def _script(name: str) -> str:
    """Returns a script, preceded by the files in the folder of the same name, all in one private scope."""
    own = _asset(f"{name}.js")
    parts = [_asset(f"{name}/{part.name}") for part in sorted(Path(FOLDER, name).glob("*.js"))]
    return "\n".join(["(() => {", *parts, own, "})();"]) if parts else own


def _asset(name: str) -> str:
    return Path(FOLDER, name).read_text("utf-8")


def _template(name: str) -> str | None:
    """Loads a template without its indentation, which would be a third of a large page's size."""
    try:
        return "\n".join(line.lstrip() for line in _asset(name).splitlines())
    except FileNotFoundError:
        return None
