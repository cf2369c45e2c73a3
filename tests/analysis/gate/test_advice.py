"""What a gate opens with, what it says to do, and that its waivers work as printed. All data is synthetic."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.analysis.gate.archive import ROWS, STEP, archive, checks_of, gate, having, latencies
from tests.digests import gated, repeated
from tests.support import codes, kernel, profile, repeats, write
from tracepipe import problems
from tracepipe.analysis.gate import advice
from tracepipe.analysis.gate.checks import CHECKS
from tracepipe.analysis.gate.policy import Policy, matches, waiver_text
from tracepipe.analysis.gate.policy_file import load_policy

SLOWER = [kernel("MatMul", 100, core="AI_CORE"), kernel("Add", 60)]
NOISY = (1, 1.3, 0.8)
HOSTILE = 'a*"b\\  <i>```[x]?\x1b\u202e中'


def test_every_check_and_every_reason_to_withhold_has_advice_of_its_own():
    assert advice.SUPPLY.keys() == {rule.name for rule in CHECKS}
    kinds = (problems.Input, problems.Storing, problems.Capturing, problems.Timing, problems.Comparing)
    found = [code.problem("") for kind in kinds for code in kind]
    needing = {p.code for p in found if p.withholds or p.effect is problems.Effect.WEAKENS}
    assert needing - advice._FOR_CAVEAT.keys() == set()


def test_a_waiver_pasted_from_any_format_waives_that_finding_alone(cli):
    other = HOSTILE.replace("*", "zz")

    def table(**options):
        quoted = (name.replace('"', '""') for name in (HOSTILE, other))
        return "".join(latencies(f'"{name}"', **options) for name in quoted)

    archive("base", table=table(), env="cann=8.3", tests="test_a passed 1\n")
    archive(
        "pr", table=table(compiled=2, correct="fail", atol="1"), env="cann=8.4", tests="test_a failed 1\n"
    )
    checks = gate(cli, status=1)
    failed = having(checks, "fail")
    assert failed == {"comparable", "latency", "speedup", "correctness", "tolerances", "unit_tests"}
    assert all(f["advice"] for check in checks.values() for f in check["findings"])
    assert "Set atol back to 0.0001" in checks["tolerances"]["advice"]

    def printed(format):
        return cli("gate", "base", "pr", "--format", format, "-o", "-", status=1).stdout

    failures = (f.text for f in ElementTree.fromstring(printed("junit")).iter("failure"))
    pasted = [
        re.findall(r"^    (?:\[\[gate|\w+ = ).*", printed("text"), re.MULTILINE),
        re.findall(r"^```\n(.*?)\n```$", printed("markdown"), re.MULTILINE | re.DOTALL),
        map(html.unescape, re.findall(r"<pre>(\[\[gate.*?)</pre>", printed("html"), re.DOTALL)),
        [text.partition("with your reason:")[2] for text in failures],
    ]
    for lines in pasted:
        write("pasted.toml", "\n".join(lines))
        assert having(gate(cli, "--policy", "pasted.toml", status=0), "waived") == failed
    assert "with waivers for comparability" in cli("gate", "base", "pr", "--policy", "pasted.toml").stdout
    (starred,) = (f for f in checks["latency"]["findings"] if "*" in f["subject"])
    write("tracepipe.toml", starred["to_waive"])
    assert [f["result"] for f in gate(cli, status=1)["latency"]["findings"]] == ["fail", "waived"]


@pytest.mark.parametrize(
    "name", ["*", "a\\*", "a\\", "t[*]", "\U000e0001\n\x7f", "a\\\udcffb", "mlp [eager]"]
)
def test_any_name_can_be_waived(tmp_path, name):
    (waiver,) = load_policy(write(tmp_path / "policy.toml", waiver_text("cases", name))).waivers
    assert matches(waiver.subject, name)
    assert not any(matches(waiver.subject, other) for other in ("a", "a\\x", "t[x]", "mlp"))


def test_a_missing_rank_is_told_to_supply_the_rank(cli):
    for side, ranks in (("base", 1), ("pr", 2)):
        for rank in range(ranks):
            profile(f"{side}/rank{rank}_ascend_pt", STEP, rank=rank)
    checks = gate(cli, "--min-repeats", 1, status=1)
    assert all("every rank's folder" in checks[name]["advice"] for name in ("comparable", "kernel_time"))
    assert checks["kernel_count"]["result"] == "not checked"
    assert "different_iterations" not in codes(cli.compare("base", "pr")["caveats"])
    text = cli("gate", "base", "pr", "--min-repeats", 1, status=1).stdout
    assert "--iterations" not in text and "+100" not in text


def test_a_wrong_result_opens_the_gate_though_the_times_are_noisy(cli):
    archive("base", rows=ROWS)
    repeats(archive("pr", table=latencies(correct="fail")) / "profile/mlp", ROWS, scales=NOISY)
    cli("gate", "base", "pr", "-o", "gate.html", status=1)
    text = cli("gate", "base", "pr", status=1).stdout
    hero = re.search(r'class="hero.*?id="checks"', Path("gate.html").read_text("utf-8"), re.DOTALL)[0]
    for opening in (text.partition("\nChecks\n")[0], hero):
        assert "gave a wrong result" in opening and "differs from eager" in opening
        assert "noise" not in opening and "inconclusive" not in opening.lower()
    assert text.count("gave a wrong result") == 1
    assert "Kernels behind the regressions" not in text


def test_a_noisy_case_is_not_listed_with_a_slower_one():
    base = [*repeated(STEP, case="slow"), *repeated(STEP, case="noisy")]
    head = [*repeated(SLOWER, case="slow"), *repeated(STEP, NOISY, case="noisy")]
    policy = Policy(warn_only=("step_time",))
    result = gated(base, head, policy)
    checks = checks_of(result, "fail")
    assert (
        checks["step_time"]["message"].startswith("slow:") and "noisy" not in checks["step_time"]["message"]
    )
    assert [case["case"] for case in result["regressions"]] == ["slow"]
    slow, noisy = checks["kernel_time"]["findings"]
    assert slow["advice"].startswith("Start with Add, which adds 40.0 us")
    assert "quiet machine" in noisy["advice"]


def test_the_advice_for_a_time_fits_its_cause():
    def told(head, decision, **options):
        return checks_of(gated(repeated(STEP), head, **options), decision)

    assert "host" in told(repeated(STEP, pause_us=100), "fail")["step_time"]["advice"]
    assert (
        "--no-strict"
        in told(repeated(STEP, (1.01, 1.012, 1.008)), "fail", strict=True)["kernel_time"]["advice"]
    )
    for check in ("repeats", "kernel_time"):
        (finding,) = told(repeated(SLOWER, (1,)), "inconclusive")[check]["findings"]
        assert "3 repeats" in finding["advice"] and finding["to_waive"] is None
    (follower,) = told(repeated(SLOWER), "fail")["step_time"]["findings"]
    assert 'check = "kernel_time"' in follower["to_waive"]
