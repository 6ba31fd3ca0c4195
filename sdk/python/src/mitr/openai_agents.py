"""Guards the function tools of the OpenAI Agents SDK."""

import copy
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any

from agents import (
    FunctionTool,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from . import _json
from ._calls import Call
from .errors import MitrError
from .gate import Gate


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


def _guard(gate: Gate, tool: Tool) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"{tool.name} is no function tool, so the gate cannot stand before it")

    # An input guardrail would not do: it cannot mask arguments, and may run twice for one call.
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        group = context.run_config.group_id if context.run_config else None
        async with AsyncExitStack() as stack:
            try:
                call = await stack.enter_async_context(gate._call_async(tool.qualified_name, arguments, group))
            except MitrError as error:
                return _Refusal(error)
            if call.masked is not None:
                context.tool_arguments = arguments = _json.dumps(call.masked)
            call.result = await _telling_failures(tool, call).on_invoke_tool(context, arguments)
            return call.result

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    guarded.tool_output_guardrails = [ToolOutputGuardrail(_pass_refusal, "mitr"), *(tool.tool_output_guardrails or [])]
    return guarded


def _telling_failures(tool: FunctionTool, call: Call) -> FunctionTool:
    """The SDK turns a tool's exception into an ordinary output, from which the gate must learn nothing."""

    async def on_failure(context: RunContextWrapper[Any], error: Exception) -> str:
        call.fail(error)
        text = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
        if text is None:
            raise error
        return text

    return set_function_tool_failure_error_function(copy.copy(tool), on_failure)
