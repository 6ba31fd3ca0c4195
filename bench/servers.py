"""The product and its peers as real processes on loopback, each in a scratch folder."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("MITR_BIN", ROOT / "target/dist/mitr"))
# Below the range that the system hands out.
PORT = 9850


def output(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(
        words, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def ask(url: str, body: object = None, token: str = "") -> Any:
    """Asks again while the server starts."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"} if token else {})
    deadline = time.monotonic() + 30
    while True:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
                return json.load(response)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Processes(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        # The system's scratch folder may be in memory, where a sync costs nothing.
        (ROOT / "target").mkdir(exist_ok=True)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=ROOT / "target")))

    def start(self, *command: object, env: dict[str, str] | None = None) -> int:
        log = self.enter_context((self.folder / "log").open("a"))
        env = {**os.environ, "MITR_CALENDARS": "none", **(env or {})}
        process = self.enter_context(subprocess.Popen([str(word) for word in command], env=env, stdout=log, stderr=log))
        self.callback(process.kill)
        return process.pid


@dataclass
class Served:
    urls: list[str]
    leader: str
    pids: list[int]
    token: str = ""

    def as_admin(self, *urls: str) -> dict[str, str]:
        """The environment of a command that asks these nodes."""
        return {"MITR_URL": ",".join(urls), "MITR_TOKEN": self.token}


@dataclass(frozen=True)
class Build:
    """What the nodes run."""

    binary: Path = BINARY
    env: dict[str, str] = field(default_factory=dict)
    # For `mitr settings`.
    settings: tuple[str, ...] = ()


CURRENT = Build()


def plain_processor() -> Build | None:
    """The nodes find neither the SHA nor the GFNI instructions, if this machine can hide them."""
    if "cpuid_fault" not in Path("/proc/cpuinfo").read_text():
        return None
    library = ROOT / "target/plain_processor.so"
    output("cc", "-shared", "-fPIC", "-O2", "-o", library, ROOT / "bench/plain_processor.c")
    return Build(env={"LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}"})


@contextlib.contextmanager
def mitr(policy: Path, nodes: int, build: Build = CURRENT) -> Iterator[Served]:
    with Processes() as processes:
        folder = processes.folder
        output(build.binary, "init", folder, "--policy", policy, "--nodes", nodes, "--port", PORT)
        pids = [processes.start(build.binary, "serve", folder / f"n{n + 1}", env=build.env) for n in range(nodes)]
        urls, token = (
            [f"http://127.0.0.1:{PORT + n}" for n in range(nodes)],
            (folder / "admin.token").read_text().strip(),
        )
        for url in urls:
            ask(f"{url}/v1/whoami", token=token)
        leader = ask(f"{urls[0]}/v1/status", token=token)["leader"]
        cluster = Served(urls, urls[int(leader[1:]) - 1], pids, token)
        if build.settings:
            output(build.binary, "settings", *build.settings, env=cluster.as_admin(cluster.leader))
        yield cluster


@contextlib.contextmanager
def etcd() -> Iterator[Served]:
    """Three members with etcd's defaults, bar the quota. Peers talk in the clear, where the product's use TLS."""
    urls, peers = ([f"http://127.0.0.1:{first + n}" for n in range(3)] for first in (PORT, PORT + 100))
    members = ",".join(f"e{n}={peer}" for n, peer in enumerate(peers))
    with Processes() as processes:
        pids = [
            processes.start(
                *("etcd", f"--name=e{n}", f"--data-dir={processes.folder / f'e{n}'}", f"--initial-cluster={members}"),
                # Ten minutes of puts pass its default of 2 GiB.
                f"--quota-backend-bytes={8 << 30}",
                *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
                *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            )
            for n, (url, peer) in enumerate(zip(urls, peers, strict=True))
        ]
        ask(f"{urls[0]}/v3/kv/put", {"key": "AA==", "value": "AA=="})
        statuses = {url: ask(f"{url}/v3/maintenance/status", {}) for url in urls}
        yield Served(urls, next(url for url, s in statuses.items() if s["leader"] == s["header"]["member_id"]), pids)


@contextlib.contextmanager
def opa(rules: Path) -> Iterator[Served]:
    with Processes() as processes:
        url = f"http://127.0.0.1:{PORT}"
        pid = processes.start(
            "opa", "run", "--server", f"--addr={url}", "--log-level=error", "--skip-version-check", rules
        )
        ask(f"{url}/health")
        yield Served([url], url, [pid])
