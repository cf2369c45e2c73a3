import json

import pytest

from tests.analysis.findings.kernel_rows import describe_device, found
from tests.support import EPOCH_NS, kernel, profile, steps, write


@pytest.mark.parametrize(
    ("mhz", "is_recorded", "savings"), [(1350, True, [250]), (1750, True, []), (1350, False, [])]
)
def test_a_clock_below_the_one_that_the_capture_rates(cli, mhz, is_recorded, savings):
    folder = profile("run", steps(3, kernel("Sort", 1000)))
    if is_recorded:
        describe_device(folder, 24, 1800)
    sample = {"name": "AI Core Freq", "ph": "C", "pid": 1, "tid": 0, "args": {"MHz": mhz}}
    samples = [{**sample, "ts": str(EPOCH_NS // 1000 + us)} for us in (0, 3000)]
    task = {"name": "Sort", "ph": "X", "pid": 2, "tid": 0, "ts": samples[0]["ts"], "dur": 1000}
    samples.append({**task, "args": {"Task Type": "AI_VECTOR_CORE"}})
    write(folder / "ASCEND_PROFILER_OUTPUT/trace_view.json", json.dumps(samples))
    (run,) = cli.json("show", folder, "--chip", "910B2")["runs"]
    assert [finding["saving_us"] for finding in found(run, "throttled_clock")] == savings
