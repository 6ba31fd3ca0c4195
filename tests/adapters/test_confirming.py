"""Each adapter asks its own user about a call that lacks only `confirmed()`."""

import asyncio
import json
import re
from pathlib import Path

import mitr
import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from mcp import Client
from mcp_types import ElicitResult
from mitr.langchain import GateMiddleware

from . import frameworks
from .conftest import Gate
from .hooks import Hook
from .test_mcp_clients import http_shop, shop, text_of  # noqa: F401
from .wire import call, result, said

LARGE, WHY = {"amount": 400, "account": "A"}, "Above 100 a person must agree."


@pytest.fixture(scope="module")
def gate(make_module_cluster):
    return Gate(make_module_cluster(Path(__file__).with_name("confirming.yaml"), nodes=1))


@pytest.fixture
def agent(gate):
    return gate.agent(may_confirm=True)


def receipts(agent):
    return [(it["verdict"], it.get("confirmation")) for it in agent.records() if it["kind"] == "decision"]


def test_a_hook_has_the_host_ask_and_its_receipt_says_so(gate, agent):
    hook = Hook(gate.binary, "claude-code", agent.env, permission_mode="acceptEdits")
    assert hook.before("pay", {"amount": 5}) is None
    assert "bounded" in hook.refusal("pay", {"amount": 4000})
    answer = hook.before("pay", LARGE)["hookSpecificOutput"]
    assert (answer["permissionDecision"], answer["permissionDecisionReason"]) == ("ask", WHY)
    assert receipts(agent) == [("allow", None), ("deny", None), ("deny", "needed"), ("allow", "asked")]
    answer = hook.before("notify", {"text": "b@example.com"})["hookSpecificOutput"]
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("ask", {"text": "[email]"})


def test_where_nobody_can_be_asked_the_call_is_held(gate, agent):
    modes = [("claude-code", mode) for mode in ["bypassPermissions", "dontAsk", "auto", "new", None]]
    for host, mode in [*modes, ("codex", "default"), ("gemini", "default")]:
        assert "Held as" in Hook(gate.binary, host, agent.env, permission_mode=mode).refusal("pay", LARGE)
    without_the_right = Hook(gate.binary, "claude-code", gate.agent().env, permission_mode="default")
    assert "Held as" in without_the_right.refusal("pay", LARGE)
    assert (
        Hook(gate.binary, "claude-code", agent.env, "--shadow", permission_mode="default").before("pay", LARGE) is None
    )


def test_a_rejected_call_hears_the_reason_and_is_put_to_nobody_else(gate, agent):
    hold = re.search(r"Held as (\S+):", Hook(gate.binary, "claude-code", agent.env).refusal("pay", LARGE))[1]
    gate.admin(f"holds/{hold}/reject", reason="Pay in May.")
    for mode in ["default", "dontAsk"]:
        refusal = Hook(gate.binary, "claude-code", agent.env, permission_mode=mode).refusal("pay", LARGE)
        assert refusal.startswith("Refused")
        assert "Pay in May." in refusal


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_an_mcp_client_is_asked_by_elicitation(agent, mode, shop):  # noqa: F811
    (server, effects), asked = shop, []

    async def user(_, params):
        asked.append(params.message)
        return (
            reply
            if "run" in params.requested_schema["properties"]
            else ElicitResult(action="accept", content={"yes": True})
        )

    async with Client(server, mode=mode, elicitation_callback=user) as client:
        await client.list_tools()
        for reply in [ElicitResult(action="decline"), ElicitResult(action="accept", content={})]:  # noqa: B007
            assert "declined" in text_of(await client.call_tool("pay", LARGE))
        reply = ElicitResult(action="cancel")
        assert "Held as" in text_of(await client.call_tool("pay", LARGE))
        assert effects() == []
        reply = ElicitResult(action="accept", content={"run": True})
        assert (await client.call_tool("pay", LARGE)).structured_content == {"paid": 400}
        assert asked == [f'{WHY}\n\npay {{"account":"A","amount":400}}'] * 4
        assert receipts(agent)[-2:] == [("deny", "needed"), ("allow", "approved")]
        # This tool has a question of its own.
        assert text_of(await client.call_tool("confirm")) == "confirmed"
    async with Client(server, mode=mode) as client:
        assert "Held as" in text_of(await client.call_tool("pay", LARGE))
    assert [name for name, _ in effects()].count("pay") == 1


def test_an_answer_counts_once_and_only_for_the_call_that_was_shown(wire):
    link, prefix = wire("stdio"), "io.modelcontextprotocol/"
    meta = {f"{prefix}protocolVersion": "2026-07-28", f"{prefix}clientCapabilities": {"elicitation": {"form": {}}}}

    def answering(asked, args):
        responses = {"mitr": {"action": "accept", "content": {"run": True}}}
        return call(1, "pay", args, _meta=meta, requestState=asked["result"]["requestState"], inputResponses=responses)

    hidden = {"amount": 900, "note": "a\u00a0b"}
    asked = link.stopped(answering(link.stopped(call(1, "pay", LARGE, _meta=meta)), hidden))
    assert r"a\u{a0}b" in asked["result"]["inputRequests"]["mitr"]["params"]["message"]
    link.send(answering(asked, hidden))
    assert json.loads(link.server_gets()) == call(1, "pay", hidden, _meta=meta)
    link.reply(result(1, content=[]))
    link.answer()
    assert link.stopped(answering(asked, hidden))["result"]["resultType"] == "input_required"


def test_a_call_that_waits_for_the_user_holds_no_other_up(wire):
    link = wire("stdio")
    greeting = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"capabilities": {"elicitation": {}}}}
    link.passes(greeting, result(0))
    link.send(call(1, "pay", LARGE))
    question = link.answer()
    link.passes(call(2, "get_order"), result(2, content=[]))
    assert "declined" in said(link.stopped(result(question["id"], action="decline")))


@pytest.mark.parametrize("is_async", [False, True])
def test_python_asks_its_callback(agent, is_async):
    replies, asked = [False, "yes", False, False, None, True], []

    def confirm(question):
        asked.append((question.tool, question.text, question.args.pop("amount")))
        return asyncio.sleep(0, replies.pop(0)) if is_async else replies.pop(0)

    guard = mitr.Gate(**agent.settings, confirm=confirm).guard(name="pay", on_refusal=type)

    async def pay(amount):
        return amount

    run = (lambda amount: asyncio.run(guard(pay)(amount))) if is_async else guard(lambda amount: amount)
    assert [run(400) for _ in range(6)] == [mitr.Declined] * 4 + [mitr.Refused, 400]
    assert asked == [("pay", WHY, 400)] * 6
    assert receipts(agent)[-3:] == [("hold", None), ("deny", "needed"), ("allow", "approved")]


@pytest.mark.parametrize("is_async", [False, True])
def test_langgraph_is_interrupted_and_only_that_calls_approval_runs_it(agent, is_async):
    (tools, effects), large = frameworks.shop(), {"amount": 400}
    model = frameworks.chat_model(frameworks.in_turn(("pay", large), ("pay", {"amount": 500}), ("pay", large)))
    middleware = [GateMiddleware(mitr.Gate(**agent.settings), interrupt=True)]
    graph = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())

    def run(given):
        config = {"configurable": {"thread_id": "t"}}
        return asyncio.run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)

    asked = run({"messages": ["go"]})["__interrupt__"][0].value
    assert (asked["tool"], asked["args"], asked["text"], effects) == ("pay", large, WHY, [])
    for answer in [asked["approve"], asked["approve"], True]:
        state = run(Command(resume=answer))
    assert effects == [400]
    assert sum("declined" in message.text for message in state["messages"]) == 2
    assert receipts(agent).count(("allow", "approved")) == 1


def test_a_tools_own_interrupt_after_the_approval_gets_its_own_answer(agent):
    def pay(amount: int) -> str:
        """Pays."""
        return interrupt("From which account?")

    model, config = frameworks.chat_model(frameworks.in_turn(("pay", {"amount": 400}))), {"thread_id": "t"}
    middleware = [GateMiddleware(mitr.Gate(**agent.settings), interrupt=True)]
    graph = create_agent(model, [pay], middleware=middleware, checkpointer=InMemorySaver())
    asked = graph.invoke({"messages": ["go"]}, config)["__interrupt__"][0].value
    graph.invoke(Command(resume=asked["approve"]), config)
    assert frameworks.tool_texts(graph.invoke(Command(resume="savings"), config)["messages"]) == ["savings"]
    assert receipts(agent).count(("allow", "approved")) == 1
