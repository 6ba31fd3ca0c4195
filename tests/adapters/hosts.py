"""Runs the real Claude Code and Codex against a scripted model."""

import json
import os
import re
import subprocess
from importlib.metadata import distribution

from .scripted import Model

DEADLINE_S = 120


class Host:
    """`run` takes the model's turns, and gives what the model was shown of each call."""

    def __init__(self, home, folder):
        self.model, self.home, self.folder, self.session = Model(), home, folder, None
        self.env = {"HOME": str(home), "PATH": os.defpath, "HTTPS_PROXY": self.model.url, "NO_PROXY": "127.0.0.1"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.shutdown()
        self.model.server_close()


class ClaudeCode(Host):
    name, settings = "claude-code", ".claude/settings.json"

    def __init__(self, home, folder, shop=None):
        super().__init__(home, folder)
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false" if shop else "true",
        }
        self._command = [distribution("claude-agent-sdk").locate_file("claude_agent_sdk/_bundled/claude"), "-p"]
        self._command += ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        self._command += ["--permission-prompt-tool=stdio", "--allowedTools=mcp__shop,Bash,Write,WebSearch"]
        if shop:
            servers = {"mcpServers": {"shop": {"command": shop[0], "args": shop[1:]}}}
            self._command.append(f"--mcp-config={json.dumps(servers)}")

    def shell(self, command):
        return "Bash", {"command": command}

    def fork(self, *turns):
        return self.run(*turns, options=["--resume", self.session, "--fork-session"])

    def run(self, *turns, options=(), accepts=False):
        """The user answers each prompt with `accepts`. `self.prompts` keeps what they were asked."""
        prompt, self.prompts, pipes = self.model.prompt(*turns), [], dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        with subprocess.Popen([*self._command, *options], env=self.env, cwd=self.folder, text=True, **pipes) as claude:

            def send(**message):
                print(json.dumps(message), file=claude.stdin, flush=True)

            send(type="user", message={"role": "user", "content": prompt})
            for message in map(json.loads, claude.stdout):
                if message["type"] == "control_request":
                    self.prompts.append(message["request"])
                    answer = {"behavior": "allow", "updatedInput": message["request"]["input"]}
                    answer = answer if accepts else {"behavior": "deny", "message": "The user said no."}
                    response = {"subtype": "success", "request_id": message["request_id"], "response": answer}
                    send(type="control_response", response=response)
                elif message["type"] == "result":
                    self.session = message["session_id"]
                    claude.stdin.close()
        assert claude.returncode == 0
        return self.model.results(prompt)


class Codex(Host):
    name, settings = "codex", ".codex/hooks.json"

    def __init__(self, home, folder, shop=None):
        super().__init__(home, folder)
        # A model that it knows is offered `apply_patch` and deferred tools.
        config = f"""
            model = "{"scripted" if shop else "gpt-5.5"}"
            model_provider = "scripted"
            model_providers.scripted = {{ name = "scripted", base_url = "{self.model.url}/v1" }}
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false
            sandbox_mode = "workspace-write"
            tools.update_plan.enabled = true
        """
        if shop:
            config += f"""
                [mcp_servers.shop]
                command = {json.dumps(shop[0])}
                args = {json.dumps(shop[1:])}
                required = true
                startup_timeout_sec = 60
                default_tools_approval_mode = "approve"
            """
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(config)

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def fork(self, *turns):
        return self.run(*turns, options=["fork", self.session])

    def run(self, *turns, options=()):
        prompt = self.prompt = self.model.prompt(*turns)
        program = distribution("openai-codex-cli-bin").locate_file("codex_cli_bin/bin/codex")
        # A person trusts a new hook in the host's `/hooks` screen.
        command = [program, "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", *options, prompt]
        ran = subprocess.run(
            command, env=self.env, cwd=self.folder, input="", capture_output=True, text=True, timeout=DEADLINE_S
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        self.session = re.search(r"session id: (\S+)", ran.stderr)[1]
        return self.model.results(prompt)
