"""Names are written here after the compilers' naming rules. None comes from a capture."""

import pytest

from tests.support import write
from tracepipe.digest.overview import FusedKernel
from tracepipe.errors import InputError
from tracepipe.operators.patterns import load_patterns
from tracepipe.sql import database
from tracepipe.store.views import define_name_readings

PATTERNS = load_patterns()


def classify(name, op_type, patterns, declared=()):
    """What `views/fused_kernels.sql` makes of one kernel."""
    columns = dict.fromkeys(("run_id", "name_key", "name", "op_type", "declared"), "VARCHAR")
    with database(threads=1) as db:
        row = ("run", name, name, op_type, ";".join(declared) or None, 1, 1)
        db.table("kernel_names", columns | {"calls": "BIGINT", "time_us": "DOUBLE"}, [row])
        db.makers["name_readings"] = lambda db: define_name_readings(db, patterns)
        return next(iter(db.typed(FusedKernel, "views/fused_kernels")), None)


HASH = "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("name", "op_type", "source", "members"),
    [
        ("Sub_4Exp_2", "Sub", "GE buffer fusion", "Sub Exp"),
        ("Sub_4Exp_2", "Sub_4Exp", "GE buffer fusion", "Sub Exp"),
        ("MulsAddExp", "AutomaticBufferFusionOp", "GE buffer fusion", "Muls Add Exp"),
        ("AddNewThing_2Exp", "AutomaticBufferFusionOp", "GE buffer fusion", "Add NewThing Exp"),
        ("AutomaticBufferFusionOp", "AutomaticBufferFusionOp", "GE buffer fusion", ""),
        ("Conv_0Relu_1", "Conv2D", "GE buffer fusion", "Conv Relu"),
        ("MatMulV2_3RealDiv", "MatMulV2", "GE buffer fusion", "MatMulV2 RealDiv"),
        ("/net/a/Add_1/net/b/Relu", "Add", "GE buffer fusion", "Add Relu"),
        ("Mul_7_ub_fusion", "Mul", "GE buffer fusion", "Mul"),
        ("autofuse_pointwise_3_2Mul_Add", "AscBackend", "GE autofuse", "Mul Mul Add"),
        ("autofuse_12_Abs_Exp", "AscBackend", "GE autofuse", "Abs Exp"),
        ("autofuse_fused_0_Cast_ConcatV2", "FusedAscBackend", "GE autofuse", "Cast ConcatV2"),
        ("sk_layer_start_MatMul_2_end_Add_9", "SuperKernel", "SuperKernel", "MatMul Add"),
        ("triton_poi_fused__to_copy_add_7", "", "Inductor Triton", "_to_copy add"),
        ("triton_per_fused_add_native_layer_norm_0", "", "Inductor Triton", "add native_layer_norm"),
        ("triton_poi_fused_add_copy__mul", "", "Inductor Triton", "add copy mul"),
        ("triton_poi_fused_add_cos_0d1d2.kd", "", "Inductor Triton", "add cos"),
        ("triton_unk_fused_add_mean_mul_pow_rsqrt_sigmo_3", "", "Inductor Triton", "add mean mul pow rsqrt"),
        ("triton_red_fused__to_copy_add_div_native_layer_3", "", "Inductor Triton", "_to_copy add div"),
        ("triton_poi_fused_add_zeta_prime_1", "", "Inductor Triton", "add zeta_prime"),
        ("graph_0_cpp_fused_gelu_mul_view_3", "", "Inductor C++", "gelu mul view"),
        ("mlir_fused_add_exp_2", "", "Inductor MLIR", "add exp"),
        ("catlass_fused_mm_relu_2", "", "Inductor CATLASS", "mm relu"),
        ("dvm_fused_mul_sum_4", "", "Inductor DVM", "mul sum"),
        ("dvm_graph_fused_4", "", "Inductor DVM", ""),
        (f"autofused_add_mul_{HASH}", "", "Inductor Ascend C", "add mul"),
        ("aclnnAddRmsNorm_AddRmsNorm_AddRmsNorm", "AddRmsNorm", "library", ""),
        ("ApplyAdamWV2", "ApplyAdamWV2", "library", ""),
    ],
)
def test_fused_kernels(name, op_type, source, members):
    fused = classify(name, op_type or name, PATTERNS)
    assert (fused.source, fused.members) == (source, tuple(members.split()))


@pytest.mark.parametrize(
    ("name", "op_type"),
    [
        ("triton_poi_fused_add_0", ""),
        ("triton_per_fused_native_layer_norm_backward_1", ""),
        ("triton_poi_fused_max_pool2d_with_indices_2", ""),
        ("triton_poi_fused_hardswish_backward_2", ""),
        ("triton_poi_fused_3", ""),
        ("triton_", ""),
        ("cpp_fused_gelu_view_3", ""),
        ("autofuse_pointwise_0_Abs", "AscBackend"),
        (f"Cast_{HASH}_high_performance_210000000", "Cast"),
        ("MatMulV2_ND_ND_FP16_FP16_false_true_all_98499", "MatMulV2"),
        ("BatchMatMul12", "BatchMatMul"),
        ("SplitV_5", "SplitVD"),
        ("AddRelu", "AddRelu"),
        ("ReluGrad_3", "ReluGrad"),
        ("NonZero3_MemSet", "MemSet"),
        ("/net/a/Add_1", "Add"),
        ("Gelu", "Gelu"),
        ("my_kernel", ""),
    ],
)
def test_kernels_that_are_not_fused(name, op_type):
    assert classify(name, op_type or name, PATTERNS) is None


def test_evidence_and_completeness():
    declared = classify("conv1act1", "Conv2D", PATTERNS, declared=("conv1", "act1"))
    assert (declared.evidence, declared.members, declared.members_complete) == (
        "declared",
        ("conv1", "act1"),
        True,
    )
    from_name = classify("dvm_fused_mul_sum_4", "dvm_fused_mul_sum", PATTERNS)
    assert (from_name.evidence, from_name.members_complete) == ("name", False)
    assert classify("conv1", "Conv2D", PATTERNS, declared=("conv1",)) is None


def test_a_user_adds_a_compiler_and_a_library_operator(tmp_path):
    text = """
        [[compiler]]
        source = "In-house"
        pattern = 'mine_(?P<ops>\\w+)_\\d+$'
        members = "types"

        [[library]]
        types = ["ScaleShift"]
    """
    patterns = load_patterns([write(tmp_path / "我的.toml", text)])
    assert classify("mine_Mul_Add_3", "mine", patterns).members == ("Mul", "Add")
    assert classify("ScaleShiftV2", "ScaleShiftV2", patterns).source == "library"
    assert classify("RmsNorm", "RmsNorm", patterns).source == "library"
    assert classify("ScaleShiftV2", "ScaleShiftV2", PATTERNS) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[library]\n", "not valid TOML"),
        ("[libary]", "`libary` is unknown"),
        ("[library]\ntypes = ['A']", "`library` must be an array of tables"),
        ("[[library]]\ntypes = 'A'", r"`library\[1\].types` must be a list of names"),
        ("[[library]]\ntypes = []", r"`library\[1\].types` is missing or empty"),
        (
            "[[compiler]]\nsource='s'\npattern='('\nmembers='none'",
            r"`compiler\[1\].pattern` is not a regular",
        ),
        ("[[compiler]]\nsource='s'\npattern='a'\nmembers='aten'", "needs a group"),
        ("[[compiler]]\nsource='s'\npattern='a'\nmembers='x'", "must be one of"),
        ("[synonyms]\nadd = 3", "`synonyms.add` must be a list"),
    ],
)
def test_a_bad_pattern_file_is_named_with_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_patterns([write(tmp_path / "mine.toml", text)])


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_pattern_file_saved_on_windows(tmp_path, encoding):
    text = "# 融合算子\r\n[[library]]\r\ntypes = ['ScaleShiftV2']\r\n"
    patterns = load_patterns([write(tmp_path / "mine.toml", text.encode(encoding))])
    assert classify("ScaleShiftV2", "ScaleShiftV2", patterns).source == "library"


def test_a_missing_pattern_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml: cannot read"):
        load_patterns([tmp_path / "absent.toml"])
