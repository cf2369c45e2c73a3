"""Runs ingest jobs on a Ray cluster: a task for each capture, which stores and summarises it where it runs."""

from __future__ import annotations

import logging
import os
import re
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracepipe import __version__
from tracepipe.errors import TracepipeError
from tracepipe.ingest.identity import metadata_files
from tracepipe.ingest.pool import Outcomes, run_locally
from tracepipe.ingest.worker import Job, Refusal, store_capture
from tracepipe.readers.discovery import Found
from tracepipe.records import STORE_FILE, Capture
from tracepipe.scratch import remove_abandoned, scratch_folder
from tracepipe.store.bucket import KEY_VARIABLES, SERVICE_VARIABLES, Denied, environment
from tracepipe.store.catalog import Catalog
from tracepipe.store.copies import CACHE_VARIABLE

_RETRIES = 3
_CONNECT_S = 10
_QUIET_S = 30
_ADDRESS = re.compile(r"(?:ray://)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")
# Ray reads these as it starts. Its defaults retry for many minutes, in case the head node is still starting.
_IMPATIENCE = {"RAY_NUM_REDIS_GET_RETRIES": "2", "RAY_py_gcs_connect_timeout_s": "5"}
_RESUMES = "Run the command again; it resumes."


class _Task(Struct, frozen=True):
    """A job, and what its node must agree with the driver on."""

    job: Job
    version: str
    sizes: Mapping[Path, int | None]
    variables: Mapping[str, str | None]
    # A reference into Ray's object store. Ray keeps and passes around a task's arguments, and logs its runtime_env.
    drivers_keys: Any = None


class _Answer(NamedTuple):
    """A task's result. An error is returned, since Ray would wrap a raised one in a traceback."""

    outcome: Capture | Refusal | TracepipeError
    took_keys: bool = False


def run_on_ray(
    store: Catalog,
    jobs: Sequence[Job],
    address: str,
    warn: Callable[[str], None],
    at_once: int | None = None,
) -> Outcomes:
    """Yields each job's index and outcome as it ends. `at_once=None` takes every free CPU of the cluster."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    _check_address(address)
    unpacked = [index for index, job in enumerate(jobs) if job.found.aliases]
    if unpacked:
        warn(
            f"Warning: Captures in archives ({len(unpacked)} here) are read on this machine. "
            "To spread them over the cluster, unpack them onto shared storage."
        )
    variables = {} if store.local_root else _values(SERVICE_VARIABLES)
    tasks = {index: _task(job, variables) for index, job in enumerate(jobs) if not job.found.aliases}
    if tasks:
        with _connection(address) as ray:
            store.mark()
            if not store.local_root and os.environ.get(KEY_VARIABLES[0]):
                keys = ray.put(_values(KEY_VARIABLES))
                tasks = {index: replace(task, drivers_keys=keys) for index, task in tasks.items()}
            yield from _run_tasks(ray, tasks, at_once or len(tasks), warn)
    for position, outcome in run_locally(store, [jobs[index] for index in unpacked], at_once):
        yield unpacked[position], outcome


def _check_address(address: str) -> None:
    """Fails early on a closed port, which Ray would keep retrying."""
    if address == "auto":
        return
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"]) > 65535:
        raise TracepipeError(
            "--ray takes a running cluster: HOST:PORT, ray://HOST:PORT or auto. For this machine's cores, leave it out."
        )
    try:
        socket.create_connection((parts["host"].strip("[]"), int(parts["port"])), _CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        raise TracepipeError(
            f"{address}: no Ray cluster answers ({getattr(error, 'strerror', None) or error}). "
            "Give the address that `ray start --head` printed."
        ) from None


@contextmanager
def _connection(address: str) -> Iterator[Any]:
    with environment({name: os.environ.get(name) or value for name, value in _IMPATIENCE.items()}):
        try:
            import ray
        except ImportError:
            raise TracepipeError(
                "--ray needs Ray. Install tracepipe with its `ray` extra, here and on every node."
            ) from None
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            raise TracepipeError(
                f"{address}: cannot join the Ray cluster ({_last_line(error)}). Give the address that "
                "`ray start --head` printed, not the dashboard's. Run this on one of the nodes, with the cluster's "
                "token and its versions of Ray and Python."
            ) from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _run_tasks(ray: Any, tasks: Mapping[int, _Task], at_once: int, warn: Callable[[str], None]) -> Outcomes:
    remote = ray.remote(num_cpus=1, max_retries=_RETRIES, scheduling_strategy="SPREAD")(_run_task)
    waiting = list(reversed(list(tasks)))
    running: dict[Any, int] = {}
    warn_at = time.monotonic() + _QUIET_S
    has_told_of_keys = False
    while waiting or running:
        while waiting and len(running) < at_once:
            index = waiting.pop()
            running[remote.remote(tasks[index])] = index
        # Each wait looks at every running task, so a long queue is collected in batches.
        done, _ = ray.wait(list(running), num_returns=1 + len(running) // 64, timeout=1)
        if done:
            warn_at = float("inf")
        elif time.monotonic() > warn_at:
            warn(
                f"Warning: no capture has finished in {_QUIET_S} s. "
                "`ray status` shows whether the cluster has a CPU free."
            )
            warn_at = float("inf")
        for reference in done:
            index = running.pop(reference)
            outcome, took_keys = _answer(ray, reference, tasks[index].job.found.path)
            if took_keys and not has_told_of_keys:
                has_told_of_keys = True
                warn(
                    "Warning: a Ray node has no S3 keys that may write to the store, so it fetched this machine's "
                    "through Ray, unencrypted. To keep them off the network, give every node keys of its own."
                )
            if isinstance(outcome, TracepipeError):
                raise outcome
            yield index, outcome


def _answer(ray: Any, reference: Any, path: Path) -> _Answer:
    """Fetches a task's result. A cluster fault stops the ingest, or the run would be stored without a good rank."""
    try:
        answer: _Answer = ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise TracepipeError(
            f"{path}: its Ray task failed ({_last_line(error)}). "
            f"Check that every node has tracepipe {__version__}. {_RESUMES}"
        ) from None
    except ray.exceptions.RayError as error:
        raise TracepipeError(
            f"{path}: Ray lost the worker on every attempt ({type(error).__name__}), perhaps for memory. {_RESUMES}"
        ) from None
    return answer


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip().rstrip(".")


def _values(names: Sequence[str]) -> dict[str, str | None]:
    return {name: os.environ.get(name) for name in names}


def _task(job: Job, variables: Mapping[str, str | None]) -> _Task:
    found = _absolute(job.found)
    paths = [path for source in found.sources for path in source.paths]
    paths += [path for files in found.side_files.values() for path in files]
    paths += metadata_files(found)
    job = replace(
        job, found=found, options=replace(job.options, threads=1), always_summarise=True, meter=None
    )
    return _Task(job, __version__, {path: _readable_size(path) for path in paths}, variables)


def _absolute(found: Found) -> Found:
    def each(paths: Sequence[Path]) -> tuple[Path, ...]:
        return tuple(path.absolute() for path in paths)

    return replace(
        found,
        path=found.path.absolute(),
        sources=tuple(replace(source, paths=each(source.paths)) for source in found.sources),
        side_files={format: each(paths) for format, paths in found.side_files.items()},
        unread=each(found.unread),
        metadata_folder=found.metadata_folder and found.metadata_folder.absolute(),
        run_file=found.run_file and found.run_file.absolute(),
    )


def _readable_size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size if os.access(path, os.R_OK) else None
    return None


def _run_task(task: _Task) -> _Answer:
    """Runs on a node. It fetches the driver's S3 keys only if the node's own are refused."""
    import ray

    remove_abandoned()
    took_keys = False
    try:
        _check_node(task)
        try:
            return _Answer(_store_on_node(task.job, task.variables))
        except Denied:
            if task.drivers_keys is None:
                raise
        took_keys = True
        return _Answer(_store_on_node(task.job, {**task.variables, **ray.get(task.drivers_keys)}), took_keys)
    except (TracepipeError, OSError) as error:
        return _Answer(TracepipeError(f"On the Ray node {socket.gethostname()}: {error}"), took_keys)


def _store_on_node(job: Job, variables: Mapping[str, str | None]) -> Capture | Refusal:
    # The node keeps no copies: a job's Parquet could fill its disk.
    with scratch_folder() as copies, environment({**variables, CACHE_VARIABLE: str(copies)}):
        store = Catalog.open(job.store_location)
        if not store.is_marked:
            raise TracepipeError(
                f"{store.location}: has no {STORE_FILE} here, so it is not the driver's store. "
                "Name a --store on shared storage, or in S3."
            )
        return store_capture(job, store)


def _check_node(task: _Task) -> None:
    if task.version != __version__:
        raise TracepipeError(
            f"tracepipe is {__version__} here and {task.version} on the driver. Install the same on every node."
        )
    for path, size in task.sizes.items():
        if _readable_size(path) != size:
            raise TracepipeError(
                f"{path}: absent, unreadable or not the file that the driver sees. "
                "Put the profiles on storage that every node mounts at the same path."
            )
