"""Which `gate.session` block a call belongs to."""

import itertools
import mmap
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from .errors import GateError


@dataclass(frozen=True)
class Scope:
    """What a block gives its calls. Without a `block`, it is what the gate itself gives."""

    name: str | None
    context: dict[str, Any]
    # What the user wrote. With None, a framework's adapter reads it from the run's messages.
    request: str | None = None
    # The process that opened the block, and the block's number there.
    block: tuple[int, int] | None = None
    # The call may have been made for a block whose scope did not reach it.
    is_in_doubt: bool = False

    def check(self) -> None:
        if self.is_in_doubt:
            raise GateError(
                400,
                "no_session",
                "a gate.session block is open in another thread, task or process, and this call cannot tell whether "
                "it belongs to it; open a block around the call, or run it with contextvars.copy_context().run",
            )


class _OpenBlocks:
    """Those of one process."""

    def __init__(self) -> None:
        self._lock, self._numbers = threading.Lock(), itertools.count(1)
        self._open: list[int] = []
        # Forked children see this memory change.
        self._newest = memoryview(mmap.mmap(-1, 8)).cast("Q")

    @property
    def newest(self) -> int:
        """0 if none is open."""
        return self._newest[0]

    def open(self) -> int:
        with self._lock:
            self._newest[0] = number = next(self._numbers)
            self._open.append(number)
            return number

    def close(self, number: int) -> None:
        with self._lock:
            self._open.remove(number)
            self._newest[0] = self._open[-1] if self._open else 0


class Sessions:
    def __init__(self, name: str | None, context: Mapping[str, Any] | None, request: str | None) -> None:
        outermost = Scope(name, dict(context or {}), request)
        self._scope = ContextVar("mitr", default=outermost)
        # This process's, and those of the processes that it was forked from.
        self._by_process = {os.getpid(): _OpenBlocks()}

    @contextmanager
    def block(self, name: str, context: Mapping[str, Any] | None, request: str | None) -> Iterator[None]:
        outer, process = self._scope.get(), os.getpid()
        context = {**outer.context, **(context or {})}
        # Another session may be another user's.
        request = outer.request if request is None and name == outer.name else request
        blocks = self._by_process.get(process) or self._by_process.setdefault(process, _OpenBlocks())
        number = blocks.open()
        try:
            with self.within([Scope(name, context, request, (process, number))]):
                yield
        finally:
            if os.getpid() == process:
                blocks.close(number)

    @contextmanager
    def within(self, kept: list[Scope]) -> Iterator[None]:
        """Makes `kept[0]` current. It becomes the scope in which the code was left, for a generator's next step."""
        reset = self._scope.set(kept[0])
        try:
            yield
        finally:
            kept[0] = self._scope.get()
            self._scope.reset(reset)

    def current(self) -> Scope:
        scope = self._scope.get()
        if scope.block is None:
            is_in_doubt = any(blocks.newest for blocks in list(self._by_process.values()))
        else:
            # A pool's worker keeps the block in which it was forked, whichever block hands it work.
            process, number = scope.block
            is_in_doubt = process != os.getpid() and self._by_process[process].newest not in (0, number)
        return replace(scope, is_in_doubt=True) if is_in_doubt else scope

    def for_late_start(self, made_in: Scope) -> Scope:
        """A coroutine or generator that was made outside all blocks belongs to the one that it starts in."""
        now = self.current()
        return now if made_in.block is None and now.block is not None else made_in
