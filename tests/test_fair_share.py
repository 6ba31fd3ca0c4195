"""No client can keep another out of a node. bench/neighbours.py measures how much it slows one."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from faults.load import logged
from harness import hogs, wait_for
from test_monitoring import scrape

POLICY = """
policy: shared
tools:
  look: {tier: R0}
  send: {tier: R4, other_args: true}
  learn: {tier: R0, remember: [{into: known, key: "'k'", value: result}]}
"""


@pytest.fixture
def cluster(make_cluster):
    cluster = make_cluster(POLICY, nodes=1, start=False, init=["--set", "decision_timeout_ms=60000"])
    cluster.nodes[0].configure(calls_in_flight_max=64)
    return cluster


def test_bodies_that_are_half_sent_stop_only_their_sender_and_end_with_its_token(cluster):
    node, greedy = cluster.start().nodes[0], cluster.token("greedy")
    with hogs.half_sent_bodies(node, greedy, 64) as sockets:
        wait_for(lambda: scrape(node)["cap_use calls_in_flight_max"] == 1)
        assert node.api(greedy).decide("look").code == "calls_in_flight_max"
        assert node.api(cluster.token("quiet")).decide("look")["proceed"]
        assert wait_for(lambda: node.records("limit"))[0]["limit"] == "calls_in_flight_max"
        cluster.run("token", "revoke", "greedy")
        assert all(one.recv(12) == b"HTTP/1.1 401" for one in sockets)


def test_streams_that_are_not_read_hold_no_place_and_end_with_their_token(cluster):
    node, greedy = cluster.start().nodes[0], cluster.token("greedy")
    with hogs.unread_streams(node, greedy, 4, calls_max=2000) as streams:
        wait_for(lambda: node.records("limit"))
        quiet = node.api(cluster.token("quiet"))
        assert all(quiet.decide("look")["proceed"] for _ in range(20))
        wait_for(lambda: scrape(node)["cap_use calls_in_flight_max"] == 0 < scrape(node)["cap_use streams_max"])
        cluster.run("token", "revoke", "greedy")
        wait_for(lambda: scrape(node)["cap_use streams_max"] == 0)
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            list(streams[0])


def test_a_small_call_does_not_queue_behind_another_agents_large_ones(cluster):
    node = cluster.start().nodes[0]
    greedy, quiet = (node.api(cluster.token(name), timeout=90) for name in ("greedy", "quiet"))
    with ThreadPoolExecutor(24) as pool:
        large = [pool.submit(greedy.decide, "send", {"text": "pay 12 to Ann, " * 20_000}) for _ in range(24)]
        wait_for(lambda: scrape(node)["cap_use calls_in_flight_max"] * 64 >= 12 or all(it.done() for it in large))
        before = len(node.records("decision"))
        small = quiet.decide("send", {"text": "hello"}).ok()
        overtaken_by = sum(future.result().ok()["seq"] < small["seq"] for future in large) - before
    assert overtaken_by < 6


@pytest.mark.parametrize("port", ["listen", "peer_listen"])
def test_silent_connections_leave_descriptors_for_clients_and_snapshots(cluster, port):
    node = cluster.nodes[0].start(prefix=["prlimit", "--nofile=256:512"]).wait_ready()
    assert re.search(r"Max open files +512 +512", Path(f"/proc/{node.process.pid}/limits").read_text())
    token = cluster.token("quiet")
    kept = node.api(token)
    kept.decide("look").ok()
    connection = kept._connection().sock
    with hogs.connections(hogs.address(f"//{node.config[port]}"), 600) as silent:
        assert silent[0].recv(1) == b""
        assert node.api(token, timeout=5).decide("look")["proceed"]
        for _ in range(6):
            kept.report(kept.decide("learn"), {}, "x" * 3_000_000).ok()
        wait_for(lambda: logged(node, "wrote a snapshot"))
        assert kept._connection().sock is connection
        assert silent[-1].recv(1) == b""
