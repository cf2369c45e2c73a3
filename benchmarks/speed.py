"""tracepipe against msprof-analyze, pandas and json.load, with the checks that they agree.

    python -m benchmarks.speed --corpus DIR [--release PROGRAM] [--work DIR] [--vendor PROGRAM]
        [--polars PYTHON] [--only pair,...]

Run it on a quiet machine. msprof-analyze is installed into its own environment unless --vendor names it.
The exit status is 1 if a "must" is missed, or a part could not run.
"""

from __future__ import annotations

import argparse
import compileall
import functools
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import tracepipe
from benchmarks import floors, ranks, rivals, synthetic, tiled
from benchmarks.timing import Cost, best_of, in_turn, run

MILLION = 1_000_000
TRACEPIPE = str(Path(sys.executable).with_name("tracepipe"))
# One real training step of 191 kernels and collectives: two runs as text files, and one as a database.
TEXT, TEXT_AGAIN, DATABASE = "torch-npu-text/level1", "torch-npu-text/level2", "torch-npu-db/level1"
PAIR_STEPS, TIMELINE_STEPS, SERVED_STEPS = 5236, 100, 5000
MOST_MIB = 600
# Time a byte must not grow. The large size runs only once, so a tenth is allowed for noise.
NOISE = 0.1


@dataclass(frozen=True)
class Line:
    work: str
    found: str
    must: str = ""
    met: bool = True


class Lacking(Exception):
    """Says what a part needs in order to run."""


@dataclass
class Bench:
    work: Path
    corpus: Path | None
    vendor: str | None
    release: str | None
    polars: str | None

    def tracepipe(self, store: str, *args: object, fresh: bool = False, program: str = TRACEPIPE) -> Cost:
        if fresh:
            shutil.rmtree(self.work / store, ignore_errors=True)
        return run([program, *args, "--store", self.work / store], self.work)

    def shown(self, store: str, selector: str) -> dict:
        (found,) = json.loads(self.tracepipe(store, "show", selector, "--format", "json").output)["runs"]
        return found

    def synthetic(self, name: str, kernels: int, seed: int, **options: object) -> Path:
        write = functools.partial(synthetic.large_capture, kernels=kernels, seed=seed, **options)  # type: ignore[arg-type]
        self.generated(name, lambda folder: write(folder / "synthetic_ascend_pt"))
        return self.work / name / "synthetic_ascend_pt"

    def real(self, source: str) -> Path:
        if self.corpus is None:
            raise Lacking("--corpus")
        return self.corpus / source / "rank0_ascend_pt"

    def tiled(self, name: str, source: str, steps: int, only: str = "*") -> Path:
        return tiled.tile(self.real(source), self.work / name / "rank0_ascend_pt", steps, only)

    def tables(self) -> tuple[Path, Path]:
        return (
            self.tiled("base", TEXT, PAIR_STEPS, "kernel_details.csv"),
            self.tiled("head", TEXT_AGAIN, PAIR_STEPS, "kernel_details.csv"),
        )

    def generated(self, name: str, write: Callable[[Path], object]) -> None:
        """An interrupted run leaves nothing that the next would take for whole."""
        if not (self.work / name).exists():
            shutil.rmtree(partial := self.work / f"{name}.partial", ignore_errors=True)
            write(partial)
            partial.rename(self.work / name)

    @functools.cached_property
    def analyzer(self) -> str:
        return self.vendor or rivals.install_vendor(self.work / "vendor")

    def totals(self, store: str, base: object, head: object) -> rivals.Totals:
        """Kernels and collectives together, as the rivals count them."""
        shown = [self.shown(store, str(selector)) for selector in (base, head)]
        base_us, head_us = (side["kernel_time_us"] + side["communication_time_us"] for side in shown)
        return base_us, head_us


def ratio(work: str, theirs: Cost, ours: Cost, must: float = 0) -> Line:
    times = theirs.seconds / ours.seconds
    found = f"{times:.1f}x as fast ({ours.seconds:.2f} s against {theirs.seconds:.1f} s)"
    return Line(work, found, f"{must}x" if must else "", times >= must)


def at_most(work: str, found: float, most: float, unit: str) -> Line:
    return Line(
        work,
        f"{found:,.2f}{unit}" if found < 10 else f"{found:,.0f}{unit}",
        f"at most {most:,}{unit}",
        found <= most,
    )


def share(work: str, ours: Cost, other: Cost, most: float = 0) -> Line:
    times = ours.seconds / other.seconds
    found = f"{times:.2f}x ({ours.seconds:.2f} s against {other.seconds:.2f} s)"
    return Line(work, found, f"at most {most}x", times <= most) if most else Line(work, found)


def pair(bench: Bench) -> Iterator[Line]:
    """Two tables of a million kernels, against msprof-analyze"""
    base, head = bench.tables()
    vendor, vendor_totals = rivals.vendor(bench.analyzer, base, head, bench.work)
    script, script_totals = rivals.pandas_script(base, head, bench.work)
    compare = functools.partial(bench.tracepipe, "pair", "report", "--compare")
    first = best_of(3, lambda: compare("./base", "./head", fresh=True))
    again = best_of(5, lambda: compare("label=base", "label=head"))
    rivals.check_agreement(bench.totals("pair", "label=base", "label=head"), vendor_totals, script_totals)
    yield ratio(
        "Two tables of a million kernels, to the page, against `msprof-analyze compare`", vendor, first, 8
    )
    yield ratio("The same again from the store", vendor, again, 120)
    yield at_most("Their peak memory", first.peak_mib, MOST_MIB, " MiB")
    yield Line("Peak memory of `msprof-analyze compare`", f"{vendor.peak_mib:,.0f} MiB")
    yield Line("A pandas script that only sums the two tables", str(script))


def table_floors(bench: Bench) -> Iterator[Line]:
    """The same tables, against Arrow and Polars alone"""
    base, head = (folder / rivals.TABLE for folder in bench.tables())
    pythons = {"Arrow": sys.executable} | ({"Polars": bench.polars} if bench.polars else {})
    measures = {
        f"{library} turning {which} into Parquet, a file a core": functools.partial(
            floors.to_parquet, library, python, base, head, columns, bench.work
        )
        for which, columns in (("all 46 columns", ()), ("ten columns", floors.TEN_COLUMNS))
        for library, python in pythons.items()
    }
    compare = functools.partial(
        bench.tracepipe, "pair", "report", "--compare", "./base", "./head", fresh=True
    )
    ours, *costs = in_turn(3, compare, *measures.values())
    for work, cost in zip(measures, costs, strict=True):
        yield share(f"Floor: the two tables to the page, against {work}", ours, cost)


def capture(bench: Bench) -> Iterator[Line]:
    """220 MB of timeline, against json.load and msgspec alone"""
    trace = bench.tiled("text", TEXT, TIMELINE_STEPS) / tiled.TIMELINE
    bench.tiled("db", DATABASE, TIMELINE_STEPS)
    parse, floor, text, database = in_turn(
        3,
        lambda: rivals.json_load(trace, bench.work),
        lambda: floors.typed_events(trace, bench.work),
        lambda: bench.tracepipe("text-store", "report", "./text", fresh=True),
        lambda: bench.tracepipe("db-store", "report", "./db", fresh=True),
    )
    again = best_of(5, lambda: bench.tracepipe("text-store", "report", "label=text"))
    _check_tiled(bench, "text", TEXT, TIMELINE_STEPS)
    _check_tiled(bench, "db", DATABASE, TIMELINE_STEPS)
    yield share("100 steps (220 MB of timeline), to the run page, against `json.load`", text, parse, 0.6)
    yield share(
        "Floor: the same, against msgspec into typed structs, `args` left raw, on one core", text, floor
    )
    yield at_most("Its peak memory", text.peak_mib, MOST_MIB, " MiB")
    yield at_most("Its page again from the store", again.seconds, 1, " s")
    yield Line("100 steps as a `.db` (62 MB), to the run page", str(database))


def _check_tiled(bench: Bench, name: str, source: str, steps: int) -> None:
    one, all = (
        bench.shown("originals", str(bench.real(source))),
        bench.shown(f"{name}-store", f"label={name}"),
    )
    rivals.check_agreement(
        (all["kernel_count"], all["kernel_time_us"]),
        (steps * one["kernel_count"], steps * one["kernel_time_us"]),
    )
    if not (all["findings"] and all["modules"] and all["budget"][0]["idle_causes"]):
        raise SystemExit(f"The host's events of {name} were not read.")


def analyzer(bench: Bench) -> Iterator[Line]:
    """Such timelines, against msprof-analyze's advisor and full comparison"""
    text = bench.tiled("text", TEXT, TIMELINE_STEPS)
    again = bench.tiled("text-again", TEXT_AGAIN, TIMELINE_STEPS)
    page = bench.tracepipe("analyzer", "report", "./text", fresh=True)
    advisor = rivals.advisor(bench.analyzer, text, bench.work)
    yield ratio("100 steps to the run page, against `msprof-analyze advisor all`", advisor, page)
    ours = bench.tracepipe("analyzer", "report", "--compare", "./text", "./text-again", fresh=True)
    theirs = rivals.vendor_in_full(bench.analyzer, text, again, bench.work)
    yield ratio("Two such captures, against the full `msprof-analyze compare`", theirs, ours)


def small(bench: Bench) -> Iterator[Line]:
    """A real pair of 191 kernels, against msprof-analyze and --release"""
    folders = []
    for name, source in (("level1", TEXT), ("level2", TEXT_AGAIN)):
        copy = bench.work / name / "rank0_ascend_pt"
        (copy / rivals.TABLE).parent.mkdir(parents=True, exist_ok=True)
        for file in (rivals.TABLE, "profiler_info_0.json"):
            shutil.copyfile(bench.real(source) / file, copy / file)
        (copy / tiled.TIMELINE).write_text("[]", encoding="utf-8")
        folders.append(copy)
    compare = functools.partial(
        bench.tracepipe, "small", "report", "--compare", "level1", "level2", fresh=True
    )
    vendor, ours = in_turn(3, lambda: rivals.vendor(bench.analyzer, *folders, bench.work)[0], compare)
    yield ratio("A real pair of 191 kernels, to the page, against `msprof-analyze compare`", vendor, ours)
    if bench.release is None:
        raise Lacking("--release")
    before, ours = in_turn(10, functools.partial(compare, program=bench.release), compare)
    yield share("The same, against the earlier release", ours, before, 1)


def start_up(bench: Bench) -> Iterator[Line]:
    """--help"""
    bare = best_of(20, lambda: run([sys.executable, "-c", "import click"], bench.work))
    ours = best_of(20, lambda: run([TRACEPIPE, "--help"], bench.work))
    yield at_most("`--help`, against `import click`", ours.seconds / bare.seconds, 2, "x")


def at_scale(work: str, one: Cost, ten: Cost, times_the_size: float) -> Iterator[Line]:
    growth = ten.seconds / one.seconds / times_the_size
    yield Line(
        f"{work} ({ten.seconds:.0f} s): time a byte, against a tenth of it",
        f"{growth:.2f}x",
        f"at most 1x, with {NOISE:.0%} for noise",
        growth <= 1 + NOISE,
    )
    yield at_most("Its peak memory", ten.peak_mib, MOST_MIB, " MiB")


def long_timeline(bench: Bench) -> Iterator[Line]:
    """2.2 GB of timeline, against 220 MB"""
    bench.tiled("text", TEXT, TIMELINE_STEPS), bench.tiled("long", TEXT, 10 * TIMELINE_STEPS)
    one, ten = (bench.tracepipe("long-store", "report", f"./{name}", fresh=True) for name in ("text", "long"))
    again = best_of(3, lambda: bench.tracepipe("long-store", "report", "label=long"))
    _check_tiled(bench, "long", TEXT, 10 * TIMELINE_STEPS)
    yield from at_scale("1,000 steps (2.2 GB of timeline)", one, ten, 10)
    yield at_most("Its page again from the store", again.seconds, 1, " s")


def serving(bench: Bench) -> Iterator[Line]:
    """A server's 8 ranks and 5,000 steps without step ids, against 500"""
    costs = []
    for steps in (SERVED_STEPS // 10, SERVED_STEPS):
        name = f"serving{steps}"
        bench.generated(name, functools.partial(synthetic.served_ranks, ranks=8, steps=steps, seed=1))
        costs.append(bench.tracepipe("serving-store", "report", f"./{name}", fresh=True))
        shown = bench.shown("serving-store", f"label={name}")
        found = {kind["name"]: kind["steps"] for kind in shown["step_kinds"]}
        prefills = len(range(0, steps, 20))
        if found != {"prefill": prefills, "decode": steps - prefills} or len(shown["budget"]) != 8:
            raise SystemExit(f"{name} was read as {len(shown['budget'])} ranks with the steps {found}.")
    again = best_of(3, lambda: bench.tracepipe("serving-store", "report", f"label={name}"))
    one, ten = costs
    yield from at_scale(f"A server's 8 ranks and {SERVED_STEPS:,} steps, to the run page", one, ten, 10)
    yield Line("Its page again from the store", str(again))


def many_ranks(bench: Bench, *, on_ray: bool = False) -> Iterator[Line]:
    """256 ranks, against 26"""
    few, many = 26, 256
    for count in (few, many):
        bench.generated(
            f"ranks{count}",
            functools.partial(
                synthetic.many_ranks, ranks=count, kernels=12_500, seed=1, straggler=count // 2
            ),
        )
    try:
        with ranks.serving(["ray" if on_ray else "local"], bench.work) as servers:
            one, ten = (servers.find_straggler(f"ranks{count}", count // 2, on_ray) for count in (few, many))
    except ranks.Unavailable as error:
        raise Lacking(str(error)) from None
    work = f"{many} ranks {'on Ray' if on_ray else 'on one machine'}, to the straggler's name"
    yield from at_scale(work, one, ten, many / few)


def ray(bench: Bench) -> Iterator[Line]:
    """The same on Ray"""
    return many_ranks(bench, on_ray=True)


def ten_million(bench: Bench) -> Iterator[Line]:
    """Ten million kernels, against one million, and the store's size"""
    table = bench.synthetic("million", MILLION, 1)
    bench.synthetic("huge", 10 * MILLION, 3)
    ten, one = (bench.tracepipe("huge-store", "ingest", name, fresh=True) for name in ("huge", "million"))
    yield from at_scale("Ten million kernels", one, ten, 10)
    smaller = size(table) / size(bench.work / "huge-store")
    yield Line("Store size against the CSV", f"1/{smaller:.1f}", "1/7", smaller >= 7)


def crowded(bench: Bench) -> Iterator[Line]:
    """A comparison among 2,000 other runs"""
    for name, cases, repeats, seed in (
        ("many", 600, 3, 1),
        ("more", 200, 1, 2),
        ("left", 1, 3, 3),
        ("right", 1, 3, 4),
    ):
        bench.generated(
            name, functools.partial(synthetic.tiny_captures, cases=cases, repeats=repeats, seed=seed)
        )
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
    """100,000 distinct kernel names"""
    for name, seed in (("names-base", 5), ("names-head", 6)):
        bench.synthetic(name, 200_000, seed, steps=False, distinct_names=100_000)
    cost = bench.tracepipe("names", "report", "--compare", "names-base", "names-head", fresh=True)
    yield Line("A pair of 200,000 kernels with 100,000 distinct names, from CSV to HTML", str(cost))


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


PARTS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    part.__name__: part
    for part in (
        *(pair, table_floors, capture, small, analyzer),
        *(long_timeline, serving, many_ranks, ray, ten_million),
        *(start_up, crowded, distinct_names),
    )
}


def lines(bench: Bench, part: str) -> Iterator[Line]:
    try:
        yield from PARTS[part](bench)
    except Lacking as error:
        yield Line(f"`{part}`", f"not run: it needs {error}", met=False)


def parts(names: str) -> list[str]:
    if unknown := [name for name in names.split(",") if name not in PARTS]:
        raise argparse.ArgumentTypeError(f"no part {unknown[0]!r}. Choose from {', '.join(PARTS)}")
    return names.split(",")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:16}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--work", type=Path, help="keeps the generated data (14 GB) for the next run")
    parser.add_argument("--corpus", type=Path, help="real profiles, as docs/performance.md describes")
    parser.add_argument("--release", help="an earlier tracepipe, to hold the small pair against")
    parser.add_argument("--vendor", help="an installed msprof-analyze")
    parser.add_argument("--polars", metavar="PYTHON", help="an interpreter that has Polars, for its floors")
    parser.add_argument(
        "--only", type=parts, default=list(PARTS), help="some of the parts below, with commas"
    )
    options = parser.parse_args()
    # As pip leaves an installed package.
    compileall.compile_dir(Path(tracepipe.__file__).parent, quiet=1)
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            (options.work or Path(scratch)).absolute(),
            options.corpus and options.corpus.absolute(),
            options.vendor,
            options.release,
            options.polars,
        )
        bench.work.mkdir(parents=True, exist_ok=True)
        print("| Work | Measured | Must |\n|---|---|---|")
        for line in (line for name in options.only for line in lines(bench, name)):
            missed += not line.met
            print(f"| {line.work} | {line.found} | {line.must}{'' if line.met else ' MISSED'} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
