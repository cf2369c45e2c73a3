"""What users read: no exponents, Chinese spacing, and a small file from a pipe."""

import os
from pathlib import Path

from tracepipe.phrases import phrase, scaled
from tracepipe.readers.text import read_text
from tracepipe.render.language import Translator


def test_figures_have_a_scaled_unit_and_no_exponent():
    assert [scaled(8, "B"), scaled(999_900, "B"), scaled(7.6e-05, "TFLOPS"), scaled(1234, "GB/s")] == [
        "8 B",
        "1 MB",
        "76 MFLOPS",
        "1,230 GB/s",
    ]
    assert phrase("{a:g} and {b:,.3g}", a=1e-05, b=12_345_678) == "0.00001 and 12,300,000"


def test_chinese_has_spaces_only_around_latin_text_and_its_own_commas():
    _ = Translator("zh")
    differ = "The sides differ in {what}: {base} against {head}."
    assert _(differ, what="chip", base="甲 乙", head="B") == "两侧的芯片不同：甲 乙对 B。"
    assert _(differ, what="cann", base="8.1", head="8.2") == "两侧的 cann 不同：8.1 对 8.2。"
    assert (_.listed("甲乙"), Translator().listed("ab")) == ("甲、乙", "a, b")


def test_a_small_file_is_read_from_a_pipe():
    source, sink = os.pipe()
    os.write(sink, b"[mine]\n")
    os.close(sink)
    try:
        assert read_text(Path(f"/dev/fd/{source}")) == "[mine]\n"
    finally:
        os.close(source)
