"""Guards the tools of a LangChain agent."""

import functools
import hashlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from . import _json, _words
from ._calls import Call, Conversation, Paused, ReadArgs
from ._langgraph import Pauses, users_words
from ._validated import Validated, as_judged
from .answers import Question
from .errors import GateError, MitrError
from .gate import Gate

_Answer = ToolMessage | Command[Any]

# It knows which arguments LangGraph fills in from the graph's state.
_INJECTOR = ToolNode([])


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Asks the gate before each tool. A refusal reaches the model as the tool's result.

    List it last, so that it judges what other middleware has made of a call, and each of their retries.
    Unless a session is named on `gate`, it is the run's `thread_id`. With `interrupt`, a call that lacks only
    `confirmed()` interrupts the run. Resuming it with the value under the interrupt's `approve` confirms the call.
    """

    def __init__(self, gate: Gate, *, interrupt: bool = False) -> None:
        super().__init__()
        self._gate, self._interrupts = gate, interrupt

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Answer]) -> _Answer:
        run, pauses = _Run(request), Pauses(request)
        confirm, paused = run.ask if self._interrupts else None, pauses.take()
        with ExitStack() as stack:
            try:
                call = stack.enter_context(self._gate._call(*run.describe(paused), confirm=confirm))
            except MitrError as error:
                return run.refusal(error)
            try:
                with self._running(call, paused):
                    answer = run.noted(call, handler(run.pinned(call, self._gate._calls.shadow)))
            except GraphInterrupt:
                pauses.keep(call)
                raise
        return run.told(call.notice, answer)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Answer]]
    ) -> _Answer:
        run, pauses = _Run(request), Pauses(request)
        confirm, paused = run.ask if self._interrupts else None, await pauses.take_async()
        async with AsyncExitStack() as stack:
            try:
                call = await stack.enter_async_context(self._gate._call_async(*run.describe(paused), confirm=confirm))
            except MitrError as error:
                return run.refusal(error)
            try:
                with self._running(call, paused):
                    answer = run.noted(call, await handler(run.pinned(call, self._gate._calls.shadow)))
            except GraphInterrupt:
                await pauses.keep_async(call)
                raise
        return run.told(call.notice, answer)

    def _running(self, call: Call, paused: Paused | None) -> AbstractContextManager[None]:
        if self._interrupts and paused and paused.id == call.id and paused.confirmation == "approved":
            # Answers are matched by their order, so the tool's own interrupt would get the user's approval.
            interrupt(None)
        return _words.running(call.request)


class _Run:
    """One call of a tool."""

    def __init__(self, request: ToolCallRequest) -> None:
        self._request, self._validated = request, Validated(self._validate)
        # What the tool's function returned, if LangChain makes no JSON of it.
        self._returned: Any = None

    def describe(self, paused: Paused | None) -> tuple[str, ReadArgs, Conversation]:
        call, thread = self._request.tool_call, self._request.runtime.config.get("configurable", {}).get("thread_id")
        conversation = Conversation(thread, users_words(self._request), paused)
        return call["name"], lambda: self._validated.judged(call["args"]), conversation

    def ask(self, question: Question) -> bool:
        """LangGraph matches answers to interrupts only by their order, so an approval names its call."""
        call = {"id": self._request.tool_call["id"], "tool": question.tool, "args": question.args}
        approval = "mitr-" + hashlib.sha256(_json.dumps(call).encode()).hexdigest()[:32]
        return bool(interrupt({**call, "text": question.text, "approve": approval}) == approval)

    def refusal(self, error: MitrError) -> ToolMessage:
        call = self._request.tool_call
        return ToolMessage(content=str(error), tool_call_id=call["id"], name=call["name"], status="error")

    def _validate(self, sent: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        tool, call = self._request.tool, self._request.tool_call
        if tool is None:
            return None, sent
        given = self._injected(sent)
        values = tool._parse_input(dict(given), call["id"])
        if not isinstance(values, dict):
            return values, sent
        # Without a Pydantic model for a schema, it is Python that fills defaults in.
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        parameters, shown = inspect.signature(function).parameters.values(), _shown(tool)
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        hidden = values.keys() - tool._filter_injected_args(values).keys() - set(FILTERED_ARGS)
        hidden |= {name for name, value in given.items() if name not in sent or value is not sent[name]}
        passed = {name: value for name, value in defaults.items() if name in shown} | values
        seen = {name: value for name, value in passed.items() if name not in hidden}
        return values, as_judged(seen, tool.args_schema, sent, shown)

    def _injected(self, sent: dict[str, Any]) -> dict[str, Any]:
        request = self._request
        return _INJECTOR._inject_tool_args({**request.tool_call, "args": dict(sent)}, request.runtime, request.tool)[
            "args"
        ]

    def pinned(self, call: Call, is_shadow: bool) -> ToolCallRequest:
        """The request with a copy of its tool that runs the values that were judged, and validates no others."""
        request, tool = self._request, self._request.tool
        if call.masked is not None:
            request = request.override(tool_call={**request.tool_call, "args": call.masked})
        if tool is None:
            return request

        def parse(given: dict[str, Any], id: str | None) -> Any:
            expected = self._injected(request.tool_call["args"])
            if tool._filter_injected_args(given) != tool._filter_injected_args(expected):
                raise GateError(400, "malformed", "the arguments changed once judged; list GateMiddleware last")
            return self._validated.to_run(call.masked)

        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with _noting_errors(call):
                return self._keep(tool, tool._run(*args, **kwargs))

        @functools.wraps(tool._arun)
        async def run_async(*args: Any, **kwargs: Any) -> Any:
            with _noting_errors(call):
                return self._keep(tool, await tool._arun(*args, **kwargs))

        copy = tool.model_copy()
        vars(copy).update(_parse_input=tool._parse_input if is_shadow else parse, _run=run, _arun=run_async)
        return request.override(tool=copy)

    def _keep(self, tool: BaseTool, returned: Any) -> Any:
        """LangChain gives the model the `str` of what `json` cannot write, such as a Pydantic model or a `Decimal`."""
        has_artifact = tool.response_format == "content_and_artifact" and isinstance(returned, tuple)
        content = next(iter(returned), None) if has_artifact else returned
        if not any(isinstance(each, ToolOutputMixin) for each in _listed(content)):
            try:
                json.dumps(content)
            except (TypeError, ValueError, RecursionError):
                self._returned = content
        return returned

    def noted(self, call: Call, answer: _Answer) -> _Answer:
        for message in self._own_messages(answer):
            said = message.content if isinstance(message.content, str) else message.text or message.content
            if message.status == "error":
                call.fail(said)
            else:
                call.ok, call.result = True, said if self._returned is None else self._returned
        return answer

    def told(self, notice: str, answer: _Answer) -> _Answer:
        for message in self._own_messages(answer) if notice else ():
            if isinstance(message.content, str):
                message.content += f"\n\n{notice}"
            else:
                message.content = [*message.content, {"type": "text", "text": notice}]
        return answer

    def _own_messages(self, answer: _Answer) -> list[ToolMessage]:
        id = self._request.tool_call["id"]
        return [each for each in _messages(answer) if isinstance(each, ToolMessage) and each.tool_call_id == id]


@contextmanager
def _noting_errors(call: Call) -> Iterator[None]:
    """LangChain may turn an exception into a text that no longer shows a time-out."""
    try:
        yield
    except BaseException as error:
        call.fail(error)
        raise


def _shown(tool: BaseTool) -> set[str]:
    """The names of the arguments that the model is shown."""
    schema = tool.args_schema
    return set(schema.get("properties", {}) if isinstance(schema, dict) else tool.args)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _messages(answer: Any) -> Iterator[Any]:
    """A tool may give several answers, and a command carries the tool's message in its update of the state."""
    for each in _listed(answer):
        update = each.update if isinstance(each, Command) else None
        yield from _listed(update.get("messages", []) if isinstance(update, dict) else each)
