"""What a project asks of a change."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.gate.result import Waiver
from tracepipe.analysis.stats.verdict import Thresholds


class Policy(Struct, frozen=True):
    """`require`, `fail_on` and `warn_only` name checks; `may_differ`, the settings that are the code under test."""

    settings: Settings = field(default_factory=Settings)
    min_repeats: int = 3
    strict: bool = False
    require: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    warn_only: tuple[str, ...] = ()
    may_differ: tuple[str, ...] = ("torch_npu",)
    # Fields of `Thresholds`, by the pattern of the cases that they apply to. A later pattern wins.
    cases: Mapping[str, Mapping[str, float]] = {}
    waivers: tuple[Waiver, ...] = ()
    file: str | None = None

    def with_options(self, **options: Any) -> Policy:
        """Keywords are the command line's flags, which outrank the file, its per-case thresholds included."""
        own = {name: options.pop(name) for name in ("min_repeats", "strict") if name in options}
        cases = {
            pattern: {key: value for key, value in limits.items() if key not in options}
            for pattern, limits in self.cases.items()
        }
        return replace(self, settings=self.settings.with_options(**options), cases=cases, **own)

    def thresholds(self, case: str) -> Thresholds:
        thresholds = self.settings.thresholds
        for pattern, limits in self.cases.items():
            if matches(pattern, case):
                thresholds = replace(thresholds, **limits)
        return thresholds


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special, since tests' names hold brackets. A case's ` [backend]` may be left off.

    A backslash before a star makes it a plain star.
    """
    literal = pattern.replace("[", "[[]").replace("?", "[?]").replace("\\*", "[*]")
    return any(fnmatch.fnmatchcase(name, form) for form in (literal, f"{literal} [[]*]"))


def waiver_text(check: str, subject: str) -> str:
    """Returns the TOML that waives `check` for exactly `subject`, escaped to be safe in a terminal or a page."""

    def escaped(letter: str) -> str:
        if letter in '"\\':
            return f"\\{letter}"
        if letter.isprintable() and letter not in "<`":
            return letter
        return f"\\u{ord(letter):04X}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08X}"

    # TOML cannot spell a byte of a file's name that was no UTF-8.
    pattern = re.sub(r"\\*[\ud800-\udfff]", "*", subject.replace("*", "\\*"))
    return (
        f'[[gate.waivers]]\ncheck = "{check}"\nsubject = "{"".join(map(escaped, pattern))}"\n'
        'reason = "Say why this is acceptable."'
    )
