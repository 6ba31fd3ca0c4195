"""A policy, and calls that leave every kind of decision in a journal."""

POLICY = """
policy: story
tables:
  limit: {clerk: 100, chief: 500}
agent:
  role: {enum: [clerk, chief]}
tools:
  look:
    tier: R0
  trial_*:
    tier: R2
    mode: shadow
    args: {n: {type: integer}}
    rules: {small: args.n < 10}
  pay:
    tier: R5
    args: {amount: {type: number}, payee: {type: string}}
    rules:
      within_limit: args.amount <= tables.limit[agent.role] || signed('director') >= 1
      not_self: args.payee != agent.id
budgets:
  payouts: {tools: [pay], per: [], window: forever, spend: args.amount, limit: 1000, refund_failures: true}
"""


def payment(amount):
    return {"amount": amount, "payee": "Пётр"}


def tell(cluster, before_each=lambda: None):
    """Returns the answers that tests refer to."""
    clerk = cluster.nodes[0].api(cluster.token("clerk", role="clerk"))
    director = cluster.nodes[-1].api(cluster.token("director", "signer", role="director"))
    answers = {}

    def call(name, verdict, tool, args=None, **fields):
        before_each()
        answers[name] = clerk.decide(tool, args, **fields).ok()
        assert answers[name]["verdict"] == verdict, answers[name]
        return answers[name]

    call("read", "allow", "look", session="of ivan@example.com")
    call("unknown", "deny", "wipe")
    call("observed", "deny", "trial_a", {"n": 11})
    clerk.report(call("refunded", "allow", "pay", payment(100)), payment(100), ok=False).ok()
    call("paid", "allow", "pay", payment(99.5))
    call("refused", "deny", "pay", payment(900))
    hold = call("held", "hold", "pay", payment(900), queue=True)["hold"]
    answers["signed"] = director.post(f"/v1/holds/{hold}/sign").ok()
    call("redeemed", "allow", "pay", payment(900))
    call("over_budget", "deny", "pay", payment(1), session="s-2")
    for verdict in ["deny", "deny", "halt"]:
        call("halt", verdict, "pay", payment(1), session="s-2")
    call("halted", "halt", "pay", payment(0.25), session="s-2")
    cluster.admin.post("/v1/release", {"agent": "clerk"}).ok()
    cluster.admin.post("/v1/freeze", {"tool": "look"}).ok()
    for _ in range(4):
        call("frozen", "deny", "look")
    cluster.admin.post("/v1/unfreeze", {"tool": "look"}).ok()
    call("last", "allow", "pay", payment(0.25), session="s-2")
    return answers
