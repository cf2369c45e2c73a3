"""What happens inside a kernel. Each case is synthetic, and its times are microseconds."""

import json
from pathlib import Path

import pytest

from fixtures.one_kernel import Core, op_folder
from tests.support import write

INSIDE = {"core_imbalance", "pipe_bound", "bank_conflict", "cache_miss", "small_transfers"}
IDLE_CUBE = Core(3, scalar=2.9, read_kb=0, loads=0, sub_block="cube0")
# Its pipes overlap so well that no fix of one has room.
SOUND = Core(100, compute=100, load=100)

# The cores, and what each finding may save.
CASES = {
    "sound": ([SOUND] * 40, {}),
    # The mean core takes 55.
    "uneven_work": ([SOUND] * 4 + [Core(50, compute=50, load=50)] * 36, {"core_imbalance": 45}),
    # Equal vector work. The mean core loads for 75 and computes for 20.
    "uneven_time": ([Core(100, 20, load=100), Core(50, 20, load=50)] * 20, {"pipe_bound": 55}),
    "idle_cubes": ([SOUND] * 40 + [IDLE_CUBE] * 40, {}),
    # Half of the cores have no work: (100 - 5 to start) / 2.
    "idle_blocks": ([SOUND] * 20 + [Core(2, scalar=2, read_kb=0, loads=0)] * 20, {"block_count": 47.5}),
    "scalar": ([Core(100, 10, scalar=95)] * 40, {"pipe_bound": 90}),
    "pipes_in_turn": ([Core(100, 30, load=40, store=30)] * 40, {"pipe_bound": 60}),
    "conflicts": ([Core(100, 100, load=70, conflicts=0.2)] * 40, {"pipe_bound": 30, "bank_conflict": 20}),
    "hidden_conflicts": ([Core(100, 100, load=100, conflicts=0.2)] * 40, {}),
    "misses": ([Core(100, 60, load=100, hit_percent=10)] * 40, {"pipe_bound": 40, "cache_miss": 40}),
    # 1024 KiB in 128 loads is 8 KiB each, so half as many would do.
    "small_loads": ([Core(100, 10, load=100, loads=128)] * 40, {"pipe_bound": 90, "small_transfers": 50}),
}


def savings(run):
    return {finding["code"]: round(finding["saving_us"], 2) for finding in run["findings"]}


def test_each_rule(cli):
    for name, (cores, _) in CASES.items():
        op_folder(Path(f"OPPROF_1_SYNTHETIC/{name}/0"), cores, name=name)
    found = {name: {} for name in CASES}
    for finding in cli.show("OPPROF_1_SYNTHETIC")["findings"]:
        found[finding["op_types"][0]][finding["code"]] = round(finding["saving_us"], 2)
    assert found == {name: expected for name, (_, expected) in CASES.items()}


def test_scalar_on_two_blocks_at_two_thirds_of_the_clock(cli):
    folder = op_folder(Path("op"), [Core(105, 5, scalar=100)] * 2, mhz=1200)
    run = cli.show(folder)
    assert savings(run) == {"pipe_bound": 100, "block_count": 95, "throttled_clock": 35}
    # They remove much the same time, so the plan counts one.
    assert [entry["step_us"] for entry in run["plan"]] == [5]
    text = cli("show", folder).stdout
    assert text.startswith("synthetic_kernel takes 105 us. The scalar pipe limits it, busy for 95%")
    assert "It moves 2,048 KiB" in text
    assert "host events. Keep" not in text


def test_a_comparison_names_the_pipe_and_the_core(cli):
    even = Core(50, 48, load=20)
    op_folder(Path("base"), [even] * 4)
    op_folder(Path("head"), [even] * 3 + [Core(90, 88, load=20)], name="synthetic_v2")
    (change,) = cli.compare("base", "head")["inside"]
    assert (change["pipe"], change["core"]) == ("vec", "3/vector0")
    for format in ("text", "markdown", "html"):
        text = cli("report", "--compare", "base", "head", "--format", format, "-o", "-").stdout
        assert "The vector pipe went from 48.0 us to 58.0 us" in text
        assert "Core 3/vector0 went from 50.0 us to 90.0 us" in text


def table(path, counters, *rows):
    header = "Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types,"
    lines = [f"{header}Output Shapes,Output Data Types,aicore_time(us),aiv_time(us),{counters}"]
    for at, (name, us, core_us, cells) in enumerate(rows):
        tensor = '"""1024,1024""",FLOAT'
        lines.append(
            f"{name},{name},AI_VECTOR_CORE,{1000 * (at + 1)},{us},{tensor},{tensor},0,{core_us},{cells}"
        )
    write(f"{path}/kernel_details.csv", "\n".join(lines) + "\n")
    return path


def test_a_kernel_table_and_its_score(cli):
    profile = table(
        "prof/level1/own/1",
        "aiv_vec_ratio,aiv_scalar_ratio,aiv_mte2_ratio",
        ("Scalarish", 500, 500, "0.1,0.9,0.1"),
        ("AtTheMemorysRate", 200, 200, "0.1,0.1,0.95"),
        ("ImpossibleCounters", 200, 900, "0.1,0.9,0.1"),
        ("Short", 15, 15, "0.1,0.9,0.1"),
    )
    found = [(f["op_types"], f["saving_us"]) for f in cli.show(profile)["findings"] if f["code"] in INSIDE]
    assert found == [(["Scalarish"], pytest.approx(450, rel=0.02))]
    write("base.json", json.dumps({"level1": {"own": {"1": {"baseline_perf_us": 100, "t_hw_us": 10}}}}))
    (case,) = cli.json("score", profile, "--baseline", "base.json")["cases"]
    assert case["limit"] == "Scalarish: The scalar pipe limits it, busy for 90% of the cores' time."


def test_bytes_against_the_shapes(cli):
    # 4 MiB in and 4 MiB out would do. It reads its input three times.
    profile = table("p", "aiv_GM_to_UB_datas(KB),aiv_UB_to_GM_datas(KB)", ("Exp", 100, 100, "12288,4096"))
    (kernel,) = cli.show(profile)["inside"]
    assert (kernel["moved_bytes"], kernel["least_bytes"]) == (16 << 20, 8 << 20)


def test_published_folders(cli, published):
    exp = cli.show(published / "real/msprof-op/exp")
    assert [(k["pipe"], round(k["share"], 2)) for k in exp["inside"]] == [("mte2", 0.99)]
    assert (list(savings(exp)), exp["plan"]) == (["pipe_bound"], [])
    kernels = cli.show(published / "real/msprof-op/truncate-mod")["inside"]
    assert sorted((k["blocks"], k["pipe"], round(k["share"], 2)) for k in kernels) == [
        (1, "scalar", share) for share in (0.53, 0.65, 0.68)
    ]
