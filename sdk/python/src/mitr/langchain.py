"""Guards the tools of a LangChain agent."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from ._calls import Call
from .errors import MitrError
from .gate import Gate

_Answer = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Asks the gate before each tool. A refusal reaches the model as the tool's result.

    List it last, so that it judges what other middleware has made of a call, and each of their retries.
    Unless a session is named on `gate`, it is the run's `thread_id`.
    """

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate = gate

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Answer]) -> _Answer:
        with ExitStack() as stack:
            try:
                call = stack.enter_context(self._gate._call(*_describe(request)))
            except MitrError as error:
                return _refusal(request, error)
            return _noted(call, handler(_masked(request, call)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Answer]]
    ) -> _Answer:
        async with AsyncExitStack() as stack:
            try:
                call = await stack.enter_async_context(self._gate._call_async(*_describe(request)))
            except MitrError as error:
                return _refusal(request, error)
            return _noted(call, await handler(_masked(request, call)))


def _describe(request: ToolCallRequest) -> tuple[str, dict[str, Any], object]:
    thread = request.runtime.config.get("configurable", {}).get("thread_id")
    return request.tool_call["name"], request.tool_call["args"], thread


def _refusal(request: ToolCallRequest, error: MitrError) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(content=str(error), tool_call_id=call["id"], name=call["name"], status="error")


def _masked(request: ToolCallRequest, call: Call) -> ToolCallRequest:
    return request if call.masked is None else request.override(tool_call={**request.tool_call, "args": call.masked})


def _noted(call: Call, answer: _Answer) -> _Answer:
    # A command carries the tool's message in its update of the state.
    update = answer.update if isinstance(answer, Command) else None
    messages = update.get("messages", []) if isinstance(update, dict) else [answer]
    for message in messages:
        if isinstance(message, ToolMessage):
            call.ok = message.status != "error"
            call.result = message.content if isinstance(message.content, str) else message.text or message.content
    return answer
