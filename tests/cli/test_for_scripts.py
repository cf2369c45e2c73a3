"""Brief JSON, the `findings` table, `Store.gate`, and results in a notebook."""

import copy
import html
import json
import pickle
import re

import pytest

import tracepipe
from tests import serving
from tests.support import ROOT, kernel, profile, repeats, steps, write
from tracepipe.render.brief import BRIEFS

PROFILES = ROOT / "fixtures/profiles"


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) <= len(whole) and all(map(is_within, part, whole))
    return part == whole


def names(keep):
    return {name for key, part in keep.keys.items() for name in (key, *(names(part) if part else ()))}


def test_brief_json_is_a_part_of_the_whole_and_keeps_the_answer(cli):
    cli("ingest", *(min((PROFILES / side).iterdir()) for side in ("base", "pr")), "--case", "a")
    base, pr = (run["run_id"] for run in cli.json("runs")["runs"])
    for day in range(6):
        for backend in ("eager", "ge")[: 1 + (day == 0)]:
            profile(
                f"night/{backend}/{day:07x}/b",
                steps(2, kernel("Add", 100 + 50 * (day > 2))),
                at_s=day * 86400,
            )
    cli("ingest", "night", "--pattern", "{backend}/{commit}/{case}")
    commands = {
        "run": ["show", pr],
        "compare": ["report", "--compare", base, pr],
        "gate": ["gate", base, pr, "--min-repeats", 1],
        "whatif": ["whatif", pr, "--fix", 1],
        "matrix": ["report", "--matrix", "commit=0000000"],
        "history": ["report", "--history", "night"],
    }
    briefs, keys = {}, set()
    for view, command in commands.items():
        whole, brief = (cli(*command, "--format", form, status=None).stdout for form in ("json", "brief"))
        briefs[view] = json.loads(brief)
        assert is_within(briefs[view], json.loads(whole)) and len(brief) < min(len(whole), 9000), view
        keys |= set(re.findall(r'"(\w+)":', brief))
    # A key that is misspelt, or renamed in its result, would go missing in silence. These need `ab`, or a note.
    assert {name for keep in BRIEFS.values() for name in names(keep)} - keys <= {"repeats", "number"}
    (case,) = briefs["compare"]["cases"]
    assert case["outcome"] == "slower" and len(case["operators"]) == 5 and case["fallbacks"]
    assert [f["title"] for f in briefs["run"]["runs"][0]["findings"]] == [
        f["title"] for f in cli.show(pr)["findings"]
    ]
    assert tracepipe.open_store().compare(base, pr).brief() == briefs["compare"]


def test_the_findings_table_has_those_of_show_for_every_kind_of_step(cli):
    cli("ingest", min((PROFILES / "pr").iterdir()), "--label", "it's")
    slow = kernel("Cast", 900, core="AI_CPU")
    serving.runs("server", [[*rows, slow] for rows in serving.request(16, 3)], speeds=[1])
    cli("ingest", "server")
    rows = cli.json("query", "findings")
    shown = [
        {"run_id": run["run_id"], "label": run["label"], "case_name": run["case"], "step_kind": kind["name"]}
        | {"number": number}
        | {key: it[key] for key in ("code", "title", "advice", "saving_us", "pause_us", "ranks", "op_types")}
        for run in (cli.show("it's"), cli.show("server"))
        for kind in run["step_kinds"]
        for number, it in enumerate(kind["findings"], 1)
    ]
    assert rows == shown and {"prefill", "decode"} < {row["step_kind"] for row in rows}
    sql = "SELECT DISTINCT r.label FROM Findings JOIN runs r USING (run_id) WHERE 'Cast' IN op_types"
    assert list(tracepipe.open_store().query(sql, "server")["label"]) == ["server"]
    assert cli("query", "findings", "server", "--format", "csv").stdout.count(",ai_cpu,") == 2


def test_the_gate_is_the_commands_and_keywords_outrank_its_policy(cli):
    store = tracepipe.open_store()
    store.ingest(repeats("base", [kernel("Add", 10)]), repeats("pr", [kernel("Add", 12)]))
    assert store.gate("base", "pr") == cli.json("gate", "base", "pr", status=1)
    write("tracepipe.toml", '[gate]\nthreshold = "30%"\nmargin = "40%"\n')
    assert store.gate("base", "pr") == cli.json("gate", "base", "pr", status=0)
    assert store.gate("base", "pr", threshold="2%")["result"] == "fail"
    assert store.gate("base", "pr", policy=write("few.toml", "[gate]\nmin_repeats = 1\n"))["result"] == "fail"
    for bad in ({"policy": "none.toml"}, {"min_repeats": 0}, {"strict": "yes"}):
        with pytest.raises(tracepipe.TracepipeError, match=r"none\.toml|min_repeats|strict"):
            store.gate("base", "pr", **bad)


def test_a_result_prints_as_text_and_shows_its_page_in_a_frame(cli):
    store = tracepipe.open_store()
    store.ingest(profile("a", steps(2, kernel("Add", 10))), label='"></iframe><b>')
    (run,) = store.runs()
    result = store.show(run["run_id"])
    assert f"{result}\n" == cli("show", run["run_id"]).stdout
    assert result.text() == cli("show", run["run_id"], "--all").stdout
    frame = result._repr_html_()
    (page,) = re.findall(r'<iframe [^<>]*sandbox="allow-scripts" srcdoc="([^"<>]*)"', frame)
    assert html.unescape(page).replace('<base href="about:srcdoc">', "") == result.html()
    assert "timeline" in result.html() and frame.count("<") == 4
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == json.loads(json.dumps(result))
    assert 'lang="zh-Hans"' in tracepipe.open_store(lang="zh").show(run["run_id"]).html()
