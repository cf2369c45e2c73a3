"""The eager time beside each bench run, as a control for the machine's speed."""

import json

import pytest

from tests.analysis.gate.archive import gate
from tests.readers.synthetic import kineto, span
from tests.support import kernel, profile, steps, write
from tracepipe.records import RUN_FILE, Measurement, plain


def benched(side, eager, compiled):
    for repeat, scale in enumerate((1, 1.004, 0.997)):
        folder = f"{side}/{repeat}"
        profile(f"{folder}/w_ascend_pt", steps(2, kernel("Add", 20 * scale)), at_s=60 * repeat)
        steady = compiled * scale
        timed = Measurement(
            "ok", None, eager or steady, 9000, steady, (eager or steady) / steady, details={"steps": 20}
        )
        write(f"{folder}/{RUN_FILE}", json.dumps({"filing": {"label": side}, "measurement": plain(timed)}))


@pytest.mark.parametrize(
    ("eager", "compiled", "latency", "speedup", "status"),
    [
        (200, 120, "fail", "fail", 1),
        (240, 120, "inconclusive", "pass", 3),
        (208, 104, "inconclusive", "pass", 3),
        (160, 100, "pass", "inconclusive", 3),
        (240, 180, "fail", "fail", 1),
        (160, 80, "pass", "pass", 0),
    ],
)
def test_a_drift_in_eager_is_no_change(cli, eager, compiled, latency, speedup, status):
    benched("base", 200, 100)
    benched("pr", eager, compiled)
    checks = gate(cli, status=status)
    assert (checks["latency"]["result"], checks["speedup"]["result"]) == (latency, speedup)
    assert ("Eager itself" in checks["latency"]["message"] + checks["speedup"]["message"]) == (status == 3)
    assert cli.json("gate", "base", "pr", status=status)["cases"][0]["latency"]["verdict"] != "faster"


def test_eager_is_no_control_for_itself(cli):
    benched("base", None, 100)
    benched("pr", None, 120)
    assert gate(cli, status=1)["latency"]["result"] == "fail"


@pytest.mark.parametrize(("eager", "verdict"), [(210, "slower"), (400, "inconclusive")])
def test_host_times_compare_only_while_eager_holds_still(cli, eager, verdict):
    for side, us, control in (("base", 100, 200), ("pr", 200, eager)):
        write(f"{side}/trace.json", kineto(span("cpu_op", "aten::add", 0, us)))
        timed = plain(Measurement(eager_us=control, steady_us=us))
        write(f"{side}/{RUN_FILE}", json.dumps({"filing": {"label": side}, "measurement": timed}))
    assert cli.compare("base", "pr")["verdict"] == verdict
