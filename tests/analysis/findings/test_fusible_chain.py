from pytest import approx

from tests.analysis.findings.kernel_rows import HEALTHY, found, unchecked, vector
from tests.digests import diagnosed
from tests.support import kernel, profile, steps

SIZE = "4096,4096"


def test_a_chain_on_one_kind_of_rank(cli):
    chain = [vector(name, 400, SIZE, SIZE) for name in ("Exp", "Neg", "Abs")]
    for rank in range(3):
        profile(f"run/rank{rank}_ascend_pt", steps(3, HEALTHY, *chain * (rank > 0)), rank=rank)
    (finding,) = found(cli.show("run"), "fusible_chain")
    # Of six passes over the tensor, the first read and the last write stay.
    assert (finding["saving_us"], finding["ranks"]) == (approx(800), [1, 2])
    assert finding["op_types"] == ["Exp", "Neg", "Abs"]
    assert "torch.compile" in finding["advice"]


def test_casts_of_different_tensors_are_no_chain():
    cast = vector("Cast", 400, SIZE, SIZE, "FLOAT", "FLOAT16")
    assert found(diagnosed([cast, cast, HEALTHY]), "fusible_chain") == []


def test_without_shapes_only_a_known_chain_counts(cli):
    names = "Pows ReduceMean Adds Rsqrt Mul MatMul Exp Neg MatMul"
    run = cli.show(profile("run", steps(3, *(kernel(name, 100) for name in names.split()))))
    (finding,) = found(run, "fusible_chain")
    assert "torch_npu.npu_rms_norm" in finding["advice"]
    assert "Level1" in unchecked(run, "fusible_chain")


def test_a_soft_cap_is_not_taken_for_a_gelu():
    rows = [vector(name, 400, "4096,1024", "4096,1024") for name in ("RealDiv", "Tanh", "Muls", "Add")]
    (finding,) = found(diagnosed([*rows, kernel("Sort", 10)]), "fusible_chain")
    assert "torch.compile" in finding["advice"]
