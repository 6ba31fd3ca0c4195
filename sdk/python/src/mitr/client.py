"""The gate's API for an agent."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from . import _json
from ._requests import Plan, Report, Requests, plain_object
from ._transport import Transport
from .answers import Decision, Hold


class _Connected:
    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        ca: str | None = None,
        timeout: float = 10.0,
    ) -> None:
        """What is not given comes from `MITR_URL`, `MITR_TOKEN` and `MITR_CA`.

        `timeout` is in seconds, for a request with all its tries.
        """
        self._requests = Requests(url, token, ca, timeout)
        self._transport = Transport(self._requests.http_options)

    def _report(self, id: str, args: Mapping[str, Any] | None, ok: bool, result: Any) -> Plan[str | None]:
        return self._requests.report(Report(id, plain_object(args), ok, _json.result_of(result)))


class Client(_Connected):
    """A connection to a cluster. Threads may share it. Each method raises `GateError` if it gets no answer."""

    def decide(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        session: str,
        context: Mapping[str, Any] | None = None,
        queue: bool = False,
        id: str | None = None,
        confirmation: Literal["possible", "asked", "approved"] | None = None,
        request: str = "",
    ) -> Decision:
        """Decides a call. Every try carries the same `id`, so nothing is spent twice.

        `request` is what the user has written in this session.
        """
        return self._transport.run(
            self._requests.decide(tool, args, session, context, queue, id, confirmation, request)
        )

    def report(self, id: str, args: Mapping[str, Any] | None = None, *, ok: bool, result: Any = None) -> str | None:
        """Tells what a call that proceeded gave. `args` are those first sent, not the masked ones.

        If the result taught nothing, gives a sentence that says why.
        """
        return self._transport.run(self._report(id, args, ok, result))

    def hold(self, hold: str, *, wait: float = 0) -> Hold:
        """An open hold, after waiting up to `wait` seconds (at most 60) for its signatures."""
        return self._transport.run(self._requests.hold(hold, wait))

    def resume(
        self, hold: str, *, session: str, context: Mapping[str, Any] | None = None, request: str = ""
    ) -> Decision:
        """Decides a held call again. Report it with the hold's `args`.

        `context` is that in which the call is to run. If it is not the hold's, the error is `other_context`.
        """
        return self._transport.run(self._requests.resume(hold, session, context, request))

    def revoke(self, hold: str) -> None:
        self._transport.run(self._requests.revoke(hold))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connected):
    """`Client` for asyncio."""

    async def decide(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        session: str,
        context: Mapping[str, Any] | None = None,
        queue: bool = False,
        id: str | None = None,
        confirmation: Literal["possible", "asked", "approved"] | None = None,
        request: str = "",
    ) -> Decision:
        return await self._transport.run_async(
            self._requests.decide(tool, args, session, context, queue, id, confirmation, request)
        )

    async def report(
        self, id: str, args: Mapping[str, Any] | None = None, *, ok: bool, result: Any = None
    ) -> str | None:
        return await self._transport.run_async(self._report(id, args, ok, result))

    async def hold(self, hold: str, *, wait: float = 0) -> Hold:
        return await self._transport.run_async(self._requests.hold(hold, wait))

    async def resume(
        self, hold: str, *, session: str, context: Mapping[str, Any] | None = None, request: str = ""
    ) -> Decision:
        return await self._transport.run_async(self._requests.resume(hold, session, context, request))

    async def revoke(self, hold: str) -> None:
        await self._transport.run_async(self._requests.revoke(hold))

    async def close(self) -> None:
        await self._transport.close_async()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
