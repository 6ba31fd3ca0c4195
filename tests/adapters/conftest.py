import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import mitr as sdk
import pytest
from harness import BINARY, Cluster, mitr, reserve_ports, wait_for

from .relay import Relay, over_grpc, over_http
from .wire import HttpWire, StdioWire

POLICY = Path(__file__).with_name("policy.yaml")


class Agent:
    """A new caller, with budgets, sessions and a home folder of its own."""

    def __init__(self, cluster, name, **rights):
        self._cluster, self.name = cluster, name
        self.token = cluster.admin.post("/v1/tokens", {"name": name, "kind": "agent", **rights}).ok()["token"]
        self.home = cluster.folder.parent / name
        self.home.mkdir()
        self.env = {**cluster.client_env(self.token), "HOME": str(self.home), "PATH": os.environ["PATH"]}
        self.settings = {"url": self.env["MITR_URL"], "token": self.token}

    def records(self):
        return [record for record in self._cluster.settle() if record.get("agent") == self.name]


class Gate:
    binary = str(BINARY)

    def __init__(self, cluster):
        self._cluster, self._numbers = cluster, itertools.count()
        self.director = cluster.token("director", "signer", role="director")

    def agent(self, **rights):
        return Agent(self._cluster, f"agent-{next(self._numbers)}", **rights)

    def admin(self, path, **body):
        return self._cluster.admin.post(f"/v1/{path}", body).ok()

    def sign(self, hold):
        self._cluster.run("queue", "sign", hold, token=self.director)

    def freeze(self, agent):
        self.admin("freeze", agent=agent.name)

    def replay(self, traces):
        return [
            json.loads(line)["verdict"]
            for line in mitr("policy", "replay", POLICY, traces, "--json").stdout.splitlines()
        ]

    def stall(self):
        for node in self._cluster.nodes:
            node.pause()

    def stop(self):
        for node in self._cluster.nodes:
            node.kill()

    def journal_and_logs(self):
        self._cluster.settle()
        return "".join(node.journal.read_text() + node.log.read_text() for node in self._cluster.nodes)


@pytest.fixture(scope="package")
def gate(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("adapters") / "cluster", POLICY) as cluster:
        yield Gate(cluster.start())


@pytest.fixture
def own_gate(make_cluster):
    return Gate(make_cluster(POLICY))


@pytest.fixture
def agent(gate):
    return gate.agent()


@pytest.fixture
def guard(agent):
    return sdk.Gate(**agent.settings).guard


@pytest.fixture
def relay(agent):
    relay = Relay(agent.settings["url"].split(",")[0], agent.env)
    with over_http(relay), over_grpc(relay):
        yield relay


@pytest.fixture
def run_python(agent):
    """Gives a function that runs a script as the agent, in a process that is safe to fork, and gives its output."""
    env = {**agent.env, "PYTHONPATH": str(Path(sdk.__file__).parents[1])}
    return lambda script: subprocess.check_output([sys.executable, "-c", script], env=env, text=True, timeout=120)


@pytest.fixture
def wire(agent, tmp_path):
    """Gives a function that starts a proxy on `stdio`, or before an HTTP server that gives `json` or `events`."""

    def start(transport, *options, env=agent.env):
        command = [BINARY, "mcp", *options]
        if transport == "stdio":
            link = StdioWire(command, env, Path(tempfile.mkdtemp(dir=tmp_path)))
        else:
            link = HttpWire(command, env, streams=transport == "events")
        stack.callback(link.close)
        return link

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def serve():
    """Gives a function that starts a server with a port as its last argument, and gives the port."""

    def start(command):
        port = stack.enter_context(reserve_ports())
        stack.callback(stack.enter_context(subprocess.Popen([*command, str(port)])).kill)
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)), 60).close()
        return port

    with ExitStack() as stack:
        yield start


@pytest.fixture
def anyio_backend():
    return "asyncio"
