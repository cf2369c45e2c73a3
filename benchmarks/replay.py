"""Times the replay on real profiles and on a large synthetic job, once their digests are cached.

    python -m benchmarks.replay [PROFILE...] [--ranks 256]

A row has the CPU time of one prediction with the making of its graph, and of all findings with their plan. It exits
with 1 if a prediction takes over a second on a profile, or either takes over ten on the job.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

import tracepipe
from tests.support import kernel, profile
from tracepipe.analysis.findings.diagnose import diagnose
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.replay.changes import Change, Cut
from tracepipe.digest.loading import load_digests
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import select_all

_STEPS, _LAYERS, _GROUP = 4, 80, 8


def write_job(folder: Path, ranks: int) -> None:
    """Each layer has eight kernels and two all-reduces among eight ranks. All ranks meet once a step."""
    chance, rows, clocks = random.Random(0), [[] for _ in range(ranks)], [0.0] * ranks

    def meet(members: range, name: str, step: int) -> None:
        end = max(clocks[rank] for rank in members) + 40
        for rank in members:
            us, start = end - clocks[rank], clocks[rank]
            rows[rank].append(
                kernel(name, us, type="hcom_allReduce_", core="COMMUNICATION", start=start, step=step)
            )
            clocks[rank] = end + 1

    for step in range(_STEPS):
        for half in range(2 * _LAYERS):
            for rank in range(ranks):
                for name, us in (("RmsNorm", 10), ("MatMulV2", 300), ("Cast", 20), ("MatMulV3", 200)):
                    us *= chance.gauss(1.2 if rank == ranks // 2 else 1, 0.01)
                    rows[rank].append(kernel(name, us, start=clocks[rank], step=step, stream=1))
                    clocks[rank] += us + 8
            for first in range(0, ranks, _GROUP):
                name = f"hcom_allReduce__{first // _GROUP}_{step * 2 * _LAYERS + half}_1"
                meet(range(first, min(ranks, first + _GROUP)), name, step)
        meet(range(ranks), f"hcom_allReduce__999_{step}_1", step)
    for rank in range(ranks):
        profile(folder / f"rank{rank}_ascend_pt", rows[rank], rank=rank)


def timed(store: Path, path: Path) -> tuple[float, float]:
    """Of the slowest run."""
    catalog, times = Catalog.open(str(store)), []
    for run_id in tracepipe.open_store(store).ingest(path):
        (run,) = select_all(catalog, [run_id], lambda paths: [], print)[0].runs
        for digest in load_digests(catalog, [run]).values():
            subject, start = Subject(run, digest, digest.kinds[0]), time.process_time()
            subject.replay.predict(Change((Cut("compute", keep=0.5),)))
            middle = time.process_time()
            diagnose(subject)
            times.append((middle - start, time.process_time() - start))
    return max(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", type=Path)
    parser.add_argument("--ranks", type=int, default=256)
    options, is_met = parser.parse_args(), True
    print("| Profile | A prediction, s | Findings and plan, s |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        write_job(job := Path(scratch, f"{options.ranks} ranks"), options.ranks)
        for path in (*options.profiles, job):
            one_s, all_s = timed(Path(scratch, "store"), path)
            is_met &= all_s <= 10 if path == job else one_s <= 1
            print(f"| {path.name} | {one_s:.2f} | {all_s:.2f} |", flush=True)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
