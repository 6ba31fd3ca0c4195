"""A cap stops only whoever fills it, leaves a trace, and can be emptied without a wrong allow."""

import json

import pytest
from evidence.forger import signed_anew
from evidence.verifiers import WHOLE, all_verifiers_hold, in_process, in_rust
from test_monitoring import scrape

POLICY = """
policy: capped
tools:
  look: {tier: R0}
  read_mail: {tier: R0, untrusted: true}
  send: {tier: R4, other_args: true}
  learn: {tier: R0, remember: [{into: known, key: args.k, value: result}]}
  use: {tier: R3, rules: {known: has(seen.known.a)}}
  avoid: {tier: R3, rules: {unknown: "!(args.k in seen.known)"}}
  book: {tier: R1}
  order: {tier: R1}
  trial: {tier: R1, mode: shadow}
budgets:
  orders: {tools: [order], per: [args.k], window: day, limit: 1}
  trials: {tools: [trial], per: [args.k], window: forever, limit: 1}
"""
SEATS = "  seats: {tools: [book], per: [args.k], window: forever, limit: 1}\n"


def capped(make_cluster, policy=POLICY, **settings):
    init = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    cluster = make_cluster(policy, nodes=1, init=init)
    return cluster, *(cluster.nodes[0].api(cluster.token(name)) for name in ("greedy", "modest"))


def learn(agent, session, value=1, key="a"):
    decision = agent.decide("learn", {"k": key}, session)
    return agent.report(decision, {"k": key}, value) if decision.status == 200 else decision


def traces(cluster):
    return [(record["caller"], record["limit"]) for record in cluster.nodes[0].records("limit")]


def test_a_full_budget_refuses_only_its_own_new_keys_and_can_be_cleared_once_dropped(make_cluster, tmp_path):
    cluster, greedy, modest = capped(make_cluster, POLICY + SEATS, budget_keys_max=2)
    assert [greedy.decide("book", {"k": k}).code for k in "abcd"] == [None, None, *["budget_keys_max"] * 2]
    assert greedy.decide("book", {"k": "a"}).violated == ["budget.seats"]
    assert modest.decide("order", {"k": "a"})["proceed"]
    assert all(modest.decide("trial", {"k": k})["proceed"] for k in "abcc")
    assert traces(cluster) == [("greedy", "budget_keys_max")]
    assert scrape(cluster.nodes[0])["cap_use budget_keys_max"] == 1

    assert cluster.admin.post("/v1/usage/clear", {"budget": "seats"}).code == "budget_in_use"
    assert cluster.admin.post("/v1/usage/clear", {"budget": "seat"}).code == "no_such_budget"
    cluster.apply(POLICY)
    assert ["seats", "forever", "2", "dropped"] in [line.split() for line in cluster.run("usage").stdout.splitlines()]
    assert cluster.run("usage", "clear", "--budget", "seats").stdout == "Keys cleared: 2\n"
    cluster.apply(POLICY + SEATS)
    assert greedy.decide("book", {"k": "a"})["proceed"]
    records = all_verifiers_hold(cluster, tmp_path)

    clear = next(record for record in records if record["kind"] == "clear")
    order = next(record for record in records if record.get("tool") == "order")["budgets"][0]
    for forged, why in [
        ({"keys": [order["key"]]}, "a key of another budget"),
        ({"keys": [order["key"]], "budget": "orders", "window": "day"}, "a budget that is in force"),
    ]:
        path = tmp_path / "forged.jsonl"
        path.write_bytes(b"\n".join(signed_anew([it | forged if it is clear else it for it in records])) + b"\n")
        assert why in in_rust(path, "--replay").text and why in in_process(WHOLE, path, "--replay").text


def test_freeing_sessions_makes_room_but_keeps_taint_and_leaves_facts_unknown(make_cluster, tmp_path):
    cluster, greedy, modest = capped(make_cluster, agent_sessions_max=2)
    greedy.decide("read_mail", session="mail").ok()
    learn(greedy, "facts").ok()
    assert learn(greedy, "new").code == "agent_sessions_max" and learn(modest, "new").ok()

    assert cluster.run("usage", "free", "--agent", "greedy", "--idle-s", 3600).stdout == "Sessions freed: 0\n"
    assert json.loads(cluster.run("usage", "free", "--agent", "greedy", "--idle-s", 0, "--json").stdout)["count"] == 2
    assert [record["sessions"] for record in cluster.nodes[0].records("free")] == [["facts", "mail"]]
    learn(greedy, "new").ok()
    assert greedy.decide("send", session="mail")["verdict"] == "deny"
    cluster.run("usage", "free", "--agent", "greedy", "--session", "mail")
    assert greedy.decide("avoid", {"k": "a"}, "facts").violated == ["unknown"]
    assert greedy.decide("use", session="facts").violated == ["known"]
    assert cluster.admin.post("/v1/usage/free", {"agent": "nobody", "idle_s": 0}).code == "no_such_caller"
    all_verifiers_hold(cluster, tmp_path)


@pytest.mark.parametrize("limit", ["agent_bytes", "state_bytes"])
def test_an_agent_past_a_cap_on_bytes_is_refused_and_a_modest_one_is_not(make_cluster, limit):
    cluster, greedy, modest = capped(make_cluster, **{limit: 4_500_000})
    late = greedy.decide("learn", {"k": "a"}, "late")
    answers = [learn(greedy, f"s-{n}", "x" * 1_000_000) for n in range(6)]
    assert [(answer.status, answer.code) for answer in answers] == [(200, None)] * 5 + [(429, limit)]
    assert greedy.report(late, {"k": "a"}, 1).code == limit
    assert greedy.decide("look")["proceed"] and greedy.decide("use", session="s-0")["proceed"]
    assert learn(modest, "s-0").ok() and traces(cluster) == [("greedy", limit)]
    assert scrape(cluster.nodes[0])[f"cap_use {limit}"] > 1

    cluster.run("usage", "free", "--agent", "greedy", "--idle-s", 0)
    assert greedy.decide("avoid", {"k": "a"}, "late").violated == ["unknown"]
    learn(greedy, "s-5").ok()
    assert all(agent["bytes"] < 10_000 for agent in cluster.admin.get("/v1/usage")["agents"])


def test_masked_arguments_that_wait_for_their_report_count_too(make_cluster):
    _, greedy, _ = capped(make_cluster, agent_bytes=100_000)
    args = {"text": "to ann@example.com " + "x " * 60_000}
    first = greedy.decide("send", args).ok()
    assert greedy.decide("send", args).code == "agent_bytes"
    greedy.report(first, args).ok()
    assert greedy.decide("send", args)["proceed"]


def test_the_next_holder_of_a_name_inherits_budgets_and_taint_and_nothing_that_permits(make_cluster):
    cluster, old, _ = capped(make_cluster)
    learn(old, "s-1").ok()
    assert old.decide("read_mail")["proceed"] and old.decide("order", {"k": "a"}, id="first")["proceed"]
    cluster.run("token", "revoke", "greedy")
    new = cluster.nodes[0].api(cluster.token("greedy"))
    assert not new.decide("order", {"k": "a"}, id="first")["proceed"]
    assert new.report({"id": "first"}, {"k": "a"}, ok=False).code == "unknown_id"
    calls = [("order", {"k": "a"}), ("send", {}), ("use", {}), ("avoid", {"k": "a"})]
    assert [new.decide(*call)["verdict"] for call in calls] == ["deny"] * 4
