"""The digests that tests build from literals give the answers that ingested rows give."""

import pytest

from tests.analysis.findings.kernel_rows import HEALTHY, matmul, vector
from tests.digests import compared, diagnosed, gated, repeated
from tests.support import kernel, repeats, steps

CHAIN = [vector(name, 400, "4096,4096", "4096,4096") for name in ("Exp", "Neg", "Abs")]
BASE = [HEALTHY, kernel("Add", 10), kernel("TopK", 30, dtypes="INT64"), kernel("Add", 12), *CHAIN]
HEAD = [HEALTHY, kernel("Add", 40), matmul(4096, 2440, 4096, 1640), *CHAIN, kernel("Sort", 5, core="MIX_AIV")]
# Each differs from the first in one thing, by which the SQL must tell them apart.
MUL = kernel("Mul", 7, shapes="8;8", dtypes="FLOAT;FLOAT", formats="ND;ND")
CHANGES = (
    {},
    {"core": "MIX_AIV"},
    {"shapes": "4;4"},
    {"dtypes": "INT64;INT64"},
    {"formats": "FRACTAL_NZ;ND"},
)
BASE += [MUL]
HEAD += [MUL | change for change in CHANGES]
# These leave every duration a whole number of nanoseconds.
SCALES = (1, 1.005, 0.995)
NAMES_OF_RUNS = {"base_runs", "head_runs", "run_ids", "runs"}


def flat(value, path=()):
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        at: leaf
        for key, item in items
        if key not in NAMES_OF_RUNS
        for at, leaf in flat(item, (*path, key)).items()
    }


def test_literals_and_an_ingest_agree(cli):
    cli("ingest", repeats("base", steps(3, *BASE), SCALES), repeats("head", steps(3, *HEAD), SCALES))
    base, head = repeated(BASE, SCALES, label="base"), repeated(HEAD, SCALES, label="head")
    for unit in ("step", "run"):
        case = compared(base, head, unit=unit)
        assert case["verdict"] == "slower"
        assert flat(case) == pytest.approx(flat(cli.compare("base", "head", "--unit", unit)))
    assert gated(base, head)["checks"] == cli.json("gate", "base", "head", status=1)["checks"]
    shown, found = cli.json("show", "head")["runs"][0], diagnosed(HEAD)
    assert {finding["code"] for finding in found["findings"]} == {"below_roofline", "fusible_chain"}
    assert flat(found["findings"]) == pytest.approx(flat(shown["findings"]))
    assert found["unchecked"] == shown["not_checked"]
