"""The step time and its parts."""

import csv
import shutil
from pathlib import Path
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, codes, kernel, profile, steps, write
from tests.traces import Trace, stalled
from tracepipe.digest.loading import load_digests
from tracepipe.store.catalog import Catalog

PARTS = ("compute_us", "communication_us", "copy_us", "idle_us")


def collective(us, number=0, **columns):
    return kernel(f"hcom_allReduce__1_{number}_1", us, type="hcom_allReduce_", core="HCCL", **columns)


def parts(budget):
    return [pytest.approx(budget[part]) for part in ("step_us", *PARTS)]


def test_a_step_lasts_until_the_next_begins(cli):
    rows = [
        row
        for step, at in enumerate((0, 100, 200))
        for row in (kernel("Add", 30, start=at, step=step), collective(40, step, start=at + 20, step=step))
    ]
    (budget,) = cli.show(profile("a", rows))["budget"]
    assert parts(budget) == [100, 30, 30, 0, 40]
    assert budget["idle_causes"] == [{"cause": "unknown", "name": None, "us": 40}]
    assert budget["waiting_us"] is None


def test_steps_that_were_not_recorded_are_no_pause(cli):
    rows = [kernel("Add", 30, start=at, step=step) for step, at in ((1, 0), (2, 100), (11, 9000), (12, 9100))]
    assert cli.show(profile("a", rows))["step_us"] == 100


def test_a_long_copy_is_not_blamed_on_the_host(cli):
    trace = Trace()
    trace.kernel("gemm", 0, 10, launched=-5)
    trace.copy(10, 1000)
    trace.kernel("relu", 1010, 10, launched=-3)
    run = cli.show(trace.write("a.json"))
    assert parts(run["budget"][0]) == [1020, 20, 0, 1000, 0]
    assert run["host_bound"] is False


def test_a_kernel_without_timing_has_no_place_on_the_clock(cli):
    text = "Name,Start Time(us),Duration(us)\nA,1760000000000000,100\nB,0,0\nC,1760000000000150,100\n"
    run = cli.show(write("kernel_details.csv", text))
    assert (run["span_us"], run["step_us"], run["kernel_count"]) == (250, 250, 3)
    assert cli.json("query", "ranks")[0]["span_us"] == 250


WORK = st.lists(
    st.tuples(
        st.sampled_from(["kernel", "collective", "copy", "excluded"]), st.integers(0, 60), st.integers(1, 70)
    ),
    max_size=6,
)


def test_the_parts_are_what_a_count_of_every_microsecond_gives(cli):
    """Work overlaps, and runs on into later steps."""
    expected = {}

    @given(st.lists(WORK, min_size=1, max_size=4))
    def ingest(work):
        label = f"example{len(expected)}"
        trace, expected[label] = counted_by_the_microsecond(work)
        cli("ingest", trace.write(Path(f"{label}.json")), "--label", label)

    ingest()
    store = Catalog.open()
    digests = load_digests(store, store.runs())
    budgets = {run.filing.label: digests[run.run_id].whole.budgets for run in store.runs()}
    assert len(expected) >= 10
    for label, parts in expected.items():
        (found,) = budgets[label]
        ours = [found.compute_us, found.communication_us, found.copy_us, found.idle_us]
        assert ours == pytest.approx(parts), label
        assert found.step_us == pytest.approx(sum(parts)), label


def counted_by_the_microsecond(work):
    """A trace, and its time in compute, communication, copies and nothing."""
    trace, covered = Trace(), {kind: set() for kind in ("kernel", "collective", "excluded", "copy")}
    names = {"kernel": "gemm", "collective": "ncclKernel", "excluded": "CannBenchWarmup"}
    for step, items in enumerate([*work, []]):
        trace.step(step, step * 80 - 5, 80)
        for kind, offset, us in [("kernel", 0, 1), *items]:
            at = step * 80 + offset
            trace.copy(at, us) if kind == "copy" else trace.kernel(names[kind], at, us, launched=at - 1)
            covered[kind] |= set(range(at, at + us))
    left, counted = set(range(len(work) * 80 + 1)), {}
    for kind, moments in covered.items():
        counted[kind], left = len(left & moments), left - moments
    return trace, [counted["kernel"], counted["collective"], counted["copy"], len(left)]


@pytest.mark.parametrize(
    ("category", "name", "cause"),
    [
        ("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", "data_loader"),
        ("cuda_runtime", "cuModuleLoadData", "jit_compile"),
        ("user_annotation", "Python GC", "gc"),
        ("cuda_runtime", "cudaMalloc", "allocation"),
        ("cuda_runtime", "cudaHostAlloc", "call"),
        ("cuda_runtime", "aclrtMallocHost", "call"),
        ("cuda_runtime", "cudaStreamSynchronize", "sync"),
        ("cpu_op", "aten::linear", "call"),
        ("user_annotation", "my range", "python"),
    ],
)
def test_a_gap_is_put_down_to_what_the_host_did_and_gets_its_finding(cli, category, name, cause):
    run = cli.show(stalled(category, name).write("a.json"))
    assert run["budget"][0]["idle_causes"] == [
        {"cause": cause, "name": None if cause == "python" else name, "us": 300}
    ]
    assert (run["longest_gaps"][0]["cause"], run["longest_gaps"][0]["next_op_type"]) == (cause, "relu")
    code = "host_bound" if cause in ("call", "python") else cause
    assert [(f["code"], f["saving_us"]) for f in run["findings"]] == [(code, 300)]


def test_a_gap_before_work_that_was_launched_is_not_the_hosts(cli):
    trace = Trace()
    trace.kernel("gemm", 10, 100, launched=0)
    trace.kernel("relu", 400, 100, launched=5)
    trace.span("cpu_op", "aten::linear", 100, 300)
    run = cli.show(trace.write("a.json"))
    assert (run["budget"][0]["idle_causes"], run["findings"]) == (
        [{"cause": "queued", "name": None, "us": 290}],
        [],
    )


def test_what_the_host_does_after_waiting_for_the_device_is_put_down_to_that_wait(cli):
    trace = Trace()
    trace.kernel("gemm", 10, 100, launched=0)
    trace.span("cuda_runtime", "cudaStreamSynchronize", 30, 80)
    trace.kernel("relu", 210, 100, launched=210)
    causes = cli.show(trace.write("a.json"))["budget"][0]["idle_causes"]
    assert [(idle["cause"], idle["us"]) for idle in causes] == [("sync", 80), ("python", 20)]


def test_a_stall_in_one_step_of_many_is_found_by_its_average(cli):
    run = cli.show(stalled("user_annotation", "Python GC", steps=11, only_in=4).write("a.json"))
    assert (run["step_us"], [(f["code"], f["saving_us"]) for f in run["findings"]]) == (
        pytest.approx(200 + 300 / 11),
        [("gc", pytest.approx(300 / 11))],
    )


@pytest.mark.parametrize(("replays", "expected"), [(1, ("run", 1)), (3, ("iteration", 3))])
def test_the_layers_of_a_replayed_graph_are_not_iterations(cli, replays, expected):
    trace = Trace()
    for at in range(0, 1000 * replays, 1000):
        trace.graph([(name, at + 10 * index, 9) for index, name in enumerate(["gemm", "relu"] * 12)], at - 5)
    run = cli.show(trace.write("a.json"))
    assert (run["unit"], run["units"]) == expected


@pytest.mark.parametrize(("category", "name"), [("user_annotation", "request"), ("cpu_op", "mine::add4")])
def test_the_hosts_ranges_and_calls_count_the_iterations(cli, category, name):
    trace = Trace()
    for at in range(0, 500, 100):
        trace.span(category, name, at, 50)
        for offset in (10, 20, 30):
            trace.kernel("add", at + offset + 5, 4, launched=at + offset)
    assert cli.show(trace.write("a.json"))["units"] == 5


def test_other_collectives_are_communication_and_a_user_can_name_more(cli, monkeypatch):
    trace = Trace()
    names = [
        "gemm",
        "void vllm::cross_device_reduce_1stage<half>(int)",
        "void deep_ep::dispatch<false>(int)",
        "my.sum",
    ]
    names.append("void cutlass::Kernel2<cutlass_80_tensorop_gemm>(Params)")
    for index, name in enumerate(names):
        trace.kernel(name, index * 100, 2**index, launched=index * 100 - 1)
    run = cli.show(trace.write("a.json"))
    assert (run["kernel_time_us"], run["communication_time_us"]) == (25, 6)
    assert run["operators"][0]["op_type"] == "cutlass_80_tensorop_gemm"
    monkeypatch.setenv("TRACEPIPE_COLLECTIVES", str(write("mine.toml", 'collectives = ["my.s*"]')))
    assert cli.show("a.json")["communication_time_us"] == 14
    assert cli.sql("SELECT count(*) FROM collectives") == [(3,)]
    write("mine.toml", 'collectives = "my*"')
    assert "mine.toml" in cli("show", "a.json", status=2).stderr


def test_a_kernel_that_also_communicates_has_a_caveat_and_its_split(cli):
    counters = {"aicore_time(us)": 100, "aic_mac_ratio": 0.3, "aic_mte2_ratio": 0.4}
    for label, us in (("base", 100), ("pr", 200)):
        profile(label, steps(2, kernel("MatmulAllReduce", us, core="MIX_AIC", **counters)))
    (caveat,) = (c for c in cli.compare("base", "pr")["caveats"] if c["code"] == "fused_collectives")
    assert "waiting for other ranks" in caveat["message"]
    assert "20% of its time" in caveat["message"]


def test_the_median_over_ranks_is_that_of_all_their_calls(cli):
    calls = [[10, 11, 12, 13, 500], [900]]
    for rank, times in enumerate(calls):
        profile(f"job/{rank}_ascend_pt", [kernel("Add", us, shapes="8") for us in times], rank=rank)
    (add,) = cli.show("job")["operators"]
    assert [add["median_us"], add["shapes"][0]["median_us"]] == pytest.approx([12.5, 12.5], rel=0.005)


def test_json_has_every_operator_shape_and_step(cli):
    rows = [kernel(f"Op{n}x", 1, step=n) for n in range(210)] + [
        kernel("Add", 9, shapes=n, step=0) for n in range(1, 13)
    ]
    run = cli.show(profile("a", rows))
    assert (len(run["operators"]), len(run["operators"][0]["shapes"]), len(run["by_step"])) == (211, 12, 210)


def test_a_store_of_format_1_gives_a_budget_and_says_what_ingesting_again_adds(cli):
    shutil.copytree(ROOT / "fixtures/store-format-1", ".tracepipe")
    run = cli.show("job")
    assert [budget["rank"] for budget in run["budget"]] == [0, 1]
    (again,) = (problem["message"] for problem in run["problems"] if problem["code"] == "ingest_again")
    assert "ingest it again" in again
    assert run["sources"][0]["path"] in again


def test_every_budget_of_the_corpus_agrees_with_the_vendors(cli, corpus):
    tables = sorted(corpus.rglob("step_trace_time.csv"))
    folders = {
        table.parents[1] if "rank" not in table.parents[1].name else table.parents[2] for table in tables
    }
    for folder in folders:
        cli("ingest", folder, "--label", folder.relative_to(corpus).as_posix().replace("/", "-"))
    store = Catalog.open()
    load_digests(store, store.runs())  # Together, which is quicker than one by one.
    runs = {folder: cli.show(folder) for folder in folders}
    assert len(tables) >= 12
    for table in tables:
        capture = table.parents[1]
        budgets = (runs.get(capture) or runs[capture.parent])["budget"]
        budget = budgets[sorted(capture.parent.iterdir()).index(capture) if len(budgets) > 1 else 0]
        rows = list(csv.DictReader(table.read_text("utf-8").splitlines()))
        # The last step has no gap after it.
        stage, computing, exposed, free = (
            median(float(row[column]) for row in rows[:-1] or rows)
            for column in ("Stage", "Computing", "Communication(Not Overlapped)", "Free")
        )
        ours = [
            budget["step_us"],
            budget["compute_us"],
            budget["communication_us"],
            budget["idle_us"] + budget["copy_us"],
        ]
        assert ours == pytest.approx([stage, computing, exposed, free], abs=0.01 * stage), table
        assert sum(budget[part] for part in PARTS) == pytest.approx(budget["step_us"])
        assert sum(idle["us"] for idle in budget["idle_causes"]) == pytest.approx(budget["idle_us"])
    llm, text = runs[corpus / "torch-npu-llm"], runs[corpus / "torch-npu-text/level1"]
    assert [budget["waiting_us"] / 1000 for budget in llm["budget"]] == pytest.approx(
        [318, 340, 176, 160], rel=0.01
    )
    assert llm["kernel_time_us"] == pytest.approx(631_738, abs=1)
    assert "dominant_call" not in codes(llm["problems"])
    medians = {row["op_type"]: row["median_us"] for row in llm["collectives"]}
    assert medians["hcom_batchSendRecv_"] == pytest.approx(36_114, rel=0.01)
    assert text["budget"][0]["waiting_us"] == pytest.approx(102_300, rel=0.1)
    assert text["uncaptured_ranks"] == [2, 3, 4, 5, 6, 7]
    assert next(gap for gap in text["longest_gaps"] if gap["rank"] == 0)["name"] == "aclopCompileAndExecute"


def test_show_and_compare_agree_on_whether_the_host_is_the_bottleneck(cli, corpus):
    first, second = sorted((corpus / "msprof-matmul-repeats").iterdir())
    case = cli.compare(first, second)
    assert [case["base"]["host_bound"], case["head"]["host_bound"], cli.show(first)["host_bound"]] == [
        True
    ] * 3
