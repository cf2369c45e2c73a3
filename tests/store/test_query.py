import csv
import io
import pty
import subprocess

import pytest
from tracepipe.queries import queries_in

from tests.readers.synthetic import THREE
from tests.support import TRACEPIPE, kernel, profile, steps, write

pytestmark = pytest.mark.usefixtures("reading_only")


@pytest.fixture
def stored(cli):
    collective = kernel("hcom_allReduce__1", 100, core="COMMUNICATION")
    cli("ingest", profile("a", steps(2, *THREE, collective)), profile("b", THREE[:1]))


def test_the_documented_views(cli, stored):
    assert cli.json(
        "query",
        """SELECT label, git_commit, backend, case_name, rank, device, step, name, op_type, core, start_ns, duration_ns
           FROM kernels JOIN runs USING (run_id)""",
        "b",
    ) == [
        dict.fromkeys(("git_commit", "backend", "rank", "device", "step"))
        | {"label": "b", "case_name": "default", "name": "Add", "op_type": "Add", "core": "AI_VECTOR_CORE"}
        | {"start_ns": 1760000000000000000, "duration_ns": 10000}
    ]
    assert cli.sql("SELECT count(*), sum(duration_ns) FROM kernels") == [(7, 130000)]


def test_named_queries_add_up_to_the_kernel_time(cli, stored):
    for name in queries_in(""):
        rows = cli.json("query", name, "a")
        if name in ("cores", "operators", "ranks", "shapes", "steps"):
            assert sum(row["time_us"] for row in rows) == 120, name


def test_a_file_of_sql_and_the_table_format(cli, stored):
    write("查询.sql", "-- 总数\nSELECT count(*) AS n FROM kernels;".encode("gbk"))
    assert cli("query", "查询.sql").stdout.split() == ["n", "-", "7"]


def test_csv_is_safe_for_spreadsheets(cli):
    names = ["=1+1", "+x", "-x", "@x", 'a,"b"']
    cli("ingest", profile("p", [kernel(name, 1) for name in names]))
    out = cli(
        "query", 'SELECT name AS "=h", -1 AS n FROM kernels ORDER BY start_ns', "--format", "csv"
    ).stdout
    assert list(csv.reader(io.StringIO(out))) == [
        ["'=h", "n"],
        *([f"'{name}", "-1"] for name in names[:4]),
        ['a,"b"', "-1"],
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM kernel", "The views are"),
        ("SELEC 1", "The SQL failed"),
        ("operator", "operators"),
        ("SELECT 'x'::INTEGER", "The SQL failed"),
        ("/* nothing */", "returns no rows"),
    ],
)
def test_bad_sql(cli, sql, message):
    assert message in cli("query", sql, status=2).stderr


def test_an_empty_store_has_the_views(cli, tmp_path):
    assert cli.json("query", "SELECT * FROM kernels") == []
    assert not (tmp_path / ".tracepipe").exists()


def test_csv_is_exact_in_a_pipe_and_harmless_on_a_terminal(cli):
    sql = "SELECT 'a' || chr(27) || '[2J' || chr(7) || chr(13) AS \"n\x07\""
    assert "a\x1b[2J\x07" in cli("query", sql, "--format", "csv").stdout
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
        subprocess.run([*TRACEPIPE, "query", sql, "--format", "csv"], stdout=output, check=True)
        assert shown.read(100).split() == [rb"n\x07", rb"a\x1b[2J\x07\r"]
