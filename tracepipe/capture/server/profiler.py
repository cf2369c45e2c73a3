"""Starts and stops a server's profiler. vLLM and SGLang use the same routes."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path

from msgspec import Struct

from tracepipe.capture.server.client import Client, Reply
from tracepipe.capture.server.options import KEY_VARIABLE
from tracepipe.errors import TracepipeError

VLLM, SGLANG = "vLLM", "SGLang"
ANSWER_S = 30
START_S = 300
# From a gateway, which may have passed the request on.
_UNDECIDED = (None, 502, 504)


class Refused(TracepipeError):
    """The profiler was not started. If it runs, it is someone else's."""


class Profiler(Struct, frozen=True):
    """`engine`, `version` and `ranks` are None where the server does not say."""

    client: Client
    folder: Path
    engine: str | None = None
    version: str | None = None
    ranks: int | None = None

    @classmethod
    def find(cls, client: Client, folder: Path) -> Profiler:
        for engine, route in ((VLLM, "/version"), (SGLANG, "/server_info"), (SGLANG, "/get_server_info")):
            reply = client.ask("GET", route, ANSWER_S)
            if reply.status is None:
                raise TracepipeError(
                    f"{client.url}: cannot reach a server: {client.told(reply)}. Check the address, and that "
                    f"the model has loaded.\n{cls(client, folder).how_to_launch}"
                )
            fields = reply.fields
            if "version" in fields:
                version = re.fullmatch(r"[\w.+-]{1,60}", str(fields["version"]))
                tp, pp = fields.get("tp_size"), fields.get("pp_size", 1)
                ranks = tp * pp if isinstance(tp, int) and isinstance(pp, int) else None
                return cls(client, folder, engine, version[0] if version else None, ranks)
        return cls(client, folder)

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.engine, self.version)))

    @property
    def how_to_launch(self) -> str:
        config = {"profiler": "torch", "torch_profiler_dir": str(self.folder)}
        flag = shlex.quote(json.dumps({**config, "torch_profiler_with_stack": False}, ensure_ascii=False))
        ways = {
            VLLM: f"Launch vLLM with its profiler on:\n  vllm serve MODEL --profiler-config {flag}",
            SGLANG: f"SGLang needs no flag, but must see {self.folder} at that same path:\n"
            "  python -m sglang.launch_server --model-path MODEL",
        }
        return ways[self.engine] if self.engine else "\n".join(ways.values())

    @property
    def how_to_stop(self) -> str:
        key = " (with your credentials)" * self.client.has_credentials
        return f"To stop it{key}:\n  curl -X POST {shlex.quote(self.client.url + '/stop_profile')}"

    def start(self, stacks: bool) -> None:
        """After any error but `Refused`, the profiler may be running."""
        # vLLM ignores both fields. It is sent none of its own, as vllm-ascend's worker takes only a prefix.
        body = {"output_dir": str(self.folder), "with_stack": stacks}
        reply = self.client.ask("POST", "/start_profile", START_S, body)
        if not reply.ok:
            error = TracepipeError if reply.was_sent and reply.status in _UNDECIDED else Refused
            raise error(
                f"{self.client.url}/start_profile failed: {self.client.told(reply)}.\n{self._remedy(reply)}"
            )

    def stop(self, timeout_s: float) -> str | None:
        """Returns what went wrong. Success proves little: vLLM only logs a worker's failure."""
        first = self.client.ask("POST", "/stop_profile", timeout_s)
        if first.ok or self.client.ask("POST", "/stop_profile", min(timeout_s, ANSWER_S)).ok:
            return None
        return (
            f"{self.client.url}/stop_profile failed: {self.client.told(first)}. The profiler may still be "
            f"running, which slows the server and fills its disk. {self.how_to_stop}"
        )

    def _remedy(self, reply: Reply) -> str:
        status = reply.status or 0
        if status in (401, 403):
            sent = "refused the credentials" if self.client.has_credentials else "wants a key"
            return f"The server {sent}. Put its API key in the variable {KEY_VARIABLE}."
        if 300 <= status < 400:
            return "Redirects are not followed. Give --server the server's own address."
        if status in (404, 405):
            return f"It has no profiler there. Name the server itself, not a router.\n{self.how_to_launch}"
        if status == 409:
            return f"The profiler is running already, and was left so. {self.how_to_stop}"
        if status == 500:  # All that SGLang says of a profiler that is running.
            return f"The server's log has the cause. Its profiler may be running already. {self.how_to_stop}"
        return "See the server's log."
