"""Guards calls: asks before each, and reports after it."""

import functools
import inspect
import os
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast, overload

from ._calls import Call, Calls, log
from ._requests import Plan, Requests
from ._signature import Arguments
from ._transport import Transport
from .errors import GateError, MitrError

F = TypeVar("F", bound=Callable[..., Any])

_TIMEOUT_S = 10.0
_SHADOW_TIMEOUT_S = 1.0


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
    ) -> None:
        """The first four are those of `Client`.

        `queue` holds a call that lacks only signatures. `shadow` changes no call, whatever the gate says and
        whether or not it answers. `record` is a file to which each call is added, for `mitr policy replay`.
        """
        try:
            requests = Requests(url, token, ca, timeout or (_SHADOW_TIMEOUT_S if shadow else _TIMEOUT_S))
        except GateError as error:
            if not shadow:
                raise
            log.warning("shadow: no call will be judged: %s", error.message)
            requests = None
        self._transport = Transport(requests.http_options if requests else {})
        self._calls = Calls(requests, shadow, queue, record)
        self._own_session = f"py-{uuid.uuid4().hex}"
        self._outer = (session, dict(context or {}))
        self._scope: ContextVar[tuple[str | None, dict[str, Any]]] = ContextVar("mitr")

    @contextmanager
    def session(self, name: str, context: Mapping[str, Any] | None = None) -> Iterator[None]:
        """Names the session, and adds to the context, of the calls in this block and in tasks that it starts."""
        reset = self._scope.set((name, {**self._scope.get(self._outer)[1], **(context or {})}))
        try:
            yield
        finally:
            self._scope.reset(reset)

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
    ) -> Callable[[F], F]: ...

    def guard(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        on_refusal: Callable[[MitrError], Any] | None = None,
    ) -> F | Callable[[F], F]:
        """Decorates a function, a coroutine function or a generator, so that it runs only if the gate lets it.

        `name` is the tool's name in the policy, and `ignore` lists parameters that are no arguments of the tool,
        such as a connection. A call that may not run raises `MitrError`, or gives what `on_refusal` makes of it:
        with `on_refusal=str`, the text for the model.
        """

        def decorate(function: F) -> F:
            guarded = _Guarded(self, function, name or function.__name__, ignore, on_refusal)
            return cast(F, functools.wraps(function)(guarded.wrapper()))

        return decorate if function is None else decorate(function)

    def close(self) -> None:
        self._transport.close()

    def _begin(self, tool: str, args: Mapping[str, Any] | str, conversation: object) -> Plan[Call]:
        session, context = self._scope.get(self._outer)
        return self._calls.begin(session or str(conversation or self._own_session), tool, args, context)

    @contextmanager
    def _call(self, tool: str, args: Mapping[str, Any] | str, conversation: object = None) -> Iterator[Call]:
        """`conversation` is the framework's own name for it, which serves unless a session was named."""
        call = self._transport.run(self._begin(tool, args, conversation))
        try:
            yield call
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            self._transport.run(self._calls.finish(call))

    @asynccontextmanager
    async def _call_async(
        self, tool: str, args: Mapping[str, Any] | str, conversation: object = None
    ) -> AsyncIterator[Call]:
        call = await self._transport.run_async(self._begin(tool, args, conversation))
        try:
            yield call
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            await self._transport.run_async(self._calls.finish(call))


class _Guarded:
    """Makes a wrapper of the function's own sort, since frameworks look at that to decide how to call it."""

    def __init__(
        self,
        gate: Gate,
        function: Callable[..., Any],
        tool: str,
        ignore: Collection[str],
        on_refusal: Callable[[MitrError], Any] | None,
    ) -> None:
        self._gate, self._function, self._tool = gate, function, tool
        self._ignore, self._on_refusal = ignore, on_refusal
        self._signature = inspect.signature(function)

    def _refusal(self, error: MitrError) -> tuple[Call, Callable[[], Any]]:
        if self._on_refusal is None:
            raise error
        refusal = self._on_refusal(error)
        return Call("", self._tool, {}), lambda: self._in_own_sort(refusal)

    def _in_own_sort(self, value: Any) -> Any:
        async def items() -> AsyncIterator[Any]:
            yield value

        if inspect.isasyncgenfunction(self._function):
            return items()
        return iter([value]) if inspect.isgeneratorfunction(self._function) else value

    def _runner(self, call: Call, arguments: Arguments) -> tuple[Call, Callable[[], Any]]:
        arguments.mask(call.masked)
        return call, lambda: self._function(*arguments.bound.args, **arguments.bound.kwargs)

    @contextmanager
    def _enter(self, args: Any, kwargs: Any) -> Iterator[tuple[Call, Callable[[], Any]]]:
        arguments = Arguments(self._signature, args, kwargs, self._ignore)
        with ExitStack() as stack:
            try:
                call = stack.enter_context(self._gate._call(self._tool, arguments.named))
            except MitrError as error:
                yield self._refusal(error)
            else:
                yield self._runner(call, arguments)

    @asynccontextmanager
    async def _enter_async(self, args: Any, kwargs: Any) -> AsyncIterator[tuple[Call, Callable[[], Any]]]:
        arguments = Arguments(self._signature, args, kwargs, self._ignore)
        async with AsyncExitStack() as stack:
            try:
                call = await stack.enter_async_context(self._gate._call_async(self._tool, arguments.named))
            except MitrError as error:
                yield self._refusal(error)
            else:
                yield self._runner(call, arguments)

    def wrapper(self) -> Callable[..., Any]:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._enter(args, kwargs) as (call, run):
                call.result = run()
                if inspect.isawaitable(call.result):
                    # It has not run yet, so there is no outcome to report.
                    call.ok = None
                return call.result

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            async with self._enter_async(args, kwargs) as (call, run):
                result = run()
                call.result = await result if inspect.isawaitable(result) else result
                return call.result

        def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
            with self._enter(args, kwargs) as (call, run):
                call.result = []
                for item in run():
                    call.result.append(item)
                    yield item

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            async with self._enter_async(args, kwargs) as (call, run):
                call.result = []
                async for item in run():
                    call.result.append(item)
                    yield item

        if inspect.isasyncgenfunction(self._function):
            return async_generator
        if inspect.isgeneratorfunction(self._function):
            return generator
        return coroutine if inspect.iscoroutinefunction(self._function) else plain
