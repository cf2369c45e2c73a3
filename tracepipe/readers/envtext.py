"""An archive's env.txt. It has no fixed format, so known names are picked out of it and the rest is dropped."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from tracepipe.readers.delimited import fold
from tracepipe.readers.text import read_text
from tracepipe.secrets import public_variable

# For each key of the environment, the names that env.txt may use: lower case, without punctuation or "version".
_SPELLINGS = {
    "chip": ("chip", "chipname", "soc", "npu", "devicename", "芯片", "芯片型号"),
    "card": ("card", "device", "deviceid", "卡号"),
    "visible_devices": ("visibledevices", "ascendrtvisibledevices"),
    "cann": ("cann", "canntoolkit", "ascendtoolkit"),
    "driver": ("driver", "npudriver", "驱动"),
    "python": ("python",),
    "torch": ("torch", "pytorch"),
    "torch_npu": ("torchnpu",),
    "triton": ("triton", "tritonascend"),
    "compile_backend": ("backend", "compilebackend", "后端"),
    "repo.AscendForge": ("ascendforge", "ascendforgecommit"),
    "warmup": ("warmup",),
    "steps": ("steps", "iterations", "iters"),
    "cache": ("cache", "cachepolicy"),
    "host": ("host", "hostname"),
    "own_commit": ("torchnpucommit",),
    "commit": ("commit", "gitcommit", "commitid", "提交"),
}
_KEYS = {spelling: key for key, spellings in _SPELLINGS.items() for spelling in spellings}
# The file may be a dump of the whole environment, so only variables that change timing are kept.
_VARIABLE = re.compile(
    r"(HCCL|TORCHINDUCTOR|TRITON)_\w+|ASCEND_(LAUNCH_\w+|GLOBAL_LOG_LEVEL)|TASK_QUEUE_ENABLE|COMBINED_ENABLE"
    r"|CPU_AFFINITY_CONF|PYTORCH_NPU_ALLOC_CONF|ACLNN_CACHE_LIMIT|OMP_NUM_THREADS"
)
_SECRET = re.compile(r"TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|://\S*@")
_ASSIGNMENT = re.compile(r"(?:export |declare -x |[-*] )?([^=:：]{1,60})(?:==?|[:：])(.*)")
_TWO_WORDS = re.compile(r"(\S+)\s+(\S*\d\S*)(?:\s+[/(].*)?")
_NPU_SMI_CHIP = re.compile(r"\|\s*\d+\s+(?:Ascend)?(\d{3}\w*)\s*\|\s*[A-Za-z]+\s*\|")
_LONGEST_LINE = 500


class EnvText(Struct, frozen=True):
    facts: dict[str, str]
    commit: str | None


def read_env_text(path: Path) -> EnvText:
    found: dict[str, list[str]] = {}
    for line in read_text(path).splitlines():
        if len(line) <= _LONGEST_LINE and (fact := _fact(line.strip())):
            found.setdefault(fact[0], []).append(fact[1])
    # Several plain `commit` lines are several repositories, and nothing says which is under test.
    own, plain = found.pop("own_commit", []), found.pop("commit", [])
    hashes = {m[0].lower() for value in own or plain if (m := re.match(r"[0-9a-fA-F]{7,64}\b", value))}
    facts = {key: ", ".join(sorted(set(values))) for key, values in found.items()}
    return EnvText(facts, hashes.pop() if len(hashes) == 1 else None)


def _fact(line: str) -> tuple[str, str] | None:
    if chip := _NPU_SMI_CHIP.match(line):
        return "chip", f"Ascend{chip[1]}"
    for form in (_ASSIGNMENT, _TWO_WORDS):
        if line.startswith("#") or not (parts := form.fullmatch(line)):
            continue
        name, value = parts[1].strip(), parts[2].strip(" \t\"',")
        if value and _VARIABLE.fullmatch(name) and not _SECRET.search(f"{name}={value}"):
            return f"env.{name}", public_variable(name, value)
        if value and (key := _KEYS.get(fold(name).removesuffix("version").removesuffix("版本"))):
            return key, value
    return None
