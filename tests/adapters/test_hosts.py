"""The real Claude Code and Codex, with the settings that the hook prints."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from .hosts import ClaudeCode, Codex
from .test_mcp_clients import SHOP


@pytest.fixture(params=[ClaudeCode, Codex])
def host(request, gate, agent):
    (agent.home / ".config/mitr").mkdir(parents=True)
    (agent.home / ".config/mitr/token").write_text(agent.token + "\n")
    with request.param(agent.home, agent.home, [*SHOP, str(agent.home / "effects")]) as host:
        settings = agent.home / host.settings
        settings.parent.mkdir(exist_ok=True)
        settings.write_bytes(subprocess.check_output([gate.binary, "hook", host.name, "--print-settings"]))
        host.env |= {key: value for key, value in agent.env.items() if key != "MITR_TOKEN"}
        host.env["PATH"] = f"{Path(gate.binary).parent}:{os.defpath}"
        yield host


def test_the_host_obeys_the_hook_and_reports_results(host, agent):
    cancel = "mcp__shop__cancel_order", {"id": "A"}
    notify = "mcp__shop__notify", {"to": "a@example.com", "text": "ask b@example.com"}
    results = host.run(cancel, ("mcp__shop__get_order", {"id": "A"}), cancel, notify)

    assert "seen.orders" in results[0]
    expected, is_codex = [["cancel_order", {"id": "A"}]], host.name == "codex"
    if is_codex:
        assert "ask [email]" in results[-1]
    else:
        assert "masked" in host.model.last_request.rpartition("ask b@example.com")[2]
        expected.append(["notify", {"to": "a@example.com", "text": "ask [email]"}])
    assert [json.loads(line) for line in (agent.home / "effects").read_text().splitlines()] == expected
    assert [record["ok"] for record in agent.records() if record["kind"] == "outcome"] == [True, True, not is_codex]


def test_a_fork_keeps_the_taint_and_the_facts(host):
    cancel = "mcp__shop__cancel_order", {"id": "A"}
    host.run(("mcp__shop__get_order", {"id": "A"}), host.shell("cat inbox"))
    host.fork()
    [in_fork], [afresh] = host.fork(cancel), host.run(cancel)
    assert ("injection.tainted" in in_fork, "seen.orders" in in_fork) == (True, False)
    assert ("injection.tainted" in afresh, "seen.orders" in afresh) == (False, True)


def test_the_users_prompts_reach_the_gate_through_a_fork_and_a_sub_agents_do_not(host, relay):
    def wait():
        spawned = re.findall(r"[0-9a-f-]{36}", host.model.results(host.prompt)[-1])
        return "multi_agent_v1__wait_agent", {"targets": spawned, "timeout_ms": 100_000}

    host.env["MITR_URL"], helper = relay.env["MITR_URL"], host.model.prompt(host.shell("echo helper"))
    if host.name == "codex":
        host.run(("multi_agent_v1__spawn_agent", {"message": helper}), wait)
    else:
        host.run(("Agent", {"description": "Look", "prompt": helper, "run_in_background": False}))
    host.fork(host.shell("echo fork"))
    words = {call["args"].get("command"): call["request"] for call in relay.sent("decide")}
    assert words == {None: "script-1", "echo helper": "script-1", "echo fork": "script-1\nscript-2"}
