"""The work that `scripts/optimise` tunes a build for: calls on a cluster, the packs' cases, and an audit."""

import json
import os
import shutil
import signal
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import servers
from compare import FINANCE, agent_token, mitr_bench, puts
from servers import BINARY, CURRENT, ROOT, Served, output

HTTP_CALLS = 3000


def calls_over_http(cluster: Served) -> None:
    node = HTTPConnection(cluster.leader.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {agent_token(cluster)}"}

    def post(path: str, body: object) -> None:
        node.request("POST", path, json.dumps(body), headers)
        with node.getresponse() as response:
            answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path}: {answer!r}")

    for number in range(HTTP_CALLS):
        call = {"id": f"c-{number}", "args": {"account": "A-1"}}
        post("/v1/decide", {"session": "s", "tool": "get_balance", **call})
        post("/v1/report", {"ok": True, "result": {"balance": number}, **call})


def audit(cluster: Served) -> None:
    env = cluster.as_admin(cluster.leader)
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "journal.jsonl")
        output(BINARY, "journal", "search", "--verdict", "deny", env=env)
        output(BINARY, "journal", "export", "-o", journal, env=env)
        output(BINARY, "journal", "verify", "--replay", journal)


def main() -> None:
    for build in filter(None, [CURRENT, servers.plain_processor()]):
        with servers.mitr(FINANCE, 3, build) as cluster:
            mitr_bench(cluster, cluster.urls, "--seconds", 6)
            if build is CURRENT:
                for flags in (["--stream"], ["--concurrency", "1"], ["--tier", "R5"]):
                    mitr_bench(cluster, cluster.urls, "--seconds", 3, *flags)
                calls_over_http(cluster)
                audit(cluster)
            # A process writes its counts as it exits.
            for pid in cluster.pids:
                os.kill(pid, signal.SIGTERM)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    output(BINARY, "policy", "test", *ROOT.glob("policies/*.test.yaml"))
    # In a comparison, etcd's load generator must be tuned as much as the product's.
    if shutil.which("etcd") and (BINARY.parent / "examples/etcd_put").exists():
        puts(4, 256)


if __name__ == "__main__":
    main()
