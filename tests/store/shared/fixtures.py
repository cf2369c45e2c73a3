"""A plugin, so that the tests of the store and of the cluster share one set of servers."""

import itertools
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.store.shared import servers
from tests.store.shared.servers import BUCKET, PROXY_PORT, S3, S3_PORT, finish, wait_for
from tests.support import ROOT, lacking

_numbers = itertools.count()


@contextmanager
def skipping():
    try:
        yield
    except servers.Unavailable as error:
        lacking(str(error))


@pytest.fixture(scope="session")
def network():
    with skipping(), servers.private_network() as network:
        warm = network.start(
            sys.executable, "-m", "tests.store.shared.warm", network.home, stdin=subprocess.PIPE, cwd=ROOT
        )
        assert warm.stdout.readline() == "ready\n", warm.stderr.read()
        yield network


@pytest.fixture(scope="session")
def s3(network):
    with skipping():
        server = servers.S3Server(network)
    yield server
    server.stop()


class Proxy:
    """See proxy.py."""

    def __init__(self, network):
        self._folder = network.home / "proxy"
        self._folder.mkdir()
        self.rule()
        network.start(
            sys.executable,
            servers.HERE / "proxy.py",
            PROXY_PORT,
            S3_PORT,
            self._folder,
            log=self._folder / "log",
        )
        wait_for((self._folder / "requests").exists, "the proxy")

    def rule(self, **rule):
        (self._folder / "next").write_text(json.dumps(rule and {**rule, "id": next(_numbers)}), "utf-8")
        (self._folder / "next").replace(self._folder / "rule.json")

    def requests(self, containing=""):
        return [
            line for line in (self._folder / "requests").read_text("utf-8").splitlines() if containing in line
        ]

    def clear(self):
        self.rule()
        (self._folder / "requests").write_bytes(b"")

    def wait_until_holding(self, count=1):
        wait_for(lambda: len(self.requests("!hold")) >= count, "a request to hold")


@pytest.fixture(scope="session")
def _proxy(network):
    return Proxy(network)


@pytest.fixture
def proxy(_proxy, s3):
    _proxy.clear()
    return _proxy


class Machine:
    """The command line in a process of its own, with its own cache. Keywords are environment variables."""

    def __init__(self, network, folder, prefix):
        self._network, self._folder = network, folder
        self.prefix = prefix
        self.cache = folder / f"缓存{next(_numbers)}"

    def start(self, *args, **env):
        own = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PROXY_PORT}",
            "TRACEPIPE_STORE": f"s3://{self.prefix}",
            "TRACEPIPE_CACHE": self.cache,
        }
        return self._network.start(
            self._network.home / "tracepipe", *args, env={**S3, **own, **env}, cwd=self._folder
        )

    def __call__(self, *args, status=0, **env):
        result = finish(self.start(*args, **env), status)
        assert "Traceback" not in result.stderr
        return result

    def json(self, *args, **env):
        return json.loads(self(*args, "--format", "json", **env).stdout)

    def labels(self):
        return sorted(run["label"] for run in self.json("runs")["runs"])

    def kernel_counts(self, selector):
        return [run["kernel_count"] for run in self.json("show", selector)["runs"]]

    def another(self):
        return Machine(self._network, self._folder, self.prefix)


@pytest.fixture
def machine(network, proxy, cli, tmp_path):
    """Works in the same folder as `cli`, on an empty store in S3."""
    return Machine(network, tmp_path, f"{BUCKET}/团队 {next(_numbers)}/runs")
