import json
import math
from pathlib import Path

import pytest

from tests import digests
from tests.digests import repeated
from tests.support import codes, kernel, profile, repeats, steps, write
from tracepipe.records import RUN_FILE, Measurement


def cell_of(backend, case, *rows, **options):
    repeats(f"runs/{backend}_{case}", steps(3, *rows), **options)


def benched(backend, case, steady=(), **measurement):
    for index, us in enumerate(steady or [None]):
        timed = {"steady_us": us, "eager_us": 100, "first_call_us": 9000, "recompiles": 0, "correct": True}
        run = {"measurement": (timed if us else {}) | measurement}
        write(f"runs/{backend}_{case}/{index}/{RUN_FILE}", json.dumps(run))


def matrix(cli, *options):
    if not Path(".tracepipe").exists():
        cli("ingest", "runs", "--pattern", "{backend}_{case}")
    return parts(cli.json("report", "--matrix", *options))


def parts(result):
    cells = {(row["case"], cell["backend"]): cell for row in result["rows"] for cell in row["cells"]}
    return result, cells, {row["case"]: row for row in result["rows"]}


def notes(result, cell):
    return codes(result["notes"][number - 1] for number in cell["notes"])


def test_speedups_winners_and_a_mean_over_the_cases_that_all_have(cli):
    for case in ("mlp", "norm", "decode"):
        cell_of("eager", case, kernel("MatMul", 60, core="AI_CORE"), kernel("Add", 20), kernel("Mul", 20))
    cell_of("aot", "mlp", kernel("MatMul", 30, core="AI_CORE"), kernel("triton_poi_fused_add_mul_0", 10))
    cell_of("ge", "mlp", kernel("MatMul", 50, core="AI_CORE"))
    cell_of("aot", "norm", kernel("Norm", 25))
    cell_of("ge", "norm", kernel("Norm", 25.1))
    cell_of("aot", "decode", kernel("Decode", 400))

    result, cells, rows = matrix(cli)

    assert result["backends"] == ["eager", "aot", "ge"]
    fused = cells["mlp", "aot"]
    assert (fused["unit"], fused["kernel_time_us"], fused["kernel_count"]) == ("step", 40, 2)
    assert (fused["fused_time_share"], fused["fused_count_share"]) == pytest.approx((0.25, 0.5))
    assert [(c["core"], c["time_us"], c["share"]) for c in fused["cores"]] == [
        ("AI_CORE", 30, 0.75),
        ("AI_VECTOR_CORE", 10, 0.25),
    ]
    low, high = fused["device"]["interval"]
    assert low < fused["device"]["speedup"] == pytest.approx(2.5) and high > 2.5
    assert [rows[case]["device"]["winner"] for case in ("mlp", "norm", "decode")] == ["aot", None, "eager"]
    assert rows["norm"]["device"]["tied"] == ["aot", "ge"]
    assert cells["decode", "ge"]["status"] == "missing"
    assert result["device"]["left_out"] == ["decode"]
    means = [mean["speedup"] for mean in result["device"]["means"]]
    assert means == pytest.approx([1, math.sqrt(2.5 * 4), math.sqrt(2 * 100 / 25.1)])
    assert result["headline"] == "Averaged over 2 of 3 cases, aot is fastest, at 3.16x the speed of eager."
    assert (
        "| norm | baseline | 4.00x | 3.98x | aot \\~ ge |"
        in cli("report", "--matrix", "--format", "markdown").stdout
    )

    result, cells, _ = matrix(cli, "case=mlp", "--baseline", "ge")
    assert cells["mlp", "eager"]["device"]["speedup"] == pytest.approx(0.5)
    refused = cli("report", "--matrix", "--baseline", "tvm", status=2)
    assert "Name one of: aot, eager, ge" in refused.stderr


def test_a_backend_with_faster_kernels_and_a_slower_step_is_marked():
    eager = repeated([kernel("MatMul", 60)], pause_us=40, backend="eager", case="a")
    aot = repeated([kernel("MatMul", 30)], pause_us=170, backend="aot", case="a")
    result, cells, _ = parts(digests.matrix(eager + aot))
    cell = cells["a", "aot"]
    assert (cell["device"]["speedup"], cell["step_us"], cell["step"]["speedup"]) == pytest.approx(
        (2, 200, 0.5)
    )
    assert notes(result, cell) == {"slower_step", "host_bound"}
    assert "But a step takes longer under" in result["headline"]


def test_the_profiler_pass_of_a_bench_is_not_its_clock():
    def cell(backend, us, pause_us, steady_us):
        timed = Measurement("ok", None, 100, 9000, steady_us)
        return repeated(
            [kernel("MatMul", us)], pause_us=pause_us, backend=backend, case="a", measurement=timed
        )

    result, cells, _ = parts(digests.matrix(cell("eager", 60, 40, 100) + cell("aot", 30, 260, 140)))
    aot = cells["a", "aot"]
    assert (aot["clock"]["speedup"], aot["step_us"], aot["step"]) == (pytest.approx(1 / 1.4), None, None)
    assert "times as long" not in json.dumps(result)


def test_a_speedup_within_its_own_spread_is_not_firm(cli):
    benched("eager", "a", (100,))
    benched("aot", "a", (80,), details={"eager_quartiles_us": [85, 115], "steady_quartiles_us": [70, 95]})
    cli("ingest", "runs", "--pattern", "{backend}_{case}/*")
    result, cells, _ = matrix(cli)
    assert "within_noise" in notes(result, cells["a", "aot"])
    assert (cells["a", "aot"]["clock"]["verdict"], result["clock"]["lead"]["winner"]) == (
        "inconclusive",
        None,
    )
    assert cli("report", "--matrix", "--format", "text").stdout.count("~1.25x") == 2


def test_no_winner_within_the_noise(cli):
    for case in ("a", "b"):
        cell_of("eager", case, kernel("Add", 100), scales=(0.9, 1, 1.1))
        cell_of("aot", case, kernel("Add", 92), scales=(0.9, 1, 1.1))
    result, _, rows = matrix(cli)
    assert [row["device"]["winner"] for row in rows.values()] == [None, None]
    assert result["headline"] == "No winner: aot, eager are too close to call."
    assert "~1.09x" in cli("report", "--matrix", "--format", "text").stdout


def test_failed_and_wrong_cells_are_shown_and_never_win(cli):
    benched("eager", "a", (100, 101, 99))
    benched("inductor", "a", (50, 51, 49), recompiles=2)
    benched("sloppy", "a", (1, 1, 1), correct=False)
    benched("ge", "a", status="failed", message="no compiler")
    benched("npu", "a", status="unavailable")
    cli("ingest", "runs", "--pattern", "{backend}_{case}/*")

    result, cells, _ = matrix(cli)

    statuses = {backend: cell["status"] for (_, backend), cell in cells.items()}
    assert statuses == {
        "eager": "ok",
        "ge": "failed",
        "inductor": "ok",
        "npu": "unavailable",
        "sloppy": "wrong",
    }
    compiled = cells["a", "inductor"]
    assert (compiled["clock"]["speedup"], compiled["kernel_time_us"]) == (2, None)
    assert (compiled["bench"]["first_call_us"], compiled["bench"]["recompiles"]) == (9000, 2)
    assert cells["a", "sloppy"]["clock"] is None
    assert (result["clock"]["lead"]["winner"], result["device"]) == ("inductor", None)
    assert "Cells that failed or gave wrong output: 2" in result["headline"]
    text = cli("report", "--matrix", "--format", "text").stdout
    assert "FAILED" in text and "WRONG" in text and "no compiler" in text


def test_a_change_in_the_machine_is_not_credited_to_a_backend(cli):
    benched("eager", "a", (100, 101, 99))
    benched("lucky", "a", (90, 91, 89), eager_us=90)
    benched("luckier", "a", (20, 21, 19), eager_us=10)
    cli("ingest", "runs", "--pattern", "{backend}_{case}/*")
    result, cells, _ = matrix(cli)
    assert cells["a", "lucky"]["clock"]["verdict"] == "inconclusive"
    assert cells["a", "luckier"]["clock"]["speedup"] is None
    assert notes(result, cells["a", "luckier"]) == {"not_comparable"}
    assert result["clock"]["lead"]["winner"] is None


def test_lost_rows_do_not_read_as_a_speedup(cli):
    cell_of("eager", "a", kernel("Add", 50), kernel("Mul", 50))
    cell_of("aot", "a", kernel("Add", 10))
    for table in Path("runs/aot_a").rglob("*.csv"):
        write(table, table.read_text() + "3,Mul")
    cli("ingest", "runs", "--pattern", "{backend}_{case}", "--lenient")
    result, cells, rows = matrix(cli)
    assert cells["a", "aot"]["device"]["speedup"] is None
    assert notes(result, cells["a", "aot"]) >= {"dropped_rows"}
    assert not cells["a", "eager"]["notes"]
    assert (rows["a"]["device"]["winner"], result["device"]["means"]) == (None, [])


def test_backends_are_ranked_where_the_baseline_lacks_the_case():
    times = {("eager", "a"): 100, ("aot", "b"): 50, ("ge", "b"): 20}
    runs = [
        run for (b, case), us in times.items() for run in repeated([kernel("Add", us)], backend=b, case=case)
    ]
    result, cells, rows = parts(digests.matrix(runs))
    assert cells["b", "ge"]["device"] is None
    assert (rows["a"]["device"]["winner"], rows["b"]["device"]["winner"]) == (None, "ge")
    assert result["device"]["lead"]["winner"] is None


def test_runs_that_are_not_repeats_are_refused(cli):
    for label in ("monday", "tuesday"):
        cli("ingest", profile(label, [kernel("Add", len(label))]), "--backend", "eager")
    assert "label=monday, label=tuesday" in cli("report", "--matrix", status=2).stderr
    assert matrix(cli, "monday")[0]["headline"] == "Only eager has a result."


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--matrix"], "no backend"),
        (["--matrix", "--history"], "Give either"),
        (["--history", "--baseline", "eager"], "--baseline goes with --matrix"),
        (["--matrix", "--expect", "Add"], "--expect checks one selection"),
    ],
)
def test_bad_usage(cli, words, message):
    assert message in cli("report", *words, status=2).stderr


def test_real_backends_with_different_numbers_of_iterations(cli, corpus):
    cli("ingest", corpus / "msprof-add", "--pattern", "{backend}_{case}")

    result, cells, _ = matrix(cli, "--baseline", "torch")

    units = [(cells["b8", b]["unit"], cells["b8", b]["units"]) for b in ("torch", "ascendc", "pypto")]
    assert units == [("iteration", 2100), ("iteration", 700), ("iteration", 300)]
    # In total it looks twice as fast, and per launch it is slower.
    assert cells["b8", "ascendc"]["device"]["speedup"] is None
    assert notes(result, cells["b8", "pypto"]) >= {"different_iterations", "overlapping_kernels"}
    assert result["device"]["lead"]["winner"] is None

    readings = cells["b8", "ascendc"]["device"]["readings"]
    assert readings == pytest.approx({"per_iteration": 0.727, "in_total": 2.173}, abs=1e-3)
    assert (
        "0.73x per iteration or 2.17x in total"
        in cli("report", "--matrix", "--baseline", "torch", "--format", "markdown").stdout
    )
    (advice,) = (note["message"] for note in result["notes"] if note["severity"] == "error")
    assert "--iterations torch=N,ascendc=N,pypto=N" in advice
    assert len(result["notes"]) <= 4

    result, cells, rows = matrix(cli, "--baseline", "torch", "--iterations", "torch=700,ascendc=700")
    speedups = [cells[case, "ascendc"]["device"]["speedup"] for case in ("b1", "b8", "b64")]
    assert speedups == pytest.approx([3.05, 2.17, 1.52], abs=0.01)
    assert {row["device"]["winner"] for row in rows.values()} == {"ascendc"}
    # It was not named, and is the slower by both readings.
    assert (cells["b8", "pypto"]["units"], cells["b8", "pypto"]["device"]["verdict"]) == (300, "slower")
    assert "different_iterations" in notes(result, cells["b8", "pypto"])

    result, cells, _ = matrix(cli, "--baseline", "torch", "--unit", "iteration")
    assert cells["b8", "ascendc"]["device"]["verdict"] == "slower"
    assert any("give the numbers of calls with --iterations" in note["message"] for note in result["notes"])


def test_each_backend_has_its_own_number_of_calls(cli):
    for backend, launches, us in (("eager", 12, 10), ("aot", 8, 15), ("ge", 6, 12)):
        repeats(f"runs/{backend}_add", [kernel("Add", us)] * launches)
    _, cells, _ = matrix(cli, "--iterations", "eager=4,aot=8,ge=2")
    assert [cells["add", backend]["time_us"] for backend in ("eager", "aot", "ge")] == [30, 15, 36]
    assert cli.compare("eager", "aot", "--iterations", "eager=4,aot=8")["change"] == -0.5
    # Unnamed, aot takes half the time if it made 8 calls, and as long if it made eager's 4.
    assert cli.compare("eager", "aot", "--iterations", "eager=4")["verdict"] == "inconclusive"
    for counts, message in (("eagre=4", "Name some of: eager"), ("eager=4,eager=5", "as in torch=700")):
        assert message in cli("report", "--matrix", "--iterations", counts, status=2).stderr
