"""The same server under another load, on synthetic tables. Times are microseconds."""

import json
import re

from pytest import approx

from tests.serving import BETWEEN_US, decode, prefill, prefill_us, runs, table
from tests.support import codes, profile


def cached_prefix(gap):
    """Attention has a block table, as a decode's has, and more tokens than requests."""
    return [
        {**row, "shapes": f"64,4,128;900,128,256;900,128,256{';' * 12}1,16"} if "Attention" in row["name"] else row
        for row in prefill(64, gap=gap)
    ]  # fmt: skip


def verdicts(case):
    return set(re.findall(r'verdict": "(\w+)', json.dumps(case)))


def test_a_wait_before_a_prompt_with_a_cached_prefix_is_no_stall(cli):
    for side, gap in (("busy", BETWEEN_US), ("quiet", 80_000)):
        cli("ingest", runs(side, [cached_prefix(gap), *[decode()] * 5] * 4, (1, 1.004)), "--label", side)
    case = cli.compare("busy", "quiet")
    assert {kind["name"] for kind in case["step_kinds"]} == {"mixed", "decode"}
    assert "slower" not in verdicts(case)
    assert not codes(case["findings_gained"]) and "host_bound" not in codes(case["caveats"])
    assert "waiting for a request" in cli("report", "--compare", "busy", "quiet").stdout
    assert "slower" not in verdicts(cli.compare("busy", "quiet", "--metric", "step"))


def test_a_node_that_only_prefills_is_not_slower_for_having_fewer_requests(cli):
    for side, gap in (("busy", BETWEEN_US), ("quiet", 900)):
        cli("ingest", runs(side, [prefill(64, gap=gap)] * 6, (1, 1.004)), "--label", side)
    assert "slower" not in verdicts(cli.compare("busy", "quiet"))

    served = [prefill(64, gap=gap) for gap in (0, 40_000, 3000, BETWEEN_US, 70_000, 25_000, 40_000)]
    (kind,) = cli.show(profile("idle_ascend_pt", table(served)))["step_kinds"]
    assert kind["pace"]["mean_us"] == approx(prefill_us(64) + 17 + BETWEEN_US)
