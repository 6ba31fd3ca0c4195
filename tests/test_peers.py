"""Who is let in, how nodes find each other and catch up, and what wrong clocks and cut links can do."""

import datetime
import re
import shutil
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults.clock import Clock
from faults.load import (
    MIB,
    POLICY,
    assert_kept,
    await_more,
    await_refusal,
    decide,
    force_snapshot,
    insist,
    lead,
    load,
    logged,
    pay,
)
from harness import reserve_ports, wait_for

FETCHING = "fetching journal lines"
# The client's preface, and empty settings.
HTTP2_OPENING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000")


def member(cluster, name, seen_by):
    members = seen_by.api(cluster.admin_token).get("/v1/status").get("members", [])
    return next((member for member in members if member["name"] == name), {})


def test_a_node_with_an_emptied_or_stale_folder_is_refused_and_the_leader_lives(make_cluster, tmp_path):
    cluster = make_cluster(POLICY)
    token, leader, node = cluster.token("agent"), cluster["n1"], cluster["n3"]
    node.terminate()
    shutil.copytree(node.folder, tmp_path / "stale")
    node.start().wait_ready()
    lead(cluster, leader)
    answers = [decide(node, token) for _ in range(5)]
    size = len(cluster.settle())
    for peer in cluster.nodes[:2]:
        wait_for(lambda peer=peer: member(cluster, "n3", peer).get("size", 0) >= size)
    node.kill()
    node.folder.rename(tmp_path / "current")

    shutil.copytree(tmp_path / "stale", node.folder)
    assert "stale copy" in await_refusal(node.start())
    answers.append(decide(leader, token))

    shutil.rmtree(node.folder / "raft")
    assert "cannot come back under its name" in await_refusal(node.start())
    shutil.rmtree(node.folder)
    node.folder.mkdir()
    assert "cannot come back under its name" in await_refusal(node.start())
    answers.append(decide(leader, token))

    (tmp_path / "current").rename(node.folder)
    node.start()
    assert_kept(cluster, answers)


def test_a_peer_that_restarts_is_not_taken_for_a_stale_copy_by_one_that_forgot_its_greeting(make_cluster):
    cluster = make_cluster(POLICY, links=True)
    token, forgetful, node = cluster.token("agent"), cluster["n1"], cluster["n3"]
    witness = forgetful.folder / "raft/witness"
    wait_for(witness.exists)
    # It is saved once a second, so a crash can leave one from before the peer's restart.
    earlier = witness.read_bytes()
    node.kill()
    cluster.start()
    wait_for(lambda: member(cluster, "n1", node).get("reachable"))
    # The leader must be one that can reach it once the link is cut.
    lead(cluster, cluster["n2"])
    forgetful.kill()
    witness.write_bytes(earlier)
    cluster.links["n3", "n1"].cut = True
    forgetful.start().wait_ready()
    lead(cluster, forgetful)
    answers = [decide(forgetful, token) for _ in range(5)]
    wait_for(lambda: len(node.records()) > answers[-1]["seq"])
    time.sleep(0.5)

    cluster.links.heal()
    assert_kept(cluster, [*answers, decide(node, token)])
    assert "stale" not in forgetful.log.read_text()


def opens_http2(node, folder=None):
    """Whether a node's peer port talks to one who shows the certificate in `folder`, or none."""
    context = ssl.create_default_context(cafile=node.folder / "ca.pem")
    context.set_alpn_protocols(["h2"])
    if folder:
        context.load_cert_chain(folder / "node.pem", folder / "node.key")
    host, port = node.config["peer_listen"].split(":")
    with socket.create_connection((host, port), 30) as plain:
        try:
            with context.wrap_socket(plain, server_hostname=node.name) as secure:
                secure.sendall(HTTP2_OPENING)
                return bool(secure.recv(1))
        except (ssl.SSLError, ConnectionError):
            return False


def test_a_peer_from_another_cluster_or_with_no_certificate_is_refused(make_cluster):
    ours, theirs = make_cluster(POLICY), make_cluster(POLICY, start=False)
    token, stranger = ours.token("agent"), theirs["n3"]
    assert opens_http2(ours["n1"], ours["n2"].folder)
    assert not opens_http2(ours["n1"])
    assert not opens_http2(ours["n1"], stranger.folder)

    ours["n3"].kill()
    place = {key: ours["n3"].config[key] for key in ("peer_listen", "peer_address")}
    stranger.configure(**place, peers={node.name: node.config["peer_address"] for node in ours.running})
    journal = stranger.journal.read_bytes()

    def refused_for(cause):
        stranger.start()
        wait_for(lambda: cause in stranger.log.read_text(), what=cause)
        decide(ours["n1"], token)
        assert stranger.api().get("/readyz").status == 503
        assert stranger.journal.read_bytes() == journal
        stranger.kill()

    refused_for("invalid peer certificate")
    # As if one authority had signed for both clusters.
    for name in ("ca.pem", "node.pem", "node.key"):
        shutil.copy(ours["n3"].folder / name, stranger.folder)
    refused_for("it belongs to another cluster")
    for name in ("node.pem", "node.key"):
        shutil.copy(ours["n2"].folder / name, stranger.folder)
    refused_for("its certificate bears another name")


def test_all_nodes_restart_on_new_addresses(make_cluster):
    cluster = make_cluster(POLICY)
    token = cluster.token("agent")
    answers = [decide(cluster["n1"], token)]
    for node in cluster.nodes:
        node.kill()
    with reserve_ports() as port:
        moved = {node.name: f"127.0.0.1:{port + 100 + at}" for at, node in enumerate(cluster.nodes)}
        for at, node in enumerate(cluster.nodes):
            address = moved[node.name]
            node.configure(listen=f"127.0.0.1:{port + at}", peer_listen=address, peer_address=address, peers=moved)
        cluster.start()
        answers += [decide(node, token) for node in cluster.nodes]

        # One that moves alone needs no list: it tells the others.
        for node in cluster.nodes:
            node.kill()
            node.configure(peers={})
        address = f"127.0.0.1:{port + 150}"
        cluster["n3"].configure(peer_listen=address, peer_address=address)
        cluster.start()
        assert_kept(cluster, [*answers, decide(cluster["n3"], token)])
        wait_for(lambda: member(cluster, "n3", cluster["n1"])["address"] == address)


@pytest.mark.timeout(900)
def test_a_follower_catches_up_on_300_calls_of_a_mebibyte(make_cluster):
    cluster = make_cluster(POLICY, start=False, init=["--timing", "regions", "--set", "decision_timeout_ms=20000"])
    lagging = cluster["n3"]
    had, token = lagging.journal.stat().st_size, cluster.start().token("agent")
    lagging.terminate()
    leader = cluster.leader()

    def note(number):
        return f"{number:03} ".ljust(MIB - 100, "~")

    def queue(number):
        # A held call keeps its arguments whole, in the log and in the snapshot.
        return decide(leader, token, "file", {"note": note(number)}, queue=True)

    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(queue, range(300)))
    lagging.start().wait_ready(300)

    assert_kept(cluster, answers)
    assert logged(lagging, FETCHING)[0]["offset"] >= had
    for number in (0, 299):
        hold = insist(lambda number=number: lagging.api(token).get(f"/v1/holds/{answers[number]['hold']}")).ok()
        assert hold["args"]["note"] == note(number)


def test_a_node_joins_over_a_slow_link_under_load_and_resumes_after_a_crash(make_cluster):
    cluster = make_cluster(POLICY, links=True)
    token, founders = cluster.token("agent"), list(cluster.nodes)
    force_snapshot(cluster)
    cluster.run("cluster", "add", cluster.folder)
    joiner = cluster.adopt("n4")
    cluster.relay()
    for pair, link in cluster.links.items():
        if "n4" in pair:
            link.delay, link.bytes_per_second = 0.02, 1.5 * MIB
    for node in founders:
        node.terminate()
        node.start().wait_ready()

    with load(founders, token, pause=0.05) as answers:
        joiner.start()
        wait_for(lambda: joiner.journal.exists() and joiner.journal.stat().st_size > 6 * MIB, 120, "some journal")
        joiner.kill()
        assert not member(cluster, "n4", founders[0])["voter"]
        joiner.start()
        wait_for(lambda: member(cluster, "n4", founders[0]).get("voter"), 120, "its promotion")
        await_more(answers)

    assert_kept(cluster, [*answers, decide(joiner, token)])
    offsets = [event["offset"] for event in logged(joiner, FETCHING)]
    assert offsets[0] == 0
    assert offsets[1:] and min(offsets[1:]) >= 4 * MIB


def test_a_leader_whose_clock_is_a_year_ahead_opens_no_budget_and_does_not_move_the_journal(make_cluster, tmp_path):
    cluster, clock = make_cluster(POLICY, start=False), Clock(tmp_path)
    fast = cluster["n1"]
    fast.env |= clock.env
    token = cluster.start().token("agent")
    assert [pay(fast, token, 100)["verdict"] for _ in range(2)] == ["allow", "allow"]

    def refuses_as_the_leader():
        lead(cluster, fast)
        for node in cluster.nodes:
            assert pay(node, token, 100).violated == ["budget.spending"]

    clock.advance(365 * 86_400)
    # The node reads its clock four times a second, and the shim its file once a second.
    time.sleep(1.5)
    refuses_as_the_leader()
    fast.kill()
    fast.start().wait_ready()
    refuses_as_the_leader()

    tomorrow = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)).isoformat()
    assert logged(fast, "starting")[-1]["timestamp"] > tomorrow, "its clock did not move"
    assert max(record["ts"] for record in cluster.settle()) < tomorrow

    # With one other voter left, nothing says which of the two clocks is right.
    cluster["n3"].kill()
    fast.kill()
    fast.start()
    wait_for(lambda: fast.api().get("/readyz").code == "no_clock", 60)
    assert fast.api(token).decide("pay", {"amount": 100}).status == 503


def test_a_minority_allows_nothing(make_cluster):
    cluster = make_cluster(POLICY, nodes=5, links=True)
    token, leader = cluster.token("agent"), cluster.leader()
    minority = [leader, next(node for node in cluster.nodes if node is not leader)]
    majority = [node for node in cluster.nodes if node not in minority]
    before = decide(leader, token, id="before", session="s-1")
    for (source, target), link in cluster.links.items():
        link.cut = (cluster[source] in minority) != (cluster[target] in minority)

    calls = [("look", None, "cut-off"), ("pay", {"amount": 1}, "cut-off-pay"), ("look", None, "before")]
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(node.api(token).decide, *call[:2], id=call[2]) for node in minority for call in calls]
        answers = [before, *(decide(node, token) for node in majority)]
    assert {(future.result().status, future.result().code) for future in asked} == {(503, "no_quorum")}
    assert [node.api().get("/readyz").status for node in minority] == [503, 503]
    status = cluster.run("cluster", "status", "--url", leader.url, status=1)
    assert re.search("no leader with a majority", status.stdout)

    cluster.links.heal()
    assert_kept(cluster, answers)
    assert not [record for record in leader.records("decision") if record["id"].startswith("cut-off")]
