import gc
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tests.support import lacking
from tracepipe.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=10,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_CORPUS = os.environ.get("TRACEPIPE_CORPUS") and Path(os.environ["TRACEPIPE_CORPUS"]).resolve()
_CASES = os.environ.get("TRACEPIPE_CASES") and Path(os.environ["TRACEPIPE_CASES"]).resolve()
# The tests of each of these folders share pages or servers that take long to make.
_KEPT_TOGETHER = ("tests/render", "tests/store/shared")
# These go first, so that no worker is left alone with one at the end.
_SLOW = (*_KEPT_TOGETHER, "tests/experiment", "tests/capture", "tests/ingest", "tests/cli", "tests/digest")
# In these folders only a question makes digests, and then those of all its runs together. The others test that an
# ingest makes them.
_READING_ONLY = (
    "tests/analysis",
    "tests/capture",
    "tests/digest/test_budget",
    "tests/experiment",
    "tests/readers",
)
# Inductor would compile a probe for each vector instruction set, and headers for kernels to come.
_QUICK_INDUCTOR = {"TORCHINDUCTOR_VEC_ISA_OK": "0", "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0"}


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a process or a server."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(_SLOW))
    for item in items:
        file = item.nodeid.partition("::")[0]
        group = next(filter(file.startswith, _KEPT_TOGETHER), file)
        item.add_marker(pytest.mark.xdist_group("warm" if "warm_python" in item.fixturenames else group))
    # As the command line does for itself.
    gc.freeze()
    gc.set_threshold(50_000)


class Cli:
    """The command line, in this process. `status=None` accepts any exit status."""

    def __call__(self, *args, status=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert status in (None, result.exit_code), (
            f"exit {result.exit_code}\n{result.stdout}\n{result.stderr}"
        )
        return result

    def json(self, *args, status=0):
        return json.loads(self(*args, "--format", "json", status=status).stdout)

    def sql(self, query):
        return [tuple(row.values()) for row in self.json("query", query)]

    def show(self, selector):
        (run,) = self.json("show", selector)["runs"]
        return run

    def compare(self, base, head, *options):
        (case,) = self.json("report", "--compare", base, head, *options)["cases"]
        return case


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs in an empty folder, whose `.tracepipe` is the store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRACEPIPE_STORE", raising=False)
    return Cli()


@pytest.fixture
def reading_only(monkeypatch):
    """Nine tenths of a small ingest go into preparing later answers. Here a command prepares its own."""
    monkeypatch.setattr("tracepipe.ingest.ingest.load_digests", lambda *args, **options: None)


@pytest.fixture(autouse=True)
def _reading_only_by_folder(request):
    if request.node.nodeid.startswith(_READING_ONLY):
        request.getfixturevalue("reading_only")


@pytest.fixture(scope="session")
def corpus():
    if not _CORPUS or not _CORPUS.is_dir():
        lacking("real profiles: set TRACEPIPE_CORPUS to their folder")
    return _CORPUS


@pytest.fixture(scope="session")
def published():
    """Published profiles of servers, pipelines and single kernels, whose right answers are known."""
    if not _CASES or not _CASES.is_dir():
        lacking("published cases: set TRACEPIPE_CASES to their folder")
    return _CASES


@pytest.fixture
def quick_inductor(monkeypatch):
    for name, value in _QUICK_INDUCTOR.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def needs_torch():
    if importlib.util.find_spec("torch") is None:
        lacking("torch: pip install '.[torch]'")


@pytest.fixture(scope="session")
def needs_transformers(needs_torch):
    if not all(map(importlib.util.find_spec, ("accelerate", "transformers"))):
        lacking("Hugging Face's libraries: pip install '.[models]'")


@pytest.fixture(scope="session")
def warm_python(needs_torch):
    """The path of a Python that has imported torch already. One thread: several spin on a busy machine."""
    # Not pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).with_name("warm.py"), folder]
        # Inductor reads its settings when it is imported.
        variables = {**os.environ, **_QUICK_INDUCTOR, "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables
        ) as server:
            assert server.stdout.readline() == b"ready\n"
            yield os.path.join(folder, "python")
