"""Runs ingest jobs here: in this process when there is little to do, else in a process for each core."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tracepipe.errors import TracepipeError
from tracepipe.lean import about_to_wait, keep_out_heavy_imports
from tracepipe.records import Capture
from tracepipe.store.catalog import Catalog
from tracepipe.store.worker import Job, Refusal, store_capture

# Below these, starting the processes takes longer than they save.
_WORTH_A_POOL_BYTES = 32 * 2**20
_WORTH_A_POOL_JOBS = 64
_MOST_WORKERS = 16


def run_locally(
    store: Catalog, jobs: Sequence[Job], workers: int | None = 1
) -> Iterator[tuple[int, Capture | Refusal]]:
    """Yields each job's index and outcome as it ends. `workers=None` chooses by the size of the work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers is None:
        workers = (
            min(cores, _MOST_WORKERS)
            if len(jobs) > _WORTH_A_POOL_JOBS or _size(jobs) > _WORTH_A_POOL_BYTES
            else 1
        )
    workers = min(workers, len(jobs))
    if workers <= 1:
        yield from enumerate(store_capture(job, store) for job in jobs)
        return
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from concurrent.futures.process import BrokenProcessPool

    shared = [replace(job, options=replace(job.options, threads=max(1, cores // workers))) for job in jobs]
    # Forking a process that has DuckDB's or Arrow's threads can deadlock.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_start_worker)
    try:
        futures = {pool.submit(store_capture, job): index for index, job in enumerate(shared)}
        about_to_wait()
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise TracepipeError(
            "An ingest process was killed, perhaps for memory. Run again with --jobs 1; it resumes."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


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
