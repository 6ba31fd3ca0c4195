"""What a cluster does when all its clocks move at once."""

import pytest
from faults.clock import Clock
from harness import wait_for
from test_monitoring import scrape

POLICY = """
policy: timed
tools:
  read_mail: {tier: R0, untrusted: true}
  send: {tier: R4}
  quote: {tier: R0, remember: [{into: quotes, key: "'q'", value: result, ttl: 1h}]}
  buy: {tier: R3, rules: {quoted: "seen.quotes['q'] == 1"}}
  pay: {tier: R2}
budgets:
  once: {tools: [pay], per: [], window: 720h, limit: 1}
"""
DAY_S = 86_400
YEAR_S = 365 * DAY_S


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


def doubts(cluster, words):
    def says(node):
        return words in node.api(cluster.admin_token).get("/v1/status").get("clock_doubt", "")

    wait_for(lambda: all(map(says, cluster.nodes)), what=words)


def test_clocks_that_go_a_year_ahead_and_come_back_take_nothing_with_them(make_cluster, clock):
    cluster = make_cluster(POLICY, env=clock.env)
    node = cluster.nodes[0]
    agent = node.api(cluster.token("agent"))
    assert agent.decide("read_mail")["proceed"] and agent.decide("pay")["proceed"]
    agent.report(agent.decide("quote"), {}, 1).ok()

    clock.advance(YEAR_S)
    doubts(cluster, "365 days past the cluster's last time, which is more than clock_step_s")
    refused = agent.decide("pay")
    assert (refused.status, refused.code, node.api().get("/readyz").code) == (503, "no_clock", "no_clock")
    assert "accept-clock" in cluster.run("cluster", "status", status=1).stdout
    assert "clock_step_s" in cluster.run("freeze", "--all", status=2).stderr
    assert scrape(node)["clock_in_doubt"] == 1

    clock.advance(-YEAR_S)
    cluster.start()
    assert agent.decide("pay").violated == ["budget.once"] and not agent.decide("send")["proceed"]
    assert agent.decide("buy")["proceed"] and len(node.records("seal")) <= 1
    clock.advance(7200)
    wait_for(lambda: not agent.decide("buy").get("proceed", True), what="the quote to expire")


def test_an_administrator_can_accept_a_step_and_then_there_is_no_way_back(make_cluster, clock):
    cluster = make_cluster(POLICY, env=clock.env)
    token = cluster.token("agent")
    assert cluster.admin.post("/v1/cluster/clock").code == "nothing_to_accept"
    clock.advance(10 * DAY_S)
    doubts(cluster, "10 days past")
    follower = cluster.followers()[0]
    assert follower.api(token).post("/v1/cluster/clock").code == "forbidden"
    follower.api(cluster.admin_token).post("/v1/cluster/clock").ok()
    assert all(node.wait_ready().api(token).decide("send")["proceed"] for node in cluster.nodes)
    assert [record["by"] for record in follower.records("clock")] == ["admin"]

    clock.advance(-10 * DAY_S)
    doubts(cluster, "the cluster's time is 10 days ahead of the clocks")
    assert follower.api(token).decide("send").code == "no_clock"
    assert "start a new journal" in cluster.run("cluster", "accept-clock", status=None).stderr


@pytest.mark.parametrize(("days", "believed"), [(30, True), (100, False)])
def test_a_start_after_a_very_long_gap_needs_an_administrator(make_cluster, clock, days, believed):
    cluster = make_cluster(POLICY, nodes=1, env=clock.env)
    node, token = cluster.nodes[0], cluster.token("agent")
    node.terminate()
    clock.advance(days * DAY_S)
    node.start()
    if not believed:
        doubts(cluster, "100 days past the cluster's last time, which is more than clock_gap_s")
        cluster.run("cluster", "accept-clock")
    assert node.wait_ready().api(token).decide("send")["proceed"]
