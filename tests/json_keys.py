"""The JSON keys that docs/json.md promises, read from that page."""

import re

from tests.support import ROOT


def promises():
    """For each command, its `(path, key)` pairs."""
    sections = re.split(r"^## `(.*)`\n", (ROOT / "docs/json.md").read_text("utf-8"), flags=re.M)
    return {
        command: [
            (path, key)
            for path, keys in re.findall(r"^\| `(\..*?)` \|(.*?)\|", text, re.M)
            for key in re.findall(r"`(\w+)`", keys)
        ]
        for command, text in zip(sections[1::2], sections[2::2], strict=True)
    }


def missing_keys(command, *outputs):
    """A key is missing if any object at its path lacks it, or if no output has an object there."""
    return [
        f"{path} {key}"
        for path, key in promises()[command]
        if not (objects := _at(path, outputs)) or not all(key in one for one in objects)
    ]


def _at(path, values):
    for part in re.findall(r"\w+|\[\]|\*", path):
        if part == "[]":
            values = [item for value in values for item in value]
        elif part == "*":
            values = [item for value in values for item in value.values()]
        else:
            values = [value[part] for value in values if value.get(part) is not None]
    return values
