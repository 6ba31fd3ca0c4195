"""The API and its fail-over, without I/O, so that the sync and the async client share them."""

import os
import ssl
import sys
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from . import _json, _words
from .answers import Decision, Hold
from .errors import GateError, Unavailable

T = TypeVar("T")

# With several nodes, each try gets this part of the whole time, so that a stalled node is left in time.
_TRIES_IN_TIMEOUT = 3
_PAUSE_BETWEEN_ROUNDS_S = 0.05
_TOKEN_FILE = "file:"
# A longer result may itself be why its report does not get through.
_SMALL_RESULT_LENGTH_MAX = 64 << 10


@dataclass(frozen=True)
class Send:
    method: str
    url: str
    headers: dict[str, str] = field(repr=False)
    body: bytes
    timeout_s: float


@dataclass(frozen=True)
class Report:
    id: str
    args: dict[str, Any]
    ok: bool
    # With None, the gate drops the facts that the result would have replaced.
    result: _json.Text | None

    def small(self) -> "Report":
        return self if len(self.result or "") <= _SMALL_RESULT_LENGTH_MAX else replace(self, result=None)


# A plan yields a request to send, or seconds to sleep. It is sent the response, or the error in its place.
Plan = Generator[Send | float, httpx.Response | httpx.RequestError | None, T]


def _malformed(code: str, message: object) -> GateError:
    return GateError(400, code, str(message))


@contextmanager
def as_malformed() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RecursionError) as error:
        raise _malformed("malformed", error) from error


def plain_object(value: Mapping[str, Any] | None) -> dict[str, Any]:
    with as_malformed():
        return dict(_json.plain(value or {}))


def _trimmed(token: str) -> str:
    return token.lstrip("\ufeff").strip()


def _trace_context() -> dict[str, str]:
    """The headers that name the current OpenTelemetry span. A program that has one has imported the package."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


def fresh_id() -> str:
    return f"c-{uuid.uuid4().hex}"


def _call(
    tool: str, args: Mapping[str, Any] | None, context: Mapping[str, Any] | None, queue: bool, confirmation: str | None
) -> dict[str, Any]:
    call = {"tool": tool, "args": plain_object(args), "context": plain_object(context), "queue": queue}
    # Release 0.1 refuses a field that it does not know.
    return call | ({"confirmation": confirmation} if confirmation else {})


def _worded(request: str) -> dict[str, str]:
    with as_malformed():
        words = _words.newest(request or "")
    return {"request": words} if words else {}


class Requests:
    """Plans each request. It stays with one node while that answers, else sends the same bytes to the next."""

    def __init__(self, url: str | Sequence[str] | None, token: str | None, ca: str | None, timeout: float) -> None:
        url = url or os.environ.get("MITR_URL", "")
        urls = url.split(",") if isinstance(url, str) else url
        self._urls = [each.strip().rstrip("/") for each in urls if each.strip()]
        if not self._urls or not all(each.startswith(("http://", "https://")) for each in self._urls):
            raise _malformed("url", "set MITR_URL to the nodes' http:// or https:// URLs")
        self._token = _trimmed(token or os.environ.get("MITR_TOKEN", ""))
        self._authorization()
        try:
            verify = ssl.create_default_context(cafile=ca or os.environ.get("MITR_CA") or None)
        except OSError as error:
            raise _malformed("ca", f"MITR_CA cannot be read: {error}") from error
        self.http_options: dict[str, Any] = {
            "headers": {"content-type": "application/json"},
            "verify": verify,
            # The token goes to the nodes alone, never to a proxy that the environment names.
            "trust_env": False,
        }
        self._timeout_s = timeout
        self._current = 0

    def _authorization(self) -> dict[str, str]:
        """A token in a file is read each time, since its issuer replaces it there."""
        token = self._token
        if token.startswith(_TOKEN_FILE):
            try:
                token = _trimmed(Path(token.removeprefix(_TOKEN_FILE)).read_text("utf-8"))
            except (OSError, ValueError) as error:
                raise Unavailable(503, "token", f"the token's file cannot be read: {error}") from error
        if not (token and token.isascii() and token.isprintable()):
            raise _malformed("token", "set MITR_TOKEN to an agent's token")
        return {"authorization": f"Bearer {token}"}

    def decide(
        self,
        tool: str,
        args: Mapping[str, Any] | None,
        session: str,
        context: Mapping[str, Any] | None,
        queue: bool,
        id: str | None,
        confirmation: str | None,
        request: str,
    ) -> Plan[Decision]:
        return self._decide(id or fresh_id(), session, _call(tool, args, context, queue, confirmation), request)

    def recheck(
        self,
        tool: str,
        args: Mapping[str, Any],
        session: str,
        context: Mapping[str, Any],
        queue: bool,
        id: str,
        confirmation: str | None,
        request: str,
    ) -> Plan[dict[str, Any]]:
        """Takes what `decide` was given."""
        call = {"id": id, "session": session, **_call(tool, args, context, queue, confirmation), **_worded(request)}
        return self._ask("/v1/recheck", {"call": call}, dict)

    def resume(self, hold: str, session: str, context: Mapping[str, Any] | None, request: str) -> Plan[Decision]:
        # The API takes an empty context for none at all, so it cannot make this check alone.
        if context is not None and (yield from self.hold(hold, 0)).context != _json.reread(plain_object(context)):
            raise GateError(409, "other_context", f"hold {hold} was queued under another context")
        return (yield from self._decide(fresh_id(), session, {"hold": hold, "context": plain_object(context)}, request))

    def _decide(self, id: str, session: str, call: dict[str, Any], request: str) -> Plan[Decision]:
        def read(body: Any) -> Decision:
            if body["id"] != id:
                raise Unavailable(503, "other_id", "the answer is for another call")
            return Decision._read(body)

        body, words = {"id": id, "session": session, **call}, _worded(request)
        try:
            return (yield from self._ask("/v1/decide", body | words, read))
        except GateError as error:
            # Release 0.1 has no use for the words, and refuses a field that it does not know.
            if not (words and error.status == 400 and "unknown field `request`" in error.message):
                raise
        return (yield from self._ask("/v1/decide", body, read))

    def report(self, report: Report) -> Plan[str | None]:
        """Gives the gate's notice, if the report taught nothing."""

        def read(body: Any) -> str | None:
            return str(body.get("notice") or "") or None

        outcome = {"id": report.id, "args": report.args, "ok": report.ok}
        if report.result is not None:
            try:
                return (yield from self._ask("/v1/report", {**outcome, "result": report.result}, read))
            except GateError as error:
                if error.status not in (400, 413) and report.small() is report:
                    raise
        return (yield from self._ask("/v1/report", {**outcome, "result_too_large": True}, read))

    def hold(self, hold: str, wait_s: float) -> Plan[Hold]:
        path = f"/v1/holds/{quote(hold, safe='')}?wait_ms={round(wait_s * 1000)}"
        return self._ask(path, None, Hold._read, wait_s)

    def revoke(self, hold: str) -> Plan[None]:
        yield from self._ask(f"/v1/holds/{quote(hold, safe='')}/revoke", {}, dict)

    def _ask(self, path: str, body: dict[str, Any] | None, read: Callable[[Any], T], wait_s: float = 0) -> Plan[T]:
        with as_malformed():
            method, content = ("GET", b"") if body is None else ("POST", _json.dumps(body).encode())
        headers = self._authorization() | _trace_context()
        deadline = time.monotonic() + self._timeout_s + wait_s
        try_s = wait_s + self._timeout_s / (_TRIES_IN_TIMEOUT if len(self._urls) > 1 else 1)
        first = place = self._current
        heaviest, reason = (False, False), Unavailable(503, "unreachable", "no time to ask")
        while (left_s := deadline - time.monotonic()) > 0:
            answer = yield Send(method, self._urls[place] + path, headers, content, min(try_s, left_s))
            was_silent = isinstance(answer, httpx.TimeoutException) and try_s <= left_s
            try:
                return _read(answer, read)
            except Unavailable as error:
                # A node's own reason says the most, and a long silence says more than another's closed port.
                weight = (error.code != "unreachable", was_silent)
                if weight >= heaviest:
                    heaviest, reason = weight, Unavailable(503, error.code, f"{self._urls[place]}: {error.message}")
            self._current = place = (place + 1) % len(self._urls)
            if place == first:
                yield _PAUSE_BETWEEN_ROUNDS_S
        raise reason


def _read(answer: httpx.Response | httpx.RequestError | None, read: Callable[[Any], T]) -> T:
    if not isinstance(answer, httpx.Response):
        raise Unavailable(503, "unreachable", str(answer) or "no answer in time")
    try:
        body = _json.loads(answer.content)
        if answer.status_code == 200:
            return read(body)
        code, message = body["error"]["code"], body["error"]["message"]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unavailable(503, "unreachable", f"HTTP {answer.status_code} is no answer of a gate") from error
    raise (Unavailable if answer.status_code >= 500 else GateError)(answer.status_code, code, message)
