"""A real S3 server and a real Ray cluster, in a network namespace that has nothing but loopback."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUCKET = "perf"
S3_PORT, PROXY_PORT, RAY_PORT, CLOSED_PORT = 8333, 8444, 6379, 9
RAY_ADDRESS = f"127.0.0.1:{RAY_PORT}"
# Made up; they open nothing but the server below.
WRITER = {"AWS_ACCESS_KEY_ID": "WRITERKEY0001", "AWS_SECRET_ACCESS_KEY": "writer-secret-0001"}
READER = {"AWS_ACCESS_KEY_ID": "READERKEY0002", "AWS_SECRET_ACCESS_KEY": "reader-secret-0002"}
NODE = {"AWS_ACCESS_KEY_ID": "NODEKEY0003", "AWS_SECRET_ACCESS_KEY": "node-secret-0003"}
S3 = {**WRITER, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}", "AWS_REGION": "us-east-1"}

_STAY_HERE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{CLOSED_PORT}",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{CLOSED_PORT}",
    # Otherwise Ray finds its own address by routing towards a public host.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Ray's workers would otherwise yield to everything else on a busy machine.
_RAY = {"RAY_AUTH_MODE": "token", "RAY_worker_niceness": "0"}


class Unavailable(Exception):
    """Says what is lacking, and how to get it."""


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return value


def stop(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Network:
    """The namespace lasts as long as a process that waits for the end of its input."""

    def __init__(self, home):
        if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
            raise Unavailable("unshare, nsenter and ip: install util-linux and iproute2")
        self.home = home
        self._started = []
        is_root = os.geteuid() == 0
        for flags in ("-n", "-rn") if is_root else ("-rn",):
            hold = ["unshare", flags, "sh", "-c", "ip link set lo up && echo up && exec cat"]
            self._holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            if self._holder.stdout.readline():
                as_user = ["-U", "--preserve-credentials"] if "r" in flags else []
                self._enter = ["nsenter", "-t", str(self._holder.pid), "-n", *as_user]
                return
            self._holder.communicate()
        raise Unavailable("a network namespace: allow `unshare -rn`")

    def start(self, *command, env=None, log=None, **options):
        """In a process group of its own. It inherits no proxy, key or cluster; None in `env` unsets."""
        kept = {name: os.environ[name] for name in ("PATH", "LANG", "PYTHONPATH") if name in os.environ}
        own = {"HOME": str(self.home), "RAY_TMPDIR": str(self.home)}
        env = {
            k: str(v)
            for k, v in {**kept, **own, **_STAY_HERE, **_RAY, **(env or {})}.items()
            if v is not None
        }
        with open(log or os.devnull, "ab") as file:
            output = file if log else subprocess.PIPE
            process = subprocess.Popen(
                [*self._enter, *map(str, command)],
                env=env,
                stdout=output,
                stderr=output,
                encoding="utf-8",
                start_new_session=True,
                **options,
            )
        self._started.append(process)
        return process

    def run(self, *command, status=0, **options):
        return finish(self.start(*command, **options), status)

    def close(self):
        for process in self._started:
            stop(process)
        self._holder.communicate()


def finish(process, status=0, seconds=120):
    stdout, stderr = process.communicate(timeout=seconds)
    assert status in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@contextmanager
def private_network():
    # Short, because Ray keeps its sockets below it.
    with tempfile.TemporaryDirectory(prefix="tp", dir="/tmp", ignore_cleanup_errors=True) as home:
        network = Network(Path(home))
        try:
            yield network
        finally:
            network.close()


class S3Server:
    """SeaweedFS, with one bucket, two keys that may write and one that may only read."""

    def __init__(self, network):
        if not shutil.which("weed"):
            raise Unavailable("SeaweedFS's `weed` on PATH: micromamba install -c conda-forge seaweedfs")
        self._network = network
        self._folder = network.home / "weed"
        self._folder.mkdir()
        identities = [
            {
                "name": name,
                "credentials": [dict(zip(("accessKey", "secretKey"), keys.values(), strict=True))],
                "actions": actions,
            }
            for name, keys, actions in (
                ("writer", WRITER, ["Admin"]),
                ("node", NODE, ["Admin"]),
                ("reader", READER, ["Read", "List"]),
            )
        ]
        (self._folder / "keys.json").write_text(json.dumps({"identities": identities}), "utf-8")
        # Each gRPC port also names a socket in /tmp, which the namespace does not keep from another server.
        while True:
            first = random.SystemRandom().randrange(10_000, 30_000)
            self._grpc_ports = dict(
                zip(("master", "volume", "filer", "s3"), range(first, first + 4), strict=True)
            )
            if not self._sockets():
                break
        self.start()

    def _sockets(self):
        ports = self._grpc_ports.values()
        return [path for port in ports for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock")]

    def stop(self):
        stop(self.process)
        for path in self._sockets():
            path.unlink()

    def start(self):
        flags = {
            "dir": self._folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self._folder / "filer.sock",
            "s3": "true",
            "s3.port": S3_PORT,
            "s3.port.iceberg": 0,
            "s3.config": self._folder / "keys.json",
            "s3.localSocket": self._folder / "s3.sock",
            **{f"{part}.port.grpc": port for part, port in self._grpc_ports.items()},
        }
        self.process = self._network.start(
            "weed",
            "server",
            *(f"-{name}={value}" for name, value in flags.items()),
            log=self._folder / "log",
            cwd=self._folder,
        )
        self.objects("ready", BUCKET)

    def objects(self, *arguments):
        """See objects.py."""
        return self._network.run(sys.executable, HERE / "objects.py", *arguments, env=S3).stdout.splitlines()


class RayCluster:
    """Two nodes of one CPU each. They are given no key and no endpoint."""

    def __init__(self, network):
        self.logs = network.home / "ray/session_latest/logs"
        ready = network.home / "ray-ready"
        log = network.home / "ray.log"
        self.process = network.start(
            sys.executable,
            HERE / "nodes.py",
            RAY_PORT,
            ready,
            log=log,
            stdin=subprocess.PIPE,
            cwd="/",
        )
        wait_for(lambda: ready.exists() or self.process.poll() is not None, "Ray to start")
        assert ready.exists(), log.read_text("utf-8")

    def close(self):
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=30)
        stop(self.process)


def descendants(pid):
    children = [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in read_proc(path).split()
    ]
    return [found for child in children for found in (child, *descendants(child))]


def read_proc(path):
    try:
        return Path(path).read_text("utf-8", "replace")
    except OSError:
        return ""
