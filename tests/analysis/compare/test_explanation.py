"""The rows behind a verdict, and the caveats above it."""

import itertools
import math
from random import Random

import pytest

from tests.digests import built, compared, comparison, repeated
from tests.support import ROOT, codes, kernel, profile, repeats, steps, write

STEADY = kernel("MatMul", 100, core="AI_CORE", shapes="8,8;8,8", dtypes="FLOAT;FLOAT", formats="ND;ND")
ADD = kernel("Add", 10, shapes="8;8", dtypes="FLOAT;FLOAT", formats="ND;ND")


def test_the_demo_tells_its_story(cli):
    profiles = ROOT / "fixtures/profiles"
    cli("ingest", profiles / "base", profiles / "pr", profiles / "base-again")
    case = cli.compare("base", "pr")
    assert (case["verdict"], case["provisional"], case["unit"]) == ("slower", False, "step")
    assert case["interval"][0] < case["change"] < case["interval"][1]
    (fallback,) = case["fallbacks"]
    assert (fallback["op_type"], fallback["dtypes"], fallback["calls"]) == (
        "Cast",
        ["INT64"],
        pytest.approx(1),
    )
    assert "model.py" in fallback["source_line"]
    assert [row["cause"] for row in case["operators"] if row["notable"]] == [
        "another core",
        "fusion gained",
        "fusion lost",
    ]
    # One repeat has launching lines. Those of the casts that were fused belong to the fusion's row.
    cast = case["operators"][0]
    assert sum(site["base_us"] for site in cast["sites"]) == pytest.approx(cast["base_us"], rel=0.1)
    again = cli.compare("base", "base-again")
    assert again["verdict"] == "unchanged"
    assert not any(row["notable"] for row in again["operators"])


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ([ADD | {"us": 20}], "slower per call"),
        ([ADD | {"us": 5}], "faster per call"),
        ([ADD, ADD], "more calls"),
        ([], "removed"),
        ([ADD | {"us": 20, "core": "MIX_AIV"}], "another core"),
        ([ADD | {"us": 20, "shapes": "16;16"}], "another shape"),
        ([ADD | {"us": 20, "dtypes": "INT64;INT64"}], "another data type"),
        ([ADD | {"us": 20, "formats": "FRACTAL_NZ;ND"}], "another format"),
    ],
)
def test_each_cause(after, cause):
    case = compared(repeated([STEADY, ADD]), repeated([STEADY, *after]))
    delta = sum(row["us"] for row in after) - 10
    assert [(r["op_type"], r["cause"], r["delta_us"]) for r in case["operators"] if r["notable"]] == [
        ("Add", cause, delta)
    ]


def test_a_row_opens_into_its_shapes():
    wide = ADD | {"shapes": "64;64"}
    case = compared([built([ADD, wide])], [built([ADD, wide | {"us": 30}])])
    shapes = [(s["label"].split()[0], s["base_us"], s["head_us"]) for s in case["operators"][0]["shapes"]]
    assert shapes == [("64;64", 10, 30), ("8;8", 10, 10)]


def test_json_has_every_operator_and_shape(cli):
    def rows(us):
        shapes = [ADD | {"shapes": str(n), "us": us} for n in range(20)]
        return [*shapes, *(kernel(f"算子'{n}\"x", us) for n in range(300))]

    first, *others = cli.compare(profile("base", rows(10)), profile("head", rows(20)))["operators"]
    assert (first["op_type"], len(first["shapes"]), len(others)) == ("Add", 20, 300)
    first, *others = cli.show("head")["operators"]
    assert (first["op_type"], len(first["shapes"]), len(others)) == ("Add", 20, 300)


@pytest.mark.parametrize("scales", [(1,), (1, 1.004, 0.997)])
def test_a_small_operator_that_doubles_is_not_noise(scales):
    case = compared(*(repeated([STEADY | {"us": 10_000}, ADD | {"us": us}], scales) for us in (10, 20)))
    assert case["verdict"] == "unchanged"
    assert [row["op_type"] for row in case["operators"] if row["notable"]] == ["Add"]


def test_a_broad_slowdown_is_a_finding(cli):
    sides = [[kernel(f"Op{n}x", us) for n in range(60)] for us in (10, 11)]
    for scales, verdict in (((1,), "inconclusive"), ((1, 1.004, 0.997), "slower")):
        case = compared(*(repeated(rows, scales) for rows in sides))
        assert (case["verdict"], sum(row["notable"] for row in case["operators"])) == (verdict, 60)
        assert case["reason"].startswith("60 operators all moved by about +10.0%")
    repeats("us10", steps(2, *sides[0])), repeats("us11", steps(2, *sides[1]))
    text = cli("report", "--compare", "us10", "us11", "--format", "text").stdout
    assert "55 more operators changed, by +55.0 us per step in all." in text and "Largest cause" not in text


def test_a_new_operator_has_a_time_and_no_percentage(cli):
    def run(name, index, *more):
        return profile(
            name, [ADD, *more, kernel(f"hcom_allReduce__7_{index}_1", 50, type="N/A", core="HCCL")]
        )

    case = cli.compare(run("base", 0), run("head", 4, kernel("Fused", 6)))
    assert [(r["op_type"], r["cause"], r["delta_us"], r["change"]) for r in case["operators"]] == [
        ("Fused", "new", 6, None),
        ("Add", "same", 0, 0),
    ]


RENAMED = [
    ("triton_poi_fused_add_mul_3", "triton_poi_fused_add_mul_17", "triton_poi_fused_add_mul"),
    ("ZerosLike46", "ZerosLike112", "ZerosLike"),
    ("GatherV27", "GatherV2131", "GatherV2"),
    ("Conv2D1", "Conv2D17", "Conv2D"),
    ("trans_TransData_0", "trans_TransData_20", "TransData"),
    (f"Cast_{'a1' * 16}_high_performance_2100", f"Cast_{'b2' * 16}_high_performance_2300", "Cast"),
    (f"autofused_add_exp_{'0f' * 16}", f"autofused_add_exp_{'1e' * 16}", "autofused_add_exp"),
    ("autofuse_pointwise_0_Add_Exp", "autofuse_pointwise_12_Add_Exp", "autofuse_pointwise_Add_Exp"),
]


def test_names_are_matched_without_counters_and_hashes(cli):
    expected = {}
    for number, (before, after, key) in enumerate(RENAMED):
        for side, name in (("base", before), ("head", after)):
            # A compiler's kernel has its own name for a type, counter included.
            for kind, op_type in (("typed", name if name.islower() else key), ("untyped", "N/A")):
                profile(f"{side}/{kind}{number}/w_ascend_pt", [kernel(name, 5, type=op_type)])
                expected[f"{kind}{number}"] = [(key, "same", 5, 5)]
    cases = cli.json("report", "--compare", "base", "head")["cases"]
    assert {
        case["case"]: [(r["op_type"], r["cause"], r["base_us"], r["head_us"]) for r in case["operators"]]
        for case in cases
    } == expected


def test_a_fallback_is_a_finding_even_when_it_is_faster():
    case = compared(repeated([STEADY, ADD]), repeated([STEADY, ADD | {"core": "AI_CPU", "us": 9.9}]))
    assert case["verdict"] == "unchanged"
    assert [(f["op_type"], f["base_cores"], f["calls"]) for f in case["fallbacks"]] == [
        ("Add", ["AI_VECTOR_CORE"], pytest.approx(1))
    ]


def test_an_old_fallback_is_no_finding():
    slow = ADD | {"core": "AI_CPU"}
    assert compared([built([slow], steps=2)], [built([slow], steps=5)])["fallbacks"] == []


def test_noisy_repeats_of_the_same_code_get_no_verdict():
    rows = [kernel("Add", 1)]
    case = compared(repeated(rows, (100, 101, 109)), repeated(rows, (104, 108, 110)))
    assert case["verdict"] == "inconclusive"
    assert case["repeats_needed"] > 3
    assert not any(row["notable"] for row in case["operators"])


def test_a_missing_rank_is_never_a_speed_up(cli):
    for rank in (0, 1):
        profile(f"base/r{rank}", [STEADY], rank=rank)
    case = cli.compare("base", profile("head", [STEADY], rank=0))
    assert (case["verdict"], case["caveats"][0]["code"]) == ("inconclusive", "different_ranks")


def test_dropped_rows_are_never_a_speed_up_but_hide_no_slowdown(cli):
    profile("base", [STEADY, ADD])
    for label, rows in (("less", [ADD, STEADY]), ("more", [STEADY | {"us": 300}, ADD])):
        table = profile(label, rows) / "ASCEND_PROFILER_OUTPUT/kernel_details.csv"
        write(table, table.read_bytes()[:-40])
    cli("ingest", "base", "less", "more", "--lenient")
    assert [cli.compare("base", label)["verdict"] for label in ("less", "more")] == ["inconclusive", "slower"]
    assert "dropped_rows" in codes(cli.compare("base", "more")["caveats"])


def test_kernels_that_only_the_vendor_counted_are_never_a_speed_up(cli):
    totals = "OP Type,Core Type,Count,Total Time(us)\nAdd,AI_VECTOR_CORE,1,10\nMatMul,AI_CORE,1,100\n"
    write(profile("head", [ADD]) / "ASCEND_PROFILER_OUTPUT/op_statistic.csv", totals)
    case = cli.compare(profile("base", [ADD, STEADY]), "head")
    assert (case["verdict"], case["caveats"][0]["code"]) == ("inconclusive", "lost_kernels")


def test_a_case_on_one_side_is_listed():
    base = [*repeated([ADD], case="a"), *repeated([ADD], case="b")]
    result = comparison(base, repeated([ADD], case="a"))
    assert result["verdict"] == "inconclusive"
    assert [(c["case"], c["verdict"], c["head_us"]) for c in result["cases"]] == [
        ("b", "inconclusive", None),
        ("a", "unchanged", 10),
    ]


def test_different_set_ups_become_caveats(cli):
    level = {"config": {"experimental_config": {"_profiler_level": "Level1"}}}
    profile("base", [STEADY], cann_version="8.2.RC1", **level)
    profile("head", [STEADY | {"shapes": "16,8;8,8"}], cann_version="9.0.0", **level)
    write("head/profiler_metadata.json", '{"ENV_VARIABLES": {"ASCEND_LAUNCH_BLOCKING": "1"}}')
    assert codes(cli.compare("base", "head")["caveats"]) == {
        "different_cann",
        "different_variable",
        "different_shapes",
    }


def test_less_kernel_time_with_a_waiting_device_is_pointed_out(cli):
    base = profile("base", [kernel("A", 10, start=0), kernel("B", 10, start=10)])
    head = profile("head", [kernel("A", 5, start=0), kernel("B", 5, start=55)])
    case = cli.compare(base, head)
    assert (case["verdict"], case["head"]["host_bound"], case["head"]["per_unit"]["idle_us"]) == (
        "faster",
        True,
        50,
    )
    assert "host_bound" in codes(case["caveats"])
    assert cli.compare(base, head, "--metric", "span")["change"] == pytest.approx(2)


def test_communication_is_split_into_overlapped_and_exposed(cli):
    profile("a", [kernel("A", 10, start=0), kernel("hcom_allReduce__1", 30, start=6, core="COMMUNICATION")])
    figures = cli.compare("a", "a")["base"]["per_unit"]
    assert [figures[key] for key in ("communication_time_us", "overlapped_us", "exposed_us", "idle_us")] == [
        30,
        4,
        26,
        0,
    ]


def test_markdown_keeps_names_as_text(cli):
    name = "<b>*x*|[y](z)"
    profile("base", [kernel(name, 10)]), profile("head", [kernel(name, 20)])
    text = cli("report", "--compare", "base", "head", "--format", "markdown").stdout
    assert text.startswith("## SLOWER")
    assert r"| &lt;b&gt;\*x\*\|\[y\](z) |" in text


def test_rows_add_up_and_swapping_the_sides_mirrors_them(cli):
    random = Random(1)

    def some(most):
        return range(random.randint(1, most))

    for side, case in itertools.product(("base", "head"), range(12)):
        # Several kinds of step are weighed by the base's mix, which has no mirror image. So a run has one kind.
        for run in some(4):
            names = [random.choice(["Add", "Mul", "Cast", "RmsNorm"]) for _ in some(5)]
            rows = [kernel(name, random.randint(1, 99), step=step) for step in some(4) for name in names]
            profile(f"{side}/case{case}/{run}_ascend_pt", rows, at_s=60 * run)
    cli("ingest", "base", "head")
    for metric in ("kernel", "span"):
        forwards, backs = (
            {
                case["case"]: case
                for case in cli.json("report", "--compare", *sides, "--metric", metric)["cases"]
            }
            for sides in (("base", "head"), ("head", "base"))
        )
        assert len(forwards) == 12
        for name, forward in forwards.items():
            back, deltas = backs[name], [row["delta_us"] for row in forward["operators"]]
            assert math.fsum(deltas) == pytest.approx(forward["head_us"] - forward["base_us"], abs=1e-9)
            assert sorted(deltas) == pytest.approx(
                sorted(-row["delta_us"] for row in back["operators"]), abs=1e-9
            )
            mirrored = {"slower": "faster", "faster": "slower"}.get(forward["verdict"], forward["verdict"])
            assert back["verdict"] == mirrored
            assert (1 + forward["interval"][0]) * (1 + back["interval"][1]) == pytest.approx(1)
