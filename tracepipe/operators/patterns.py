"""What kernels' names mean: built-in TOML data, extended by users' files of the same form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.tomlfile import parse_toml

_BUILT_IN = ("blocks.toml", "compilers.toml", "library.toml", "operators.toml")
_ROLES = ("simple", "compound", "other", "members", "views")
_BLOCK_ROLES = (
    *(
        "optimizer",
        "moe",
        "around_attention",
        "attention",
        "matmul",
        "norm",
        "activation",
        "embedding",
        "head",
    ),
    *("softmax", "top_k", "power", "mean", "rsqrt", "add"),
)
_STYLES = ("aten", "types", "ends", "none")
_VERSION = re.compile(r"(?<=[A-Za-z])(?:V\d+)?(?:(?<=[a-z])D|(?<=V\d)D|(?<=[a-z]V)D)?$")
# Operations that the unfused form of any operator may include, any number of times.
CONVERSIONS = frozenset({"cast", "copy", "memset", "transdata"})


def stem(op_type: str) -> str:
    """The type without its version: `ConcatV2D` is `Concat`, and `Conv2D` stays."""
    return _VERSION.sub("", op_type, count=1) if op_type[-1:] in "D0123456789" else op_type


def _spelling(name: str) -> str:
    return stem(name.rpartition("::")[2]).replace("_", "").lower()


@cache
def _wildcards(names: tuple[str, ...]) -> re.Pattern[str]:
    whole = ("^" + ".*".join(map(re.escape, name.lower().split("*"))) + "$" for name in names)
    return re.compile("|".join(each.removeprefix("^.*").removesuffix(".*$") for each in whole))


class Compiler(Struct, frozen=True):
    source: str
    pattern: re.Pattern[str]
    members: str
    cut: int | None


class Recipe(Struct, frozen=True):
    """A library operator and the operations of its unfused form. One operation from each set in `needs` must occur."""

    name: str
    needs: tuple[frozenset[str], ...]
    allowed: frozenset[str]
    fused: bool
    suggest: bool
    orders: tuple[tuple[frozenset[str], ...], ...] = ()

    def met_by(self, operations: Iterable[str]) -> bool:
        present = set(operations)
        return bool(self.needs) and all(choice & present for choice in self.needs)

    def in_order(self, operations: Sequence[str]) -> bool:
        """Whether the operations hold the steps of one of `orders`, with any others between them."""

        def holds(order: Sequence[frozenset[str]]) -> bool:
            rest = iter(operations)
            return all(any(operation in step for operation in rest) for step in order)

        return not self.orders or any(map(holds, self.orders))


class Patterns:
    """Checked documents, merged. Where two disagree, the earlier one wins."""

    def __init__(self, documents: Sequence[dict[str, Any]]) -> None:
        last_first = documents[::-1]
        blocks = (pair for document in documents for pair in document.get("blocks", {}).items())
        self._block_names = [(role, tuple(names)) for role, names in blocks if names]
        self._exact_synonyms = {
            name: _spelling(operation)
            for document in last_first
            for operation, names in document.get("synonyms", {}).items()
            for name in names
        }
        self._synonyms = {_spelling(name): operation for name, operation in self._exact_synonyms.items()}
        self.compilers = tuple(
            Compiler(entry["source"], re.compile(entry["pattern"]), entry["members"], entry.get("cut"))
            for document in documents
            for entry in document.get("compiler", ())
        )
        self.fused_types: dict[str, str] = {
            op_type: source for each in last_first for op_type, source in each.get("fused_types", {}).items()
        }
        self.library: dict[str, Recipe] = {}
        for document in documents:
            for entry in document.get("library", ()):
                recipe = self._recipe(entry)
                for op_type in entry["types"]:
                    self.library.setdefault(stem(op_type), recipe)
        self.recipes = tuple(recipe for recipe in dict.fromkeys(self.library.values()) if recipe.needs)
        self._recipe_of = {self.operation(name): recipe for name, recipe in reversed(self.library.items())}

        named = {
            role: [name for each in documents for name in each.get("operators", {}).get(role, ())]
            for role in _ROLES
        }
        self.views = frozenset(named["views"])
        self.layout = frozenset(map(self.operation, self.views))
        self.simple = frozenset(map(self.operation, named["simple"]))
        self.chainable = self.simple | frozenset(map(self.operation, named["compound"]))
        self.elementary = self.simple | frozenset(map(self.operation, named["other"]))
        every = sorted({name for names in named.values() for name in names}, key=lambda n: (-len(n), n))
        self.aten = {tuple(filter(None, name.split("_"))): name for name in every if name.islower()}
        self._types = sorted(
            {*self.library, *(n for n in every if not n.islower())}, key=lambda n: (-len(n), n)
        )

    def operation(self, name: str) -> str:
        """A canonical name for an operation: `Muls`, `aten::mul_` and `mul` all give the same."""
        spelling = _spelling(name)
        # The exact name goes first: PyTorch's `select` is a slice, and Ascend's `Select` a choice.
        return self._exact_synonyms.get(name.rpartition("::")[2]) or self._synonyms.get(spelling, spelling)

    def has_role(self, name: str, *roles: str) -> bool:
        return any(
            _wildcards(names).search(name.lower()) for role, names in self._block_names if role in roles
        )

    def block_role(self, name: str) -> str | None:
        """The role of the first list that matches the name."""
        return next(
            (role for role, names in self._block_names if _wildcards(names).search(name.lower())), None
        )

    @cached_property
    def node_type(self) -> re.Pattern[str]:
        return re.compile(f"(?:{'|'.join(map(re.escape, self._types))})(?:V\\d+)?(?:D(?![a-z]))?(?![a-z])")

    def recipe(self, operation: str) -> Recipe | None:
        return self._recipe_of.get(operation)

    def knows(self, operation: str) -> bool:
        return operation in self.elementary or operation in self.chainable or operation in self._recipe_of

    def is_view(self, name: str) -> bool:
        return name.rpartition("::")[2] in self.views

    def _recipe(self, entry: dict[str, Any]) -> Recipe:
        needs = self._choices(entry.get("needs", ()))
        orders = tuple(self._choices(order.split()) for order in entry.get("orders", ()))
        allowed = CONVERSIONS.union(map(self.operation, entry.get("may", ())), *needs)
        return Recipe(
            entry["types"][0], needs, allowed, entry.get("fused", True), entry.get("suggest", True), orders
        )

    def _choices(self, steps: Iterable[str]) -> tuple[frozenset[str], ...]:
        return tuple(frozenset(map(self.operation, step.split("|"))) for step in steps)


def load_patterns(extra: Sequence[Path] = ()) -> Patterns:
    """The built-in patterns, with the files in `extra` taking precedence."""
    if not extra:
        return _built_in_patterns()
    return Patterns([*(_read(Path(path)) for path in extra), *_built_in_documents()])


@cache
def _built_in_patterns() -> Patterns:
    return Patterns(_built_in_documents())


def _built_in_documents() -> list[dict[str, Any]]:
    return [parse_toml(Path(__file__).with_name(name).read_text("utf-8"), name) for name in _BUILT_IN]


def _read(path: Path) -> dict[str, Any]:
    from tracepipe.readers.text import read_text

    return _checked(read_text(path), path)


class _Fault(Exception):
    """A key, and what is wrong with it."""


def _checked(text: str, origin: object) -> dict[str, Any]:
    document = parse_toml(text, origin)
    try:
        _check_document(document)
    except _Fault as fault:
        key, problem = fault.args
        raise InputError(f"{origin}: `{key}` {problem}. docs/fusion.md describes the format.") from None
    return document


def _check_document(document: dict[str, Any]) -> None:
    tables = dict.fromkeys(("fused_types", "operators", "synonyms", "blocks"), dict)
    _check_table("", document, {"compiler": list, "library": list, **tables})
    _check_table("blocks.", document.get("blocks", {}), dict.fromkeys(_BLOCK_ROLES, tuple))
    _check_table("operators.", document.get("operators", {}), dict.fromkeys(_ROLES, tuple))
    for section, kind in (("synonyms", tuple), ("fused_types", str)):
        table = document.get(section, {})
        _check_table(f"{section}.", table, dict.fromkeys(table, kind))
    for number, entry in enumerate(document.get("library", ()), 1):
        kinds = {
            "types": tuple,
            "needs": tuple,
            "may": tuple,
            "orders": tuple,
            "fused": bool,
            "suggest": bool,
        }
        _check_table(f"library[{number}].", entry, kinds, required=("types",))
    for number, entry in enumerate(document.get("compiler", ()), 1):
        _check_compiler(f"compiler[{number}].", entry)


def _check_compiler(prefix: str, entry: dict[str, Any]) -> None:
    kinds = {"source": str, "pattern": str, "members": str, "cut": int}
    _check_table(prefix, entry, kinds, required=("source", "pattern", "members"))
    if entry["members"] not in _STYLES:
        raise _Fault(f"{prefix}members", f"must be one of {', '.join(_STYLES)}")
    try:
        groups = re.compile(entry["pattern"]).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise _Fault(f"{prefix}pattern", f"is not a regular expression: {error}") from None
    group = {"aten": "ops", "types": "ops", "ends": "first"}.get(entry["members"])
    if group and group not in groups:
        raise _Fault(f"{prefix}pattern", f"needs a group (?P<{group}>...)")


# `tuple` stands for a list of names, `list` for an array of tables.
_KINDS = {
    tuple: "a list of names",
    list: "an array of tables, each headed by its name in double brackets",
    dict: "a table",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}


def _check_table(
    prefix: str, table: dict[str, Any], kinds: dict[str, Any], required: Sequence[str] = ()
) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise _Fault(prefix + key, f"is unknown: use {', '.join(kinds)}")
        if kinds[key] in (tuple, list):
            item = str if kinds[key] is tuple else dict
            right = isinstance(value, list) and all(isinstance(each, item) and each != "" for each in value)
        else:
            right = type(value) is kinds[key]
        if not right:
            raise _Fault(prefix + key, f"must be {_KINDS[kinds[key]]}")
    for key in required:
        if not table.get(key):
            raise _Fault(prefix + key, "is missing or empty")
