"""Requests to an S3 service: its settings, retries, and what a failure means to the user."""

from __future__ import annotations

import itertools
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

from tracepipe.errors import StoreError
from tracepipe.store.files import Entry

T = TypeVar("T")

KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
SERVICE_VARIABLES = (*_ENDPOINT_VARIABLES, *_REGION_VARIABLES, "AWS_MAX_ATTEMPTS", "TRACEPIPE_S3_ADDRESSING")
_CLIENT_DEFAULTS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    # Many compatible services do not know the checksums that AWS's clients now add.
    "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
    "AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required",
}
# These want the bucket in the host's name, not in the path.
_VIRTUAL_HOSTS = (".myhuaweicloud.com", ".aliyuncs.com")

_ATTEMPTS = 7
_CONNECT_S, _SILENCE_S = 3, 10
# The time limit for an endpoint that has never answered, which is more likely mistyped than restarting.
_FIRST_CONTACT_S = 1.5
# After giving up, further requests fail at once for this long.
_REST_S = 30
_ONE_REQUEST_BYTES = 4 * 2**20
_PIECE_BYTES = 16 * 2**20

# Kept for the process, since a worker opens the store anew for each capture.
_answered: set[str | None] = set()

_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE|AUTHENTICATION|ExpiredToken|InvalidToken|status 40[13]"
)
_BUSY = re.compile(r"SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|status (429|5\d\d)")
_WRONG_REGION = re.compile(r"status 301|Redirect|AuthorizationHeaderMalformed|Looks like the configured")


class Denied(StoreError):
    """The service does not know the credentials, or they do not allow the request."""


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Sets variables for a moment, so that a profiled command does not inherit them. None unsets one."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values}
    apply(values)
    try:
        yield
    finally:
        apply(before)


class Bucket:
    """The objects below one prefix. An object is reported absent only once the service is known to be answering."""

    def __init__(self, location: str) -> None:
        self._root = _root_of(location)
        self.location = f"s3://{self._root}"
        self.endpoint = _endpoint()
        self._attempts = _attempts()
        self._has_accepted_keys = False
        self._given_up: tuple[float, str] | None = None
        self._client, self._small_writer = _clients(self.endpoint)

    def listing(self, folder: str, *, recursive: bool) -> list[Entry]:
        from pyarrow.fs import FileSelector

        def request() -> list[Any]:
            # allow_not_found would also pass over a missing bucket, and a proxy's 404.
            try:
                return list(self._client.get_file_info(FileSelector(self._key(folder), recursive=recursive)))
            except FileNotFoundError:
                return []

        return [self._entry(info) for info in self._retried("list", folder, request) if info.is_file]

    def entry(self, path: str) -> Entry | None:
        """Returns None on a 404, which may be a proxy's. Call `confirm_answering` before trusting it."""
        info = self._retried("read", path, lambda: self._client.get_file_info(self._key(path)))
        return self._entry(info) if info.is_file else None

    def confirm_answering(self) -> None:
        """Raises unless the service answers and the bucket exists. An empty listing proves that, and a 404 does not."""
        self.listing("nothing", recursive=False)

    def get(self, path: str, consume: Callable[[Iterator[bytes]], T]) -> T | None:
        """Passes the object's pieces to `consume`, from the start again on a retry. None if there is no such object."""

        def request() -> T | None:
            try:
                with self._client.open_input_file(self._key(path)) as file:
                    return consume(_pieces(file))
            except FileNotFoundError:
                self.confirm_answering()
                if self._client.get_file_info(self._key(path)).is_file:
                    raise
                return None

        return self._retried("read", path, request)

    def put(self, path: str, data: Any) -> None:
        """Do not call this on the main thread: after Ctrl-C, pyarrow would commit a truncated object."""
        # A delayed stream whose multipart upload cannot be started would be closed as an empty object.
        client = self._small_writer if len(data) <= _ONE_REQUEST_BYTES else self._client

        def request() -> None:
            with client.open_output_stream(self._key(path), compression=None) as stream:
                stream.write(data)

        self._retried("write", path, request)

    def delete(self, path: str) -> None:
        def request() -> None:
            try:
                self._client.delete_file(self._key(path))
            except FileNotFoundError:
                self.confirm_answering()

        try:
            self._retried("remove", path, request)
        except Denied:
            # Having removed an object, pyarrow writes a marker for its folder, which a store does not need.
            if self.entry(path):
                raise

    def _key(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _entry(self, info: Any) -> Entry:
        return Entry(info.path.removeprefix(f"{self._root}/"), info.size, (info.mtime_ns or 0) / 1e9)

    def _retried(self, verb: str, path: str, request: Callable[[], T]) -> T:
        started = time.monotonic()
        for attempt in itertools.count(1):
            if self._given_up and time.monotonic() < self._given_up[0]:
                raise StoreError(self._given_up[1])
            try:
                result = request()
            except (OSError, ValueError) as error:
                cause = _cause(error)
            else:
                _answered.add(self.endpoint)
                self._has_accepted_keys = True
                return result
            if lasting := self._lasting_fault(verb, path, cause):
                raise lasting
            if _BUSY.search(cause):
                _answered.add(self.endpoint)
            is_unheard = self.endpoint not in _answered and time.monotonic() - started > _FIRST_CONTACT_S
            if attempt >= self._attempts or is_unheard:
                break
            time.sleep(min(2**attempt / 8, 8) * random.uniform(0.75, 1))
        message = (
            f"{self.location}/{path}: cannot {verb}: no usable answer from {self._service} by attempt "
            f"{attempt} ({cause}). Stored runs are intact. Check AWS_ENDPOINT_URL and the service, then run again."
        )
        self._given_up = time.monotonic() + _REST_S, message
        raise StoreError(message)

    def _lasting_fault(self, verb: str, path: str, cause: str) -> StoreError | None:
        if "NO_SUCH_BUCKET" in cause:
            name = self._root.partition("/")[0]
            return StoreError(
                f"{self.location}: {self._service} has no bucket {name!r}. Create it, or name another --store."
            )
        start = f"{self.location}/{path}: cannot {verb}: {self._service}"
        if _WRONG_REGION.search(cause):
            return StoreError(f"{start} expects another region ({cause}). Set AWS_REGION to the bucket's.")
        if not _DENIED.search(cause):
            return None
        if self._has_accepted_keys and "Token" not in cause:
            return Denied(
                f"{start} lets you read this store, but not do that ({cause}). Use keys that may {verb} there."
            )
        advice = (
            f"Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that they may {verb} there."
            if os.environ.get("AWS_ACCESS_KEY_ID")
            else "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
        return Denied(f"{start} refused the credentials ({cause}). {advice}")

    @property
    def _service(self) -> str:
        return self.endpoint or "Amazon S3"


def _pieces(file: Any) -> Iterator[bytes]:
    size = file.size()
    for offset in range(0, size, _PIECE_BYTES):
        wanted = min(_PIECE_BYTES, size - offset)
        piece = file.read_at(wanted, offset)
        if len(piece) != wanted:
            raise OSError("the answer was cut short")
        yield piece


def _cause(error: Exception) -> str:
    """The service's error message, with any credentials in it hidden."""
    cause = " ".join(str(error).split()).rpartition("AWS Error ")[2]
    for name in KEY_VARIABLES:
        if value := os.environ.get(name):
            cause = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", cause)
    return cause[:300].rstrip(".")


def _root_of(location: str) -> str:
    """Checks the address and returns `bucket/prefix`. Errors quote it only once it is known to hold no credentials."""
    scheme, _, root = location.partition("://")
    if scheme.lower() != "s3":
        named = f"{scheme}://" if re.fullmatch(r"[\w+.-]{1,12}", scheme) else "that kind of address"
        raise StoreError(
            f"A store cannot be at {named}. Name a folder, or s3://bucket/prefix; "
            "for OBS, MinIO and the like, put the service's address in AWS_ENDPOINT_URL."
        )
    bucket, *folders = root.split("/")
    if "@" in root or "?" in root or ":" in bucket:
        raise StoreError(
            "The store's address must be plain s3://bucket/prefix, with no credentials, port or options. "
            "Put those in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", bucket, re.ASCII) or {".", ".."} & set(folders):
        raise StoreError(f"{location}: not a bucket and a prefix. Write s3://bucket/prefix.")
    return "/".join([bucket, *filter(None, folders)])


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _endpoint() -> str | None:
    endpoint = _first_set(_ENDPOINT_VARIABLES)
    if endpoint is None:
        return None
    endpoint = endpoint.strip().rstrip("/")
    endpoint = endpoint if "://" in endpoint else f"https://{endpoint}"
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[\w./-]*)?", endpoint):
        raise StoreError(
            "AWS_ENDPOINT_URL must be like https://host:port, with no credentials in it. "
            "Put those in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return endpoint


def _attempts() -> int:
    text = os.environ.get("AWS_MAX_ATTEMPTS") or str(_ATTEMPTS)
    if not text.isdecimal() or int(text) < 1:
        raise StoreError(f"AWS_MAX_ATTEMPTS is {text!r}. Set it to a whole number from 1, or unset it.")
    return int(text)


def _is_virtual(endpoint: str | None) -> bool:
    style = os.environ.get("TRACEPIPE_S3_ADDRESSING")
    if not style:
        return (urlsplit(endpoint or "").hostname or "").endswith(_VIRTUAL_HOSTS)
    if style not in ("path", "virtual"):
        raise StoreError(f"TRACEPIPE_S3_ADDRESSING is {style!r}. Set it to path or virtual, or unset it.")
    return style == "virtual"


def _clients(endpoint: str | None) -> tuple[Any, Any]:
    """The client, and one that writes a small object in one request where pyarrow can."""
    if bool(os.environ.get(KEY_VARIABLES[0])) != bool(os.environ.get(KEY_VARIABLES[1])):
        raise StoreError("Only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both.")
    try:
        from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem
    except ImportError:
        raise StoreError("This build of pyarrow has no S3. Install pyarrow from PyPI.") from None
    options = {
        "region": _first_set(_REGION_VARIABLES),
        "connect_timeout": _CONNECT_S,
        "request_timeout": _SILENCE_S,
        "retry_strategy": AwsStandardS3RetryStrategy(max_attempts=1),
        "force_virtual_addressing": _is_virtual(endpoint),
    }
    if endpoint:
        options["scheme"], options["endpoint_override"] = endpoint.split("://")
    with environment({name: os.environ.get(name) or value for name, value in _CLIENT_DEFAULTS.items()}):
        client = S3FileSystem(**options)
        try:
            return client, S3FileSystem(**options, allow_delayed_open=True)
        except TypeError:
            return client, client
