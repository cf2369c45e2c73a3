"""Memory over time, and what was alive at its peak."""

from tests.support import EPOCH_NS, kernel, profile, steps, write

AT = EPOCH_NS // 1000
MIB = 2**20


def test_what_was_alive_at_the_peak(cli):
    output = profile("run", steps(2, kernel("Add", 5))) / "ASCEND_PROFILER_OUTPUT"
    records = [("PTA", 0, 110, 128), ("PTA", 10, 140, 200), ("PTA", 20, 145, 200), ("PTA", 30, 115, 200)]
    write(
        output / "memory_record.csv",
        "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Device Type\n"
        + "".join(f"{name},{AT + us},{used},{held},NPU:0\n" for name, us, used, held in records)
        + f"APP,{AT + 15},,900,NPU:0\n",
    )
    write(
        output / "operator_memory.csv",
        "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type\n"
        f"aten::mul,10240,{AT},,NPU:0\n"
        f"aten::cat,30720,{AT + 10},{AT + 30},NPU:0\n"
        f"aten::mul,5120,{AT + 20},,NPU:0\n"
        f"aten::freed,1024,{AT + 1},{AT + 20},NPU:0\n"
        f"aten::later,1024,{AT + 25},,NPU:0\n",
    )

    memory = cli.show("run")["memory"]

    assert (memory["peak_us"], memory["allocated_bytes"], memory["reserved_bytes"]) == (
        20,
        145 * MIB,
        200 * MIB,
    )
    assert [tuple(row.values()) for row in memory["alive"]] == [
        ("aten::cat", 1, 30 * MIB),
        ("aten::mul", 2, 15 * MIB),
    ]
    text = cli("show", "run", "--all").stdout
    assert "27.5% is unused" in text
    assert "100 MiB" in next(line for line in text.splitlines() if "before the capture" in line)


def test_a_real_run_shows_its_fullest_rank(cli, corpus):
    run = cli.show(corpus / "torch-npu-llm")

    memory = run["memory"]
    assert (memory["rank"], memory["allocated_bytes"]) == (2, run["peak_memory_bytes"])
    assert [rank["rank"] for rank in memory["ranks"]] == [0, 2]
    assert 0 < sum(row["size_bytes"] for row in memory["alive"]) < memory["allocated_bytes"]
