"""Small synthetic archives, and a gate's JSON by check."""

from pathlib import Path

from tests.support import kernel, repeats, steps, write

STEP = [kernel("MatMul", 100, core="AI_CORE"), kernel("Add", 20)]
ROWS = steps(3, *STEP)
HEADER = "case,compiled_ms,eager_ms,correct,rtol,atol\n"


def latencies(case="mlp", compiled=1.0, eager=2.0, correct="pass", atol="1e-4", scales=(1, 1.004, 0.997)):
    return "".join(f"{case},{compiled * s:.5f},{eager},{correct},0.001,{atol}\n" for s in scales)


def archive(folder, *, table=None, tests=None, env=None, rows=None):
    """Without `rows` it has no profile, and so is quick to ingest."""
    folder = Path(folder)
    write(folder / "latency.csv", HEADER + (table or latencies()))
    if tests:
        write(folder / "ut/inductor_tests/comparison_report.txt", tests)
    if env:
        write(folder / "env.txt", env)
    if rows:
        repeats(folder / "profile/mlp", rows)
    return folder


def gate(cli, *options, status, sides=("base", "pr")):
    result = cli.json("gate", *sides, *options, status=status)
    return checks_of(result, {0: "pass", 1: "fail", 3: "inconclusive"}[status])


def checks_of(result, decision):
    assert result["result"] == decision
    return {check["name"]: check for check in result["checks"]}


def having(checks, result):
    return {name for name, check in checks.items() if check["result"] == result}


def subjects(check):
    return {finding["subject"]: finding["result"] for finding in check["findings"]}
