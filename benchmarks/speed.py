"""tracepipe against msprof-analyze and a pandas script, on generated captures, with the checks that they agree.

    python -m benchmarks.speed [--work DIR] [--corpus DIR] [--vendor PROGRAM] [--only pair,small,...]

Run it on a quiet machine. msprof-analyze is installed into its own environment unless --vendor names it.
The exit status is 1 if a "must" is missed.
"""

from __future__ import annotations

import argparse
import compileall
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import tracepipe
from benchmarks import rivals, synthetic
from benchmarks.timing import Cost, best_of, run

MILLION = 1_000_000
TRACEPIPE = [str(Path(sys.executable).with_name("tracepipe"))]


@dataclass(frozen=True)
class Line:
    work: str
    found: str
    must: str = ""
    met: bool = True


@dataclass
class Bench:
    work: Path
    corpus: Path | None
    vendor: str | None

    def tracepipe(self, store: str, *args: object, fresh: bool = False) -> Cost:
        if fresh:
            shutil.rmtree(self.work / store, ignore_errors=True)
        return run([*TRACEPIPE, *args, "--store", self.work / store], self.work)

    def capture(self, name: str, kernels: int, seed: int, **options: object) -> Path:
        folder = self.work / name / "synthetic_ascend_pt"
        if not folder.exists():
            synthetic.large_capture(folder, kernels, seed, steps=False, **options)  # type: ignore[arg-type]
        return folder

    def rival(self, base: Path, head: Path) -> tuple[Cost, rivals.Totals]:
        self.vendor = self.vendor or rivals.install_vendor(self.work / "vendor")
        return rivals.vendor(self.vendor, base, head, self.work)

    def totals(self, store: str, base: object, head: object) -> rivals.Totals:
        result = self.tracepipe(store, "report", "--compare", base, head, "--unit", "run", "--format", "json")
        (case,) = json.loads(result.output)["cases"]
        return case["base_us"], case["head_us"]


def ratio(work: str, theirs: Cost, ours: Cost, must: float) -> Line:
    times = theirs.seconds / ours.seconds
    return Line(
        work, f"{times:.1f}x ({ours.seconds:.2f} s against {theirs.seconds:.2f} s)", f"{must}x", times >= must
    )


def at_most(work: str, found: float, most: float, unit: str) -> Line:
    return Line(
        work,
        f"{found:,.2f}{unit}" if found < 10 else f"{found:,.0f}{unit}",
        f"at most {most:,}{unit}",
        found <= most,
    )


def pair(bench: Bench) -> Iterator[Line]:
    base, head = bench.capture("base", MILLION, 1), bench.capture("head", MILLION, 2, slower=0.1)
    vendor, vendor_totals = bench.rival(base, head)
    script, script_totals = rivals.pandas_script(base, head, bench.work)
    first = best_of(3, lambda: bench.tracepipe("pair", "report", "--compare", "base", "head", fresh=True))
    bench.tracepipe("pair", "ingest", "base", "head", fresh=True)
    again = best_of(5, lambda: bench.tracepipe("pair", "report", "--compare", "base", "head"))
    rivals.check_agreement(bench.totals("pair", "base", "head"), vendor_totals, script_totals)
    yield ratio("Ingest the pair and write the comparison, against msprof-analyze", vendor, first, 8)
    yield ratio("The comparison again from the store, against msprof-analyze", vendor, again, 50)
    yield Line("The pandas script", f"{script.seconds:.2f} s, {script.peak_mib:,.0f} MiB")
    yield Line("Peak memory of msprof-analyze", f"{vendor.peak_mib:,.0f} MiB")
    yield at_most("Peak memory of any one process", first.peak_mib, 600, " MiB")
    tables = sum(size(folder) for folder in (base, head)) / size(bench.work / "pair")
    yield Line("Store size against the CSV", f"1/{tables:.1f}", "1/7", tables >= 7)


def small(bench: Bench) -> Iterator[Line]:
    if bench.corpus is None:
        yield Line("A real 200-kernel pair", "not run: it needs --corpus")
        return
    folders = []
    for level in ("level1", "level2"):
        source, copy = (
            bench.corpus / "torch-npu-text" / level / "rank0_ascend_pt",
            bench.work / level / "rank0_ascend_pt",
        )
        (copy / rivals.TABLE).parent.mkdir(parents=True, exist_ok=True)
        for name in (rivals.TABLE, "profiler_info_0.json"):
            shutil.copyfile(source / name, copy / name)
        (copy / rivals.TABLE).with_name("trace_view.json").write_text("[]", encoding="utf-8")
        folders.append(copy)
    vendor = best_of(3, lambda: bench.rival(folders[0], folders[1])[0])
    ours = best_of(5, lambda: bench.tracepipe("small", "report", "--compare", "level1", "level2", fresh=True))
    yield ratio("A real 200-kernel pair, from CSV to HTML, against msprof-analyze", vendor, ours, 3)


def start_up(bench: Bench) -> Iterator[Line]:
    bare = best_of(20, lambda: run([sys.executable, "-c", "import click"], bench.work))
    ours = best_of(20, lambda: run([*TRACEPIPE, "--help"], bench.work))
    yield at_most("`--help`, against `import click`", ours.seconds / bare.seconds, 2, "x")


def ten_million(bench: Bench) -> Iterator[Line]:
    bench.capture("base", MILLION, 1), bench.capture("huge", 10 * MILLION, 3)
    one, ten = (bench.tracepipe("huge-store", "ingest", name, fresh=True) for name in ("base", "huge"))
    yield at_most(
        f"Ten million kernels ({ten.seconds:.0f} s): time a row, against one million",
        ten.seconds / one.seconds / 10,
        1.3,
        "x",
    )
    yield at_most("Ten million kernels: peak memory", ten.peak_mib, 1536, " MiB")


def crowded(bench: Bench) -> Iterator[Line]:
    for name, cases, repeats, seed in (
        ("many", 600, 3, 1),
        ("more", 200, 1, 2),
        ("left", 1, 3, 3),
        ("right", 1, 3, 4),
    ):
        if not (bench.work / name).exists():
            synthetic.tiny_captures(bench.work / name, cases, repeats, seed)
    bench.tracepipe("crowded", "ingest", "left", "right", fresh=True)
    empty = best_of(5, lambda: bench.tracepipe("crowded", "report", "--compare", "left", "right"))
    many = bench.tracepipe("crowded", "ingest", "many")
    bench.tracepipe("crowded", "ingest", "more")
    full = best_of(5, lambda: bench.tracepipe("crowded", "report", "--compare", "left", "right"))
    yield at_most(
        "One comparison among 2,000 other runs, against an empty store",
        full.seconds / empty.seconds,
        1.5,
        "x",
    )
    yield Line("1,800 tiny captures in one ingest", str(many))


def distinct_names(bench: Bench) -> Iterator[Line]:
    for name, seed in (("names-base", 5), ("names-head", 6)):
        bench.capture(name, 200_000, seed, distinct_names=100_000)
    cost = bench.tracepipe("names", "report", "--compare", "names-base", "names-head", fresh=True)
    yield Line("A pair of 200,000 kernels with 100,000 distinct names, from CSV to HTML", str(cost))


def timeline(bench: Bench) -> Iterator[Line]:
    written = synthetic.large_timeline(bench.work / "timeline" / "trace_view.json", 10**9, 7)
    cost = bench.tracepipe("timeline-store", "ingest", "timeline", fresh=True)
    (stored,) = json.loads(bench.tracepipe("timeline-store", "show", "timeline", "--format", "json").output)[
        "runs"
    ]
    rivals.check_agreement(
        (stored["kernel_count"], stored["kernel_time_us"]), (written.kernels, written.kernel_time_ns / 1000)
    )
    yield at_most(f"A 1 GB timeline ({cost.seconds:.0f} s): peak memory", cost.peak_mib, 1024, " MiB")


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


PARTS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    part.__name__: part for part in (pair, small, start_up, ten_million, crowded, distinct_names, timeline)
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, help="keeps the generated data (6 GB) for the next run")
    parser.add_argument("--corpus", type=Path, help="real profiles, for the 200-kernel pair")
    parser.add_argument("--vendor", help="an installed msprof-analyze")
    parser.add_argument("--only", default=",".join(PARTS), help=f"of {', '.join(PARTS)}")
    options = parser.parse_args()
    # As pip leaves an installed package.
    compileall.compile_dir(Path(tracepipe.__file__).parent, quiet=1)
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            (options.work or Path(scratch)).absolute(),
            options.corpus and options.corpus.absolute(),
            options.vendor,
        )
        bench.work.mkdir(parents=True, exist_ok=True)
        print("| Work | Measured | Must |\n|---|---|---|")
        for line in (line for name in options.only.split(",") for line in PARTS[name](bench)):
            missed += not line.met
            print(f"| {line.work} | {line.found} | {line.must}{'' if line.met else ' MISSED'} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
