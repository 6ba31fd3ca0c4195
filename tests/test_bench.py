"""`mitr bench` sends the mix that it says, and counts only what was committed."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, wait_for


@pytest.mark.parametrize(("pack", "flags"), [(False, []), (True, ["--stream"]), (True, ["--rate", "200"])])
def test_the_count_is_the_journals_and_its_callers_are_revoked(make_cluster, request, pack, flags):
    cluster = make_cluster(ROOT / "policies/finance.yaml" if pack else request.getfixturevalue("treasury"), nodes=1)
    result = json.loads(cluster.run("bench", "--seconds", 2, "--concurrency", 8, "--json", *flags).stdout)
    decisions = cluster.nodes[0].records("decision")
    assert result["errors"] == {} and result["decisions"] == len(decisions) > 0
    counts = {tier: times["count"] for tier, times in result["latency_ms"].items() if tier != "all"}
    assert counts == Counter(record["tier"] for record in decisions)
    assert result["refused"] == sum(record["verdict"] != "allow" for record in decisions) < 5 + len(decisions) / 10
    assert "--rate" not in flags or len(decisions) <= 400
    assert [caller["name"] for caller in cluster.admin.get("/v1/tokens")["callers"]] == ["admin"]


def test_the_clients_streams_lose_and_double_nothing_when_the_leader_is_killed(make_cluster):
    cluster = make_cluster(ROOT / "policies/finance.yaml")
    leader, witness = cluster.leader(), cluster.followers()[0]
    urls = ",".join(node.url for node in cluster.followers())
    flags = ["--seconds", 6, "--concurrency", 64, "--stream", "--json", "--url", urls]
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(cluster.run, "bench", *flags)
        wait_for(lambda: load.done() or len(witness.records("decision")) > 200)
        leader.kill()
    result = json.loads(load.result().stdout)
    ids = [record["id"] for record in cluster.leader().records("decision")]
    assert len(set(ids)) == len(ids)
    assert result["decisions"] <= len(ids) <= result["decisions"] + sum(result["errors"].values())
