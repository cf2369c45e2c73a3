"""What several pages are made of: names, verdicts, problems and settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from tracepipe.analysis.compare.comparison import Setting
from tracepipe.phrases import natural as natural
from tracepipe.problems import Input, Problem, worst_first
from tracepipe.render.document import Block, Cell, Note, Notes, Row, Section, Table, anchor, cells
from tracepipe.render.language import Translator
from tracepipe.render.sentences import verdict_word

if TYPE_CHECKING:
    from tracepipe.analysis.matrix.result import Fact

TONES = {"slower": "bad", "faster": "good", "unchanged": "plain", "inconclusive": "warn"}
SIGNS = {"slower": "▲", "faster": "▼", "unchanged": "=", "inconclusive": "?"}

# A part of a step has one colour on every page.
PART_TONES = {"compute": 1, "communication": 2, "waiting": 3, "copy": 4, "idle": 5}


def short_names(*selectors: str) -> list[str]:
    """Shortens selectors that are paths to the last part that differs: `out/pr/prof` beside `out/base/prof` is `pr`."""
    paths = [(PurePath(name).parts if os.path.exists(name) else ()) or (name,) for name in selectors]
    for depth in range(1, max(map(len, paths)) + 1):
        names = [path[-min(depth, len(path))] for path in paths]
        if len(set(names)) == len(set(selectors)):
            return names
    return list(selectors)


def first_sentence(text: str) -> tuple[str, str]:
    first, stop, rest = text.partition("。" if "。" in text else ". ")
    return first + stop.strip(), rest.strip()


def case_link(name: str) -> Cell:
    return Cell(name, link=anchor("case", name))


def verdict_badge(verdict: str, _: Translator) -> Cell:
    return cells.badge(TONES[verdict], verdict_word(verdict, _), SIGNS[verdict])


def direction(delta_us: float) -> str:
    return "bad" if delta_us > 0 else "good" if delta_us < 0 else "plain"


def labels(problems: Iterable[Problem], _: Translator, *, on_host: bool = False) -> list[Cell]:
    """Returns the labels that mark the figures as synthetic, or as host time."""
    codes = {problem.code for problem in problems}
    words = [_("Synthetic data")] if Input.SYNTHETIC in codes else []
    if on_host or Input.HOST_TIME in codes:
        words.append(_("Host time on a CPU, not device time"))
    return [Cell(word, "label") for word in words]


def severity_badge(problem: Problem, _: Translator) -> Cell:
    if problem.withholds:
        return cells.badge("bad", _("Error"))
    return cells.badge("warn", _("Warning")) if problem.warns else cells.badge("plain", _("Note"))


def problem_notes(problems: Iterable[Problem], _: Translator) -> Notes:
    return Notes([Note(_(p.message), severity_badge(p, _)) for p in sorted(problems, key=worst_first)])


def errors(problems: Iterable[Problem], _: Translator) -> Section:
    """Returns the section of problems that withhold the verdict.

    Pages put it before the causes, and `caveats` after.
    """
    return Section(_("Errors"), [problem_notes((p for p in problems if p.withholds), _)])


def caveats(problems: Iterable[Problem], _: Translator) -> Section:
    return Section(_("Caveats"), [problem_notes((p for p in problems if not p.withholds), _)])


def settings_table(sides: Sequence[str], facts: Iterable[Setting | Fact], _: Translator) -> Table:
    rows = []
    for fact in facts:
        values = (fact.base, fact.head) if isinstance(fact, Setting) else fact.values
        words = [_("(unset)") if value == "(unset)" else value or None for value in values]
        key = _.term(fact.key)
        rows.append(Row([f"≠ {key}", *words], look="marked") if fact.differs else Row([key, *words]))
    return Table(
        [_("Setting"), *sides],
        rows,
        whole=True,
        sortable=False,
        widest=72,
        style="settings" if len(sides) <= 2 else "",
    )


def kernel_names(names: Sequence[str], _: Translator, most: int = 12) -> Iterator[Block]:
    """Yields the line that lists an operator's largest kernels, shown when its row is opened."""
    if names:
        listed = cells.join(*map(cells.code, names[:most]), "…" if names[most:] else "", by=", ")
        yield cells.join(f"{_('Kernels')}:", listed)
