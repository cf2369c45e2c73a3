"""The per-core tables of `msprof op`. All but the published folders are synthetic."""

from pathlib import Path

from tests.support import write

INFO = "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,Current Freq,Rated Freq,\n"
PIPES = (
    "block_id,sub_block_id,aic_time(us),aiv_time(us),aiv_vec_ratio,\n"
    "0,cube0,1234.500000,NA,NA,\n"
    "0,vector0,N/A,2.125000,0.250000,\n"
)
MEMORY = (
    "GM_to_UB_datas(KB),sub_block_id,block_id,aiv_mte2_instructions,\n0.375000,vector0,0,4,\nNA,cube0,0,NA,\n"
)
JOINED = "FROM kernels k JOIN core_counters c ON c.capture_id = k.capture_id AND task_row = source_row"


def launch(folder, name, us=5, device=0, **tables):
    for table, content in {
        "OpBasicInfo": f"{INFO}{name},mix,{us},1,2,{device},7,N/A,1800,\n",
        **tables,
    }.items():
        write(f"{folder}/{table}_20260101000000000.csv", content)


def test_published_folders(cli, published):
    cli("ingest", published / "real/msprof-op", "--label", "real")

    assert cli.sql("SELECT case_name FROM runs ORDER BY 1") == [("exp",), ("truncate-mod",)]
    figures = "count(*), any_value(block_num), any_value(current_freq), round(max(c.aiv_scalar_ratio), 2)"
    rows = cli.sql(f"SELECT {figures}, sum(gm_to_ub_datas_kb) {JOINED} GROUP BY name ORDER BY name")
    assert rows[:3] == [(1, 1, 1800, 0.53, 0.375), (1, 1, 1800, 0.68, 1.125), (1, 1, 1800, 0.65, 0.375)]
    assert rows[3][:2] == (48, 48)


def test_kernels_launches_devices_and_chips_of_one_folder_are_one_run(cli):
    for number in (0, 2, 10):
        pipes = PIPES.replace("2.125000", str(number))
        launch(f"OPPROF_1_A/device0/mm/{number}", "mm", 20 + number, PipeUtilization=pipes, Memory=MEMORY)
    of_310p = {
        "PipeUtilization": "aic_time(us),aic_vec_ratio,\n3,0.5,\n",
        "L2Cache": "aic_l2_cache_hit_rate(%),\n75,\n",
    }
    launch("OPPROF_1_A/device1/old/0", "old", device=1, **of_310p)
    of_950 = "block_id,sub_block_id,aiv_vec_ldu_cflt_ratio,\n3,vector1,0.125,\n"
    launch("OPPROF_1_A/device1/new/0", "new", device=1, ResourceConflictRatio=of_950)
    Path("OPPROF_1_A/device1/new/0/simulator").mkdir()

    said = cli("ingest", "OPPROF_1_A").stderr

    assert "1 run stored" in said
    assert cli.sql(
        f"SELECT source_row, duration_ns, c.aiv_time_us, gm_to_ub_datas_kb {JOINED} "
        "WHERE sub_block_id = 'vector0' ORDER BY 1"
    ) == [(1, 20000, 0, 0.375), (2, 22000, 2, 0.375), (3, 30000, 10, 0.375)]
    assert cli.sql(
        f"SELECT name, block_id, c.aic_vec_ratio, aic_l2_cache_hit_rate, aiv_vec_ldu_cflt_ratio {JOINED} "
        "WHERE device = 1 ORDER BY 1"
    ) == [("new", 3, None, None, 0.125), ("old", None, 0.5, 75, None)]
    assert cli.sql("SELECT count(*) AS n FROM problems WHERE message LIKE 'simulator/ was not read%'") == [
        (1,)
    ]


def test_a_damaged_file_is_named_and_costs_nothing_else(cli):
    launch("OPPROF_1_A/a/0", "a", PipeUtilization=PIPES, Memory=MEMORY[:-9])
    launch("OPPROF_1_A/b/0", "b", us="oops", PipeUtilization=PIPES)
    launch("OPPROF_1_A/c/0", "c", PipeUtilization=PIPES.partition("0,vector0")[0], Memory=MEMORY, L2Cache="")

    cli("ingest", "OPPROF_1_A")

    assert cli.sql(
        f"SELECT name, max(c.aiv_time_us), max(gm_to_ub_datas_kb) {JOINED} GROUP BY 1 ORDER BY 1"
    ) == [
        ("a", 2.125, None),
        ("c", None, 0.375),
    ]
    said = "\n".join(f"{code}: {message}" for code, message in cli.sql("SELECT code, message FROM problems"))
    assert "Memory_20260101000000000.csv was not used: line 3: the row is cut short" in said
    assert "L2Cache_20260101000000000.csv was not used" in said and "a/0/L2Cache.csv" in said
    assert "has 1 of the kernel's 2 cores" in said
    assert "unread_launches: 1 launch was left out, so the totals are too low. The first: b/0/OpBasic" in said


def test_the_simulator_alone_is_refused_by_name(cli):
    write("OPPROF_1_A/simulator/trace.json", "{}")

    assert "the simulator's output" in cli("ingest", "OPPROF_1_A", status=2).stderr


def test_tables_read_the_same_after_a_spreadsheet_saved_them(cli):
    saved = {
        "plain": PIPES.encode(),
        "european": PIPES.replace(",", ";")
        .replace("1234.500000", "1.234,5")
        .replace("2.125000", "2,125")
        .replace("0.25", "0,25")
        .encode(),
        "windows": PIPES.replace(",\n", "\r\n").encode("utf-8-sig"),
        "unicode": PIPES.replace(",", "\t").encode("utf-16"),
        "titled": f"Pipes,,,,,\n\n{PIPES},,,,,\nTotal,,1234.5,2.125,0.25,\n".encode(),
        "formatted": PIPES.replace("1234.500000", '"1,234.50"')
        .replace("0.250000", "2.5E-01")
        .replace("N/A", "#N/A")
        .encode(),
        "percent": PIPES.replace("0.250000", "25.00%").encode(),
    }
    for name, content in saved.items():
        launch(f"OPPROF_1_A/{name}/0", name)
        Path(f"OPPROF_1_A/{name}/0/PipeUtilization_20260101000000000.csv").write_bytes(content)
    shouting = Path("OPPROF_1_A/windows/0/PipeUtilization_20260101000000000.csv")
    shouting.rename(shouting.with_suffix(".CSV"))

    cli("ingest", "OPPROF_1_A")

    rows = cli.sql(
        f"SELECT name, count(*), sum(aic_time_us), sum(c.aiv_time_us), sum(c.aiv_vec_ratio) {JOINED} GROUP BY 1"
    )
    assert {name: tuple(rest) for name, *rest in rows} == dict.fromkeys(saved, (2, 1234.5, 2.125, 0.25))
