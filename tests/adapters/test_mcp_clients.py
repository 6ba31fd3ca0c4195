"""The official MCP client and real servers, with the proxy between them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from .wire import DEADLINE_S, listen

SHOP = [sys.executable, str(Path(__file__).with_name("shop.py"))]
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])]


def text_of(result):
    return "\n".join(block.text for block in result.content)


async def queue_and_sign(client, gate, refusal):
    """Does what a model can from the texts alone, and gives the arguments of `mitr_resume`."""
    assert refusal.is_error
    assert refusal.structured_content is None
    assert refusal.content[0].text == refusal.meta["dev.mitr/retry_of"]["text"]
    queued = await client.call_tool("mitr_queue", json.loads(re.search(r"mitr_queue with ({.*})", text_of(refusal))[1]))
    assert not queued.is_error
    hold = json.loads(re.search(r"mitr_resume with ({.*})", text_of(queued))[1])
    gate.sign(hold["hold"])
    return hold


async def test_a_git_branch_is_refused_queued_signed_and_made_once(gate, agent, mode, tmp_path):
    def git(*args):
        return subprocess.check_output(
            ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com", *args], text=True
        )

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "first")
    args = ["mcp", "--prefix", "git.", "--", sys.executable, "-m", "mcp_server_git"]
    repo = {"repo_path": str(tmp_path)}
    async with Client(StdioServerParameters(command=gate.binary, args=args, env=agent.env), mode=mode) as client:
        assert {"git_status", "git_mitr_queue"} <= {tool.name for tool in (await client.list_tools()).tools}
        assert "nothing to commit" in text_of(await client.call_tool("git_status", repo))
        refusal = await client.call_tool("git_create_branch", {**repo, "branch_name": "release"})
        assert "Only branches under agent/" in text_of(refusal)
        hold = await queue_and_sign(client, gate, refusal)
        assert "release" not in git("branch")
        assert "Created branch 'release'" in text_of(await client.call_tool("mitr_resume", hold))
        git("branch", "-d", "release")
        assert (await client.call_tool("mitr_resume", hold)).is_error
        assert "release" not in git("branch")


@pytest.fixture(scope="module")
def http_shop(tmp_path_factory, serve):
    effects = tmp_path_factory.mktemp("shop") / "effects"
    return effects, serve([*SHOP, effects])


@pytest.fixture(params=["stdio", "http"])
def shop(request, gate, agent, http_shop, mode):
    """Where the client finds the shop, and a function that gives the shop's effects."""
    file, port = http_shop
    file.write_text("")

    def effects():
        return [json.loads(line) for line in file.read_text().splitlines()]

    if request.param == "stdio":
        yield StdioServerParameters(command=gate.binary, args=["mcp", "--", *SHOP, str(file)], env=agent.env), effects
        return
    # The server redirects this path to `/mcp`.
    named = [] if mode == "legacy" else ["--session", "only-client"]
    proxy, port = listen([gate.binary, "mcp", *named, "--upstream", f"http://127.0.0.1:{port}/mcp/"], agent.env)
    yield f"http://127.0.0.1:{port}/mcp", effects
    proxy.terminate()
    proxy.wait()


async def test_the_official_client_and_server_work_through_the_proxy(gate, agent, mode, shop):
    async def consent(*_):
        return ElicitResult(action="accept", content={"yes": True})

    server, effects = shop
    async with Client(server, mode=mode, elicitation_callback=consent) as client:
        await client.list_tools()
        refusal = await client.call_tool("pay", {"amount": 700, "account": "счёт-1"})
        assert "a director must sign" in text_of(refusal)
        hold = await queue_and_sign(client, gate, refusal)
        assert effects() == []
        assert (await client.call_tool("mitr_resume", hold)).structured_content == {"paid": 700}
        assert (await client.call_tool("mitr_resume", hold)).is_error

        assert (await client.call_tool("cancel_order", {"id": "A"})).is_error
        await client.call_tool("get_order", {"id": "A"})
        await client.call_tool("cancel_order", {"id": "A"})
        # Over HTTP the server checks that the headers mirror the masked body.
        await client.call_tool("notify", {"to": "a@example.com", "text": "Пишите b@example.com"})
        await client.call_tool("notify", {"to": "a@example.com", "text": "a@example.com"})
        assert text_of(await client.call_tool("confirm")) == "confirmed"
        later_rounds = ["recheck"] * (0 if mode == "legacy" else 2)
        assert [record["kind"] for record in agent.records()][-2 - len(later_rounds) :] == [
            "decision",
            *later_rounds,
            "outcome",
        ]

        with anyio.CancelScope() as scope:

            async def cancel(*_):
                scope.cancel()

            await client.call_tool("wait", progress_callback=cancel)
        with anyio.fail_after(DEADLINE_S):
            while effects()[-1][0] != "stopped":
                await anyio.sleep(0.05)
        assert "budget.waits" in text_of(await client.call_tool("wait"))

    assert effects() == [
        ["pay", {"amount": 700, "account": "счёт-1"}],
        ["cancel_order", {"id": "A"}],
        ["notify", {"to": "a@example.com", "text": "Пишите [email]"}],
        ["notify", {"to": "a@example.com", "text": "[email]"}],
        ["confirm", {}],
        ["stopped", {}],
    ]
