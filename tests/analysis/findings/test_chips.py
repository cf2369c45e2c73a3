"""Which row of the table of chips a capture gets."""

import pytest

from tracepipe.analysis.roofline.chips import chip_of, named_chip


@pytest.mark.parametrize(
    ("name", "option", "mhz", "gbps"),
    [
        ("Ascend910B4", None, 1650, 880),
        ("Ascend910B4", "910B3", 1800, 880),
        ("", "910B4", 1650, 880),
        ("", None, 1800, 1759),
        ("", None, 1650, None),
        ("", None, 1500, None),
        ("Ascend910_0000", None, 1800, None),
    ],
)
def test_a_bandwidth_is_the_named_chips_or_one_that_all_like_chips_have(name, option, mhz, gbps):
    chip = chip_of({"chip": name, "ai_cores": "20", "ai_core_mhz": str(mhz)}, option)
    assert (chip.mhz, chip.vector_cores, chip.memory_gbps) == (mhz, 40, gbps)


def test_clocks_are_the_vendors():
    assert [named_chip(name).mhz for name in ("910_9362", "Ascend910B4-1", "910_9392")] == [1500, 1500, 1850]
