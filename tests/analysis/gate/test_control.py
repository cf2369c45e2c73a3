"""The eager time beside each bench run, as a control for the machine's speed."""

import json

import pytest

from tests.analysis.gate.archive import checks_of
from tests.digests import built, gated
from tests.readers.synthetic import kineto, span
from tests.support import kernel, write
from tracepipe.records import RUN_FILE, Measurement, plain


def benched(eager, compiled):
    runs = []
    for repeat, scale in enumerate((1, 1.004, 0.997)):
        steady = compiled * scale
        timed = Measurement(
            "ok", None, eager or steady, 9000, steady, (eager or steady) / steady, details={"steps": 20}
        )
        runs.append(built([kernel("Add", 20)], steps=2, scale=scale, at_s=60 * repeat, measurement=timed))
    return runs


@pytest.mark.parametrize(
    ("eager", "compiled", "latency", "speedup", "decision"),
    [
        (200, 120, "fail", "fail", "fail"),
        (240, 120, "inconclusive", "pass", "inconclusive"),
        (208, 104, "inconclusive", "pass", "inconclusive"),
        (160, 100, "pass", "inconclusive", "inconclusive"),
        (240, 180, "fail", "fail", "fail"),
        (160, 80, "pass", "pass", "pass"),
    ],
)
def test_a_drift_in_eager_is_no_change(eager, compiled, latency, speedup, decision):
    result = gated(benched(200, 100), benched(eager, compiled))
    checks = checks_of(result, decision)
    assert (checks["latency"]["result"], checks["speedup"]["result"]) == (latency, speedup)
    assert ("Eager itself" in checks["latency"]["message"] + checks["speedup"]["message"]) == (
        decision == "inconclusive"
    )
    assert result["cases"][0]["latency"]["verdict"] != "faster"


def test_eager_is_no_control_for_itself():
    assert checks_of(gated(benched(None, 100), benched(None, 120)), "fail")["latency"]["result"] == "fail"


def test_host_times_compare_only_while_eager_holds_still(cli):
    for side, us, control in (("base", 100, 200), ("still", 200, 210), ("moved", 200, 400)):
        write(f"{side}/trace.json", kineto(span("cpu_op", "aten::add", 0, us)))
        timed = plain(Measurement(eager_us=control, steady_us=us))
        write(f"{side}/{RUN_FILE}", json.dumps({"filing": {"label": side}, "measurement": timed}))
    cli("ingest", "base", "still", "moved")
    assert [cli.compare("base", side)["verdict"] for side in ("still", "moved")] == ["slower", "inconclusive"]
