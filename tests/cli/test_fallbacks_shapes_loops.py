"""Fallbacks read from names, shapes that moved differently, and one operator in a loop."""

from tests.support import kernel, profile, repeats, steps

MATMUL = kernel("aclnnMatmul_MatMulV2_MatMulV2", 5000, type="MatMulV2", core="AI_CORE")


def level0(rows):
    return [{**row, "type": "N/A", "core": "N/A"} for row in rows]


def test_a_real_level0_table_shows_its_fallbacks(cli, published):
    run = cli.show(published / "real/level0-ai-cpu")
    assert round(run["cores"]["AI_CPU"]["time_us"] / run["kernel_time_us"], 2) == 0.85
    found = [finding for finding in run["findings"] if finding["code"] == "ai_cpu"]
    assert [finding["op_types"] for finding in found] == [["Index"], ["ViewCopy"]]
    assert "read from the kernel's name" in found[0]["evidence"][1]
    assert run["ai_cpu_unknown"]


def test_a_name_shows_a_new_fallback_and_another_level_shows_none(cli):
    # Only Level1 shows where this one runs.
    sort = kernel("aclnnSort_Sort_Sort", 9, type="Sort", core="AI_CPU", dtypes="DOUBLE")
    well = steps(3, MATMUL, sort, kernel("aclnnIndex_IndexAiCore_Index", 8, type="Index"))
    fallen = steps(3, MATMUL, sort, kernel("aclnnIndex_IndexAiCpu_Index", 9, type="Index", core="AI_CPU"))
    for name, rows in {"well0": level0(well), "fallen0": level0(fallen), "fallen1": fallen}.items():
        cli("ingest", profile(f"in/{name}", rows), "--label", name)
    assert cli.compare("fallen0", "fallen1")["fallbacks"] == []
    assert cli.compare("fallen1", "fallen0")["fallbacks"] == []
    assert [f["op_type"] for f in cli.compare("well0", "fallen1")["fallbacks"]] == ["Index"]
    said = cli("gate", "well0", "fallen0", status=1).stdout
    assert "New on AI_CPU: Index" in said
    assert "read from the kernel's name" in said
    assert "index_select" in said
    # Under 1% of the step, and still told in full.
    assert "(DOUBLE). What to do: Its data type is the likely cause" in cli("show", "fallen1").stdout


def test_one_more_step_in_a_capture_without_steps_is_no_fallback(cli, published):
    folder = published / "real/310p-decode"
    assert cli.compare(folder / "ctx112k", folder / "ctx8k")["fallbacks"] == []


def exp(*times):
    return steps(3, *(kernel("Exp", us, shapes=f"{n},1024") for n, us in enumerate(times, 1)))


def test_shapes_that_moved_differently_are_shown_apart(cli):
    sides = {"base": (100, 100, 100), "apart": (62, 89, 99), "alike": (80, 81, 79)}
    for name, times in sides.items():
        cli("ingest", profile(f"in/{name}", exp(*times)), "--label", name)
    (row,) = cli.compare("base", "apart")["operators"]
    assert [round(group["change"], 2) for group in row["by_shape"]] == [-0.01, -0.11, -0.38]
    assert cli.compare("base", "alike")["operators"][0]["by_shape"] == []
    for form in ("text", "markdown", "html"):
        said = cli("report", "--compare", "base", "apart", "--format", form, "-o", "-").stdout
        assert all(figure in said for figure in ("38.0%", "11.0%", "1.0%"))


def test_a_slower_shape_does_not_hide_behind_a_faster_one(cli):
    for name, times in {"base": (100, 100), "head": (130, 70)}.items():
        cli("ingest", repeats(f"in/{name}", exp(*times)), "--label", name)
    said = cli("report", "--compare", "base", "head", "--format", "text").stdout
    assert "Exp is slower on [1,1024]: +30.0% a call." in said
    assert "[1,1024] +30.0%, [2,1024] -30.0%" in cli("gate", "base", "head").stdout
    assert cli.json("gate", "base", "head")["moved_by_shape"]["default"][0]["by_shape"][0]["notable"]


def test_one_operator_in_a_loop_gets_no_advice_about_the_host(cli, corpus):
    for name in ("msprof-triton", "torch-npu-triton"):
        run = cli.show(corpus / name)
        assert (run["plan"], run["looped"]["op_type"]) == ([], "matmul_kernel")
        assert "bottleneck" not in cli("show", corpus / name).stdout
        assert not {"host_bound", "sync"} & {finding["code"] for finding in run["findings"]}
    model = cli.show(corpus / "torch-npu-steps")
    assert model["host_bound"]
    assert model["findings"][0]["code"] == "host_bound"
