import pytest

from tests.analysis.fusion.sequences import sequence
from tracepipe.analysis.fusion import find_candidates, load_patterns


def candidates(text, units=1):
    return find_candidates(sequence(text), load_patterns(), units)


def test_chains_are_ranked_by_their_bound():
    first, second = candidates("Abs:1:8>8 Exp:2:8>8 MatMul Cos:4:8>8 Mul:3:8;>8 Neg:5:2,4>2,4 MatMul " * 2, 3)
    assert (first.operators, first.occurrences) == (("Cos", "Mul", "Neg"), 6)
    # Cos's write, all of Mul and Neg's read: 2 + 3 + 2.5 us.
    assert (first.time_us, first.saving_bound_us, first.shapes_checked) == (72, 6 * 7.5, True)
    assert (second.operators, second.saving_bound_us) == (("Abs", "Exp"), 6 * 1.5)


def test_a_tensor_from_outside_still_has_to_be_read():
    (chain,) = candidates("Add:300:8;8>8 Mul:300:8;8>8")
    assert (chain.occurrences, chain.saving_bound_us) == (1, 200)


def test_without_shapes_the_quickest_kernel_is_what_stays():
    assert candidates("Abs:900 Exp:500")[0].saving_bound_us == 900


def test_small_kernels_do_not_cut_a_large_chain():
    labels = "Range:5:1>4 Index:20:400;4>4 Neg:2:4>4"
    (chain,) = candidates(f"Sub:4000:400;4>400 {labels} Exp:4000:400>400 ReduceSum:2000:400>4 Log:2:4>4")
    assert (chain.operators, chain.library_operator) == (("Sub", "Exp", "ReduceSum"), "CrossEntropyLoss")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("Abs Exp MatMul", id="small and seen once"),
        pytest.param("Abs::8>8 Exp::5>5 MatMul " * 2, id="shapes do not connect"),
        pytest.param("Abs:900:8>8 MatMul:100:8>8 Exp:900:8>8", id="other work between"),
        pytest.param("Abs@1 Exp@2 MatMul@1 MatMul@2 " * 2, id="different streams"),
        pytest.param("Slice::8>8 Slice::8>8 MatMul " * 2, id="only moves"),
        pytest.param("cat::9,8,1,8; cat::9,8,1,8; mul::8; MatMul " * 2, id="keys and values in a trace"),
    ],
)
def test_not_a_candidate(text):
    assert candidates(text) == ()


@pytest.mark.parametrize(
    ("chain", "operator"),
    [
        ("Pows ReduceMean Adds Rsqrt Mul Mul", "RmsNorm"),
        ("ReduceMean Sub Square ReduceMean Adds Sqrt RealDiv Mul Add", "LayerNorm"),
        ("Slice Slice Swish Mul", "SwiGlu"),
        ("Mul Slice Slice Neg ConcatD Mul Add", "RotaryPositionEmbedding"),
        ("Mul Mul Sub Mul Mul Add ConcatD", "RotaryPositionEmbedding"),
        # A generating loop pads its finished sequences and appends the new token.
        ("mul rsub mul add cat", None),
        ("Mul Sigmoid", None),
        ("Cos Mul Cast", None),
    ],
)
def test_a_known_chain_names_its_library_operator(chain, operator):
    (candidate,) = candidates(chain, units=2)
    assert (candidate.library_operator, candidate.shapes_checked) == (operator, False)


def test_a_loop_is_cut_at_its_period():
    (candidate,) = candidates("Mul Mul Add Sqrt RealDiv " * 30)
    assert (candidate.operators, candidate.occurrences) == (("Mul", "Mul", "Add", "Sqrt", "RealDiv"), 30)
