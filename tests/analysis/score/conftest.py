import shutil
from pathlib import Path

import pytest

from tests.analysis.score.harness import constant
from tests.support import profile

_STORES = {}


@pytest.fixture
def run_cases(cli):
    """Stores cases 1, 2... of level1/exp under the label `p`. Times that an earlier test stored are copied."""

    def run_cases(*times):
        if times in _STORES:
            shutil.copytree(_STORES[times], ".tracepipe")
            return
        for number, us in enumerate(times, 1):
            if us:
                profile(f"p/level1/exp/{number}/a_ascend_pt", constant(us), at_s=number)
        cli("ingest", "p")
        _STORES[times] = Path(".tracepipe").resolve()

    return run_cases
