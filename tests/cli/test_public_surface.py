"""What the manual shows keeps working: the names in public_surface.txt, and the keys in docs/json.md.

To list the names that a change adds, run this file with TRACEPIPE_EXTEND_SURFACE=1. That never removes a line.
"""

import inspect
import os
import re
from pathlib import Path

import click

import tracepipe
from tests import serving
from tests.analysis.score.harness import baseline
from tests.json_keys import missing_keys, promises
from tests.support import ROOT, kernel, profile, steps, write
from tracepipe.cli import COMMANDS, main

LISTED = Path(__file__).with_name("public_surface.txt")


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


def columns(cli):
    """A view's documented columns, and all of a named query's, which its file documents."""
    manual = (ROOT / "docs/schema.md").read_text("utf-8")
    views = re.findall(r"^\| `(\w+)` \| [A-Z]", manual.partition("| Column of")[0], re.M)
    described = " UNION ".join(f"SELECT '{view}', column_name FROM (DESCRIBE {view})" for view in views)
    yield from (f"view {view} {column}" for view, column in cli.sql(described) if f"`{column}`" in manual)
    for name in (path.stem for path in (ROOT / "queries").glob("*.sql")):
        header = cli("query", name, "--format", "csv").stdout.splitlines()[0]
        yield from (f"query {name} {column}" for column in header.split(","))


def test_no_documented_name_is_gone(cli):
    cli("ingest", profile("bare", [kernel("Add", 1)]))
    found = {*options(), *python_api(), *columns(cli)}
    listed = set(LISTED.read_text("utf-8").splitlines())
    if os.environ.get("TRACEPIPE_EXTEND_SURFACE"):
        write(LISTED, "\n".join(sorted(listed := listed | found)) + "\n")
    assert sorted(listed - found) == [], "these were released, and must keep working"
    assert sorted(found - listed) == [], "these are new: list them if they are meant to be public for good"


def test_no_documented_json_key_is_gone(cli):
    """The history is a slope, which gives a shift with a caveat."""
    for day in range(8):
        for backend in ("eager", "ge")[: 1 + (day == 0)]:
            rows = steps(2, kernel("Add", 100 + 2 * day + 4 * (day > 3)))
            profile(f"nightly/{backend}/{day:07x}/exp_1", rows, at_s=day * 86400)
    cli("ingest", "nightly", "--pattern", "{backend}/{commit}/{case}")
    cli(
        "ingest",
        *(min((ROOT / "fixtures/profiles" / side).iterdir()) for side in ("base", "pr")),
        "--case",
        "a",
    )
    base, pr = (run["run_id"] for run in cli.json("runs", "case=a")["runs"])
    known = baseline("b.json", {"level1/exp/1": (200, 10)})
    commands = {
        "runs": [],
        "show": [pr, "--expect", "Addx1"],
        "report --compare": [base, pr],
        "report --matrix": ["commit=0000000"],
        "report --history": ["nightly"],
        "gate": [base, pr],
        "whatif": [pr],
        "score": ["ge", "--baseline", known],
    }
    # The others run a program, so their own tests check their keys.
    assert set(promises()) - set(commands) == {"bench", "ab", "bisect"}
    mlp = [kernel("RmsNorm", 5), kernel("SwiGlu", 5)]
    passes = [
        [own for row in rows for own in [row, *mlp * (row["name"] == "Add")]]
        for rows in serving.request(16, 3)
    ]
    serving.runs("server", passes, speeds=[1])
    of_a_server = {"show": ["server"], "report --compare": ["server", "server"]}
    for name, args in commands.items():
        results = [
            cli.json(*name.split(), *own, status=None)
            for own in (args, of_a_server.get(name))
            if own is not None
        ]
        assert set.intersection(*(set(missing_keys(name, result)) for result in results)) == set(), name
