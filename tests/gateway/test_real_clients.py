"""Three real clients, each through one gateway with mcp-server-git, mcp-server-time and an HTTP server."""

import json
import subprocess
import sys
from contextlib import ExitStack

import agents
import pytest
from adapters.frameworks import TURNS_MAX
from adapters.hosts import ClaudeCode
from adapters.test_mcp_clients import SHOP, queue_and_sign
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from mcp import Client
from mcp_types import ElicitResult

from .office import Office, program, text_of

NOTICE = {"to": "a@example.com", "text": "Пишите b@example.com"}
MASKED = ["notify", {"to": "a@example.com", "text": "Пишите [email]"}]
pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def shop(tmp_path_factory, serve):
    effects = tmp_path_factory.mktemp("shop") / "effects"
    return effects, serve([*SHOP, effects])


@pytest.fixture
def office(agent, tmp_path, shop):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "from an outsider"], check=True)
    shop[0].write_text("")
    with ExitStack() as stack:
        office = Office(stack, agent.env, tmp_path)
        office.servers = {
            "git": program([sys.executable, "-m", "mcp_server_git"]),
            "time": program([sys.executable, "-m", "mcp_server_time"], type="stdio"),
            "shop": {"type": "http", "url": f"http://127.0.0.1:{shop[1]}/mcp"},
        }
        office.effects = lambda: [json.loads(line) for line in shop[0].read_text().splitlines()]
        office.story = [
            ("time__get_current_time", {"timezone": "Asia/Tokyo"}),
            ("shop__notify", NOTICE),
            ("git__git_log", {"repo_path": str(tmp_path)}),
            ("shop__notify", NOTICE),
        ]
        yield office


def check_story(results, office, agent):
    """The write runs until text has been read from another server."""
    for result, part in zip(results, ["+09:00", "sent", "from an outsider", "git.git_log"], strict=True):
        assert part in result
    assert office.effects() == [MASKED]
    decisions = [record for record in agent.records() if record["kind"] == "decision"]
    assert [(it["tool"], it["verdict"]) for it in decisions] == [
        ("time.get_current_time", "allow"),
        ("shop.notify", "allow"),
        ("git.git_log", "allow"),
        ("shop.notify", "deny"),
    ]
    assert len({it["session"] for it in decisions}) == 1


async def test_the_official_client(office, agent, gate):
    async def consent(*_):
        return ElicitResult(action="accept", content={"yes": True})

    async with Client(office.stdio(), elicitation_callback=consent) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"git__git_log", "time__get_current_time", "shop__notify", "mitr_queue"} <= names
        assert not {"git__git_reset", "time__convert_time"} & names
        results = [await client.call_tool(*call) for call in office.story]
        check_story(list(map(text_of, results)), office, agent)
        hold = await queue_and_sign(client, gate, results[-1])
        assert "sent" in text_of(await client.call_tool("mitr_resume", hold))
        assert text_of(await client.call_tool("shop__confirm")) == "confirmed"
    assert office.effects() == [MASKED, MASKED, ["confirm", {}]]


async def test_the_agents_sdk_and_a_second_client_that_does_not_share_its_taint(office, agent):
    def outputs(items):
        return [str(item["output"]) for item in items if item.get("type") == "function_call_output"]

    def respond(asked):
        step = len(outputs(asked.input))
        return [function_call(*office.story[step], call_id=f"c{step}") if step < 4 else assistant_message("done")]

    url = office.http()
    async with MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=120) as server:
        model = ScriptedModel([ModelStep.respond(respond)] * TURNS_MAX)
        run = await agents.Runner.run(agents.Agent(name="clerk", model=model, mcp_servers=[server]), "go")
        check_story(outputs(run.to_input_list()), office, agent)
        async with Client(url) as other:
            assert not (await other.call_tool("shop__notify", NOTICE)).is_error
        assert (await server.call_tool("shop__notify", NOTICE)).is_error
    assert office.effects() == [MASKED, MASKED]


def test_claude_code(office, agent):
    with ClaudeCode(agent.home, agent.home, office.command()) as claude:
        claude.env |= agent.env | {"MCP_TIMEOUT": "120000"}
        results = claude.run(*[(f"mcp__shop__{name}", args) for name, args in office.story])
    check_story(results, office, agent)
    assert "git__git_status" in claude.model.last_request
    assert "git__git_reset" not in claude.model.last_request
