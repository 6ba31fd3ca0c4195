"""Runs each real framework with a scripted model: a function from the tools' results so far to the next call."""

import asyncio
import functools

import agents
from agents.testing import ModelStep, assistant_message, function_call
from agents.testing import ScriptedModel as ScriptedAgentsModel
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from mitr.langchain import GateMiddleware
from mitr.openai_agents import guard_tools

TURNS_MAX = 10

agents.set_tracing_disabled(True)


def openai_agents(gate, functions, script):
    def outputs(items):
        return [str(item["output"]) for item in items if item.get("type") == "function_call_output"]

    def as_tool(function):
        return function if isinstance(function, agents.FunctionTool) else agents.function_tool(function)

    def respond(asked):
        results = outputs(asked.input)
        call = script(results)
        return [function_call(*call, call_id=f"c{len(results)}") if call else assistant_message("done")]

    model = ScriptedAgentsModel([ModelStep.respond(respond)] * TURNS_MAX)
    agent = agents.Agent(name="clerk", model=model, tools=guard_tools(gate, map(as_tool, functions)))
    return outputs(asyncio.run(agents.Runner.run(agent, "go")).to_input_list())


def tool_texts(messages):
    return [message.text for message in messages if isinstance(message, ToolMessage)]


def chat_model(script):
    class ScriptedChatModel(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, *_, **__):
            call = script(tool_texts(messages))
            calls = [{"name": call[0], "args": call[1], "id": f"c{len(messages)}"}] if call else []
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    return ScriptedChatModel()


def langchain(gate, functions, script, is_async=False, later=()):
    agent = create_agent(chat_model(script), functions, middleware=[GateMiddleware(gate), *later])
    ask = {"messages": ["go"]}
    return tool_texts((asyncio.run(agent.ainvoke(ask)) if is_async else agent.invoke(ask))["messages"])


FRAMEWORKS = {
    "openai-agents": openai_agents,
    "langchain": langchain,
    "langchain-async": functools.partial(langchain, is_async=True),
}


def in_turn(*calls):
    return lambda results: calls[len(results)] if len(results) < len(calls) else None


def shop():
    """The tools, and the list of their effects."""
    effects = []

    def pay(amount: int) -> str:
        """Pays."""
        effects.append(amount)
        return "paid"

    def get_order(id: str) -> dict[str, str]:
        """Reads an order."""
        return {"status": "pending"}

    def cancel_order(id: str) -> str:
        """Cancels an order."""
        effects.append(id)
        return "cancelled"

    def notify(to: str, text: str) -> str:
        """Sends a notice."""
        effects.append(text)
        return "sent"

    return [pay, get_order, cancel_order, notify], effects
