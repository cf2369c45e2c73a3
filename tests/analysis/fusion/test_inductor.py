"""Real traces of eager PyTorch and of Inductor on the CPU, made here."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import lacking


def test_fused_regions_agree_with_inductors_kernel_names(cli, tmp_path, warm_python, quick_inductor):
    if not shutil.which(os.environ.get("CXX", "g++")):
        lacking("a C++ compiler: install g++")
    traced = subprocess.run(
        [warm_python, Path(__file__).with_name("trace_model.py"), tmp_path],
        env={"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"), **os.environ},
        capture_output=True,
        encoding="utf-8",
    )
    assert traced.returncode == 0, traced.stderr

    fusions = cli.compare("eager", "inductor")["fusions"]
    regions = {tuple(f["after"]): [name.removeprefix("aten::") for name in f["before"]] for f in fusions}
    assert sorted(regions.values()) == [
        ["pow", "mean", "add", "rsqrt", "mul", "mul"],
        ["sigmoid", "mul"],
    ]
    for after, operators in regions.items():
        assert after == ("cpp_fused_" + "_".join(sorted(set(operators))),)
    assert {(f["direction"], f["confidence"]) for f in fusions} == {("gained", "high")}

    kernels = cli.show("inductor")["fusion"]["kernels"]
    assert {(k["op_type"],): set(k["members"]) for k in kernels} == {k: set(v) for k, v in regions.items()}
