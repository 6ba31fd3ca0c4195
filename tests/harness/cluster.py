import contextlib
import json
import signal
import subprocess
import tomllib
from pathlib import Path

from harness.api import Api
from harness.links import Links
from harness.process import BINARY, environment, mitr, reserve_ports, wait_for


class Node:
    def __init__(self, folder, env):
        self.folder, self.name, self.env = folder, folder.name, dict(env)
        self.journal = folder / "gate_actions.jsonl"
        self.log = folder.with_suffix(".log")
        self.binary, self.process = BINARY, None

    @property
    def config(self):
        return tomllib.loads((self.folder / "node.toml").read_text())

    def configure(self, **changes):
        """Rewrites node.toml. `peers` is a dict."""
        config = {**self.config, **changes}
        peers = config.pop("peers", {})
        lines = [f"{key} = {json.dumps(value)}" for key, value in config.items()]
        lines += ["[peers]", *(f"{name} = {json.dumps(address)}" for name, address in peers.items())]
        (self.folder / "node.toml").write_text("\n".join(lines) + "\n")

    @property
    def url(self):
        config = self.config
        return f"{'https' if config['tls'] else 'http'}://{config['listen'].replace('0.0.0.0', '127.0.0.1')}"

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def api(self, token=None, transport=Api, **options):
        return transport(self.url, token, ca=self.folder / "ca.pem", **options)

    def start(self, *flags, prefix=(), **options):
        assert not self.running
        with self.log.open("a") as log:
            command = [*prefix, self.binary, "serve", self.folder, *flags]
            self.process = subprocess.Popen(command, env=environment(**self.env), stdout=log, stderr=log, **options)
        return self

    def wait_ready(self, timeout=60):
        def ready():
            assert self.running, self.log.read_text()
            return self.api().get("/readyz").status == 200

        wait_for(ready, timeout, f"{self.name} to be ready")
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def terminate(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def records(self, kind=None):
        """The whole lines of its journal."""
        records = map(json.loads, self.journal.read_bytes().split(b"\n")[:-1])
        return [record for record in records if kind in (None, record["kind"])]


class Cluster(contextlib.ExitStack):
    """Made by `mitr init` from `policy`, a path or YAML text, or else by calling `policy(folder, port)`.

    With `links`, peers talk through relays.
    """

    def __init__(self, folder, policy, nodes=3, init=(), env=None, links=False):
        super().__init__()
        self.folder, self.env = Path(folder), env or {}
        self.port = self.enter_context(reserve_ports())
        if isinstance(policy, str):
            text, policy = policy, self.folder.with_suffix(".yaml")
            policy.write_text(text)
        if callable(policy):
            policy(self.folder, self.port)
        else:
            mitr("init", self.folder, "--policy", policy, "--nodes", nodes, "--port", self.port, *init, env=self.env)
        self.admin_token = (self.folder / "admin.token").read_text().strip()
        self.links = self.enter_context(contextlib.closing(Links())) if links else None
        self.nodes = []
        for number in range(1, nodes + 1):
            self.adopt(f"n{number}")
        if links:
            self.relay()

    def adopt(self, name):
        """Takes charge of a node whose folder is written."""
        self.nodes.append(Node(self.folder / name, self.env))
        self.callback(self.nodes[-1].kill)
        return self.nodes[-1]

    def relay(self):
        """Points each node at a relay for each peer, from its next start."""
        for source in self.nodes:
            others = [node for node in self.nodes if node is not source]
            for target in (node for node in others if (source.name, node.name) not in self.links):
                self.links.add(source.name, target.name, int(target.config["peer_listen"].rpartition(":")[2]))
            source.configure(peers={node.name: self.links[source.name, node.name].address for node in others})

    def start(self):
        """Starts the nodes that do not run, and waits until all can commit."""
        for node in self.nodes:
            if not node.running:
                node.start()
        for node in self.nodes:
            node.wait_ready()
        return self

    def __getitem__(self, name):
        return next(node for node in self.nodes if node.name == name)

    @property
    def running(self):
        return [node for node in self.nodes if node.running]

    @property
    def admin(self):
        return self.running[0].api(self.admin_token)

    def leader(self, among=None):
        """Waits until the running nodes, or those given, agree on one of themselves."""

        def agreed():
            nodes = among or self.running
            named = {node.api(self.admin_token).get("/v1/status").get("leader") for node in nodes}
            return len(named) == 1 and next((node for node in nodes if node.name in named), None)

        return wait_for(agreed, what="a leader")

    def followers(self):
        leader = self.leader()
        return [node for node in self.running if node is not leader]

    def token(self, name, kind="agent", **attrs):
        return self.admin.post("/v1/tokens", {"name": name, "kind": kind, "attrs": attrs}).ok()["token"]

    def client_env(self, token=None):
        urls = ",".join(node.url for node in self.nodes)
        return {"MITR_URL": urls, "MITR_TOKEN": token or self.admin_token, "MITR_CA": str(self.folder / "ca.pem")}

    def run(self, *args, token=None, **options):
        """A command against this cluster, as its administrator unless `token` is given."""
        return mitr(*args, env=self.client_env(token), **options)

    def apply(self, source):
        """Activates a policy, looser or not. Comparing two large ones is slow on a busy machine."""
        admin = self.running[0].api(self.admin_token, timeout=240)
        return admin.post("/v1/policy", {"source": source, "allow_looser": True}).ok()

    def settle(self):
        """Waits until the running nodes have all that is committed, in equal files. Returns the records."""
        for node in self.running:
            node.wait_ready()
        wait_for(lambda: len({node.journal.read_bytes() for node in self.running}) == 1, what="equal journals")
        return self.running[0].records()
