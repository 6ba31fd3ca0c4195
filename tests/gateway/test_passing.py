"""What passes through the gateway, between each sort of client and each sort of server."""

import json
import re

import anyio
import pytest
from adapters.wire import DEADLINE_S
from harness import wait_for
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, PromptReference, ResourceTemplateReference

from .office import STATELESS, text_of

pytestmark = pytest.mark.anyio
modes = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
eras = pytest.mark.parametrize("stateless", [False, True])


@pytest.fixture(params=["stdio", "http"])
def address(request, office):
    return office.stdio() if request.param == "stdio" else office.http("--session", "one")


@modes
async def test_tools_progress_cancellation_and_questions(office, agent, address, mode):
    async def consent(*_):
        return ElicitResult(action="accept", content={"yes": True})

    async with Client(address, mode=mode, elicitation_callback=consent) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII) for name in names)
        assert len(names) == len(set(names))
        for server in ["old", "new"]:
            # It is on the server's last page.
            [odd] = [name for name in names if name.startswith(server) and "send_all" in name]
            assert text_of(await client.call_tool(odd)) == f"почта/send.all at {server}"
            assert json.loads(text_of(await client.call_tool(f"{server}__ask")))["content"] == {"yes": True}

            with anyio.CancelScope() as scope:

                async def cancel(_progress, _total, message, scope=scope, server=server):
                    assert message == server
                    scope.cancel()

                await client.call_tool(f"{server}__wait", progress_callback=cancel)
            with anyio.fail_after(DEADLINE_S):
                while not (cancelled := office.got(server, "notifications/cancelled")):
                    await anyio.sleep(0.02)
            assert cancelled[0]["params"]["requestId"] == office.got(server, "tools/call")[-1]["id"]
            # It may have run, so it earns no refund.
            assert "budget.risks" in text_of(await client.call_tool(f"{server}__wait"))
    allowed = [it["tool"] for it in agent.records() if it["kind"] == "decision" and it["verdict"] == "allow"]
    assert allowed == [f"{server}.{tool}" for server in ["old", "new"] for tool in ["почта/send.all", "ask", "wait"]]


@modes
async def test_resources_prompts_and_completions_find_their_server(office, address, mode):
    async with Client(address, mode=mode) as client:

        async def read(uri):
            return (await client.read_resource(uri)).contents[0].text

        uris = [str(it.uri) for it in (await client.list_resources()).resources]
        assert uris == ["desk://notes", "desk://secrets", "mitr://new/desk://notes", "mitr://new/desk://secrets"]
        assert [await read(uris[0]), await read(uris[2])] == ["desk://notes at old", "desk://notes at new"]
        assert await read("files://new/a/b") == "files://new/a/b at new"
        with pytest.raises(MCPError, match="no server has"):
            await read("scratch://1")
        await client.call_tool("new__link")
        assert await read("scratch://1") == "scratch://1 at new"
        assert len(office.got("old", "resources/read")) == 1

        assert [it.name for it in (await client.list_prompts()).prompts] == ["old__greet", "new__greet"]
        prompt = await client.get_prompt("new__greet", {"tone": "kind"})
        assert json.loads(prompt.messages[0].content.text) == ["greet", {"tone": "kind"}]
        for about, values in [
            (PromptReference(name="old__greet"), ["old", "greet"]),
            (ResourceTemplateReference(uri="files://new/{path}"), ["new", "files://new/{path}"]),
        ]:
            assert (await client.complete(about, {"name": "a", "value": ""})).completion.values == values


@eras
def test_changes_of_lists_and_resources_are_announced(office, stateless):
    line, uris = office.line(stateless=stateless), {"old": "desk://notes", "new": "mitr://new/desk://notes"}
    assert line.greeting["instructions"] == "old: Use old.\n\nnew: Use new."
    if stateless:
        wanted = {"toolsListChanged": True, "resourceSubscriptions": list(uris.values())}
        id = line.begin("subscriptions/listen", notifications=wanted)
        assert line.hears("notifications/subscriptions/acknowledged")["params"]["notifications"] == wanted
    for server, uri in uris.items():
        if not stateless:
            assert line.ask("resources/subscribe", uri=uri) == {}
        line.call(f"{server}__announce")
        line.hears("notifications/tools/list_changed")
        params = line.hears("notifications/resources/updated")["params"]
        assert params == {"uri": uri} | ({"_meta": {"io.modelcontextprotocol/subscriptionId": id}} if stateless else {})


async def test_over_http_news_come_on_the_clients_own_stream(office):
    heard = anyio.Event()

    async def handler(message):
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            heard.set()

    async with Client(office.http(), mode="legacy", message_handler=handler) as client:
        await client.call_tool("new__announce")
        with anyio.fail_after(DEADLINE_S):
            await heard.wait()


@eras
def test_two_servers_tasks_with_one_id_are_kept_apart_and_reported(office, stateless):
    era = "stateless" if stateless else "handshake"
    office.servers = {name: office.desk(name, era) for name in "ab"}
    line = office.line(stateless=stateless)
    assert ("extensions" if stateless else "tasks") in line.greeting["capabilities"]
    made = [line.ask("tools/call", name=f"{name}__job", **({} if stateless else {"task": {}})) for name in "ab"]
    ids = [it.get("task", it)["taskId"] for it in made]
    assert [line.ask("tasks/get", taskId=ids[1])["taskId"], len(set(ids))] == [ids[1], 2]
    if not stateless:
        assert [task["taskId"] for task in line.ask("tasks/list")["tasks"]] == ids
        ended = line.ask("tasks/result", taskId=ids[1])
        assert ended["_meta"]["io.modelcontextprotocol/related-task"] == {"taskId": ids[1]}
    assert office.got("b", "tasks/get")[0]["params"]["taskId"] == "1"
    assert line.call("a__cancel_order", id="b") == "cancel_order at a"
    assert "Refused" in line.call("a__cancel_order", id="a")


def test_a_refused_call_that_asked_for_a_task_gets_one_that_fails(office):
    line = office.line()
    task = line.ask("tools/call", name="old__pay", task={})["task"]
    assert line.ask("tasks/get", taskId=task["taskId"])["status"] == "failed"
    assert line.ask("tasks/result", taskId=task["taskId"])["isError"]
    assert office.ran("old") == []


def test_a_refusal_gives_the_name_that_the_model_knows(office):
    assert "Call old.get_order as old__get_order." in office.line().call("new__cancel_order", id="A")


def test_a_question_is_answered_only_by_the_call_that_it_was_about(office):
    line = office.line(stateless=True)
    state = line.ask("tools/call", name="old__ask", arguments={"n": 1})["requestState"]
    again = {"requestState": state, "inputResponses": {"input": {"action": "accept"}}}
    assert "no such request" in line.ask("tools/call", name="old__ask", arguments={"n": 2}, **again)["message"]
    wait_for(lambda: office.got("old", "notifications/cancelled"))
    assert not [message for message in office.got("old") if "result" in message]


def test_what_is_not_understood_reaches_no_server(office):
    line = office.line()
    smuggled = '0,"method":"tools/call","params":{"name":"wipe"}'
    line.send(id=f"old:{smuggled}", result={})
    assert [
        line.ask("tools/call", name="nobody__post")["code"],
        line.ask("tools/call", name="old.resources/read", arguments={"uri": "desk://notes"})["code"],
        line.ask("Resources/Read", uri="desk://secrets")["code"],
        line.ask("resources/read")["code"],
        line.ask("tools/list", cursor="7")["code"],
        line.ask("tasks/get", taskId="1")["code"],
        line.ask("ping", _meta=STATELESS | {"io.modelcontextprotocol/protocolVersion": "2999-01-01"})["code"],
    ] == [-32602, -32602, -32601, -32602, -32602, -32602, -32022]
    line.ask("resources/read", uri="desk://notes", URI="desk://secrets", _meta={"dev.mitr/request": "my words"})
    assert office.got("old")[-1]["params"] == {"uri": "desk://notes"}
    assert office.ran("old") == []
