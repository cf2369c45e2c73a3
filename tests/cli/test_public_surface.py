"""What is released keeps working: nothing listed in public_surface.txt may go, and a store of format 1 must open.

To list what a change adds, run this file with TRACEPIPE_EXTEND_SURFACE=1. That never removes a line.
"""

import inspect
import os
import shutil
from pathlib import Path

import click

import tracepipe
from fixtures.cann_bench import exp_cases
from tests.support import ROOT, kernel, profile, repeats, steps, write
from tracepipe.cli import COMMANDS, main
from tracepipe.sql import named_queries
from tracepipe.store.query import VIEWS

LISTED = Path(__file__).with_name("public_surface.txt")
# Objects whose keys are data, such as core types and variables.
MAPS = {
    "cores",
    "environment",
    "tags",
    "passes",
    "expected",
    "observed",
    "missing",
    "unexpected",
    "details",
    "kernels",
}


def options():
    for name in COMMANDS:
        for param in main.get_command(None, name).params:
            for spelling in param.opts + param.secondary_opts if isinstance(param, click.Option) else ():
                yield f"option {name} {spelling}"
                yield from (
                    f"option {name} {spelling} {choice}" for choice in getattr(param.type, "choices", ())
                )


def python_api():
    members = {name: getattr(tracepipe, name) for name in tracepipe.__all__}
    members |= {f"Store.{name}": member for name, member in vars(tracepipe.Store).items() if name[0] != "_"}
    for name, member in members.items():
        yield f"python {name}"
        if inspect.isfunction(member):
            yield from (
                f"python {name} {argument}"
                for argument in inspect.signature(member).parameters
                if argument != "self"
            )


def columns():
    store = tracepipe.open_store()
    for view in VIEWS.split(", "):
        yield from (
            f"view {view} {column}" for column in store.query_arrow(f"FROM {view}", "bare").column_names
        )
    for name in named_queries():
        yield from (f"query {name} {column}" for column in store.query_arrow(name, "bare").column_names)


def keys(value, path, is_map=False):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            here = f"{path}.{'*' if is_map else key}"
            yield f"json {here}"
            yield from keys(item, here, key in MAPS)


def json_keys(cli):
    exp = exp_cases(Path("exp"))
    commands = {
        "runs": ["runs"],
        "show": ["show", "pr", "--expect", "Addx1"],
        "compare": ["report", "--compare", "base", "pr"],
        "matrix": ["report", "--matrix", "backends"],
        "history": ["report", "--history", "backend=story"],
        "gate": ["gate", "base", "pr"],
        "score": ["score", exp.profiles, "--baseline", exp.baseline],
        "reference": ["score", "bare", "--reference", "3us", "--mean-threshold", "0.5"],
    }
    for name, args in commands.items():
        yield from keys(cli.json(*args, status=None), name)


def test_nothing_public_is_gone(cli):
    cli("ingest", ROOT / "fixtures/profiles/base", ROOT / "fixtures/profiles/pr", "--backend", "story")
    for backend, us in (("eager", 10), ("inductor", 5)):
        repeats(f"backends/{backend}", steps(2, kernel("Add", us)))
    cli("ingest", "backends", "--pattern", "{backend}")
    cli("ingest", profile("bare", [kernel("Add", 1)]))
    found = {*options(), *python_api(), *columns(), *json_keys(cli)}
    listed = set(LISTED.read_text("utf-8").splitlines())
    if os.environ.get("TRACEPIPE_EXTEND_SURFACE"):
        write(LISTED, "\n".join(sorted(listed := listed | found)) + "\n")
    assert sorted(listed - found) == [], "these were released, and must keep working"
    assert sorted(found - listed) == [], "these are new: list them if they are meant to be public for good"


def test_a_store_of_format_1_opens_whole(cli):
    shutil.copytree(ROOT / "fixtures/store-format-1", ".tracepipe")
    assert cli.sql(
        "SELECT label, count(*), sum(duration_ns) FROM kernels JOIN runs USING (run_id) GROUP BY 1 ORDER BY 1"
    ) == [
        ("base", 4, 26_000),
        ("job", 2, 14_000),
        ("pr", 4, 80_000),
    ]
    assert cli.sql(
        "SELECT DISTINCT start_ns % 1000, aiv_vec_ratio, note FROM kernels WHERE name = 'Mul'"
    ) == [(123, 0.75, "加")]
    assert cli.sql("SELECT steady_us, correct FROM measurements ORDER BY 1") == [(20, True), (50, True)]
    job = cli.show("job")
    assert (job["communication_time_us"], job["missing_ranks"], job["tags"]) == (
        60,
        [2],
        {"data": "synthetic"},
    )
    assert job["environment"]["cann"] == "8.3.RC1"
    assert "2 of 3 ranks" in job["problems"][0]["message"]
    assert "2 of 3 ranks" not in cli("show", "job", "--lang", "zh").stdout
    checks = {
        check["name"]: check["result"] for check in cli.json("gate", "aaaaaaa", "bbbbbbb", status=1)["checks"]
    }
    assert (checks["ai_cpu"], checks["unit_tests"], checks["correctness"]) == ("fail", "fail", "pass")
