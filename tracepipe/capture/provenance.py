"""What a run depends on outside its own process: the machine, CANN, variables and repositories."""

from __future__ import annotations

import os
import platform
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tracepipe.errors import TracepipeError
from tracepipe.git import ask_git
from tracepipe.processes import ask
from tracepipe.records import CODE_KEY, short_hash
from tracepipe.secrets import OPEN_PREFIXES, is_secret, public_variable

DRIVER_INFO = Path("/usr/local/Ascend/driver/version.info")
TOOL_TIMEOUT_S = 30

# Variables that change timing or what is loaded. Nothing else is ever recorded.
VARIABLES = (
    "ACLNN_CACHE_LIMIT",
    "ASCEND_CUSTOM_OPP_PATH",
    "ASCEND_GLOBAL_LOG_LEVEL",
    "ASCEND_HOME_PATH",
    "ASCEND_LAUNCH_BLOCKING",
    "ASCEND_LAUNCH_MODE",
    "ASCEND_OPP_PATH",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_TOOLKIT_HOME",
    "COMBINED_ENABLE",
    "CPU_AFFINITY_CONF",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_VISIBLE_DEVICES",
    "MKL_NUM_THREADS",
    "MULTI_STREAM_MEMORY_REUSE",
    "OMP_NUM_THREADS",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NPU_ALLOC_CONF",
    "TASK_QUEUE_ENABLE",
    "TORCHDYNAMO_DISABLE",
    "TORCH_COMPILE_DISABLE",
    "TORCH_DEVICE_BACKEND_AUTOLOAD",
)
VARIABLE_PREFIXES = OPEN_PREFIXES


def machine_environment(repos: Sequence[Path] = ()) -> dict[str, str]:
    """Flat strings under the keys that comparison knows. What is unknown is left out."""
    found = {
        "host": platform.node(),
        "cann": cann_version(),
        "driver": driver_version(),
        "chip": chip_name(),
        **variable_environment(os.environ),
        **repos_environment(repos),
    }
    return {key: value for key, value in found.items() if value is not None}


def repos_environment(repos: Sequence[Path]) -> dict[str, str]:
    found: dict[str, str] = {}
    for repo in repos:
        found |= _repo_environment(repo, found)
    return found


def variable_environment(variables: Mapping[str, str]) -> dict[str, str]:
    found = {
        f"env.{name}": public_variable(name, value)
        for name, value in sorted(variables.items())
        if (name in VARIABLES or name.startswith(VARIABLE_PREFIXES)) and not is_secret(name)
    }
    for name in ("CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES"):
        if name in variables:
            found["visible_devices"] = variables[name]
    return found


def code_environment(repos: Sequence[Path], command: Sequence[str], ignoring: str = "") -> dict[str, str]:
    """A fingerprint of the code: each repository with its edits, the command's scripts, and the .py files
    beside them.
    """
    paths = ("--", ":/", f":(top,exclude){ignoring}") if ignoring else ()
    named = [Path(word) for word in command if word.endswith((".py", ".sh")) and os.path.isfile(word)]
    scripts = sorted({*named, *(file for script in named for file in script.parent.glob("*.py"))})
    parts: list[object] = [
        (
            head_commit(repo),
            ask_git(repo, "diff", "--no-ext-diff", "--no-textconv", "--submodule=diff", "HEAD", *paths),
        )
        for repo in repos
    ]
    for script in scripts:
        with suppress(OSError):
            parts.append((script.name, zlib.crc32(script.read_bytes())))
    return {CODE_KEY: short_hash(parts)}


def head_commit(repo: Path) -> str | None:
    """The commit that is checked out. None outside a repository, before its first commit, or without git."""
    return ask_git(repo, "rev-parse", "--verify", "--quiet", "HEAD")


def checked_repos(given: Sequence[Path]) -> Sequence[Path]:
    """Checks and returns the --repo folders. The default is the current folder, which need not be a repository."""
    for repo in given:
        if head_commit(repo) is None:
            raise TracepipeError(
                f"--repo {repo}: git finds no commit here. Check it with `git -C {repo} log`."
            )
    return given or [Path.cwd()]


def cann_home() -> Path | None:
    """The toolkit whose `set_env.sh` was sourced."""
    home = os.environ.get("ASCEND_HOME_PATH") or os.environ.get("ASCEND_TOOLKIT_HOME")
    return Path(home) if home else None


def installed_cann() -> Path | None:
    """A toolkit on this machine, sourced or not."""
    roots = (Path("/usr/local/Ascend"), Path(os.path.expanduser("~/Ascend")))
    places = [cann_home(), *(root / name for root in roots for name in ("cann", "ascend-toolkit/latest"))]
    return next((place for place in places if place and os.path.isdir(place)), None)


def cann_version(home: Path | None = None) -> str | None:
    home = home or cann_home()
    if home is None:
        return None
    files = [
        home / f"{platform.machine()}-linux/ascend_toolkit_install.info",
        home / "compiler/version.info",
        home / "runtime/version.info",
    ]
    return next(filter(None, (_info(file).get("version") for file in files)), None)


def driver_version() -> str | None:
    info = _info(DRIVER_INFO)
    return info.get("package_version") or info.get("version")


def chip_name() -> str | None:
    """The chip according to `npu-smi`. The profiled process's own answer replaces this, if it has one."""
    table = tool_output("npu-smi", "info") or ""
    # A chip's first row is `| id name | health | ...`; its second has a bus id where the health is.
    names = re.findall(r"^\|\s*\d+\s+(\w*[A-Za-z]\w*)\s*\|\s*[A-Za-z]+\s*\|", table, re.MULTILINE)
    return ", ".join(sorted({n if n.startswith("Ascend") else f"Ascend{n}" for n in names})) or None


def _repo_environment(repo: Path, taken: Mapping[str, object]) -> dict[str, str]:
    commit, top = head_commit(repo), ask_git(repo, "rev-parse", "--show-toplevel")
    if not commit or not top:
        return {}
    name = Path(top).name
    if taken.get(f"path.repo.{name}", top) != top:
        name = f"{Path(top).parent.name}/{name}"
    # Untracked files do not count: reports and profiles are usually among them.
    changes = ask_git(repo, "status", "--porcelain", "--untracked-files=no")
    state = "+unknown" if changes is None else "+dirty" if changes else ""
    return {f"repo.{name}": commit + state, f"path.repo.{name}": top}


def _info(file: Path) -> dict[str, str]:
    try:
        lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return {}
    pairs = (line.partition("=") for line in lines)
    return {key.strip().lower(): value.strip().strip('"') for key, _, value in pairs}


def tool_output(*command: str) -> str | None:
    """Runs a tool and returns its output, or None if it is missing, fails or hangs."""
    done = ask(command, TOOL_TIMEOUT_S)
    return done.stdout.decode("utf-8", "replace").strip() if done and not done.returncode else None
