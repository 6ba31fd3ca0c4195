"""An `mcpServers` file, and the ways to reach a gateway that serves it."""

import json
import queue
import re
import subprocess
import sys
from pathlib import Path

from adapters.wire import DEADLINE_S, in_background, listen
from harness import BINARY
from mcp import StdioServerParameters

DESK = [sys.executable, "-I", "-S", str(Path(__file__).with_name("desk.py"))]
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def text_of(result):
    return "\n".join(block.text for block in result.content)


def step(said):
    """The tool and the arguments that a refusal tells the model to use."""
    tool, args = re.search(r"call (\S+) with ({.*})", said).groups()
    return tool, json.loads(args)


def program(command, **more):
    return {"command": str(command[0]), "args": list(map(str, command[1:])), **more}


class Office:
    """It starts with two servers: `old` needs a handshake, and `new` takes none."""

    def __init__(self, stack, env, folder):
        self.stack, self.env, self.folder, self.file = stack, env, folder, folder / "mcp.json"
        self.servers = {"old": self.desk("old"), "new": self.desk("new", "stateless")}

    def desk(self, name, era="handshake", **more):
        return program([*DESK, era, self.folder / name], **more)

    def describe(self, name, **descriptions):
        (self.folder / f"{name}.json").write_text(json.dumps(descriptions))

    def got(self, name, method=None):
        """The messages that a desk has had."""
        log = self.folder / name
        messages = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
        return [message for message in messages if method in (None, message.get("method"))]

    def ran(self, name):
        return [message["params"]["name"] for message in self.got(name, "tools/call")]

    def config(self):
        self.file.write_text(json.dumps({"mcpServers": self.servers}))
        return ["--config", str(self.file)]

    def command(self, *options, wait="60s"):
        return [str(BINARY), "mcp", *self.config(), "--wait", wait, *map(str, options)]

    def stdio(self, *options, **more):
        binary, *args = self.command(*options, **more)
        return StdioServerParameters(command=binary, args=args, env=self.env)

    def http(self, *options):
        self.gateway, port = listen(self.command(*options), self.env)
        self.stack.callback(self.gateway.wait, DEADLINE_S)
        self.stack.callback(self.gateway.terminate)
        return f"http://127.0.0.1:{port}/mcp"

    def line(self, command=None, stateless=False):
        line = Line(command or self.command(), self.env, stateless)
        self.stack.callback(line.close)
        return line


class Line:
    """A client on stdio that shows each message as it is. `news` gets what is no response."""

    def __init__(self, command, env, stateless):
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.responses, self.news, self._last_id = queue.Queue(), queue.Queue(), 0
        self._meta = {"_meta": STATELESS} if stateless else {}
        in_background(self._read)
        self.greeting = self.ask("server/discover") if stateless else self.ask("initialize", **HELLO)
        if not stateless:
            self.send(method="notifications/initialized")

    def _read(self):
        for message in map(json.loads, self.process.stdout):
            (self.news if "method" in message else self.responses).put(message)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def begin(self, method, **params):
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=self._meta | params)
        return self._last_id

    def ask(self, method, **params):
        """Gives the result, or else the error."""
        id, response = self.begin(method, **params), self.responses.get(timeout=DEADLINE_S)
        assert response["id"] == id
        return response.get("result") or response.get("error", {})

    def call(self, name, **arguments):
        """Gives the result's text, or the error's."""
        answer = self.ask("tools/call", name=name, arguments=arguments)
        return answer.get("message") or "\n".join(block["text"] for block in answer["content"])

    def tools(self):
        return {tool["name"] for tool in self.ask("tools/list")["tools"]}

    def hears(self, method):
        while (message := self.news.get(timeout=DEADLINE_S))["method"] != method:
            pass
        return message

    def close(self):
        self.process.terminate()
        self.process.wait(DEADLINE_S)
