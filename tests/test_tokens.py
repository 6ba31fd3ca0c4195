"""Tokens that expire and rotate."""

import json

import pytest
from harness import wait_for

POLICY = """
policy: orders
tools:
  look: {tier: R0, remember: {into: orders, key: args.id, value: true}}
  refund: {tier: R3, rules: {seen: args.id in seen.orders, signed: signed() >= 1}}
"""
ORDER = {"id": "A"}


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(POLICY, nodes=1)


def listed(cluster, name):
    return next(it for it in json.loads(cluster.run("token", "list", "--json").stdout)["callers"] if it["name"] == name)


def works(cluster, token):
    return cluster.nodes[0].api(token).get("/v1/whoami").status == 200


def test_a_token_ends_in_time_and_an_administrator_renews_it(cluster):
    token = cluster.run("token", "create", "brief", "--kind", "agent", "--expires", "1s").stdout.strip()
    wait_for(lambda: not works(cluster, token))
    assert "expired" in cluster.nodes[0].api(token).decide("look", ORDER)["error"]["message"]
    assert "expired" in cluster.run("token", "list").stdout
    renewed = cluster.run("token", "rotate", "brief", "--expires", "90d").stdout.strip()
    assert (works(cluster, renewed), works(cluster, token)) == (True, False)
    assert "in 89d" in cluster.run("token", "list").stdout


def test_a_rotation_keeps_the_old_token_for_its_overlap_and_keeps_holds_facts_and_signatures(cluster):
    old, signer = cluster.token("payer"), cluster.token("owner", "signer")
    agent = cluster.nodes[0].api(old)
    agent.report(agent.decide("look", ORDER), ORDER).ok()
    hold = agent.decide("refund", ORDER, queue=True)["hold"]
    cluster.run("queue", "sign", hold, token=signer)

    rotated = cluster.run("token", "rotate", "payer", token=old)
    new = rotated.stdout.strip()
    assert "ends within 60m" in rotated.stderr and "overlap_until" in listed(cluster, "payer")
    assert works(cluster, old) and works(cluster, new)
    assert agent.post("/v1/tokens/rotate", {"overlap_s": 0}).code == "superseded"
    cluster.run("token", "rotate", "--overlap", "0s", token=signer)
    newest = cluster.run("token", "rotate", "payer", "--overlap", "1s").stdout.strip()
    assert not works(cluster, old) and not works(cluster, signer)
    wait_for(lambda: not works(cluster, new))
    assert cluster.nodes[0].api(newest).decide("refund", ORDER)["verdict"] == "allow"
    assert not any(token in cluster.nodes[0].journal.read_text() for token in (old, new, newest))


def test_a_holder_neither_rotates_anothers_token_nor_lengthens_its_own(cluster):
    token = cluster.run("token", "create", "bounded", "--kind", "agent", "--expires", "1d").stdout.strip()
    agent = cluster.nodes[0].api(token)
    assert agent.post("/v1/tokens/rotate", {"name": "admin", "overlap_s": 0}).status == 403
    assert agent.post("/v1/tokens/rotate", {"overlap_s": 0, "expires_s": 86401}).status == 403
    assert agent.post("/v1/tokens/rotate", {"overlap_s": 31 * 86400}).code == "malformed"
    assert "such as 90d" in cluster.run("token", "rotate", "--overlap", "soon", status=2).stderr
    request = {"overlap_s": 60, "id": "a" * 32}
    assert agent.post("/v1/tokens/rotate", request).ok()["token"] == agent.post("/v1/tokens/rotate", request)["token"]
    assert "expires" in listed(cluster, "bounded")


def test_the_list_has_a_tokens_age_and_last_use(cluster):
    token = cluster.token("idle")
    assert "issued" in listed(cluster, "idle") and "last_used" not in listed(cluster, "idle")
    assert works(cluster, token)
    wait_for(lambda: "last_used" in listed(cluster, "idle"))


def test_one_administrator_keeps_a_token_that_does_not_expire(cluster):
    assert "does not expire" in cluster.run("token", "rotate", "--expires", "90d", status=1).stderr
    brief = cluster.run("token", "create", "deputy", "--kind", "admin", "--expires", "90d").stdout.strip()
    assert "does not expire" in cluster.run("token", "revoke", "admin", token=brief, status=1).stderr
