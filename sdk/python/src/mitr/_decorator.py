"""What `Gate.guard` makes of a function."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from . import _words
from ._calls import Call, ReadArgs
from ._sessions import Scope
from ._signature import Arguments, Parameters
from .errors import MitrError

if TYPE_CHECKING:
    from .gate import Gate

_Entered = tuple[Call, Callable[[], Any]]
_END = object()


class Guarded:
    """Makes a wrapper of the function's own sort, since frameworks look at that to decide how to call it."""

    def __init__(
        self,
        gate: "Gate",
        function: Callable[..., Any],
        tool: str,
        ignore: Collection[str],
        on_refusal: Callable[[MitrError], Any] | None,
        on_notice: Callable[[Any, str], Any] | None,
    ) -> None:
        self._gate, self._function, self._tool = gate, function, tool
        self._parameters, self._on_refusal = Parameters(function, ignore), on_refusal
        self._on_notice = on_notice

    def _told(self, call: Call) -> Any:
        return self._on_notice(call.result, call.notice) if self._on_notice and call.notice else call.result

    def _last_items(self, call: Call) -> list[Any]:
        """A generator has no one result to which the notice could be added."""
        return [self._on_notice(None, call.notice)] if self._on_notice and call.notice else []

    def _refusal(self, error: MitrError) -> _Entered:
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

    def _reader(self, arguments: Arguments) -> ReadArgs:
        return (lambda: arguments.named) if self._gate._calls.shadow else arguments.make_private

    @contextmanager
    def _running(self, call: Call, arguments: Arguments) -> Iterator[_Entered]:
        arguments.mask(call.masked)
        try:
            yield call, lambda: self._function(*arguments.bound.args, **arguments.bound.kwargs)
        finally:
            arguments.copies.write_back()

    @contextmanager
    def _enter(self, scope: Scope, args: Any, kwargs: Any) -> Iterator[_Entered]:
        arguments = Arguments(self._parameters, args, kwargs)
        with ExitStack() as stack:
            try:
                call = stack.enter_context(self._gate._call(self._tool, self._reader(arguments), scope=scope))
            except MitrError as error:
                yield self._refusal(error)
            else:
                yield stack.enter_context(self._running(call, arguments))

    @asynccontextmanager
    async def _enter_async(self, scope: Scope, args: Any, kwargs: Any) -> AsyncIterator[_Entered]:
        arguments = Arguments(self._parameters, args, kwargs)
        async with AsyncExitStack() as stack:
            try:
                asking = self._gate._call_async(self._tool, self._reader(arguments), scope=scope)
                call = await stack.enter_async_context(asking)
            except MitrError as error:
                yield self._refusal(error)
            else:
                yield stack.enter_context(self._running(call, arguments))

    def wrapper(self) -> Callable[..., Any]:
        sessions = self._gate._sessions

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._enter(sessions.current(), args, kwargs) as (call, run), _words.running(call.request):
                call.result = run()
            return self._told(call)

        async def coroutine(made_in: Scope, /, *args: Any, **kwargs: Any) -> Any:
            scope = sessions.for_late_start(made_in)
            async with self._enter_async(scope, args, kwargs) as (call, run):
                with sessions.within([scope]), _words.running(call.request):
                    result = run()
                    call.result = await result if inspect.isawaitable(result) else result
            return self._told(call)

        def generator(made_in: Scope, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
            kept = [sessions.for_late_start(made_in)]
            with self._enter(kept[0], args, kwargs) as (call, run):
                call.result, items = [], run()
                while True:
                    with sessions.within(kept), _words.running(call.request):
                        item = next(items, _END)
                    if item is _END:
                        break
                    yield call.hand_over(item)
                call.is_whole = True
            yield from self._last_items(call)

        async def async_generator(made_in: Scope, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            kept = [sessions.for_late_start(made_in)]
            async with self._enter_async(kept[0], args, kwargs) as (call, run):
                call.result, items = [], run()
                while True:
                    with sessions.within(kept), _words.running(call.request):
                        item = await anext(items, _END)
                    if item is _END:
                        break
                    yield call.hand_over(item)
                call.is_whole = True
            for item in self._last_items(call):
                yield item

        late: Callable[..., Any]
        if inspect.isasyncgenfunction(self._function):
            late = async_generator
        elif inspect.isgeneratorfunction(self._function):
            late = generator
        elif inspect.iscoroutinefunction(self._function):
            late = coroutine
        else:
            return functools.wraps(self._function)(plain)
        return _KeepingScope(functools.wraps(self._function)(late), sessions.current)


class _KeepingScope:
    """A coroutine function or generator function that is given the scope in which it was called.

    A real one runs no code until it is first awaited or read, which may be in another block. This passes for a
    real one with `inspect`.
    """

    __slots__ = ("__dict__", "__weakref__", "_current", "_function")

    def __init__(self, function: Callable[..., Any], current: Callable[[], Scope]) -> None:
        self._function, self._current = function, current
        functools.update_wrapper(self, function)
        self.__wrapped__ = vars(function)["__wrapped__"]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(self._current(), *args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FunctionType

    def __reduce__(self) -> str:
        return self._function.__qualname__
