"""What users read: no exponents, no device on a CPU run, Chinese spacing, and a small file from a pipe."""

import json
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


def test_a_cpu_run_has_no_device_and_a_pause_is_not_hidden_by_the_loader(cli):
    """Each step: 15 ms in the loader in short gaps, then a sleep of 10 ms, which in step 4 lasts 160 ms."""
    events, at = [], 0

    def add(category, name, start, us):
        events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": us})

    for step in range(8):
        start = at
        add("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, 15_300)
        for sample in range(1, 31):
            add("cpu_op", "aten::randn", at + sample * 510 - 10, 10)
        add("cpu_op", "aten::sort", at + 15_300, 5000)
        at += 20_300 + (160_000 if step == 4 else 10_000)
        add("cpu_op", "aten::topk", at, 5000)
        at += 5000
        add("user_annotation", f"ProfilerStep#{step}", start, at - start)
    Path("cpu.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}), "utf-8")
    found = {finding["code"]: finding for finding in cli.show("cpu.json")["findings"]}
    assert {"stall", "data_loader", "host_bound"} <= set(found)
    assert "sleeping" in found["host_bound"]["advice"]
    # Seven sleeps of 10 ms over eight steps: the eighth is the stall.
    assert found["host_bound"]["evidence"][-1].startswith("For 8.75 ms the host runs")
    assert "the device" not in cli("show", "cpu.json", "--all").stdout.lower()
