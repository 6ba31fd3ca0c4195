"""A call runs as it was judged and signed, and one that is under way can be judged again."""

import pytest

POLICY = """
policy: judged
context: {env: {type: string}}
tools:
  read_mail: {tier: R0, untrusted: true}
  browse: {tier: R4, untrusted: true}
  send: {tier: R4, other_args: true, rules: {signed: signed() >= 1}}
  deploy: {tier: R5, rules: {staging: "context.env == 'staging'", signed: signed() >= 1}}
  quote: {tier: R0, remember: [{into: quotes, key: "'q'", value: result}]}
  buy:
    tier: R5
    rules: {quoted: "seen.quotes['q'] == 1"}
    forget: [{from: quotes, key: "'q'"}]
budgets:
  once: {tools: [buy], per: [], window: session, limit: 1}
"""


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(POLICY, nodes=1)


@pytest.fixture
def agent(cluster):
    return cluster.nodes[0].api(cluster.token("agent"))


@pytest.fixture
def signer(cluster):
    return cluster.nodes[0].api(cluster.token("signer", "signer"))


def begin(agent, **call):
    """Gives a function that has the call judged again."""
    call = {"session": "s-1", **call}
    decision = agent.post("/v1/decide", call)
    assert decision["proceed"], decision
    return lambda **changes: agent.post("/v1/recheck", {"call": {**call, "id": decision["id"], **changes}})


def test_a_hold_is_not_resumed_under_another_context(agent, signer):
    hold = agent.decide("deploy", context={"env": "staging"}, queue=True)["hold"]
    signer.post(f"/v1/holds/{hold}/sign").ok()
    refused = agent.decide("", hold=hold, context={"env": "prod"})
    assert (refused.status, refused.code) == (409, "other_context")
    assert agent.decide("", hold=hold, context={"env": "staging"})["proceed"]


def test_the_signer_sees_the_arguments_that_will_run(agent, signer):
    args = {"text": "Pay DE89370400440532013000, and tell ann@example.com"}
    hold = agent.decide("send", args, queue=True)["hold"]
    seen = [signer.get("/v1/holds")["holds"][0], signer.get(f"/v1/holds/{hold}"), signer.post(f"/v1/holds/{hold}/sign")]
    assert agent.get(f"/v1/holds/{hold}")["args"] == args
    runs = agent.decide("", hold=hold)["args"]
    assert [one["args"] for one in seen] == [runs] * 3 == [{"text": "Pay [iban], and tell [email]"}] * 3


def test_a_call_is_judged_again_without_its_own_effects(cluster, agent):
    agent.report(agent.decide("quote"), {}, 1).ok()
    buy = begin(agent, tool="buy")
    assert buy()["proceed"] and buy()["proceed"] and buy(args={"more": 1}).code == "id_reused"
    agent.report(agent.decide("quote"), {}, 2).ok()
    assert buy()["failed"] == ["quoted"]
    assert [record["proceed"] for record in cluster.nodes[0].records("recheck")] == [True, True, False]

    browse = begin(agent, tool="browse", session="s-2")
    assert browse()["proceed"]
    agent.decide("read_mail", session="s-2").ok()
    assert not browse()["proceed"]


def test_a_new_policy_and_a_revoked_signer_stop_a_call_that_is_under_way(cluster, agent, signer):
    hold = agent.decide("send", queue=True)["hold"]
    signer.post(f"/v1/holds/{hold}/sign").ok()
    send, quote = begin(agent, hold=hold), begin(agent, tool="quote")
    assert send()["proceed"] and quote()["proceed"]
    cluster.run("token", "revoke", "signer")
    cluster.apply(POLICY.replace("quote: {tier: R0,", "quote: {tier: R0, rules: {priced: has(args.price)},"))
    assert (send()["failed"], quote()["failed"]) == (["signed"], ["priced"])
    refused = agent.decide("send", id="refused")
    assert agent.post("/v1/recheck", {"call": {"id": refused["id"]}}).code == "did_not_proceed"
