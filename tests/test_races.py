"""Limits hold across nodes, whichever of them is behind."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for

NOTICE = {"to": "a@elsewhere.net", "text": "hello"}


@pytest.fixture(scope="module")
def cluster(make_module_cluster, treasury):
    return make_module_cluster(treasury, links=True, init=["--timing", "regions"])


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def answered(api, tool, args, **fields):
    """Sends the same id until there is a verdict, as a client must."""
    return wait_for(lambda: (answer := api.decide(tool, args, **fields)).status == 200 and answer, 60)


def test_raced_transfers_spend_a_budget_exactly(cluster):
    token = cluster.token("racer", role="treasurer", accounts=["A-race"])
    apis = [node.api(token) for node in cluster.nodes]
    args = {"account": "A-race", "payee": "P-1", "amount": 30000}
    answers = at_once(
        [lambda n=n: answered(apis[n % 3], "wire_transfer", args, session=f"s-{n}", id=f"c-{n}") for n in range(150)]
    )
    assert sum(answer["proceed"] for answer in answers) == 66
    for api in apis:
        refused = api.decide("wire_transfer", args, session="next")
        assert refused.violated == ["budget.daily_payouts"]
        assert refused.repair("change")["args"] == {"amount": 20000}


def test_a_signed_hold_redeemed_on_three_nodes_at_once_runs_once(cluster):
    director = cluster.nodes[0].api(cluster.token("director", "signer", role="director"))
    accounts = [f"A-hold-{n}" for n in range(5)]
    token = cluster.token("redeemer", role="treasurer", accounts=accounts)
    apis = [node.api(token) for node in cluster.nodes]
    for account in accounts:
        args = {"account": account, "payee": "P-1", "amount": 600000}
        director.post(f"/v1/holds/{apis[0].decide('wire_transfer', args, queue=True)['hold']}/sign").ok()
        answers = at_once(
            [
                lambda api=api, args=args: answered(
                    api, "wire_transfer", args, session=args["account"], id=api.url + args["account"]
                )
                for api in apis
            ]
        )
        assert sorted(answer["verdict"] for answer in answers) == ["allow", "deny", "deny"]


@contextlib.contextmanager
def lagging(cluster):
    """A follower that gets the leader's entries a second late, while its own requests travel at once."""
    cluster.settle()
    leader, node = cluster.leader(), cluster.followers()[0]
    link = cluster.links[leader.name, node.name]
    link.delay = 1
    try:
        yield leader, node
    finally:
        link.delay = 0


def assert_lags(node, receipt):
    assert len(node.records()) <= receipt["seq"]


def test_a_node_that_lags_on_taint_allows_nothing_stale(cluster):
    token = cluster.token("tainted", role="clerk", accounts=[])
    with lagging(cluster) as (leader, node):
        assert_lags(node, leader.api(token).decide("read_inbox").ok())
        assert node.api(token).decide("send_notice", NOTICE).ok()["verdict"] == "deny"


def test_a_node_that_lags_on_a_freeze_allows_nothing_stale(cluster):
    token = cluster.token("frozen", role="clerk", accounts=[])
    with lagging(cluster) as (leader, node):
        assert_lags(node, leader.api(cluster.admin_token).post("/v1/freeze", {"agent": "frozen"}).ok())
        assert node.api(token).decide("read_inbox").violated == ["frozen"]
        assert_lags(node, leader.api(cluster.admin_token).post("/v1/unfreeze", {"agent": "frozen"}).ok())
        assert node.api(token).decide("read_inbox")["proceed"]


def test_a_node_that_lags_knows_a_new_token_and_a_revoked_one(cluster):
    with lagging(cluster) as (leader, node):
        admin = leader.api(cluster.admin_token)
        made = admin.post("/v1/tokens", {"name": "new", "kind": "agent", "attrs": {"role": "clerk", "accounts": []}})
        assert_lags(node, made.ok())
        assert node.api(made["token"]).decide("read_inbox").ok()["proceed"]
        assert_lags(node, admin.post("/v1/tokens/revoke", {"name": "new"}).ok())
        assert node.api(made["token"]).decide("read_inbox").status == 401


def test_a_node_that_lags_on_a_fact_does_not_refuse_for_the_lack_of_it(cluster):
    token = cluster.token("keeper", role="clerk", accounts=[])
    with lagging(cluster) as (leader, node):
        api, case = leader.api(token), {"case_id": "C-1"}
        assert_lags(node, api.report(api.decide("back_up_case", case), case, {"backup_id": "B-1"}).ok())
        assert node.api(token).decide("delete_case", {**case, "backup_id": "B-1"})["proceed"]


def test_a_node_that_lags_on_a_policy_allows_nothing_stale(cluster, treasury):
    token = cluster.token("estimator", role="clerk", accounts=[])
    stricter = treasury.read_text().replace("maximum: 1000000000", "maximum: 10")
    with lagging(cluster) as (leader, node):
        applied = leader.api(cluster.admin_token).post("/v1/policy", {"source": stricter}).ok()
        assert_lags(node, applied)
        refused = node.api(token).decide("estimate_fee", {"claim": 11})
        assert (refused["verdict"], refused["policy"]) == ("deny", applied["hash"])
