"""A run's page claims no more than its data shows. All inputs are synthetic."""

import pytest

from tests.analysis.findings.kernel_rows import HEALTHY, matmul
from tests.digests import diagnosed
from tests.support import kernel, profile, steps
from tests.traces import Trace


@pytest.mark.parametrize(
    ("other", "is_known"),
    [
        (kernel("Sort", 300), True),
        (kernel("MatMulV3", 300, core="AI_CORE"), False),
        (kernel("MatmulAllReduce", 300, core="MIX_AIC", shapes="64,64;64,64"), False),
        (kernel("replayed", 3000, core="AI_CORE"), False),
    ],
)
def test_a_steps_tflops_need_nearly_all_of_its_matmuls(cli, other, is_known):
    run = cli.show(profile("a", steps(3, HEALTHY, other)))
    assert bool(run["roofline"]["step_tflops"]) == is_known


@pytest.mark.parametrize(("launched", "is_host_bound"), [(2, False), (898, True)])
def test_the_host_is_not_blamed_for_work_that_it_had_launched(cli, launched, is_host_bound):
    trace = Trace()
    for step in range(4):
        at = 1000 * step
        trace.step(step, at, 1000)
        trace.kernel("gemm", at + 5, 95, launched=at + 1)
        trace.kernel("relu", at + 900, 100, launched=at + launched)
    said = cli("show", trace.write("a.json")).stdout
    assert ("Host is the bottleneck" in said) == is_host_bound


def test_checks_that_could_not_run_are_no_clean_bill(cli):
    said = cli("show", profile("a", steps(3, kernel("Sort", 10)))).stdout
    assert "Not every check could run" in said and "Nothing was found" not in said


def test_a_modules_findings_are_per_step(cli):
    trace = Trace()
    for step in range(3):
        at = 1000 * step
        trace.step(step, at, 1000)
        trace.span("python_function", "nn.Module: Block_0", at + 1, 50)
        trace.span("cpu_op", "aten::conv2d", at + 2, 20)
        trace.kernel("nchwToNhwcKernel", at + 10, 200, launched=at + 5)
    (run,) = cli.json("show", trace.write("a.json"), "--module", "Block")["runs"]
    (finding,) = run["findings"]
    assert "200 us a step" in finding["title"]


def test_a_finding_on_several_shapes_states_the_time_of_them_all():
    (finding,) = diagnosed([HEALTHY, matmul(4096, 2440, 4096, 2000), matmul(2440, 4096, 4096, 2000)])[
        "findings"
    ]
    assert finding["title"].startswith("MatMulV3 takes 4.00 ms a step on 2 slow shapes.")
    assert 2000 < finding["saving_us"] < 4000
