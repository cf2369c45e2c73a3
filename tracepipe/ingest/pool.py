"""Runs ingest jobs on this machine: in a process for each core, unless there is little to do."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from msgspec.structs import replace

from tracepipe.errors import TracepipeError
from tracepipe.ingest.worker import Job, Refusal, store_capture
from tracepipe.lean import keep_out_heavy_imports, usable_cores
from tracepipe.records import Capture
from tracepipe.store.catalog import Catalog

Outcomes = Iterator[tuple[int, Capture | Refusal]]

# Below these, starting the processes takes longer than they save.
_WORTH_A_POOL_BYTES = 32 * 2**20
_WORTH_A_POOL_JOBS = 64
_MOST_WORKERS = 16


def run_locally(store: Catalog, jobs: Sequence[Job], workers: int | None = 1) -> Outcomes:
    """Starts the jobs, and yields each one's index and outcome as it ends. `workers=None` chooses by their size."""
    cores = usable_cores()
    is_little = workers is None and len(jobs) <= _WORTH_A_POOL_JOBS and _size(jobs) <= _WORTH_A_POOL_BYTES
    workers = min(workers or min(cores, _MOST_WORKERS), len(jobs))
    if is_little or workers <= 1:
        return enumerate(store_capture(job, store) for job in jobs)
    shared = [replace(job, options=replace(job.options, threads=max(1, cores // workers))) for job in jobs]
    context = multiprocessing.get_context("fork" if _has_one_thread() else "spawn")
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker)
    return _as_they_end(pool, {pool.submit(store_capture, job): index for index, job in enumerate(shared)})


def _as_they_end(pool: ProcessPoolExecutor, futures: Mapping[Future[Capture | Refusal], int]) -> Outcomes:
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise TracepipeError(
            "An ingest process was killed, perhaps for memory. Run again with --jobs 1; it resumes."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _has_one_thread() -> bool:
    """Whether forking is safe. It can deadlock a process with other threads, such as DuckDB's or Arrow's."""
    try:
        return len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _size(jobs: Sequence[Job]) -> int:
    return sum(path.stat().st_size for job in jobs for source in job.found.sources for path in source.paths)


def _start_worker() -> None:
    keep_out_heavy_imports()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
