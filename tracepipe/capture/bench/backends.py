"""Backend definitions: the built-in ones, and those of a user's file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from tracepipe.errors import InputError
from tracepipe.readers.text import read_text
from tracepipe.tomlfile import parse_toml

ALL = "all"
DEVICES = ("npu", "cuda", "cpu")
NPU_BACKEND_VARIABLE = "TORCHINDUCTOR_NPU_BACKEND"
_Text = Annotated[str, Meta(min_length=1)]
_Device = Annotated[str, Meta(pattern=rf"^({'|'.join(DEVICES)})\Z")]
_Variables = Mapping[Annotated[str, Meta(pattern=r"^\w+\Z")], Annotated[str, Meta(pattern=r"^[^\0]*\Z")]]


class Backend(Struct, frozen=True):
    name: str
    devices: Annotated[Sequence[_Device], Meta(min_length=1)] = DEVICES
    compile: _Text | None = None
    factory: Annotated[str, Meta(pattern=r"^([\w.]+:)?\w+\Z")] | None = None
    mode: _Text | None = None
    options: Mapping[str, Any] = {}
    npu_backend: _Text | None = None
    env: _Variables = {}
    modules: Sequence[_Text] | Annotated[Mapping[_Device, Sequence[_Text]], Meta(min_length=1)] = ()
    replays: bool = False

    @property
    def is_eager(self) -> bool:
        return self.compile is None and self.factory is None

    def modules_on(self, device: str) -> Sequence[str]:
        return self.modules.get(device, ()) if isinstance(self.modules, Mapping) else self.modules

    def code_generator(self, device: str) -> str | None:
        """The `npu_backend` that Inductor must load, or None where there is no such choice."""
        if self.compile != "inductor" or device != "npu":
            return None
        named = self.npu_backend or self.options.get("npu_backend") or self.env.get(NPU_BACKEND_VARIABLE)
        return named or "default"

    def variables(self, device: str) -> dict[str, str]:
        """The backend's variables. Even the default generator is set, to override any value in the user's shell."""
        generator = self.code_generator(device)
        return {**self.env, **({NPU_BACKEND_VARIABLE: generator} if generator else {})}


def load_backends(files: Iterable[Path] = ()) -> dict[str, Backend]:
    """Loads the built-in backends and those in `files`, by name. A later definition replaces an earlier one."""
    built_in = resources.files("tracepipe.capture.bench") / "backends.toml"
    backends = _parse(built_in.read_text(encoding="utf-8"), built_in.name)
    for file in files:
        backends |= _parse(read_text(file), file)
    return backends


_MUST_BE = {
    "devices": f"a list of some of {', '.join(DEVICES)}",
    "compile": "a name that torch.compile knows",
    "factory": "function or module:function",
    "mode": "a mode of torch.compile",
    "options": "a table",
    "npu_backend": "a string",
    "env": "a table of strings",
    "modules": "a list of module names, or a table of such lists by device",
    "replays": "true or false",
}


def _parse(text: str, origin: object) -> dict[str, Backend]:
    backends = {}
    for name, table in parse_toml(text, origin).items():
        fault = _fault(name, table)
        if fault:
            raise InputError(f"{origin}: backend {name!r}: {fault}.")
        backends[name] = Backend(name, **table)
    return backends


def _fault(name: str, table: Any) -> str | None:
    if name == ALL or not re.fullmatch(r"\w[\w.+-]*", name):
        return f"choose a name of letters, digits and . + - _, other than {ALL!r}"
    if not isinstance(table, dict):
        return "write each backend as a [name] table"
    for key, value in table.items():
        if key not in _MUST_BE:
            return f"unknown key {key!r}. Use {', '.join(_MUST_BE)}"
        try:
            convert({"name": name, key: value}, Backend)
        except ValidationError:
            return f"{key} must be {_MUST_BE[key]}"
    ways = table.keys() & {"compile", "factory"}
    if len(ways) > 1:
        return "give compile or factory, not both"
    if not ways and table.keys() & {"mode", "options", "replays"}:
        return "it would run eagerly and ignore its settings. Add compile or factory"
    if "npu_backend" in table and table.get("compile") != "inductor":
        return 'npu_backend needs compile = "inductor"'
    return None
