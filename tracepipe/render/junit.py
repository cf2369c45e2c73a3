"""A gate as JUnit XML: a test case for each check, so that CI shows which one objected."""

from __future__ import annotations

import re
from collections import Counter
from xml.etree import ElementTree

from tracepipe.analysis.gate.result import OBJECTIONS, Gate
from tracepipe.render.escape import printable
from tracepipe.render.gate import advice_lines, finding_lines, how_to_waive, outcome_word, waiver_lines
from tracepipe.render.language import Translator

_ELEMENTS = {"fail": "failure", "inconclusive": "error", "not checked": "skipped", "waived": "skipped"}


def junit(result: Gate, _: Translator) -> str:
    counts = Counter(_ELEMENTS.get(check.result) for check in result.checks)
    totals = {
        "tests": str(len(result.checks)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
    }
    root = ElementTree.Element("testsuites", totals)
    name = _legal(f"tracepipe gate {result.base.name} {result.head.name}")
    suite = ElementTree.SubElement(root, "testsuite", {"name": name, **totals})
    for check in result.checks:
        case = ElementTree.SubElement(suite, "testcase", classname="tracepipe.gate", name=check.name)
        message, lines = _(check.message), finding_lines(check, _)
        lines += advice_lines([f for f in check.findings if f.result in (*OBJECTIONS, check.result)], _)
        if waivers := [finding.to_waive for finding in check.findings if finding.to_waive]:
            lines += [how_to_waive(result, _), *"\n\n".join(dict.fromkeys(waivers)).split("\n")]
        if tag := _ELEMENTS.get(check.result):
            ElementTree.SubElement(case, tag, message=_legal(message)).text = _legal(*lines)
        else:
            said = f"{outcome_word(check.result, _)}: {message}"
            ElementTree.SubElement(case, "system-out").text = _legal(said, *lines)
    if result.waivers:
        ElementTree.SubElement(suite, "system-out").text = _legal(*waiver_lines(result, _))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _legal(*lines: str) -> str:
    """XML cannot hold control characters or the two non-characters, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", "\n".join(map(printable, lines)))
