"""Keeps credentials out of what is stored and shared.

A secret can look like anything. So a command keeps only what is plainly harmless, and a fingerprint of the rest.
"""

from __future__ import annotations

import functools
import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence

HIDDEN = "***"

# Whole words, so that --max-new-tokens and --tokenizer, which describe the workload, stay.
_SECRET_WORDS = {"auth", "authorization", "credential", "credentials", "cookie", "pass", "passphrase", "pwd"}
_SECRET_WORDS |= {"ak", "sk", "pat", "key", "pw", "pin", "otp", "passcode"}
_SECRET_ENDINGS = ("token", "secret", "secrets", "password", "passwd", "apikey", "accesskey", "secretkey")
_VALUE = r"""(?P<value>"[^"]*"|'[^']*'|[^\s&;,}]+)"""
_ASSIGNED = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]+)["']?(?:=|: ?)""")
_FLAG = re.compile(r"(?<!\S)(?P<name>--?[A-Za-z][\w.-]*)\s+(?!-)")
_SHAPES = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|(?<=Bearer )[^\s\"']+|(?<=Basic )[^\s\"']{8,}"
    r"|\b(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|sk-[\w-]{20,}|AKIA[A-Z0-9]{16})"
)

_OPTION = re.compile(r"-[A-Za-z]|--[a-z]{1,20}\d{0,3}([-_.][a-z]{1,20}\d{0,3})*")
_SETTING = re.compile(r"\+{0,2}[a-z]{1,20}([_.][a-z]{1,20})*|[A-Z]{1,20}(_[A-Z]{1,20})*")
_NUMBER = r"-?\d{1,5}(\.\d{1,5})?(e-?\d\d?)?"
_HARMLESS = re.compile(
    rf"{_NUMBER}(,{_NUMBER})*|true|false|yes|no|on|off|none|auto|default|(cpu|cuda|npu)(:\d\d?)?"
    r"|(fp|bf|int|float|bfloat)(4|8|16|32|64)|eager|aot_eager|inductor|torchair|npugraphs|triton|dvm|hccl|nccl|gloo"
    r"|train|eval|run|bench|serve|launch|python[\d.]*|torchrun|sh|bash|env|tracepipe|--",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"([\w.-]*/)*[\w.-]+")
_SCRIPT = re.compile(r"([\w.-]*/)*[\w.-]+\.(py|sh|ya?ml|toml|json)")
_MODULE = re.compile(r"[a-z_]+(\.[a-z_]+)*")
_FINGERPRINT = re.compile(r"(.*) #[0-9a-f]{6}", re.DOTALL)
# Any variable with one of these prefixes is recorded, so its value could be anything, a secret included.
OPEN_PREFIXES = ("HCCL_", "TORCHINDUCTOR_", "TRITON_")
_PLAIN_ENDINGS = ("_DIR", "_PATH", "_BACKEND", "_BACKENDS", "_MODE", "_ALGO", "_IFNAME", "_RANGE")


def is_secret(name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words)


def scrub(text: str) -> str:
    """Hides what looks like a secret and keeps the rest. It is for error messages, which must stay readable."""
    text = _SHAPES.sub(HIDDEN, text)
    for pattern in (_ASSIGNED, _FLAG):
        for match in reversed(list(pattern.finditer(text))):
            # A header's value has several words, as in `Authorization: Token X`.
            is_header = match["name"].lower().endswith(("authorization", "cookie"))
            value = re.compile(r".+" if is_header else _VALUE).match(text, match.end())
            if value and is_secret(match["name"]):
                text = text[: value.start()] + HIDDEN + text[value.end() :]
    return text


def public_command(command: Sequence[str], variables: Mapping[str, str]) -> str:
    """The command as one line, with possible secrets hidden, including the value of any secret in `variables`."""
    known = [value for name, value in variables.items() if is_secret(name) and _could_be_secret(value)]
    words = [HIDDEN if any(value in word for value in known) else word for word in _public_words(command)]
    line = " ".join(word if word.endswith(HIDDEN) else shlex.quote(word) for word in words)
    return line if words == list(command) else f"{line} #{_fingerprint(shlex.join(command))}"


def public_variable(name: str, value: str) -> str:
    is_open = name.startswith(OPEN_PREFIXES)
    if not is_open or (value.startswith(HIDDEN) and _FINGERPRINT.sub(r"\1", value) == HIDDEN):
        return value if is_open else scrub(value)
    is_plain = name.endswith(_PLAIN_ENDINGS) and "://" not in value and "@" not in value
    if not value or (not is_secret(name) and (is_plain or _HARMLESS.fullmatch(value))):
        return value
    return f"{HIDDEN} #{_fingerprint(value)}"


def public_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Hides the secrets that earlier releases recorded. Values that are already safe are returned unchanged."""
    return {key: _public_fact(key, value) for key, value in environment.items()}


@functools.cache
def _public_fact(key: str, value: str) -> str:
    if key.startswith("env."):
        return public_variable(key.removeprefix("env."), value)
    if key == "msprof_flags":
        return re.sub(
            r"(--environment=)(?!\*\*\* #)(.*)", lambda m: f"{m[1]}{HIDDEN} #{_fingerprint(m[2])}", value
        )
    if key != "command":
        return value
    marked = _FINGERPRINT.fullmatch(value)
    try:
        words = shlex.split(marked[1] if marked else value)
    except ValueError:
        return f"{HIDDEN} #{_fingerprint(value)}"
    return value if _public_words(words) == words else public_command(words, {})


def _public_words(command: Sequence[str]) -> list[str]:
    words = []
    for index, word in enumerate(command):
        before = command[index - 1] if index else ""
        name, equals, value = word.partition("=")
        is_value = before.startswith("-") and before != "--" and "=" not in before
        is_module = (
            before == "-m" and index > 1 and re.search(r"(python[\d.]*|torchrun)$", command[index - 2])
        )
        if is_value and is_secret(before) and not _OPTION.fullmatch(name):
            words.append(HIDDEN)
        elif equals and (_OPTION.fullmatch(name) or (_SETTING.fullmatch(name) and value.strip("="))):
            words.append(word if _is_harmless(value) and not is_secret(name) else f"{name}={HIDDEN}")
        elif _OPTION.fullmatch(word) or _is_harmless(word) or (is_module and _MODULE.fullmatch(word)):
            words.append(word)
        else:
            words.append(word if not index and _PROGRAM.fullmatch(word) else HIDDEN)
    return words


def _is_harmless(value: str) -> bool:
    return bool(
        not value or _HARMLESS.fullmatch(value) or (_SCRIPT.fullmatch(value) and scrub(value) == value)
    )


@functools.cache
def _fingerprint(text: str) -> str:
    """A hash that is the same on every machine. It is short and slow, so that it is of little use in guessing
    a secret.
    """
    data = text.encode("utf-8", "backslashreplace")
    return hashlib.scrypt(data, salt=b"tracepipe", n=2**12, r=8, p=1, dklen=3).hex()


def _could_be_secret(value: str) -> bool:
    # PWD and SSH_AUTH_SOCK hold paths.
    return len(value) >= 8 and not value.startswith("/")
