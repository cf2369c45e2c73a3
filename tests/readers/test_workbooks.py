"""Tables saved as .xlsx."""

import re
import zipfile

from tests.readers.synthetic import STATISTIC, read, totals
from tests.readers.synthetic_sides import workbook
from tests.support import codes, kernel, kernel_csv, profile, write

TABLE = kernel_csv([kernel("加法", 1.5, step=1, shapes="8,64;64"), kernel("MatMul", 1234.567, step=2)])
WITHOUT_TABS = TABLE.replace("\t", "")


def test_a_workbook_gives_the_rows_of_its_table(cli):
    sheets = {"notes": "Monday\n", "sums": STATISTIC + "Add,AI_CORE,1,2\n", "kernels": f"A title\n\n{TABLE}"}
    book = workbook("k.xlsx", **sheets)
    assert "rounded" not in cli("ingest", book, write("k.csv", TABLE)).stderr
    sql = "SELECT step, name, start_ns, duration_ns, input_shapes, count(*) FROM kernels GROUP BY ALL ORDER BY 1"
    assert cli.sql(sql) == [
        (1, "加法", 1760000000000000000, 1500, "8,64;64", 2),
        (2, "MatMul", 1760000000000002500, 1234567, None, 2),
    ]


def test_starts_that_became_numbers_are_said_to_be_rounded(cli):
    run = cli.show(workbook("k.xlsx", kernels=WITHOUT_TABS))
    assert (*totals(run), run["span_us"]) == (2, 1236.067, None)
    assert "rounded_timestamps" in codes(run["problems"])


def test_a_workbook_beside_its_table_is_no_repeat(cli):
    write("out/k.csv", TABLE)
    workbook("out/k.xlsx", kernels=WITHOUT_TABS)
    assert read("out") == [(2, 1236.067)]


def test_a_sheet_that_understates_its_size_loses_no_row(cli):
    with (
        zipfile.ZipFile(workbook("a.xlsx", kernels=TABLE)) as saved,
        zipfile.ZipFile("b.xlsx", "w") as edited,
    ):
        for name in saved.namelist():
            edited.writestr(
                name, re.sub(b"<sheetViews", b'<dimension ref="A1:G2"/><sheetViews', saved.read(name))
            )
    assert read("b.xlsx") == [(2, 1236.067)]


def test_a_workbook_is_refused_with_its_cause(cli):
    causes = {
        workbook("two.xlsx", base=TABLE, head=TABLE): "the sheets base, head hold the same kind of table",
        workbook("cell.xlsx", kernels=TABLE.replace("1234.567", "#DIV/0!")): "line 3: Duration(us)",
        workbook("other.xlsx", notes="a,b\n1,2\n"): "not a profile",
        write("cut.xlsx", workbook("whole.xlsx", kernels=TABLE).read_bytes()[:-99]): "Save its sheet as CSV",
    }
    for path, cause in causes.items():
        assert cause in cli("ingest", path, status=2).stderr


def test_a_testers_times_in_a_workbook(cli):
    profile("npu/exp_1/a_ascend_pt", [kernel("Exp", 10)])
    book = workbook("表.xlsx", 说明="A100\n", 耗时="算子,用例编号,GPU耗时(ms)\nExp,1,0.002\n")
    floats = write("pandas.csv", "算子,用例编号,GPU耗时(ms)\nExp,1.0,0.002\n")
    for table in (book, floats):
        assert [case["ratio"] for case in cli.json("score", "npu", "--reference", table)["cases"]] == [0.2]


def test_a_latency_workbook_is_read_and_is_no_repeat_of_its_table(cli):
    table = "case,compiled_ms,correct\nnorm,1.5,fail\n"
    workbook("alone/latency.xlsx", times=table)
    workbook("both/latency.xlsx", times=table)
    write("both/latency.csv", table)
    cli("ingest", "alone", "both")
    for label in ("alone", "both"):
        measured = cli.show(label)["measurement"]
        assert (measured["steady_us"], measured["correct"]) == (1500, False)
