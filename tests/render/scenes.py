"""Writes the pages that the tests open, through the command line. All data is synthetic."""

import json
import sys
from pathlib import Path

from fixtures import cann_bench
from fixtures.chips import chips
from tests.support import ROOT, kernel, profile, repeats, steps, write
from tests.traces import stalled
from tracepipe.analysis.compare.experiments import Bisection, Step
from tracepipe.analysis.matrix.bench import BenchResult, BenchRow
from tracepipe.capture.doctor import Check, Diagnosis
from tracepipe.phrases import phrase
from tracepipe.records import Filing, Measurement, Run
from tracepipe.render import outputs
from tracepipe.render.outputs import render
from tracepipe.store.catalog import Catalog

ORDINARY = (
    "compare",
    "cases",
    "run",
    "runs-zh",
    "matrix",
    "benched",
    "history",
    "gate",
    "score",
    "reference",
    "stalled",
    "chips",
    "bisect",
    "whatif",
)
# Pages of a single table.
RESULTS = ("runs", "bench", "doctor")
MARKED_UP = tuple(
    f"markup-{view}" for view in ("compare", "cases", "run", "matrix", "history", "gate", "score")
)


def markup(field):
    """Would close an attribute, a script, a title and a comment, and then leave an element behind."""
    return f"{field}\"'></script></title>--><u id=planted>&amp;{{{{7*7}}}}"


def write_pages(cli, patch):
    def page(name, *args):
        patch.setattr(sys, "argv", ["tracepipe", *map(str, args)])
        cli(*args, "-o", f"{name}.html", status=None)
        keep(name, results[-1], "zh" if "--lang" in args else "en")
        return results[-1]

    def keep(name, result, lang="en"):
        write(f"{name}.md", render(result, "markdown", lang=lang))
        write(f"{name}.view", result.VIEW)
        if name in (*ORDINARY, *RESULTS):
            write(f"{name}.zh.html", render(result, "html", lang="zh"))

    results = []
    patch.setattr(
        outputs, "render", lambda result, *a, **k: results.append(result) or render(result, *a, **k)
    )

    chips(Path("chips"))
    cann_bench.exp_cases(Path("exp"))
    story = (ROOT / "fixtures/profiles" / side for side in ("base", "pr"))
    cli("ingest", *story, "chips/gpu", "chips/npu", "exp/prof_data", *_timelines(), *_one_kernel_a_side())
    comparison = page("compare", "report", "--compare", "base", "pr")
    _cases(cli, page)
    page("run", "report", cli.sql("SELECT min(run_id) FROM runs WHERE label = 'pr'")[0][0])
    page("runs-zh", "report", "backend=eager", "--lang", "zh")
    page("gate", "gate", "eager", "ge")
    _benched(page)
    cli("runs")
    row = BenchRow("mlp", "ge", "ok", repeats=3, eager_us=100, steady_us=50, speedup=2, kernel_count=4)
    doctor = Diagnosis(profiler=None, reason="no NPU", checks=(Check("torch", "ok", "2.7"),))
    made = {"runs": results[-1], "bench": BenchResult((row,), {}), "doctor": doctor}
    for name, result in {**made, "bisect": _bisection(comparison)}.items():
        write(f"{name}.html", render(result, "html"))
        keep(name, result)
    page("long", "report", "long")
    page("stalled", "report", "stalled")
    page("whatif", "whatif", "stalled", "--speed-up", "host", "2")
    page("chips", "report", "--compare", "gpu", "npu")
    _history(cli, page)
    page("score", "score", "prof_data", "--baseline", "exp/tasks/metadata/910b2.json")
    page("reference", "score", "ours", "--reference", "theirs", "--mean-threshold", "0.5")
    _marked_up(cli, page)


def _bisection(comparison):
    good, bad = "0" * 40, "1" * 40
    tried = (
        Step(good, "good", "改文档", True, 0.001, 3, None),
        Step(bad, "bad", "改类型", True, 0.083, 3, None),
    )
    said = phrase(
        "The {what} begins at {bad}: {subject}", what=phrase("slowdown"), bad=bad[:7], subject="改类型"
    )
    return Bisection(bad, said, "slower", good, bad, good, (bad,), (), tried, comparison)


def _timelines():
    """`long` is one step of 12.4 ms. After 5,100 of its 6,100 Adds comes a Sort, which rank 1 runs on AI_CPU."""
    for rank in (0, 1):
        sort = kernel("Sort", 200, core="AI_CPU" if rank else "AI_CORE", shapes="4096,8", dtypes="INT64")
        adds = [kernel("Add", 1, start=2 * n + (200 if n >= 5100 else 0)) for n in range(6100)]
        rows = [{**row, "step": 1, "device": rank} for row in (*adds, {**sort, "start": 10_200})]
        profile(f"long/rank{rank}_ascend_pt", rows, rank=rank)
    for rank in (0, 1):
        stalled("user_annotation", "enumerate(DataLoader)#_Iter.__next__", rank=rank).write(
            f"stalled/{rank}.json"
        )
    return "long", "stalled"


def _cases(cli, page):
    for backend, times in {"eager": (100, 80, 120), "ge": (150, 80, None)}.items():
        for case, us in zip(("mlp", "norm", "decode"), times, strict=True):
            if us:
                repeats(f"backends/{backend}_{case}", steps(2, kernel("MatMul", us), kernel("Add", 10)))
    cli("ingest", "backends", "--pattern", "{backend}_{case}")
    page("cases", "report", "--compare", "eager", "ge")
    page("matrix", "report", "--matrix", "backends")


def _benched(page):
    store = Catalog.open("bench")
    store.mark()
    for repeat, noise in enumerate((1, 1.004, 0.997)):
        results = {
            "eager": Measurement("ok", None, 100, 120, 100 * noise, 1 / noise, 0, True),
            "inductor": Measurement("ok", None, 100, 9000, 50 * noise, 2 / noise, 1, True),
            "hasty": Measurement("ok", None, 100, 9000, 10 * noise, None, 0, False),
            "broken": Measurement("failed", "It crashed."),
        }
        for backend, result in results.items():
            store.commit(Run.create(Filing("bench", None, backend, "mlp"), repeat, measurement=result))
    page("benched", "report", "--matrix", "--store", "bench")


def _history(cli, page):
    for day in range(10):
        us = (100 if day < 5 else 120) + day % 3 / 10
        profile(f"nightly/{day:07x}/mlp", steps(2, kernel("MatMul", us), kernel("Add", 10)), at_s=day * 86400)
    cli("ingest", "nightly", "--pattern", "{commit}/{case}")
    page("history", "report", "--history", "nightly")


def _one_kernel_a_side():
    profile("ours", [kernel("Exp", 40)])
    event = {"ph": "X", "cat": "kernel", "name": "exp_kernel", "pid": 0, "tid": 7, "ts": 5, "dur": 10}
    write("theirs/gpu.json", json.dumps({"traceEvents": [{**event, "args": {"device": 0, "stream": 7}}]}))
    return "ours", "theirs"


def _marked_up(cli, page):
    """Folder names cannot hold a slash, so theirs is a shorter markup."""
    details = {"shapes": markup("shapes").replace('"', ""), "dtypes": markup("dtypes")}
    for side, core, us in (("old", markup("core"), 100), ("new", "AI_CPU", 150)):
        rows = steps(
            2,
            kernel(markup("name"), us, type=markup("type"), core=core, **details),
            kernel("_ZN" + "mangled" * 300, 10 + us / 10),
        )
        for case in (markup("case"), "plain"):
            folder = f"<u id=planted>{side}{len(case)}"
            repeats(
                folder,
                rows,
                (1, 1.004),
                cann_version=markup(f"cann{side}"),
                torch_npu_version=markup("version"),
            )
            filing = {"label": side, "commit": f"{side}commit", "backend": f"{side}backend"}
            options = [f"--{key}={markup(value)}" for key, value in filing.items()]
            cli(
                "ingest",
                folder,
                *options,
                "--case",
                case,
                "--tag",
                f"side={side}",
                "--tag",
                f"t={markup('tag')}",
                "--store",
                "m",
            )
    old, new, store = markup("old"), markup("new"), ("--store", "m")
    page("markup-cases", "report", "--compare", old, new, "--exclude", "<u id=planted>", *store)
    page("markup-run", "report", new, *store)
    page("markup-matrix", "report", "--matrix", *store)
    page("markup-history", "report", "--history", *store)
    page("markup-gate", "gate", old, new, *store)
    write(
        "<u id=planted>.json", json.dumps({"level1": {"exp": {"1": {"baseline_perf_us": 5, "t_hw_us": 1}}}})
    )
    page("markup-score", "score", new, "--baseline", "<u id=planted>.json", *store)
    page("markup-compare", "report", "--compare", "<u id=planted>old5", "<u id=planted>new5", "--store", "p")
