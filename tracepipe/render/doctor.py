"""`tracepipe doctor` as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tracepipe.render.document import Block, Bullets, Heading, Paragraph, Table
from tracepipe.render.language import Translator


def blocks(result: Any, _: Translator) -> Iterator[Block]:
    """`result` is a `Diagnosis`, from a layer that render may not import. It is in English only."""
    rows = [(check.name, check.status, check.found) for check in result.checks]
    yield Table(("Check", "Status", "Found"), "lll", rows, longest_cell=None)
    if result.profiler:
        yield Paragraph(f"capture would use {result.profiler}: {result.reason}.")
    else:
        yield Paragraph(f"capture has no profiler to use: {result.reason}. Other commands need none.")
    fixes: dict[str, list[str]] = {}
    for check in result.checks:
        if check.fix:
            fixes.setdefault(check.fix, []).append(check.name)
    if fixes:
        yield Heading("To fix")
        yield Bullets([f"{', '.join(names)}: {fix}" for fix, names in fixes.items()])
