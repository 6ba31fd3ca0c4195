"""LangGraph runs a tool again from its start after an `interrupt()` in it."""

import asyncio

import mitr
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from mitr.langchain import GateMiddleware

from .frameworks import chat_model, in_turn, tool_texts

START = {"messages": ["go"]}


@pytest.fixture(params=["sync", "async"])
def run(request, agent):
    """Each run has a new gate and a new graph, as in another process."""
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "t"}}

    def run(tool, given, *earlier):
        middleware = [*earlier, GateMiddleware(mitr.Gate(**agent.settings))]
        model = chat_model(in_turn(("pay", {"amount": 90})))
        graph = create_agent(model, [tool], middleware=middleware, checkpointer=saver)
        state = asyncio.run(graph.ainvoke(given, config)) if request.param == "async" else graph.invoke(given, config)
        return tool_texts(state["messages"])

    return run


def pay(amount: int) -> str:
    """Pays."""
    return f"{interrupt('Sure?')} {interrupt('Really?')}"


def kinds(agent):
    return [record["kind"] for record in agent.records() if record["kind"] in ("decision", "recheck", "outcome")]


def test_a_tool_that_is_interrupted_spends_once(run, agent):
    assert [run(pay, given) for given in [START, Command(resume="a"), Command(resume="b")]] == [[], [], ["a b"]]
    assert kinds(agent) == ["decision", "recheck", "recheck", "outcome"]


def test_a_call_that_was_frozen_meanwhile_does_not_go_on(run, agent, gate):
    run(pay, START)
    gate.freeze(agent)
    assert "frozen" in run(pay, Command(resume="a"))[0]


def test_a_retry_after_a_time_out_spends_again(run, agent):
    def pay(amount: int) -> str:
        """Pays."""
        if not tries:
            tries.append(interrupt("Sure?"))
            raise TimeoutError
        return "paid"

    tries, retry = [], ToolRetryMiddleware(initial_delay=0, retry_on=(TimeoutError,))
    run(pay, START)
    assert run(pay, Command(resume="a"), retry) == ["paid"]
    assert kinds(agent) == ["decision", "recheck", "decision", "outcome"]
