"""Requests to the one address that the user gave. `http.client` follows no redirect and reads no proxy variable."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from tracepipe.capture.server.options import KEY_VARIABLE
from tracepipe.errors import TracepipeError
from tracepipe.secrets import HIDDEN, scrub

CONNECT_S = 10
_LARGEST_REPLY = 2**22


class Reply(Struct, frozen=True):
    """A server's reply. With no `status`, `text` says why none came, and `was_sent` whether the request went out."""

    status: int | None
    text: str
    was_sent: bool = True

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def fields(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            if self.ok and isinstance(found := json.loads(self.text), dict):
                return found
        return {}


class Client:
    """`url` has no credentials, and is the only form of the address that may be shown."""

    def __init__(self, url: str, variables: Mapping[str, str]) -> None:
        # No message repeats what was typed: in a URL that does not parse, a password could be anywhere.
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            self._port, self._host = parts.port, parts.hostname or ""
            self._host.encode("idna")
            is_plain = re.fullmatch(r"[!-~]+", self._host + parts.path) and "@" not in parts.path
            if parts.scheme not in ("http", "https") or not (self._host and is_plain):
                raise ValueError
            if parts.query or parts.fragment:
                raise ValueError
        except ValueError:
            raise TracepipeError(
                f"--server takes an address such as http://localhost:8000, with no ? or #. "
                f"Put an API key in the variable {KEY_VARIABLE}."
            ) from None
        self._is_secure = parts.scheme == "https"
        # OpenAI's clients are given /v1, but the profiler's routes lie beside it.
        self._path = parts.path.rstrip("/").removesuffix("/v1")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._path}"
        self.is_waiting = False
        self._headers = {"Content-Type": "application/json"}
        key = variables.get(KEY_VARIABLE, "").strip()
        self._secrets = [key]
        if key and parts.username is not None:
            raise TracepipeError(f"Both the URL and {KEY_VARIABLE} hold credentials. Leave one out.")
        if not re.fullmatch(r"[ -~]*", key):
            raise TracepipeError(f"{KEY_VARIABLE} holds a line break or a non-ASCII character. Set it again.")
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        elif parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
            self._headers["Authorization"] = f"Basic {token}"
            self._secrets = [token, password, user]

    @property
    def has_credentials(self) -> bool:
        return "Authorization" in self._headers

    def ask(self, method: str, route: str, timeout_s: float, body: object = None) -> Reply:
        kind = http.client.HTTPSConnection if self._is_secure else http.client.HTTPConnection
        was_sent = False
        with contextlib.closing(kind(self._host, self._port or kind.default_port, timeout=CONNECT_S)) as link:
            try:
                link.connect()
                link.sock.settimeout(timeout_s)
                was_sent = True
                data = None if body is None else json.dumps(body).encode()
                link.request(method, self._path + route, data, self._headers)
                self.is_waiting = True
                response = link.getresponse()
                return Reply(response.status, response.read(_LARGEST_REPLY).decode(errors="replace"))
            except TimeoutError:
                return Reply(None, f"no answer in {timeout_s if was_sent else CONNECT_S:g} s", was_sent)
            except (OSError, http.client.HTTPException) as error:
                return Reply(None, getattr(error, "strerror", None) or str(error), was_sent)
            finally:
                self.is_waiting = False

    def told(self, reply: Reply) -> str:
        """The reply as one line for a message, with any credentials that the server repeated hidden."""
        text = reply.text
        for secret in filter(None, self._secrets):
            text = text.replace(json.dumps(secret)[1:-1], HIDDEN).replace(secret, HIDDEN)
        text = scrub(" ".join(text.split())[:200]).rstrip(".")
        return ": ".join(filter(None, (f"status {reply.status}" if reply.status else "", text)))
