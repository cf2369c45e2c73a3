"""A table as people save it gives the figures of the clean one; a damaged one is refused by file and line."""

import csv
import gzip
import io
import itertools
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.readers.synthetic import EXPORT, OUTPUT, STAMP, STATISTIC, THREE, read, totals
from tests.support import codes, kernel, kernel_csv, profile, repeats, steps, write
from tracepipe.charsets import decode
from tracepipe.readers import delimited

CLEAN = kernel_csv(
    [
        kernel("加法", 1.5, step=1, shapes="8,64;64"),
        kernel("MatMul", 1234.567, step=1, core="AI_CORE", shapes="8,64;64,64"),
        kernel("Cast", 0.125, step=2, core="AI_CPU", shapes="8"),
    ]
)
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = "SELECT step, name, op_type, core, start_ns, duration_ns, input_shapes"


def resaved(table, cell=str, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([map(cell, row) for row in csv.reader(io.StringIO(table))])
    return out.getvalue()


def with_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r"[\d.]+\t?", cell) else cell


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "gbk": CLEAN.encode("gbk"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be with no mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": resaved(CLEAN, delimiter=";"),
    "decimal commas": resaved(CLEAN, with_comma, delimiter=";"),
    "utf-32": CLEAN.encode("utf-32"),
    "tabs": resaved(CLEAN, delimiter="\t"),
    "unicode text": resaved(CLEAN, delimiter="\t").encode("utf-16"),
    "all quoted": resaved(CLEAN, quoting=csv.QUOTE_ALL),
    "thousands": CLEAN.replace("1234.567", '"1,234.567"'),
    "padded": resaved(CLEAN, lambda cell: f" {cell} "),
    "header case": HEADER.upper().replace("(", " (") + "\n" + BODY,
    "title and blank rows": f"Profile of Monday,,\n\n{HEADER}\n\n{BODY},,,,,,\n\n",
    "a title in brackets": f"[Monday] kernels\n{CLEAN}",
    "sep line": "sep=;\n" + resaved(CLEAN, delimiter=";"),
    "cat": "".join(f"\ufeff{HEADER}\n{line}\n" for line in BODY.splitlines()),
    "pandas index": "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "a row of sums": CLEAN + "Total,,,,5.28E+15,1236.192,\n",
    "pasted from a chat": f"```csv\n{CLEAN}```\n",
    "steps as floats": re.sub(r"(?m)^(\d),", r"\1.0,", CLEAN),
}


def rows_by_label(cli):
    rows = cli.sql(
        f"{ROWS.replace('SELECT', 'SELECT label,')} FROM kernels JOIN runs USING (run_id) ORDER BY ALL"
    )
    return {label: [row[1:] for row in found] for label, found in itertools.groupby(rows, lambda row: row[0])}


def test_saved_files_give_the_clean_files_rows(cli):
    cli("ingest", write("clean", CLEAN), *(write(name, content) for name, content in SAVED.items()))
    found = rows_by_label(cli)
    clean = found.pop("clean")
    assert clean[1] == (1, "加法", "加法", "AI_VECTOR_CORE", 1760000000000000000, 1500, "8,64;64")
    assert found == dict.fromkeys(SAVED, clean)


_ROW = st.builds(
    kernel,
    st.sampled_from(["Add", "矩阵乘", 'a,"b"', "hcom_allReduce__1"]),
    st.integers(1, 5_000_000).map(lambda ns: ns / 1000),
    start=st.integers(0, 9_000_000).map(lambda ns: ns / 1000),
    core=st.sampled_from(["AI_CORE", "AI_CPU", "N/A"]),
    step=st.sampled_from([1, 2, ""]),
    device=st.integers(0, 1),
)


def union_ns(rows):
    covered = until = 0
    for start, length in sorted((round(row["start"] * 1000), round(row["us"] * 1000)) for row in rows):
        covered += max(0, start + length - max(start, until))
        until = max(until, start + length)
    return covered


@settings(max_examples=10, phases=[Phase.generate])
@given(
    st.lists(_ROW, min_size=2, max_size=12),
    st.randoms(use_true_random=True),
    st.sampled_from(["utf-8", "utf-8-sig", "gbk", "utf-16"]),
    st.sampled_from(",;\t"),
)
def write_clean_and_mixed(examples, rows, random, encoding, delimiter):
    rows = [kernel("Add", 1.5, start=0, step=1, device=0), *rows]
    folder = f"all/example{len(examples)}"
    examples.append(rows)
    write(f"{folder}/clean/kernel_details.csv", kernel_csv(rows))
    header, *body = csv.reader(io.StringIO(kernel_csv(random.sample(rows, len(rows)))))
    slices = random.randint(2, 3)
    for number in range(slices):
        order = random.sample(range(len(header)), len(header))
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerows(
            [row[i] for i in order] for row in [header, *body[number::slices]]
        )
        write(
            f"{folder}/mixed/x/{EXPORT}/op_summary_slice_{number}_{STAMP}.csv",
            out.getvalue().encode(encoding),
        )


def test_order_slicing_and_encoding_change_no_figure(cli):
    write_clean_and_mixed(examples := [])
    runs = cli.json("show", "all")["runs"]
    assert len(runs) == 2 * len(examples) >= 20
    for number, rows in enumerate(examples):
        own = [run for run in runs if run["case"].startswith(f"example{number}/")]
        assert_same_figures(rows, *sorted(own, key=lambda run: run["case"]))


def assert_same_figures(rows, clean, mixed):
    for key in ("span_us", "idle_us", "communication_time_us", "cores", "operators", "by_step", "by_rank"):
        assert mixed[key] == clean[key], key
    kernels = [row for row in rows if not row["name"].startswith("hcom")]
    total = pytest.approx(sum(row["us"] for row in kernels))
    assert totals(mixed) == (len(kernels), total)
    assert (
        mixed["busy_time_us"]
        == sum(union_ns([r for r in kernels if r["device"] == d]) for d in (0, 1)) / 1000
    )
    assert sum(row["time_us"] for row in mixed["operators"]) == total
    assert sum(row["time_us"] for row in mixed["cores"].values()) == total
    assert sum(row["kernel_time_us"] for row in mixed["by_step"]) == total
    assert sum(row["kernel_time_us"] for row in mixed["by_rank"]) == total


TABLE = "Name,Start Time(us),Duration(us),Block Dim\nA,100.0,1.5,8\n{}\nC,300.0,4.0,8\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,200.0", "cut short"),
        ("B,extra,200.0,2.0,8", "shifted"),
        ("B,200.0,abc,8", "is not a number"),
        ("B,200.0,N/A,8", "is not a number"),
        ("B,200.0,,8", "the cell is empty"),
        ("B,200.0,nan,8", "is not a number"),
        ("B,200.0,inf,8", "is not a number"),
        ("B,200.0,-2.0,8", "is negative"),
        ("B,200.0,1760000000000000.0,8", "too large"),
        ("B,soon,2.0,8", "is not a number"),
        ("B,,5.5,", "the cell is empty"),
        ("\0\0\0\0", "cut short"),
    ],
)
def test_a_damaged_row_refuses_the_capture_by_file_and_line(cli, tmp_path, row, cause):
    message = cli("ingest", write("bad.csv", TABLE.format(row)), status=2).stderr
    assert "bad.csv, line 3" in message and cause in message and "--lenient" in message
    assert not (tmp_path / ".tracepipe").exists()


def test_lines_are_counted_across_chunks(cli, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 100)
    lines = kernel_csv([kernel("Add", 1)] * 40).splitlines(keepends=True)
    assert read(write("good.csv", "".join(lines))) == [(40, 40)]
    lines[30] = lines[30].replace(",1.000", ",x")
    assert "line 31" in cli("ingest", write("bad.csv", "".join(lines)), status=2).stderr


def test_lenient_keeps_the_good_rows_and_every_comparison_says_so(cli):
    write("base.csv", TABLE.format("B,200.0,2.0,8"))
    write("pr.csv", TABLE.format("B,200.0"))
    assert "1 damaged row was" in cli("ingest", "base.csv", "pr.csv", "--lenient").stderr
    assert totals(cli.show("pr.csv")) == (2, 5.5)
    case = cli.compare("base.csv", "pr.csv")
    assert case["verdict"] == "inconclusive" and "dropped_rows" in codes(case["caveats"])
    cli("ingest", "pr.csv", status=2)


def test_one_bad_capture_does_not_stop_the_others(cli):
    repeats("out", steps(2, *THREE))
    write(f"out/repeat1_ascend_pt/{OUTPUT}/kernel_details.csv", TABLE.format("B"))
    assert "2 runs stored, 1 capture refused" in cli("ingest", "out", status=2).stderr


@pytest.mark.parametrize(("delimiter", "ending"), [(",", ""), (",", ".00"), (";", ",00")])
def test_starts_cut_to_fifteen_digits_lose_the_timeline(cli, delimiter, ending):
    rows = [["Name", "Start Time(us)", "Duration(us)"]]
    rows += [["A", f"17600000000000{i // 2}0{ending}", "4"] for i in range(10)]
    run = cli.show(write("x.csv", "".join(delimiter.join(row) + "\n" for row in rows)))
    assert (run["kernel_time_us"], run["busy_time_us"]) == (40, None)


@pytest.mark.parametrize(
    "table",
    [
        STATISTIC + "Add,AI_CORE,1,2\nSum,AI_CORE,1,3\n合计,,2,5\n",
        "Name,Type,Duration(us)\nAdd,Add,2\nSum,Sum,3\nTotal,,5\n",
        "Name,Type,Duration(us)\nAdd,Add,2\nSum,Sum,3\n,,5\n",
        "Name,Start Time(us),Duration(us)\nAdd,1,2\nSum,5,3\nTotal,,5\n",
        "Op Name,Op Type,Task Duration(us),Pid\nAdd,vector,2,1\nSum,vector,3,1\nTotal,,5,\n",
    ],
)
def test_a_row_of_sums_is_not_counted_again(cli, table):
    assert read(write("sums.csv", table)) == [(2, 5)]


def test_a_number_that_could_be_read_two_ways_is_refused(cli):
    table = "Name\tStart Time(us)\tDuration(us)\nA\t100\t1,234\n"
    assert "thousands or a decimal" in cli("ingest", write("x.csv", table), status=2).stderr


def test_decimal_commas_are_seen_in_lines_that_end_in_a_carriage_return(cli):
    table = write("mac.csv", "Name;Type;Duration(us)\rA;A;1,234\rB;B;2,500\rC;C;3,125\r")
    assert read(table) == [(3, 6.859)]


def test_decimal_commas_in_some_columns_only(cli):
    table = (
        "Op Name;Task Start Time(us);Task Duration(us);Task Wait Time(us);aiv_time(us)\n"
        "A;1760000000000000.896\t;2,780;0;0.0\n"
        "B;1760000000001800.892\t;4,260;1797,220000;3.696\n"
    )
    cli("ingest", write("op_summary.csv", table))
    assert cli.sql("SELECT start_ns % 10000000, duration_ns, aiv_time_us FROM kernels ORDER BY 1") == [
        (896, 2780, 0),
        (1800892, 4260, 3.696),
    ]


@pytest.mark.parametrize(
    ("word", "encoding"), [("层", "gbk"), ("合计", "gbk"), ("Größe", "cp1252"), ("µs", "cp1252")]
)
def test_one_word_among_many_digits_keeps_its_letters(word, encoding):
    rows = "Add,1760000000000000.5,2.5\n" * 20_000
    assert word in decode(f"{rows}{word},1,2\n{rows}".encode(encoding))


WIDE = ",".join(["Name", "Start Time(us)", "Duration(us)", *(f"c{i}" for i in range(1998))])


@pytest.mark.parametrize("name", ["op_summary.csv", "mine.csv"])
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("Op Name,OP Type,Task Start Time(us)\nA,A,1\n", "line 1: the header lacks Task Duration(us)."),
        ("A title\nType,Start Time(us),Duration(us)\nA,1,2\n", "line 2: the header lacks Name."),
        (WIDE + "\n", "line 1: more than 2,000 columns"),
        ("A title\n" * 51 + CLEAN, "line 52: more than 50 lines lie above the header"),
        (HEADER + "\n" * 3_000_000, "more than 2,000,000 lines hold no data"),
    ],
    ids=["op_summary's column", "kernel_details' column", "columns", "titles", "blank lines"],
)
def test_a_refusal_names_the_column_or_the_limit(cli, name, table, cause):
    assert cause in cli("ingest", write(name, table), status=2).stderr


def test_lines_are_counted_across_a_spreadsheets_empty_rows(cli):
    table = TABLE.format(",,,\r\n" * 1_000_000 + "B,200.0,x,8")
    assert "line 1000003: Duration(us)" in cli("ingest", write("x.csv", table), status=2).stderr


def test_blank_names_leave_the_types_and_cores(cli):
    run = cli.show(write("x.csv", kernel_csv([kernel("", 2, type="Add"), kernel("", 3, type="Mul")])))
    assert [(row["op_type"], row["time_us"]) for row in run["operators"]] == [("Mul", 3), ("Add", 2)]
    bare = write("bare.csv", "Name,Start Time(us),Duration(us)\n,1,2\n")
    assert "no row of bare.csv has a name or a core" in cli("ingest", bare, status=2).stderr


def test_a_kernel_with_no_timing_did_not_run_in_1970(cli):
    table = "Name,Start Time(us),Duration(us)\nA,0,0\nB,1760000000000000.5,2\nC,1760000000000010.5,5\n"
    run = cli.show(write("x.csv", table))
    assert (*totals(run), run["span_us"]) == (3, 7, 15)
    assert "untimed_kernels" in codes(run["problems"])


def test_a_bad_counter_loses_only_its_cell(cli):
    run = cli.show(
        profile("run", [kernel("Add", 5, aiv_vec_ratio="#DIV/0!"), kernel("Add", 5, aiv_vec_ratio=0.5)])
    )
    assert totals(run) == (2, 10) and "unreadable_cells" in codes(run["problems"])


def test_a_row_with_no_name_is_accounted_for(cli):
    run = cli.show(write("x.csv", TABLE.format(",200.0,2.0,8")))
    assert totals(run) == (2, 5.5) and "unnamed_rows" in codes(run["problems"])


def test_a_line_past_the_limit(cli):
    message = cli("ingest", write("x.csv", TABLE.format("B" * 2**21)), status=2).stderr
    assert "line 3: longer than 1 MiB" in message


def test_a_twin_is_still_a_twin_when_the_starts_were_rounded(cli):
    rows = ["Add,AI_CORE,2", "hcom_allReduce__1,HCCL,N/A", "AivKernel,HCCL,7"]
    header = "Name,Accelerator Core,Stream ID,Start Time(us),Duration(us)\n"
    run = cli.show(write("saved.csv", header + "".join(f"{row},1.76E+15,30\n" for row in rows)))
    assert (run["communication_time_us"], run["busy_time_us"]) == (30, None)
