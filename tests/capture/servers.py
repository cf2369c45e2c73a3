"""Stand-ins for servers, after their source. Each serves on a loopback port of its own, and all is synthetic."""

import gzip
import json
import threading
import time
from pathlib import Path

from fixtures.server import Vllm
from tests.support import write
from tests.traces import Trace


class Ascend(Vllm):
    """vLLM on NPUs, always under load. `faults` holds, by route, answers to give before the true ones."""

    def __init__(self, folder, ranks=2, **faults):
        super().__init__(folder, ranks)
        self.faults = {f"/{route}": list(answers) for route, answers in faults.items()}
        self.heard, self.keys, self.timers = [], set(), []

    def answer(self, method, route, body, headers):
        self.heard.append(route)
        self.keys.add(headers.get("Authorization"))
        if self.faults.get(route):
            return self.faults[route].pop(0)
        return self.route(method, route, body, headers)

    def route(self, *request):
        return super().answer(*request)

    def start(self, body):
        answer = super().start(body)
        self.body, self.requests = body, [(16, 3)]
        return answer

    def later(self, seconds, work, *args):
        self.timers.append(threading.Timer(seconds, work, args))
        self.timers[-1].start()


# Of one rank of an NPU server: three passes of 23 kernels.
KERNELS = 69


class Gpu(Ascend):
    """vLLM on GPUs: nothing exists until the stop, and the frontend writes a trace too."""

    def name(self, rank):
        return f"dp0_pp0_tp{rank}_rank{rank}.{time.time_ns()}.pt.trace.json.gz"

    def trace(self, rank):
        trace = Trace()
        for number in range(3):
            start = self.began_us % 10**9 + 100 * number
            trace.kernel("gemm", start, 50, start - 5)
        ranks = {"backend": "nccl", "rank": rank, "world_size": self.ranks, "pg_config": [{"pg_size": 9}]}
        content = {
            "schemaVersion": 1,
            "distributedInfo": ranks,
            "traceEvents": trace.events,
            "traceName": "x",
        }
        return gzip.compress(json.dumps(content).encode())

    def save(self, rank, capture):
        write(capture, self.trace(rank))

    def stop(self):
        frontend = Trace()
        frontend.span("cpu_op", "aten::copy_", 0, 5)
        for name in ("host_7.async_llm", "renamed_frontend"):
            frontend.write(self.folder / f"{name}.{time.time_ns()}.pt.trace.json")
        return super().stop()


class Sglang(Ascend):
    """SGLang on NPUs: the request names the folder, and any failure is a bare 500."""

    def route(self, method, route, body, headers):
        if route == "/server_info":
            return 200, json.dumps({"version": "1.0.1", "tp_size": self.ranks, "api_key": "in-server-args"})
        if route == "/start_profile" and not self.is_profiling:
            self.folder = Path(body["output_dir"])
            self.start(body)
            return 200, "Start profiling.\n"
        if route == "/stop_profile" and self.is_profiling:
            self.stop()
            return 200, "Stop profiling. This will take some time.\n"
        return (500, "Internal Server Error") if route.endswith("_profile") else (404, "")

    def name(self, rank):
        return f"host_{700 + rank}_{self.began_us}0_ascend_pt"

    def report(self, capture, state):
        write(capture / "sglang_analysis.json", json.dumps({"state": state}))
