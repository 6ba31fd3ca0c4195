"""Guards calls: asks before each, and reports after it."""

import inspect
import os
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar, cast, overload

from ._calls import Call, Calls, Conversation, ReadArgs, log
from ._decorator import Guarded
from ._requests import Plan, Requests
from ._sessions import Scope, Sessions
from ._transport import Transport
from .answers import Question
from .errors import GateError, MitrError

F = TypeVar("F", bound=Callable[..., Any])
Confirm = Callable[[Question], bool | None | Awaitable[bool | None]]

_TIMEOUT_S = 10.0
_SHADOW_TIMEOUT_S = 1.0
_NO_FRAMEWORK = Conversation()


class Gate:
    """What the decorator and the framework adapters share. Threads and tasks may share it too."""

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        ca: str | None = None,
        timeout: float | None = None,
        session: str | None = None,
        context: Mapping[str, Any] | None = None,
        queue: bool = False,
        shadow: bool = False,
        record: str | os.PathLike[str] | None = None,
        confirm: Confirm | None = None,
        request: str | None = None,
    ) -> None:
        """The first four are those of `Client`.

        `queue` holds a call that lacks only signatures. `shadow` changes no call, whatever the gate says and
        whether or not it answers. `record` is a file to which each call is added, for `mitr policy replay`.
        `confirm` asks the user about a call that lacks only `confirmed()`. It gives `None` if nobody is there.
        `request` is what the user wrote, for the calls outside `session` blocks.
        """
        if shadow and str(shadow).strip().lower() in ("false", "0", "no", "off"):
            raise TypeError(f"`shadow` must be True or False; the text {shadow!r} would turn enforcement off")
        try:
            requests = Requests(url, token, ca, timeout or (_SHADOW_TIMEOUT_S if shadow else _TIMEOUT_S))
        except GateError as error:
            if not shadow:
                raise
            log.warning("shadow: no call will be judged: %s", error.message)
            requests = None
        self._transport = Transport(requests.http_options if requests else {})
        self._calls = Calls(requests, shadow, queue, record)
        self._confirm = confirm
        self._own_session = f"py-{uuid.uuid4().hex}"
        self._sessions = Sessions(session, context, request)

    @contextmanager
    def session(
        self, name: str, context: Mapping[str, Any] | None = None, *, request: str | None = None
    ) -> Iterator[None]:
        """Names the session, and adds to the context, of the calls in this block and in tasks that it starts.

        `request` is all that the user has written in this session, and never a text of a model or a tool.
        While a block is open, a call outside all blocks is refused: it may be this block's work in a thread pool.
        """
        with self._sessions.block(name, context, request):
            yield

    @overload
    def guard(self, function: F, /) -> F: ...

    @overload
    def guard(
        self,
        /,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        on_refusal: Callable[[MitrError], Any] | None = None,
        on_notice: Callable[[Any, str], Any] | None = None,
    ) -> Callable[[F], F]: ...

    def guard(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        on_refusal: Callable[[MitrError], Any] | None = None,
        on_notice: Callable[[Any, str], Any] | None = None,
    ) -> F | Callable[[F], F]:
        """Decorates a function, a coroutine function or a generator, so that it runs only if the gate lets it.

        `name` is the tool's name in the policy, and `ignore` lists parameters that are no arguments of the tool,
        such as a connection. A call that may not run raises `MitrError`, or gives what `on_refusal` makes of it:
        with `on_refusal=str`, the text for the model. If the gate has something to tell the model about a call that
        ran, such as what was masked, the caller gets what `on_notice` makes of the result and that text.
        """

        def decorate(function: F) -> F:
            return cast(F, Guarded(self, function, name or function.__name__, ignore, on_refusal, on_notice).wrapper())

        return decorate if function is None else decorate(function)

    def close(self) -> None:
        self._transport.close()

    def _begin(
        self, tool: str, args: ReadArgs, conversation: Conversation, scope: Scope | None, can_ask: bool
    ) -> Plan[Call]:
        scope = scope or self._sessions.current()
        unnamed = self._own_session if conversation.name in (None, "") else str(conversation.name)
        return self._calls.begin(scope.name or unnamed, tool, args, scope, conversation, can_ask)

    @contextmanager
    def _call(
        self,
        tool: str,
        args: ReadArgs,
        conversation: Conversation = _NO_FRAMEWORK,
        scope: Scope | None = None,
        confirm: Confirm | None = None,
    ) -> Iterator[Call]:
        confirm = confirm or self._confirm
        call = self._transport.run(self._begin(tool, args, conversation, scope, confirm is not None))
        if confirm and (question := call.question()):
            reply = confirm(question)
            if inspect.iscoroutine(reply):
                reply.close()
                raise GateError(400, "malformed", f"{tool} is no coroutine function, so `confirm` cannot be one")
            self._transport.run(self._calls.answer(call, reply))
        try:
            yield call
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            self._transport.run(self._calls.finish(call))

    @asynccontextmanager
    async def _call_async(
        self,
        tool: str,
        args: ReadArgs,
        conversation: Conversation = _NO_FRAMEWORK,
        scope: Scope | None = None,
        confirm: Confirm | None = None,
    ) -> AsyncIterator[Call]:
        confirm = confirm or self._confirm
        call = await self._transport.run_async(self._begin(tool, args, conversation, scope, confirm is not None))
        if confirm and (question := call.question()):
            reply = confirm(question)
            await self._transport.run_async(
                self._calls.answer(call, await reply if inspect.isawaitable(reply) else reply)
            )
        try:
            yield call
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            await self._transport.run_async(self._calls.finish(call))
