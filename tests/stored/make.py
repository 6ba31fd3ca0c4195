"""Keeps what this release stores, for test_stored.py. Run it once for each release that changes a format:

    PYTHONPATH=tests python tests/stored/make.py tests/stored/RELEASE

It takes two minutes, the wait for a snapshot. The keys and tokens that it keeps open nothing but these files.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from faults.load import logged
from harness import Cluster, wait_for

POLICY = """
policy: stored
tools:
  read_order:
    tier: R0
    untrusted: true
    remember: [{into: orders, key: result.id, value: result.status}]
  cancel:
    tier: R3
    args: {order: {type: string}}
    rules: {pending: "seen.orders[args.order] == 'pending'"}
  notify:
    tier: R4
    args: {text: {type: string}}
  pay:
    tier: R5
    args: {account: {type: string}, amount: {type: number}}
    rules: {signed_above: "args.amount <= 100 || signed('director') >= 1"}
budgets:
  spending:
    {tools: [pay], per: [args.account], window: 24h, spend: args.amount, limit: 250, refund_failures: true}
"""


def act(cluster, part):
    """Leaves every kind of state, under names that end in `part`."""
    node, admin = cluster.nodes[0], cluster.admin
    tokens = {name: cluster.token(f"{name}-{part}") for name in ("agent", "frozen", "revoked")}
    agent = node.api(tokens["agent"])
    signer = node.api(cluster.token(f"director-{part}", "signer", role="director"))
    admin.post("/v1/freeze", {"agent": f"frozen-{part}"}).ok()
    admin.post("/v1/tokens/revoke", {"name": f"revoked-{part}"}).ok()
    admin.post("/v1/settings", {"values": {"halt_s": 86_400, "solver_timeout_ms": 10_000}}).ok()
    cluster.apply(f"{POLICY}# {part}\n")

    agent.report(agent.decide("read_order", {}, "reader"), {}, {"id": "o-1", "status": "pending"}).ok()
    paid = agent.decide("pay", {"account": part, "amount": 99.5}, id="paid").ok()
    held = agent.decide("pay", {"account": part, "amount": 150}, queue=True).ok()
    signer.post(f"/v1/holds/{held['hold']}/sign").ok()
    dropped = agent.decide("pay", {"account": part, "amount": 149}, queue=True).ok()
    agent.post(f"/v1/holds/{dropped['hold']}/revoke").ok()
    assert agent.decide("notify", {"text": "write to someone@example.com"}).ok()["args"]
    assert [agent.decide("cancel", {"order": "o-2"}, "halted")["verdict"] for _ in range(4)][-1] == "halt"
    cluster.run("journal", "seal")
    return {"tokens": tokens, "paid": paid["sha256"], "hold": held["hold"]}


def main(kept):
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch, "c"), POLICY, nodes=1) as cluster:
        node = cluster.start().nodes[0]
        parts = {"snapshot": act(cluster, "snapshot")}
        wait_for(lambda: logged(node, "wrote a snapshot"), 200)
        parts["log"] = act(cluster, "log")
        cluster.run("cluster", "backup", kept / "backup")
        node.terminate()

        shutil.copytree(node.folder, kept / "n1", ignore=shutil.ignore_patterns("*.key", "*.pem", "index"))
        (kept / "backup/cluster.key").unlink()
        for segment in kept.glob("n1/raft/log/*"):
            # Most of the space that the log prepared is left out.
            segment.write_bytes(segment.read_bytes().rstrip(b"\0") + bytes(256))
        keys = {name: (node.folder / name).read_text() for name in ("cluster.key", "signing.key")}
        facts = {"time": int(time.time()), "admin": cluster.admin_token, "keys": keys, "parts": parts}
        (kept / "test-only-keys.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
