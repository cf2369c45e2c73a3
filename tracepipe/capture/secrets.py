"""Keeps credentials out of what is stored and shared."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

HIDDEN = "***"

# Whole words, so that --max-new-tokens and --tokenizer, which describe the workload, stay.
_SECRET_WORDS = {"auth", "authorization", "credential", "credentials", "cookie", "pass", "passphrase", "pwd"}
_SECRET_WORDS |= {"ak", "sk", "pat", "key"}
_SECRET_ENDINGS = ("token", "secret", "secrets", "password", "passwd", "apikey", "accesskey", "secretkey")
_VALUE = r"""(?P<value>"[^"]*"|'[^']*'|[^\s&;,}]+)"""
_ASSIGNED = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]+)["']?(?:=|: ?)""")
_FLAG = re.compile(r"(?<!\S)(?P<name>--?[A-Za-z][\w.-]*)\s+(?!-)")
_SHAPES = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|(?<=Bearer )[^\s\"']+|(?<=Basic )[^\s\"']{8,}"
    r"|\b(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|sk-[\w-]{20,}|AKIA[A-Z0-9]{16})"
)


def is_secret(name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words)


def scrub(text: str) -> str:
    """Hides passwords in URLs, well-known token shapes, and the values of secret-sounding names."""
    text = _SHAPES.sub(HIDDEN, text)
    for pattern in (_ASSIGNED, _FLAG):
        for match in reversed(list(pattern.finditer(text))):
            value = re.compile(_VALUE).match(text, match.end())
            if value and is_secret(match["name"]):
                text = text[: value.start()] + HIDDEN + text[value.end() :]
    return text


def public_command(command: Sequence[str], variables: Mapping[str, str]) -> str:
    """The command as one line. The shell may have put a secret variable's value anywhere in it."""
    known = [value for name, value in variables.items() if is_secret(name) and _could_be_secret(value)]
    words = []
    for before, word in zip(["", *command], command, strict=False):
        name, equals, _ = word.partition("=")
        if re.fullmatch(r"--?[\w.-]+", before) and is_secret(before) and not word.startswith("--"):
            word = HIDDEN
        elif equals and re.fullmatch(r"-[\w.-]+", name) and is_secret(name):
            word = f"{name}={HIDDEN}"
        for value in known:
            word = word.replace(value, HIDDEN)
        words.append(scrub(word))
    return shlex.join(words)


def _could_be_secret(value: str) -> bool:
    # PWD and SSH_AUTH_SOCK hold paths.
    return len(value) >= 8 and not value.startswith("/")
