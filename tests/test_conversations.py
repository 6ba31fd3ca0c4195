"""The 384 recorded conversations, offline and through three live nodes."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from evidence.verifiers import all_verifiers_hold
from harness import ROOT, mitr, shared

NOW = "2024-05-15T15:00:00"


def lines(name):
    return [json.loads(line) for line in shared(f"workloads/tau/{name}.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def replayed():
    """The failed rules of each call, by its conversation and its place in it."""
    verdicts = {}
    for domain in ("retail", "airline"):
        policy, traces = ROOT / f"policies/examples/{domain}.yaml", shared(f"workloads/tau/{domain}.jsonl")
        for call in map(
            json.loads, mitr("policy", "replay", policy, traces, "--json", "--now", NOW).stdout.splitlines()
        ):
            assert (call["verdict"] == "allow") == (call["violated"] == [])
            verdicts[call["id"], call["call"]] = call["violated"]
    return verdicts


def shadow_policy(domain):
    source = (ROOT / f"policies/examples/{domain}.yaml").read_text()
    return "mode: shadow\n" + re.sub(r"\bnow\b", f"timestamp('{NOW}')", source)


def converse(cluster, token, domain):
    """Sends each request to the next node, and gives each call's failed rules."""
    apis = [node.api(token) for node in cluster.nodes]

    def send(session):
        nodes = itertools.cycle(apis)
        for index, call in enumerate(session["calls"]):
            answer = next(nodes).decide(call["tool"], call["args"], session=session["id"]).ok()
            assert answer["proceed"]
            next(nodes).report(answer, call["args"], call["result"], ok=not call["error"]).ok()
            yield (session["id"], index), [] if answer["verdict"] == "allow" else answer.violated

    with ThreadPoolExecutor(32) as pool:
        return dict(itertools.chain.from_iterable(pool.map(lambda session: list(send(session)), lines(domain))))


def test_replay_refuses_exactly_the_writes_that_the_labels_do(replayed):
    labels = lines("labels")
    assert len(labels) == 632
    refused = {(label["id"], label["call"]) for label in labels if label["verdict"] != "ok"}
    assert {call for call, violated in replayed.items() if violated} == refused


def test_three_live_nodes_in_shadow_mode_give_the_verdicts_of_the_replay(make_cluster, replayed, tmp_path):
    first = tmp_path / "retail.yaml"
    first.write_text(shadow_policy("retail"))
    cluster = make_cluster(first)
    # A busy machine must not turn a proof into a time-out.
    cluster.admin.post("/v1/settings", {"values": {"solver_timeout_ms": 10_000, "decision_timeout_ms": 30_000}}).ok()
    token = cluster.token("support")
    live = converse(cluster, token, "retail")
    cluster.apply(shadow_policy("airline"))
    assert live | converse(cluster, token, "airline") == replayed
    assert sum(record["kind"] == "decision" for record in all_verifiers_hold(cluster, tmp_path)) == len(replayed)
