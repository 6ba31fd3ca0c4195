"""Lost facts and chosen refunds on a real node, whose journal both replays must accept."""

from harness import Raw, mitr
from test_replay import replayed

FLAGS = """
policy: flags
tools:
  screen: {tier: R0, remember: [{into: flagged, each: result.hits, key: item, value: true}]}
  pay: {tier: R5, rules: {clear: "!(args.payee in seen.flagged)"}}
guarantees: {never_flagged: {tool: pay, never: args.payee in seen.flagged}}
"""
ONCE = "budgets: {once: {tools: [pay], window: day, limit: 1, refund_failures: result.status == 'declined'}}"
DEEP = "[" * 70 + "]" * 70
LONG = '"' + "x" * (9 << 20) + '"'


def test_a_flagged_payee_is_refused_whatever_is_reported_later(make_cluster, tmp_path):
    cluster = make_cluster(FLAGS, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))

    def may_pay(session):
        return [agent.decide("pay", {"payee": payee}, session)["proceed"] for payee in "XY"]

    results = [(f'{{"hits": [], "more": {part}}}', True) for part in (DEEP, LONG)]
    results += [(f'{{"hits": [{part}]}}', False) for part in (DEEP, LONG)]
    for number, (result, loses_nothing) in enumerate([*results, ('{"hits": [], "hits": ["Y"]}', False)]):
        session = f"s-{number}"
        agent.report(agent.decide("screen", {}, session), {}, {"hits": ["X"]}).ok()
        agent.report(agent.decide("screen", {}, session), {}, Raw(result))
        assert may_pay(session) == [False, loses_nothing], number

    cluster.run("token", "revoke", "agent")
    agent = cluster.nodes[0].api(cluster.token("agent"))
    assert (may_pay("s-0"), may_pay("new")) == ([False, False], [True, True])
    assert len(replayed(cluster, tmp_path / "journal.jsonl")) == 24


def test_only_the_failure_that_the_budget_names_is_refunded(make_cluster, tmp_path):
    cluster = make_cluster(FLAGS + ONCE, nodes=1)
    agent, args = cluster.nodes[0].api(cluster.token("agent")), {"payee": "Y"}
    for result in ({"status": "declined"}, "timed out"):
        agent.report(agent.decide("pay", args), args, result, ok=False).ok()
    assert agent.decide("pay", args).violated == ["budget.once"]
    assert [record["proceed"] for record in replayed(cluster, tmp_path / "journal.jsonl")] == [True, True, False]


def test_a_cluster_at_version_1_refuses_a_new_feature_by_its_name(make_cluster, tmp_path):
    feature, policy = "`refund_failures` as an expression", tmp_path / "new.yaml"
    policy.write_text(FLAGS + ONCE)
    assert feature in mitr("init", tmp_path / "other", "--policy", policy, "--set", "version_min=1", status=2).stderr

    # It cannot move while a member does not answer.
    cluster = make_cluster(FLAGS, start=False, init=["--set", "version_min=1"])
    for node in cluster.nodes[:2]:
        node.start()
    for node in cluster.nodes[:2]:
        node.wait_ready()
    answer = cluster.admin.post("/v1/policy", {"source": policy.read_text(), "allow_looser": True})
    assert answer.code == "version_min"
    assert f"{feature} needs version 2" in answer["error"]["message"]
