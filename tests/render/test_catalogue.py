"""Every sentence in the source and the templates has its Chinese, and the catalogues hold nothing else."""

import ast
import functools
import string

import jinja2
from jinja2 import nodes

from tests.support import ROOT
from tracepipe.render.language import catalogue
from tracepipe.tomlfile import parse_toml


@functools.cache
def literals():
    """Each literal given to `_` or `phrase`, with a file that has it."""
    found = {}
    for path in sorted((ROOT / "tracepipe").rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) in ("_", "phrase") and call.args:
                first = call.args[0]
                choices = (first.body, first.orelse) if isinstance(first, ast.IfExp) else (first,)
                sense = "".join(f"|{word.value.value}" for word in call.keywords if word.arg == "sense")
                found |= {one.value + sense: path for one in choices if isinstance(one, ast.Constant)}
    for path in sorted((ROOT / "reports").rglob("*.html")):
        for call in jinja2.Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", None) == "_" and isinstance(call.args[0], nodes.Const):
                sense = "".join(f"|{word.value.value}" for word in call.kwargs if word.key == "sense")
                found.setdefault(call.args[0].value + sense, path)
    return found


def placeholders(template):
    return {part[1:] for part in string.Formatter().parse(template) if part[1] is not None}


def test_every_literal_is_translated():
    assert {text: path.name for text, path in literals().items() if text not in catalogue("zh")} == {}


def test_no_entry_is_unused():
    assert [text for text in catalogue("zh") if text not in literals()] == []


def test_translations_keep_their_placeholders():
    assert [en for en, zh in catalogue("zh").items() if placeholders(en) != placeholders(zh)] == []


def test_the_catalogues_agree_where_they_overlap():
    for path in (ROOT / "reports/zh").glob("*.toml"):
        entries = parse_toml(path.read_text("utf-8"), path.name)
        assert {en: zh for en, zh in entries.items() if catalogue("zh")[en] != zh} == {}, path.name
