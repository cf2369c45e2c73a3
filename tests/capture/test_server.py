"""`capture --server`, over HTTP on loopback."""

import base64
import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

from fixtures.server import listen
from tests.capture.servers import KERNELS, Ascend, Gpu, Sglang
from tests.support import write
from tracepipe.capture.server.profiles import State, examine

BRIEFLY = ("--seconds", 0.01)
IMPATIENT = (*BRIEFLY, "--wait", 0.2)


@pytest.fixture
def serve(capture, tmp_path, monkeypatch):
    """Returns the engine. Its `flags` name it to capture."""
    monkeypatch.delenv("TRACEPIPE_API_KEY", raising=False)
    monkeypatch.setattr("tracepipe.capture.server.arrival.POLL_S", 0.02)
    started = []

    def start(kind=Ascend, **options):
        engine = kind(tmp_path / "profiles", **options)
        server = listen(engine)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        started.append((server, engine))
        engine.url = f"http://127.0.0.1:{server.server_port}"
        engine.flags = ("--server", engine.url, "--profile-dir", "profiles")
        return engine

    yield start
    for server, engine in started:
        server.shutdown()
        server.server_close()
        for timer in engine.timers:
            timer.join()


def rows(capture):
    return [[(one.rank, one.rows) for one in run.captures] for run in capture.runs]


def test_each_window_is_one_run_of_all_ranks_and_nothing_older(capture, serve):
    engine = serve()
    engine.start({})
    engine.stop()
    done = capture(*engine.flags, "--label", "v1", "--repeat", 2, "--", "echo", "load")
    assert rows(capture) == [[(0, KERNELS), (1, KERNELS)]] * 2
    assert done.out == "load\nload\n" and "label v1, case default, 2 ranks" in done.err
    assert engine.heard == ["/version", *["/start_profile", "/stop_profile"] * 2]
    assert len(list(engine.folder.iterdir())) == 6


def test_this_checkout_and_machine_are_not_claimed_for_the_server(capture, serve, monkeypatch):
    monkeypatch.setenv("TASK_QUEUE_ENABLE", "2")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "a"], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    engine = serve(ranks=1)
    capture(*engine.flags, *BRIEFLY, "--label", "plain")
    capture(*engine.flags, *BRIEFLY, "--label", "named", "--repo", ".")
    runs = {run.filing.label: run for run in capture.runs}
    assert (runs["plain"].filing.commit, runs["named"].filing.commit) == (None, head)
    facts = runs["plain"].environment
    assert facts["server"] == "vLLM 0.0.0+synthetic"
    assert [key for key in facts if key.startswith(("repo.", "env.", "host"))] == []


def test_another_version_under_the_same_label_is_no_repeat(capture, serve):
    engine = serve(ranks=1, version=[(200, '{"version": "0.1"}')])
    for _ in range(2):
        capture(*engine.flags, *BRIEFLY, "--label", "main")
    assert sorted(run.filing.label for run in capture.runs) == ["main", "main~1"]


def test_slow_stop_late_rank_and_growing_trace(capture, serve):
    class Late(Gpu):
        def save(self, rank, path):
            data = self.trace(rank)
            if rank == 0:
                time.sleep(1.6)
                write(path, data)
            else:
                self.later(0.15, write, path, data[:-9])
                self.later(0.35, write, path, data)

    capture(*serve(Late).flags, *BRIEFLY, "--wait", 1.5)
    assert rows(capture) == [[(0, 3), (1, 3)]]
    assert len(list(capture.raw.glob("*.trace.json*"))) == 2


def test_sglang_is_told_the_folder_and_its_parser_is_awaited(capture, serve, tmp_path):
    class Daemon(Sglang):
        def save(self, rank, path):
            self.save_raw(rank, path)
            write(path / "sglang_analysis.log", "")
            half = "".join(self.table(rank).splitlines(keepends=True)[:9])
            self.later(0.1, self.report, path, "running")
            self.later(0.15, write, path / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", half)
            self.later(0.6, lambda: (self.parse(rank, path), self.report(path, "succeeded")))

    engine = serve(Daemon)
    capture(*engine.flags, *IMPATIENT)
    assert engine.body == {"output_dir": str(tmp_path / "profiles"), "with_stack": False}
    assert rows(capture) == [[(0, KERNELS), (1, KERNELS)]]
    assert capture.runs[0].environment["server"] == "SGLang 1.0.1"
    assert "in-server-args" not in (capture.raw / "tracepipe-run.json").read_text()


def test_a_parser_that_leaves_no_mark_is_done_when_its_databases_go(capture, serve):
    class Old(Ascend):
        def parse(self, rank, path):
            (scratch := path / "PROF_1/host/sqlite").mkdir(parents=True)
            table, text = path / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", self.table(rank)
            write(table, "".join(text.splitlines(keepends=True)[:9]))
            self.later(0.3, lambda: (write(table, text), scratch.rmdir()))

    capture(*serve(Old, ranks=1).flags, *BRIEFLY)
    assert rows(capture) == [[(0, KERNELS)]]


def test_raw_output_is_parsed_by_the_real_torch_npu_in_a_copy(cli, capture, serve, use_wheel):
    use_wheel("2.14.0")
    worker = capture.script("""
        import torch, torch_npu
        ready = torch_npu.profiler.tensorboard_trace_handler("profiles", "rank0", analyse_flag=False)
        with torch_npu.profiler.profile(on_trace_ready=ready):
            torch_npu.launch("MatMul", us=100)
    """)

    class Raw(Ascend):
        def stop(self):
            subprocess.run(worker, check=True)
            return 200, ""

    engine = serve(Raw, ranks=0)
    assert "Parsing with torch_npu" in capture(*engine.flags, *BRIEFLY, "--ranks", 1).err
    assert cli.sql("SELECT name, duration_ns // 1000 FROM kernels") == [("MatMul", 100)]
    assert not list(engine.folder.glob("*/ASCEND_PROFILER_OUTPUT"))


def test_half_a_table_of_a_failed_parser_is_never_kept(cli, capture, serve):
    class Failing(Sglang):
        def parse(self, rank, path):
            write(path / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", self.table(rank))
            self.report(path, "failed")

    done = capture(*serve(Failing).flags, *BRIEFLY, "--python", sys.executable, status=2)
    assert "msprof, which is not on PATH" in done.err and not capture.runs
    assert "captured, not parsed" in cli("ingest", capture.raw, status=2).stderr


def test_real_traces_are_whole_only_to_their_end(corpus, published, tmp_path):
    for source in (corpus / "kineto/triton_example.json.gz", published / "real/sglang_prefill.json.gz"):
        packed = source.read_bytes()
        text = gzip.decompress(packed)
        for name, whole, cut in (("a.gz", packed, packed[:-4]), ("a", text, text[: text.rindex(b"},") + 1])):
            assert examine(write(tmp_path / name, whole)).state is State.WHOLE
            assert examine(write(tmp_path / name, cut)).state is State.CUT
    served = examine(source)
    assert (served.rank, served.world_size) == (0, 1)


def test_an_idle_server(capture, serve):
    class Idle(Ascend):
        def stop(self):
            self.requests = []
            return super().stop()

    assert "check that requests reached it" in capture(*serve(Idle).flags, *BRIEFLY, status=2).err


class LosesRank(Gpu):
    def save(self, rank, path):
        if rank != 1:
            super().save(rank, path)


class CutsTrace(Gpu):
    def save(self, rank, path):
        write(path, self.trace(rank)[: -20 * rank or None])


class StopsOneRank(Ascend):
    def save(self, rank, path):
        if rank == 0:
            super().save(rank, path)


class WritesNothing(Gpu):
    def save(self, rank, path):
        pass


class WritesTwice(Gpu):
    def save(self, rank, path):
        super().save(rank, path)
        super().save(rank, self.folder / self.name(rank))


class NeverParses(Sglang):
    def parse(self, rank, path):
        self.report(path, "running")


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (LosesRank, ["only 1 of 2 ranks", "--ranks 1"]),
        (CutsTrace, ["rank1", "is cut short"]),
        (StopsOneRank, ["rank1", "was never finished"]),
        (WritesNothing, ["no worker's profile appeared", "vllm serve MODEL --profiler-config"]),
        (WritesTwice, ["profiles of the same rank"]),
        (NeverParses, ["still being parsed", "--parse-timeout"]),
    ],
)
def test_a_200_proves_nothing(capture, serve, kind, said):
    done = capture(*serve(kind).flags, *IMPATIENT, "--parse-timeout", 0.5, status=2)
    assert [words for words in said if words not in done.err] == []
    assert not capture.runs and not list(capture.folder.glob(".tracepipe/raw/*"))


def test_ranks_on_other_machines_are_marked_as_missing(capture, serve):
    capture(*serve(LosesRank).flags, *BRIEFLY, "--ranks", 1)
    assert [run.missing_ranks for run in capture.runs] == [(1,)]


def test_replicas_are_cases_and_not_repeats(capture, serve):
    class Replicas(Sglang):
        def save(self, device, path):
            super().save(device, path)
            (path / f"profiler_info_{device}.json").unlink()
            write(path / "profiler_info_0.json", '{"rank_id": 0}')
            write(path / "profiler_metadata.json", "{}")
            (path / f"PROF_1/device_{device}").mkdir(parents=True)

    engine = serve(Replicas, server_info=[(200, '{"version": "1", "tp_size": 1}')])
    capture(*engine.flags, *BRIEFLY, "--case", "chat")
    found = sorted((run.case, *run.captures[0].devices) for run in capture.runs)
    assert found == [("chat/replica-0", 0), ("chat/replica-1", 1)]


def test_a_failed_stop_is_tried_again_and_then_told(capture, serve):
    engine = serve(Sglang, stop_profile=[(500, "Internal Server Error")] * 3)
    done = capture(*engine.flags, *IMPATIENT, status=2)
    assert f"curl -X POST {engine.url}/stop_profile" in done.err and not capture.runs

    # It still runs, and is now someone else's to stop.
    done = capture(*engine.flags, *IMPATIENT, status=2)
    assert "may be running already" in done.err and engine.heard.count("/stop_profile") == 2

    engine.is_profiling = False
    assert "Warning" not in capture(*engine.flags, *BRIEFLY).err
    assert len(capture.runs) == 1 and not engine.is_profiling


def test_whole_files_are_stored_though_a_gateway_gave_up_on_the_stop(capture, serve):
    class BehindGateway(Ascend):
        def stop(self):
            if not self.timers:
                self.later(0.1, super().stop)
            return 504, "Gateway Timeout"

    assert "status 504" in capture(*serve(BehindGateway).flags, *BRIEFLY).err
    assert rows(capture) == [[(0, KERNELS), (1, KERNELS)]]


def test_the_profiler_is_stopped_after_a_load_that_fails_or_cannot_run(capture, serve):
    engine = serve()
    capture(*engine.flags, "--repeat", 2, "--", "sh", "-c", "exit 7", status=7)
    write("load.sh", "#!/no/such/shell\n").chmod(0o755)
    assert "cannot run it" in capture(*engine.flags, "--", "./load.sh", status=2).err
    assert engine.heard == ["/version", "/start_profile", "/stop_profile"] * 2
    assert not engine.is_profiling and not capture.runs


@pytest.mark.parametrize(
    ("number", "window"),
    [
        (signal.SIGINT, ("--seconds", 100)),
        (signal.SIGHUP, ("--seconds", 100)),
        (signal.SIGTERM, ("--", "sh", "-c", "sleep 0.2; echo; exec sleep 100")),
    ],
)
def test_the_profiler_is_stopped_on_a_signal(capture, serve, number, window):
    def hear_signals():
        signal.signal(number, signal.SIG_DFL)

    engine = serve()
    with capture.start(*engine.flags, *window, start_new_session=True, preexec_fn=hear_signals) as process:
        next(line for line in process.stderr if line.startswith("Recording"))
        if window[0] == "--":
            process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert engine.heard[-1] == "/stop_profile" and not engine.is_profiling and not capture.runs


def test_an_impatient_user_during_a_slow_start_still_stops_it(capture, serve):
    class SlowStart(Ascend):
        def start(self, body):
            for _ in range(2):
                time.sleep(0.1)
                os.kill(os.getpid(), signal.SIGTERM)
            return super().start(body)

    engine = serve(SlowStart)
    capture(*engine.flags, "--seconds", 100, status=130)
    assert engine.heard[-1] == "/stop_profile" and not engine.is_profiling


@pytest.mark.parametrize(
    ("answer", "said", "is_stopped"),
    [
        ((404, ""), '--profiler-config \'{"profiler": "torch", "torch_profiler_dir": "/', False),
        ((401, ""), "TRACEPIPE_API_KEY", False),
        ((409, ""), "running already", False),
        ((504, ""), "status 504", True),
    ],
)
def test_a_start_that_fails(capture, serve, answer, said, is_stopped):
    engine = serve(start_profile=[answer])
    assert said in capture(*engine.flags, *BRIEFLY, status=2).err
    assert ("/stop_profile" in engine.heard) == is_stopped


def test_no_server(capture):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{closed.getsockname()[1]}"
        done = capture("--server", url, "--profile-dir", "p", *BRIEFLY, status=2)
    assert all(words in done.err for words in ("cannot reach", "vllm serve", "sglang.launch_server"))


def test_neither_a_redirect_nor_a_proxy_is_followed(capture, serve, monkeypatch):
    other = serve()
    moved = [(307, f"{other.url}/start_profile")]
    engine = serve(version=moved, start_profile=moved)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert "Redirects are not followed" in capture(*engine.flags, *BRIEFLY, status=2).err
    assert other.heard == [] and engine.heard[-1] == "/start_profile"


@pytest.mark.parametrize("in_url", [False, True])
def test_credentials_are_sent_but_never_stored_or_printed(capture, serve, monkeypatch, in_url):
    secret = "open-sesame-42"
    basic = base64.b64encode(f"ann:{secret}".encode()).decode()
    engine = serve(ranks=1, start_profile=[(403, json.dumps({"got": [secret, basic * in_url]}))])
    url = engine.url.replace("//", f"//ann:{secret}@") if in_url else engine.url
    if not in_url:
        monkeypatch.setenv("TRACEPIPE_API_KEY", secret)
    args = ("--server", f"{url}/v1/", "--profile-dir", "profiles", "--", "true", secret, url)
    shown = (capture(*args, status=2).err + capture(*args).err).encode()
    assert engine.keys == {f"Basic {basic}" if in_url else f"Bearer {secret}"}
    shown += b"".join(file.read_bytes() for file in capture.folder.rglob("*") if file.is_file())
    assert capture.runs and secret.encode() not in shown and basic.encode() not in shown


def test_refusals_start_no_profiler(capture, serve, monkeypatch):
    engine = serve()
    host = engine.url.removeprefix("http://")
    for args, said in [
        ((*engine.flags, *BRIEFLY, "--steps", 5, "--level", 1), "cannot honour --steps, --level"),
        ((*engine.flags, *BRIEFLY, "--stacks"), "torch_profiler_with_stack"),
        (engine.flags, "either --seconds N or a load"),
        ((*engine.flags, *BRIEFLY, "--", "true"), "not both"),
        ((*engine.flags, "--", "no-such-load"), "no such command"),
        (("--server", engine.url, *BRIEFLY), "needs --profile-dir"),
        ((*BRIEFLY, "--", "true"), "Add --server URL, or leave out --seconds"),
        ((), "Missing argument"),
        *[
            (("--server", url, "--profile-dir", "p", *BRIEFLY), "takes an address")
            for url in (f"ftp://a:sesame@{host}", f"{engine.url}?key=sesame", f"{engine.url}/sesame@{host}")
        ],
    ]:
        err = capture(*args, status=2).err
        assert said in err and "sesame" not in err
    monkeypatch.setenv("TRACEPIPE_API_KEY", "open\nsesame")
    assert "sesame" not in capture(*engine.flags, *BRIEFLY, status=2).err
    assert engine.heard == ["/version"]
