"""Every kind of state: making it, and checking that it is all there."""

from faults.load import decide, insist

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


def assert_state_is_whole(node, parts):
    for part, made in parts.items():
        tokens, payment = made["tokens"], {"account": part, "amount": 99.5}
        agent = tokens["agent"]
        assert decide(node, tokens["frozen"], "read_order").violated == ["frozen"]
        assert insist(lambda tokens=tokens: node.api(tokens["revoked"]).decide("read_order")).status == 401
        assert decide(node, agent, "cancel", {"order": "o-1"}, session="reader")["verdict"] == "allow"
        assert decide(node, agent, "notify", {"text": "tainted"}, session="reader")["verdict"] == "deny"
        assert decide(node, agent, "cancel", {"order": "o-1"}, session="halted")["verdict"] == "halt"
        again = decide(node, agent, "pay", payment, id="paid", session="s-1")
        assert (again["repeated"], again["sha256"]) == (True, made["paid"])
        decide(node, agent, "pay", {"account": part, "amount": 0.5})
        assert node.records("decision")[-1]["budgets"][0]["used"] == "99.5"


def assert_holds_run(node, parts):
    for made in parts.values():
        resume = {"session": "s-2", "hold": made["hold"]}
        assert node.api(made["tokens"]["agent"]).post("/v1/decide", resume)["verdict"] == "allow"
