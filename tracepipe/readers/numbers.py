"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence

_PLAIN = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
# Ambiguous: in 1,234 and 1.234 the mark separates thousands in one locale, and decimals in another.
_EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*(\.\d*)?|-?[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([. '’])\d{3}(\1\d{3})*(,\d*)?"),
}


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that a table's own figures show it to use; None where they do not settle it."""
    shown, seen = set(), set()
    for cell in map(_tidy, cells):
        readings = [mark for mark in ".," if mark in cell and _read(cell, mark)]
        if _EITHER.fullmatch(cell):
            seen.add(cell[-4])
        elif len(readings) == 1 and len(cell) < 16:
            # Longer cells are timestamps, which a spreadsheet keeps as text, with the vendor's point.
            shown.update(readings)
    if shown:
        return shown.pop() if len(shown) == 1 else None
    if "," not in seen:
        return "."
    return "," if delimiter == ";" and "." not in seen else None


def decimal_marks(columns: Sequence[Iterable[str]], delimiter: str) -> list[str | None]:
    """A mark for each column. A spreadsheet rewrites only the columns that it took for numbers, so they may differ."""
    cells = [set(column) for column in columns]
    if mark := decimal_mark(set().union(*cells), delimiter):
        return [mark] * len(cells)
    own = [decimal_mark(column, delimiter="") for column in cells]
    # Where one column shows decimal commas and none has commas between thousands, 2,780 is a decimal too.
    groups_by_comma = any(
        m == "." and "," in cell for m, column in zip(own, cells, strict=True) for cell in column
    )
    return [
        "," if mark is None and "," in own and not groups_by_comma and "." not in "".join(column) else mark
        for mark, column in zip(own, cells, strict=True)
    ]


def plain_number(cell: str, mark: str | None) -> str:
    """The cell with a decimal point and no grouping. ValueError says why it is no number."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return cell
    text = _tidy(cell)
    if _EITHER.fullmatch(text):
        if mark is None and text[-4] == ",":
            raise ValueError(f"{cell!r} could be thousands or a decimal; save the table with decimal points")
        number = _read(text, mark or ".")
    else:
        # A lone comma among decimal points is more likely damage than a second locale.
        number = _read(text, ".") or (_read(text, ",") if mark != "." or len(text) >= 16 else None)
    if number is None:
        raise ValueError(f"{cell[:40]!r} is not a number")
    return number


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    return text.removeprefix("=").strip('"').lstrip("'+").strip()


def _read(text: str, mark: str) -> str | None:
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    elif mark == "," and "." in text:
        return None
    text = text.replace(mark, ".")
    return text if _PLAIN.fullmatch(text) else None
