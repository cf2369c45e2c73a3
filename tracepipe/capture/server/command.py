"""Each repeat: record a window, wait for its files, copy and parse them, and store the run."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from tracepipe.capture.analyse import PARSED, analyse, mark_parsed
from tracepipe.capture.command import store_folder
from tracepipe.capture.folders import RawFolder, default_parent
from tracepipe.capture.provenance import checked_repos, code_environment, head_commit, repos_environment
from tracepipe.capture.runfile import write_run_file
from tracepipe.capture.server.arrival import await_profiles, replicas
from tracepipe.capture.server.client import Client
from tracepipe.capture.server.options import ServerOptions
from tracepipe.capture.server.profiler import VLLM, Profiler
from tracepipe.capture.server.profiles import Profile, State, profiles_in
from tracepipe.capture.server.window import record
from tracepipe.capture.target import inspect_python, source_cann
from tracepipe.errors import TracepipeError
from tracepipe.records import CODE_KEY, RUN_FILE, Filing, short_hash
from tracepipe.secrets import public_command
from tracepipe.store.catalog import Catalog

Say = Callable[[str], None]
_IDLE = "An idle server runs no kernels: check that requests reached it during the window."


def capture_server(store: Catalog, options: ServerOptions, filing: Filing, say: Say) -> int:
    """Returns the load's exit status. The first repeat that fails is the last."""
    client = Client(options.url, os.environ)
    for program in filter(None, (*options.command[:1], options.python)):
        if not shutil.which(program):
            raise TracepipeError(f"{program}: no such command, or it is not executable. Try its full path.")
    # The folder that tracepipe runs in says nothing of the server's code.
    repos = checked_repos(options.repos) if options.repos else ()
    profiler = Profiler.find(client, Path(os.path.abspath(options.profile_dir)))
    if options.stacks and profiler.engine == VLLM:
        raise TracepipeError(
            "vLLM decides on stacks when it is launched. Leave out --stacks, and set "
            "torch_profiler_with_stack in its --profiler-config."
        )
    say(f"Server: {profiler.name or 'of an unknown kind'} at {client.url}.")
    label = filing.label or f"server-{time.strftime('%m%d-%H%M%S')}"
    if not filing.label:
        say(f"Label: {label} (choose one with --label).")
    filing = filing.over(Filing(label=label, commit=head_commit(repos[0]) if repos else None))
    environment = _environment(profiler, options, repos)
    for number in range(1, options.repeat + 1):
        if options.repeat > 1:
            say(f"Repeat {number} of {options.repeat}.")
        # Before the server is disturbed, in case it cannot be made.
        raw = RawFolder.create(options.output_dir or default_parent(store.local_root), label, ascend=True)
        try:
            older = profiles_in(profiler.folder)
            if status := record(profiler, options, say):
                say(
                    f"The recording ended with status {status}, so this run was not stored. "
                    f"What the server recorded is in {profiler.folder}"
                )
                return status
            found = await_profiles(profiler, older, options, say)
            _copy(replicas(found), raw.work, filing, environment)
            if any(profile.state is not State.WHOLE for profile in found):
                _parse(raw.work, options, say)
        except PermissionError as error:
            raise TracepipeError(
                f"{error.filename}: {error.strerror}. Run tracepipe as the server's user, or in its container."
            ) from None
        except shutil.Error as error:
            raise TracepipeError(
                f"Cannot copy the server's files: {error.args[0][0][2]}. Check their permissions, and the "
                f"free space in {raw.work}"
            ) from None
        finally:
            if not any(raw.work.iterdir()):
                raw.work.rmdir()
        raw.bring_home()
        store_folder(store, raw.home, say, if_empty=_IDLE)
    return 0


def _environment(profiler: Profiler, options: ServerOptions, repos: Sequence[Path]) -> dict[str, str]:
    """The run's environment. This machine need not be the server's, so its chip and variables are left out."""
    facts = {
        "server": profiler.name,
        "load": public_command(options.command, os.environ) if options.command else f"{options.seconds:g} s",
        CODE_KEY: short_hash([profiler.name, code_environment(repos, ())[CODE_KEY]]),
    }
    return {key: value for key, value in facts.items() if value} | repos_environment(repos)


def _copy(
    groups: Sequence[Sequence[Profile]], folder: Path, filing: Filing, environment: Mapping[str, str]
) -> None:
    """Copies the profiles, a folder for each replica. Parsing writes into them, and the server's must not change."""
    write_run_file(folder, filing, environment, failure="The server's files were not all copied.")
    homes = [folder] if len(groups) == 1 else [folder / f"replica-{n}" for n in range(len(groups))]
    for home, profiles in zip(homes, groups, strict=True):
        home.mkdir(mode=0o750, exist_ok=True)
        for profile in profiles:
            _copy_profile(profile, home / profile.path.name)
    for home in homes:
        case = filing.case if home == folder else "/".join(filter(None, (filing.case, home.name)))
        write_run_file(home, replace(filing, case=case), environment)
    if len(homes) > 1:
        (folder / RUN_FILE).unlink()


def _copy_profile(profile: Profile, copy: Path) -> None:
    if not profile.path.is_dir():
        shutil.copyfile(profile.path, copy)
    elif profile.state is State.WHOLE:
        shutil.copytree(profile.path, copy)
        mark_parsed(copy)
    else:  # Half a table would read as fewer kernels.
        shutil.copytree(profile.path, copy, ignore=shutil.ignore_patterns(PARSED))


def _parse(folder: Path, options: ServerOptions, say: Say) -> None:
    kept = f"The raw data is kept: `tracepipe ingest {folder}` says how to parse it."
    python = options.python or next(filter(_has_torch_npu, (sys.executable, "python", "python3")), None)
    if not python:
        raise TracepipeError(
            "The server left its profiles unparsed, and no Python here has torch_npu to parse them. "
            f"Name the server's with --python. {kept}"
        )
    if not shutil.which("msprof"):
        raise TracepipeError(f"torch_npu parses with msprof, which is not on PATH. {source_cann()} {kept}")
    say(f"Parsing with torch_npu, for at most {options.parse_timeout_s:g} s.")
    analyse(folder, python, options.parse_timeout_s)


def _has_torch_npu(python: str) -> bool:
    found = inspect_python(python)
    return found is not None and "torch_npu" in found.packages
