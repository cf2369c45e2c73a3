"""Unit test results: JUnit XML, or a comparison_report.txt with a name, a status and seconds on each line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tracepipe.errors import InputError
from tracepipe.readers.text import read_text

Status = Literal["passed", "failed", "timeout", "skipped"]

_WORDS: dict[Status, tuple[str, ...]] = {
    "passed": ("passed", "pass", "ok", "xpassed"),
    "failed": ("failed", "fail", "error"),
    "timeout": ("timeout", "timedout"),
    "skipped": ("skipped", "skip", "xfailed", "xfail"),
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words}
_LINE = re.compile(
    r"(?P<name>[^\s\[]+(?:\[.*?\]\S*)?|\S+)\s+(?P<word>[A-Za-z_]+)(?:\s+(?P<time>[\d.,]+s?|-|N/A)(?:\s.*)?)?"
)
# Matches a test's name, but not a word of a banner or a summary, such as `Total` or `Tests:`.
_TEST_NAME = re.compile(r"test(?!s?:?$)|.*\w(_|\.|::)\w")
# The report's writer cuts names here, so two tests can share one.
_CUT_AT = 78
_LONGEST_LINE = 2000
_TIMED_OUT = re.compile(r"(Failed: )?Timeout\b|.{0,80}\btimed out", re.I)
_FAILURES = ("failure", "error", "rerun", "rerunFailure", "rerunError", "flakyFailure", "flakyError")


def read_unit_results(path: Path, suite: str = "") -> list[tuple[str, Status]]:
    """A (name, status) pair for each time a test ran; none if the file is no report. `suite` prefixes names
    from text.
    """
    text = read_text(path)
    return list(_junit(path, text) if path.suffix.lower() == ".xml" else _report(text, suite))


def _report(text: str, suite: str) -> Iterator[tuple[str, Status]]:
    cut: Counter[str] = Counter()
    for line in text.splitlines():
        parts = _LINE.fullmatch(line.strip()[:_LONGEST_LINE])
        if not parts or not _TEST_NAME.match(name := parts["name"]):
            continue
        status = _STATUSES.get(parts["word"].lower().replace("_", ""))
        if status is None and not (parts["time"] and "test" in name):
            continue
        if len(name) == _CUT_AT:
            cut[name] += 1
            name += f" #{cut[name]}" if cut[name] > 1 else ""
        # A status that we do not know, such as `crashed`, is no pass.
        yield f"{suite}/{name}" if suite else name, status or "failed"


def _junit(path: Path, text: str) -> Iterator[tuple[str, Status]]:
    first = re.search(r"<([A-Za-z][\w.:-]*)", text)
    if first and not first[1].startswith("test") and "<testsuite" not in text:
        return
    if "<!ENTITY" in text[: first.start() if first else 0]:
        raise InputError(f"{path}: declares XML entities, which JUnit XML does not. Write the report again.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(
            f"{path}: not valid JUnit XML ({error}). If the test run was cut short, run it again."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    with_failures = set()
    for case in root.iter("testcase"):
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        yield name or "(unnamed)", (status := _status(case))
        if status in ("failed", "timeout"):
            with_failures.add(case)
    # Children before their parents, so that each element is looked at once however deeply suites nest.
    for element in reversed(list(root.iter())):
        if not with_failures.isdisjoint(element):
            with_failures.add(element)
    for suite in root.iter("testsuite"):
        counted = any(suite.get(key, "0") not in ("0", "") for key in ("errors", "failures"))
        if (counted and suite not in with_failures) or suite.find("error") is not None:
            yield f"{suite.get('name') or path.stem} (outside any test)", "failed"


def _status(case: ElementTree.Element) -> Status:
    if failures := [child for child in case if child.tag in _FAILURES]:
        said = (failures[0].get(key, "") for key in ("message", "type"))
        return "timeout" if any(map(_TIMED_OUT.match, said)) else "failed"
    skipped = case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped")
    return "skipped" if skipped else "passed"
