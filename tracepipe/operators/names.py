"""Reads from a kernel's name which compiler made it, and of what operators."""

from __future__ import annotations

import re
from typing import NamedTuple

from tracepipe.operators.patterns import Compiler, Patterns

_BUFFER_FUSION = "GE buffer fusion"
_COUNTER = re.compile(r"(?:_\d+)*")
_INNER_COUNTER = re.compile(r"_\d+[A-Z]")
_LAST_COUNTER = re.compile(r"(?:_\d+|-op\d+)+$")
_WORD = re.compile(r"[A-Z]+[a-z]*\d*")
_REPEATED_TYPE = re.compile(r"(\d{0,3})([A-Za-z]\w*)")
_LONGEST_ATEN_NAME = 8  # words
# Words that continue an operator's name and never begin one.
_SUFFIXES = frozenset({"backward", "forward", "functional", "like", "out", "default", "tensor", "scalar"})


class Reading(NamedTuple):
    """What a compiler's name shows. `partial`: the name was cut, or never listed the members."""

    source: str
    members: tuple[str, ...]
    fused: bool
    complete: bool = False
    partial: bool = False


def read_name(name: str, op_type: str, patterns: Patterns) -> Reading | None:
    """Parses the name of a compiler's kernel, and returns None for any other. A kernel of one operator is not
    `fused`.
    """
    for compiler in patterns.compilers:
        if match := compiler.pattern.match(name):
            return _generated(compiler, match.groupdict(), patterns)
    if source := patterns.fused_types.get(op_type):
        members = () if name.startswith(op_type) else _nodes(name, patterns)[0]
        if len(members) < 2:
            return Reading(source, (), fused=True, partial=True)
        return Reading(source, members, fused=True, complete=_nodes(name, patterns)[1])
    return _joined(name, op_type, patterns)


def node_type(node: str, patterns: Patterns) -> str:
    """The operator in a graph node's name, such as `/layer.0/attn/Add_3`."""
    last = _LAST_COUNTER.sub("", node.rpartition("/")[2])
    match = patterns.node_type.match(last)
    return match[0] if match and last[match.end() :].isdigit() else last


def _generated(compiler: Compiler, groups: dict[str, str | None], patterns: Patterns) -> Reading:
    if compiler.members in ("none", "ends"):
        ends = (groups.get("first"), groups.get("last")) if compiler.members == "ends" else ()
        members = tuple(node_type(node, patterns) for node in ends if node)
        return Reading(compiler.source, members, fused=True, partial=True)
    text = groups.get("ops") or ""
    # A cut that falls just after a separator leaves the group one character short.
    cut = compiler.cut is not None and compiler.cut - 1 <= len(text) <= compiler.cut
    members = _aten_names(text, cut, patterns) if compiler.members == "aten" else _types(text)
    computing = sum(not patterns.is_view(member) for member in members)
    return Reading(compiler.source, members, fused=computing > 1, partial=cut or not members)


def _types(text: str) -> tuple[str, ...]:
    matches = filter(None, map(_REPEATED_TYPE.fullmatch, text.split("_")))
    return tuple(match[2] for match in matches for _ in range(int(match[1] or 1)))


def _aten_names(text: str, cut: bool, patterns: Patterns) -> tuple[str, ...]:
    """Splits a name into known aten operators. In doubt words are joined, so that the count stays a lower bound."""
    words = [word for word in text.split("_") if word]
    members: list[str] = []
    known = True
    at = 0
    while at < len(words):
        sizes = range(min(_LONGEST_ATEN_NAME, len(words) - at), 0, -1)
        size = next((size for size in sizes if tuple(words[at : at + size]) in patterns.aten), 0)
        if cut and _is_stump(words[at:], size, patterns):
            break
        name = patterns.aten[tuple(words[at : at + size])] if size else words[at]
        # The names are sorted, so a word that sorts before the last member belongs to it.
        unsorted = bool(members) and name[0] != "_" and name <= members[-1]
        if members and (
            name in _SUFFIXES or (not size and (unsorted or not known)) or (unsorted and not known)
        ):
            members[-1] += f"_{name}"
        else:
            members.append(name)
            known = bool(size)
        at += size or 1
    return tuple(dict.fromkeys(members))


def _is_stump(rest: list[str], known_words: int, patterns: Patterns) -> bool:
    """Whether the end of a cut name may be the beginning of some longer operator."""
    if len(rest) == 1 and not known_words:
        return True
    text = "_".join(rest)
    return any(name != text and name.startswith(text) for name in map("_".join, patterns.aten))


def _joined(name: str, op_type: str, patterns: Patterns) -> Reading | None:
    """Recognises GE's buffer fusion, which joins its members' names with no separator and takes the first
    one's type.
    """
    if "/" in name:
        members, complete = _nodes(name, patterns)
        return Reading(_BUFFER_FUSION, members, True, complete) if complete and len(members) > 1 else None
    first = patterns.node_type.match(name)
    if not first or first.end() == len(name):
        return None
    members, complete = _nodes(name, patterns)
    if len(members) < 2:
        return None
    typed_as_first = patterns.operation(op_type) == patterns.operation(members[0])
    counted = _INNER_COUNTER.search(name) is not None
    # Any two of the three signs will do: `AddRelu` typed `AddRelu` is just an operator's name.
    if typed_as_first + counted + complete < 2:
        return None
    return Reading(_BUFFER_FUSION, members, fused=True, complete=complete)


def _nodes(name: str, patterns: Patterns) -> tuple[tuple[str, ...], bool]:
    """The operators in joined node names, and whether every one of them is known."""
    if "/" in name:
        root = name[: name.find("/", 1) + 1] or "/"
        members = [node_type(node, patterns) for node in name.split(root) if node]
        return tuple(members), all(map(patterns.node_type.fullmatch, members))
    members = []
    complete = True
    unknown_end = at = 0
    while at < len(name):
        match = patterns.node_type.match(name, at)
        if match:
            members.append(match[0])
        elif match := _WORD.match(name, at):
            complete = False
            if members and at == unknown_end:
                members[-1] += match[0]
            else:
                members.append(match[0])
            unknown_end = match.end()
        else:
            return (), False
        counter = _COUNTER.match(name, match.end())
        at = counter.end() if counter else match.end()
    return tuple(members), complete
