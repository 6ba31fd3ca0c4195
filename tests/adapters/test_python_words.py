"""Python and the frameworks pass on what the user wrote, and tell the model what was masked."""

import asyncio
import json

import agents
import mitr
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from mitr.langchain import GateMiddleware
from mitr.openai_agents import guard_tools
from pydantic import BaseModel

from .frameworks import FRAMEWORKS, chat_model, in_turn

NOTIFY = {"to": "a@example.com", "text": "ask b@example.com"}


def post() -> str:
    """Posts."""
    return "posted"


@pytest.fixture
def relayed(agent, relay):
    return mitr.Gate(relay.url, agent.token)


def words(relay):
    return [(call["tool"], call.get("request")) for call in relay.sent("decide")]


def test_words_belong_to_their_session_and_are_recorded(agent, relay, tmp_path):
    gate = mitr.Gate(relay.url, agent.token, request="own", record=tmp_path / "traces")
    guarded = gate.guard(post)
    guarded()
    with gate.session("a", request="joann@example.com " * 4000 + "\ud83d"):
        with gate.session("a"):
            guarded()
        with gate.session("b"):
            guarded()
    expected = ["own", "joann@example.com " * 3640 + "\ufffd", None]
    assert words(relay) == [("post", each) for each in expected]
    traces = map(json.loads, (tmp_path / "traces").read_text().splitlines())
    assert [trace["calls"][0].get("request") for trace in traces] == expected
    with gate.session("c", request=["a"]), pytest.raises(mitr.GateError, match="`request` must be a text"):
        guarded()


def test_a_node_that_does_not_know_the_field_is_asked_without_it(agent, relay):
    """The real node refuses a field by another name in the same words as release 0.1 refuses this one."""
    relay.rewrite = lambda body: body.replace(b'"request":', b'"unheard":')
    relay.after = lambda body: body.replace(b"unheard", b"request")
    assert mitr.Client(relay.url, agent.token).decide("post", session="s", request="go")
    assert words(relay) == [("post", "go"), ("post", None)]


def langchain_agent(gate, tool):
    model = chat_model(lambda results: None if results and results[-1] != "old" else (tool.__name__, {}))
    return create_agent(model, [tool], middleware=[GateMiddleware(gate)] if gate else [])


def test_langchain_sends_only_the_users_own_messages(relayed, relay):
    messages = [
        SystemMessage("system"),
        HumanMessage("summary", additional_kwargs={"lc_source": "summarization"}),
        HumanMessage(
            [{"type": "text", "text": "first"}, {"type": "text-plain", "text": "file", "mime_type": "text/plain"}]
        ),
        AIMessage("", tool_calls=[{"name": "post", "args": {}, "id": "old"}]),
        ToolMessage("old", tool_call_id="old", name="post"),
        HumanMessage("from a tool"),
        AIMessage("answer"),
        HumanMessage("from an agent", name="researcher"),
        HumanMessage("second"),
    ]
    langchain_agent(relayed, post).invoke({"messages": messages})
    with relayed.session("s", request="given"):
        langchain_agent(relayed, post).invoke({"messages": messages})
    assert words(relay) == [("post", "first\nsecond"), ("post", "given")]


@pytest.mark.parametrize("is_guarded", [True, False])
def test_a_langchain_sub_agents_prompt_is_not_the_users(relayed, relay, is_guarded):
    def sub_agent() -> str:
        """Delegates."""
        config = {"configurable": {"thread_id": "own"}} if is_guarded else None
        return langchain_agent(relayed, post).invoke({"messages": ["from the model"]}, config)["messages"][-1].text

    langchain_agent(relayed if is_guarded else None, sub_agent).invoke({"messages": ["go"]})
    assert words(relay) == ([("sub_agent", "go"), ("post", "go")] if is_guarded else [("post", None)])


def sdk_agent(tools, name, **args):
    steps = [[function_call(name, args, call_id=f"c-{name}")], [assistant_message("done")]]
    return agents.Agent(
        name=name, model=ScriptedModel([ModelStep.respond(lambda _, it=it: it) for it in steps]), tools=tools
    )


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("is_guarded", [True, False])
@pytest.mark.parametrize("is_by_hand", [False, True])
def test_the_agents_sdk_sends_the_users_messages_and_no_sub_agents_prompt(
    relayed, relay, is_guarded, is_by_hand, is_streamed
):
    async def run(agent, given):
        if not is_streamed:
            return await agents.Runner.run(agent, given)
        return [event async for event in agents.Runner.run_streamed(agent, given).stream_events()]

    async def sub_agent(input: str) -> str:
        await run(inner, input)
        return "done"

    inner = sdk_agent(guard_tools(relayed, [agents.function_tool(post)]), "post")
    tools = [agents.function_tool(sub_agent) if is_by_hand else inner.as_tool("sub_agent", "Delegates.")]
    given = [
        {"role": "user", "content": "first"},
        {"role": "assistant", "content": "answer"},
        {"role": "developer", "content": "rules"},
        {"role": "user", "content": [{"type": "input_text", "text": "second"}]},
    ]
    outer = sdk_agent(guard_tools(relayed, tools) if is_guarded else tools, "sub_agent", input="from the model")
    asyncio.run(run(outer, given))
    both = "first\nsecond"
    assert words(relay) == ([("sub_agent", both), ("post", both)] if is_guarded else [("post", None)])


class Sent(BaseModel):
    state: str


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    "returned", ["sent", {"state": "sent"}, Sent(state="sent"), [{"type": "text", "text": "sent"}]]
)
def test_the_model_is_told_what_was_masked(relayed, relay, framework, returned):
    def notify(to: str, text: str):
        """Sends a notice."""
        return returned

    calls = in_turn(("notify", NOTIFY), ("notify", NOTIFY | {"text": "hello"}))
    masked, plain = FRAMEWORKS[framework](relayed, [notify], calls)
    assert ("sent" in masked, "email" in masked, "email" in plain) == (True, True, False)
    first, second = relay.sent("report")
    assert first["result"] == second["result"]


def test_a_functions_caller_gets_the_notice_if_it_asks(agent):
    def notify(to, text):
        return text

    def pages(to, text):
        yield text

    gate, shadow = mitr.Gate(**agent.settings), mitr.Gate(**agent.settings, shadow=True)
    asking = {"name": "notify", "on_notice": lambda result, notice: (result, "email" in notice)}
    assert gate.guard(notify)(**NOTIFY) == "ask [email]"
    assert gate.guard(**asking)(notify)(**NOTIFY) == ("ask [email]", True)
    assert list(gate.guard(**asking)(pages)(**NOTIFY)) == ["ask [email]", (None, True)]
    assert shadow.guard(**asking)(notify)(**NOTIFY) == NOTIFY["text"]
