"""Guards the function tools of the OpenAI Agents SDK."""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    AgentSpanData,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolOutputText,
    get_current_span,
)
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.tool import (
    _FailureHandlingFunctionToolInvoker,
    _is_programmatic_tool_call,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from . import _json, _words
from ._calls import Call, Conversation
from ._validated import Validated, as_judged
from .errors import MitrError
from .gate import Gate

_Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]
_Prepared = tuple[PreparedFunctionArguments | None, dict[str, Any]]

# For the calls whose outputs cannot take a notice until the tool's own guardrails have seen them.
_notices: WeakKeyDictionary[ToolContext[Any], str] = WeakKeyDictionary()


def guard_tools(gate: Gate, tools: Iterable[Tool]) -> list[Tool]:
    """Copies of `tools` that ask the gate first. A refusal reaches the model as the tool's result.

    Unless a session is named on `gate`, it is the run's `group_id`.
    """
    return [_guard(gate, tool) for tool in tools]


class _Refusal(str):
    """Marks an output that the tool did not make."""


def _pass_refusal(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    """The SDK checks an output against the tool's output schema unless a guardrail rejected it."""
    if isinstance(data.output, _Refusal):
        return ToolGuardrailFunctionOutput.reject_content(str(data.output))
    return ToolGuardrailFunctionOutput.allow()


def _told(tool: FunctionTool, context: ToolContext[Any], output: Any, notice: str) -> Any:
    # A program that the model wrote would not expect it.
    if not notice or _is_programmatic_tool_call(context.tool_call):
        return output
    if tool.output_json_schema is None:
        if isinstance(output, str):
            return f"{output}\n\n{notice}"
        if ItemHelpers._convert_tool_output_as_structured(output) is not None:
            return [*(output if isinstance(output, list | tuple) else [output]), ToolOutputText(text=notice)]
    _notices[context] = notice
    return output


def _pass_notice(tool: FunctionTool, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    notice = _notices.pop(data.context, None)
    if notice is None or data.context.tool_call is None:
        return ToolGuardrailFunctionOutput.allow()
    shown = ItemHelpers.tool_call_output_item(
        data.context.tool_call,
        data.output,
        output_json_schema=tool.output_json_schema,
        output_type_adapter=tool._output_type_adapter,
    )
    return ToolGuardrailFunctionOutput.reject_content(f"{shown['output']}\n\n{notice}")


def _users_words(context: ToolContext[Any]) -> str:
    if not _is_outermost_run():
        return ""
    texts: list[str] = []
    for item in map(dict[str, Any], context.turn_input):
        content = item.get("content", []) if item.get("role") == "user" else []
        parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
        texts.extend(part["text"] for part in parts if part.get("type") == "input_text")
    return "\n".join(texts)


def _is_outermost_run() -> bool:
    """A model wrote the input of a run within a tool. Only the spans show one, and they do so with tracing off too."""
    span, agents = get_current_span(), 0
    while hasattr(span, "span_data"):
        agents += isinstance(getattr(span, "span_data", None), AgentSpanData)
        span = getattr(getattr(span, "_prev_span_token", None), "old_value", None)
    return agents == 1


def _guard(gate: Gate, tool: Tool) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"{tool.name} is no function tool, so the gate cannot stand before it")

    guarded = copy.copy(tool)
    guarded.tool_output_guardrails = [
        ToolOutputGuardrail(_pass_refusal, "mitr"),
        *(tool.tool_output_guardrails or []),
        ToolOutputGuardrail(functools.partial(_pass_notice, tool), "mitr_notice"),
    ]
    invoker = guarded.on_invoke_tool
    if isinstance(invoker, _FailureHandlingFunctionToolInvoker):
        # The SDK asks a person to approve coerced or default values only if it finds its own invoker here.
        inner = invoker._invoke_tool_impl
        invoker._invoke_tool_impl = functools.wraps(inner)(_asking(gate, tool, _preparer(tool, inner), lambda _: inner))
    else:
        guarded.on_invoke_tool = _asking(
            gate, tool, _as_sent, lambda call: _telling_failures(tool, call).on_invoke_tool
        )
    return guarded


# An input guardrail would not do: it cannot mask arguments, and may run twice for one call.
def _asking(
    gate: Gate, tool: FunctionTool, prepare: Callable[[dict[str, Any]], _Prepared], inner: Callable[[Call], _Invoke]
) -> _Invoke:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        group = context.run_config.group_id if context.run_config else None
        validated, conversation = Validated(prepare), Conversation(group, _users_words(context))
        async with AsyncExitStack() as stack:
            try:
                asking = gate._call_async(
                    tool.qualified_name, lambda: validated.judged(_parse(arguments)), conversation
                )
                call = await stack.enter_async_context(asking)
            except MitrError as error:
                return _Refusal(error)
            prepared = validated.to_run(call.masked)
            if call.masked is not None:
                context.tool_arguments = arguments = _json.dumps(call.masked)
            if prepared is not None:
                prepared.arguments, context._function_tool_arguments = arguments, prepared
            with _words.running(call.request):
                result = await inner(call)(context, arguments)
            if call.ok:
                call.result = result
        return _told(tool, context, result, call.notice if call.ok else "")

    return invoke


def _parse(text: str) -> dict[str, Any]:
    args = _json.loads(text or "{}")
    if not isinstance(args, dict):
        raise ValueError("the arguments are no JSON object")
    return args


def _as_sent(sent: dict[str, Any]) -> _Prepared:
    return None, sent


def _preparer(tool: FunctionTool, invoke: _Invoke) -> Callable[[dict[str, Any]], _Prepared]:
    """`function_tool` keeps its schema and its validation only in the closure of `invoke`."""
    if not hasattr(tool, "__wrapped__"):
        return _as_sent
    closure = inspect.getclosurevars(inspect.unwrap(invoke)).nonlocals
    schema, validate = closure["schema"], closure["_prepare_arguments"]
    parameters = list(schema.signature.parameters.values())[schema.takes_context :]
    signature = schema.signature.replace(parameters=parameters)

    def prepare(sent: dict[str, Any]) -> _Prepared:
        prepared = validate(_json.dumps(sent), tool.name)
        values = signature.bind(*prepared.args, **prepared.kwargs).arguments
        return prepared, as_judged(values, schema.params_pydantic_model, sent)

    return prepare


def _telling_failures(tool: FunctionTool, call: Call) -> FunctionTool:
    """The SDK turns a tool's exception into an ordinary output, from which the gate must learn nothing."""

    async def on_failure(context: RunContextWrapper[Any], error: Exception) -> str:
        call.fail(error)
        text = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
        if text is None:
            raise error
        return text

    return set_function_tool_failure_error_function(copy.copy(tool), on_failure)
