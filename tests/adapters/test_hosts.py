"""The real Claude Code and Codex, with the hook's own settings and a scripted model on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from pathlib import Path

import pytest

from .test_mcp_clients import SHOP

CALLS = [
    ("cancel_order", {"id": "A"}),
    ("get_order", {"id": "A"}),
    ("cancel_order", {"id": "A"}),
    ("notify", {"to": "a@example.com", "text": "ask b@example.com"}),
]


def messages_events(step):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if step < len(CALLS):
        name, args = CALLS[step]
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": f"mcp__shop__{name}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(args)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{step}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if "id" in block else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses_events(step):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    if step < len(CALLS):
        name, args = CALLS[step]
        item = {
            "type": "function_call",
            "call_id": f"call_{step}",
            "namespace": "mcp__shop",
            "name": name,
            "arguments": json.dumps(args),
        }
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{step}"}},
    ]


class ScriptedModel(BaseHTTPRequestHandler):
    """Makes `CALLS` one by one. It is the host's HTTP proxy too, so nothing else gets out."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.bodies.append(body)
        if self.path.endswith("/responses"):
            events = responses_events(body.count('"type":"function_call_output"'))
        else:
            events = messages_events(body.count('"type":"tool_result"'))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode())

    def log_message(self, *_):
        pass


def claude_code(home, model, settings, shop):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(settings)
    servers = json.dumps({"mcpServers": {"shop": {"command": shop[0], "args": shop[1:]}}})
    program = distribution("claude-agent-sdk").locate_file("claude_agent_sdk/_bundled/claude")
    env = {
        "ANTHROPIC_BASE_URL": model,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return [program, "-p", "go", "--mcp-config", servers, "--allowedTools", "mcp__shop"], env


def codex(home, model, settings, shop):
    (home / ".codex").mkdir()
    (home / ".codex/hooks.json").write_text(settings)
    (home / ".codex/config.toml").write_text(f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        model_providers.scripted = {{ name = "scripted", base_url = "{model}/v1" }}
        [mcp_servers.shop]
        command = {json.dumps(shop[0])}
        args = {json.dumps(shop[1:])}
        required = true
        startup_timeout_sec = 60
        default_tools_approval_mode = "approve"
    """)
    program = distribution("openai-codex-cli-bin").locate_file("codex_cli_bin/bin/codex")
    # A person trusts a new hook in the host's `/hooks` screen.
    return [program, "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"], {}


@pytest.mark.parametrize(("host", "prepare"), [("claude-code", claude_code), ("codex", codex)])
def test_the_host_obeys_the_hook_and_reports_results(gate, agent, host, prepare):
    home, effects = agent.home, agent.home / "effects"
    (home / ".config/mitr").mkdir(parents=True)
    (home / ".config/mitr/token").write_text(agent.token + "\n")
    settings = subprocess.check_output([gate.binary, "hook", host, "--print-settings"], text=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        model.bodies, url = [], f"http://127.0.0.1:{model.server_port}"
        threading.Thread(target=model.serve_forever, args=[0.01], daemon=True).start()
        command, env = prepare(home, url, settings, [*SHOP, str(effects)])
        env |= {key: value for key, value in agent.env.items() if key != "MITR_TOKEN"}
        env |= {"PATH": f"{Path(gate.binary).parent}:{os.defpath}", "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        ran = subprocess.run(
            command, env=env, cwd=home, input="", capture_output=True, text=True, timeout=120, check=False
        )
        model.shutdown()
    assert ran.returncode == 0, ran.stdout + ran.stderr

    assert "seen.orders" in model.bodies[-1]
    expected = [["cancel_order", {"id": "A"}]]
    if host == "codex":
        assert "ask [email]" in model.bodies[-1]
    else:
        expected.append(["notify", {"to": "a@example.com", "text": "ask [email]"}])
    assert [json.loads(line) for line in effects.read_text().splitlines()] == expected
    assert [record["ok"] for record in agent.records() if record["kind"] == "outcome"] == [True, True, host != "codex"]
