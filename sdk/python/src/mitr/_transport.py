"""Carries plans out."""

import asyncio
import os
import threading
import time
from typing import Any, TypeVar

import httpx

from ._requests import Plan, Send

T = TypeVar("T")


class Transport:
    def __init__(self, http_options: dict[str, Any]) -> None:
        self._options = http_options
        self._by_process: dict[int, httpx.Client] = {}
        self._thread = threading.local()

    def run(self, plan: Plan[T]) -> T:
        answer: httpx.Response | httpx.RequestError | None = None
        while True:
            try:
                step = plan.send(answer)
            except StopIteration as done:
                result: T = done.value
                return result
            if not isinstance(step, Send):
                time.sleep(step)
                continue
            try:
                answer = self._http().request(
                    step.method, step.url, headers=step.headers, content=step.body, timeout=step.timeout_s
                )
            except httpx.RequestError as error:
                answer = error

    async def run_async(self, plan: Plan[T]) -> T:
        answer: httpx.Response | httpx.RequestError | None = None
        while True:
            try:
                step = plan.send(answer)
            except StopIteration as done:
                result: T = done.value
                return result
            if not isinstance(step, Send):
                await asyncio.sleep(step)
                continue
            try:
                http = self._async_http()
                answer = await http.request(
                    step.method, step.url, headers=step.headers, content=step.body, timeout=step.timeout_s
                )
            except httpx.RequestError as error:
                answer = error

    def _http(self) -> httpx.Client:
        """A forked child inherits its parent's sockets, on which each would read the other's answers."""
        process = os.getpid()
        if process not in self._by_process:
            self._by_process.setdefault(process, httpx.Client(**self._options))
        return self._by_process[process]

    def _async_http(self) -> httpx.AsyncClient:
        """A connection belongs to the event loop that opened it, and each `asyncio.run` makes a new loop."""
        owner = (os.getpid(), asyncio.get_running_loop())
        if getattr(self._thread, "owner", None) != owner:
            self._thread.owner, self._thread.http = owner, httpx.AsyncClient(**self._options)
        http: httpx.AsyncClient = self._thread.http
        return http

    def close(self) -> None:
        self._http().close()

    async def close_async(self) -> None:
        self.close()
        await self._async_http().aclose()
