"""`mitr cluster`: members, the lead, restarts, backup and restore."""

import dataclasses
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from evidence.verifiers import EXTRACT, WHOLE, alone, in_rust
from faults.load import (
    POLICY,
    assert_kept,
    await_more,
    await_refusal,
    decide,
    exported,
    insist,
    lead,
    load,
    logged,
    pay,
)
from harness import ROOT, mitr, wait_for
from harness.process import shell_environment
from mitr.client import Client


def roles(cluster):
    """Whether each member votes."""
    status = json.loads(cluster.run("cluster", "status", "--json", status=None).stdout)
    return {member["name"]: member["voter"] for member in status["members"]}


def test_a_node_that_lost_its_disk_is_replaced(make_cluster):
    cluster = make_cluster(POLICY)
    token, lost = cluster.token("agent"), cluster["n3"]
    with load(cluster.nodes[:2], token) as answers:
        lost.kill()
        shutil.rmtree(lost.folder)
        cluster.nodes.remove(lost)
        cluster.run("cluster", "remove", "n3")
        added = json.loads(cluster.run("cluster", "add", cluster.folder, "--json").stdout)
        fresh = cluster.adopt(added["name"]).start()
        wait_for(lambda: roles(cluster) == {"n1": True, "n2": True, "n4": True}, 60)
        cluster["n1"].kill()
        await_more(answers)

    assert_kept(cluster, [*answers, decide(fresh, token)])
    acts = [(record["event"], record["name"]) for record in fresh.records("member")]
    assert list(dict.fromkeys(acts)) == [("remove", "n3"), ("add", "n4"), ("promote", "n4")]
    mitr("journal", "verify", exported(cluster))


def test_one_command_puts_a_new_node_at_a_lost_ones_address(make_cluster):
    cluster = make_cluster(POLICY)
    replace = ("cluster", "add", cluster.folder, "--replace", "--port", cluster.port + 2)
    assert "needs the lost node's --host" in cluster.run(*replace[:-2], status=2).stderr
    wait_for(lambda: "out of reach" not in cluster.run("cluster", "status", status=None).stdout)
    assert "n3 still answers" in cluster.run(*replace, status=2).stderr
    cluster.nodes.pop().kill()
    wait_for(lambda: "out of reach" in cluster.run("cluster", "status", status=None).stdout)
    assert "Removed n3" in cluster.run(*replace).stderr
    cluster.adopt("n4").start()
    wait_for(lambda: roles(cluster) == {"n1": True, "n2": True, "n4": True}, 60)


def test_a_removed_leader_stops_and_cannot_return(make_cluster):
    cluster = make_cluster(POLICY)
    token, removed = cluster.token("agent"), cluster["n2"]
    lead(cluster, removed)
    cluster.run("cluster", "remove", "n2")
    assert "it was removed" in await_refusal(removed)
    assert "it was removed" in await_refusal(removed.start())
    assert_kept(cluster, [decide(cluster["n3"], token)])
    assert roles(cluster) == {"n1": True, "n3": True}


def test_adding_or_removing_again_after_a_lost_answer_is_no_error(make_cluster):
    cluster = make_cluster(POLICY, nodes=1)
    cluster.run("cluster", "add", cluster.folder)
    key = cluster["n1"].records("member")[0]["members"][1]["key"]
    again = {"name": "n2", "address": f"127.0.0.1:{cluster.port + 101}", "key": key, "voter": True}
    cluster.admin.post("/v1/cluster/add", again).ok()
    assert roles(cluster) == {"n1": True, "n2": False}
    for _ in range(2):
        cluster.run("cluster", "remove", "n2")
    assert cluster.admin.post("/v1/cluster/add", again).code == "name_taken"
    assert roles(cluster) == {"n1": True}
    mitr("journal", "verify", "--replay", exported(cluster))


def test_a_change_that_cannot_work_is_refused(make_cluster):
    cluster = make_cluster(POLICY)
    cluster["n3"].kill()
    wait_for(lambda: not cluster.admin.get("/v1/status")["members"][2]["reachable"])
    for route, body, code in [
        ("remove", {"name": "n2"}, "would_lose_quorum"),
        ("remove", {"name": "n9"}, "no_such_member"),
        ("transfer", {"to": "n3"}, "cannot_lead"),
        ("transfer", {"to": "leader"}, "no_such_member"),
        ("add", {"name": "n4", "address": "127.0.0.1", "key": "00" * 32}, "malformed"),
    ]:
        assert insist(lambda route=route, body=body: cluster.admin.post(f"/v1/cluster/{route}", body)).code == code
    other = make_cluster(POLICY, start=False)
    assert "belongs to another cluster" in cluster.run("cluster", "add", other.folder, status=2).stderr
    assert not cluster["n1"].records("member")


def test_the_lead_moves_on_request_and_before_a_leader_stops(make_cluster):
    cluster = make_cluster(POLICY, init=["--timing", "regions"])
    for node in reversed(cluster.nodes):
        assert json.loads(cluster.run("cluster", "transfer", node.name, "--json").stdout)["leader"] == node.name
    leader = cluster.leader()
    leader.terminate()
    heard_of = [event["leader"] for event in logged(leader, "the leader has changed") if "leader" in event]
    assert heard_of[-1] != leader.name, "it stopped before it had a successor"


def test_a_rolling_restart_fails_no_call_made_through_the_client(make_cluster):
    cluster = make_cluster(POLICY)
    token, answers, stop = cluster.token("agent"), [], threading.Event()

    orders = [",".join(node.url for node in cluster.nodes[first:] + cluster.nodes[:first]) for first in range(3)]

    def by_command(urls):
        while not stop.is_set():
            answers.append(json.loads(cluster.run("decide", "look", "--json", "--url", urls, token=token).stdout))

    def by_library(urls):
        with Client(urls, token) as client:
            while not stop.is_set():
                answers.append(dataclasses.asdict(client.decide("look", session="s-1")))

    with ThreadPoolExecutor(6) as pool:
        callers = [pool.submit(call, urls) for call in (by_command, by_library) for urls in orders]
        try:
            for node in cluster.nodes:
                await_more(answers, 50)
                node.terminate()
                node.start().wait_ready()
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    assert all(answer["proceed"] for answer in answers)
    assert_kept(cluster, answers)
    assert len(cluster["n1"].records("decision")) == len(answers)


def test_the_three_region_example_keeps_the_lead_in_its_preferred_region(make_cluster):
    hosts = {name: f"127.0.0.{at}" for at, name in enumerate(["FRANKFURT", "DUBLIN", "VIRGINIA", "SINGAPORE"], 1)}

    def example(*args, port):
        env = shell_environment(**hosts, PORT=str(port))
        subprocess.run([ROOT / "cluster/three-regions.sh", *args], env=env, check=True)

    cluster = make_cluster(lambda folder, port: example("init", folder, ROOT / "cluster/policy.yaml", port=port))
    example("add", cluster.folder, port=cluster.port)
    preferred, distant = cluster["n1"], cluster.adopt("n4").start()
    token = cluster.token("agent")
    assert decide(distant, token, "get_balance", {"account": "A-1"})["proceed"]

    wait_for(lambda: cluster.leader() is preferred, 60)
    preferred.kill()
    assert cluster.leader().name in ("n2", "n3")
    preferred.start()
    wait_for(lambda: cluster.leader() is preferred, 60)

    assert roles(cluster) == {"n1": True, "n2": True, "n3": True, "n4": False}
    assert insist(lambda: cluster.admin.post("/v1/cluster/transfer", {"to": "n4"})).code == "cannot_lead"
    cluster["n2"].kill()
    cluster["n3"].kill()
    assert distant.api(token).decide("get_balance", {"account": "A-1"}).code == "no_quorum"


@pytest.fixture(scope="module")
def backed_up(make_module_cluster):
    """A backup taken under load from a cluster that is now gone, with an open signed hold and 100 spent."""
    cluster = make_module_cluster(POLICY)
    node, token, backup = cluster["n2"], cluster.token("agent"), cluster.folder / "backup"
    signer = node.api(cluster.token("director", "signer", role="director"))
    paid, held = pay(node, token, 100), pay(node, token, 120, queue=True)
    assert insist(lambda: signer.post(f"/v1/holds/{held['hold']}/sign")).ok()["ready"]
    with load(cluster.nodes, token) as answers:
        await_more(answers)
        before = [paid, *answers]
        cluster.run("cluster", "backup", backup)
    for node in cluster.nodes:
        node.kill()
    return backup, token, held["hold"], before


def test_a_restore_comes_up_frozen_with_its_holds_void(backed_up, make_cluster):
    backup, token, hold, before = backed_up
    printed = {}

    def restore(folder, port):
        printed.update(json.loads(mitr("cluster", "restore", backup, folder, "--port", port, "--json").stdout))

    cluster = make_cluster(restore)
    node = cluster["n3"]
    assert decide(node, token).violated == ["frozen"]
    assert insist(lambda: cluster.admin.get("/v1/holds")).ok()["holds"] == []

    cluster.run("unfreeze", "--all")
    assert insist(lambda: node.api(token).post("/v1/decide", {"session": "s", "hold": hold})).code == "no_such_hold"
    assert pay(node, token, 120)["verdict"] == "deny"
    assert [pay(node, token, 100)["verdict"] for _ in range(2)] == ["allow", "deny"]
    assert_kept(cluster, before)

    (genesis,), (restored,) = node.records("genesis"), node.records("restore")
    assert restored["origin"] != genesis["origin"]
    trust = ["--trust", genesis["sha256"], "--trust", printed["trust"]]
    mitr("journal", "verify", "--replay", *trust, exported(cluster))

    # With only the hash that the restore printed, each verifier names the other.
    extract = cluster.folder / "audit.jsonl"
    cluster.run("audit", "export", "--tool", "pay", "-o", extract)
    for script, path in [(WHOLE, exported(cluster)), (EXTRACT, extract)]:
        found = in_rust(path, *trust[2:])
        assert found.status == 3 and f"missing; if it is the cluster's, also pass {' '.join(trust[:2])}" in found.text
        assert alone(script, path.name, path.read_bytes(), *trust[2:]) == found


@pytest.mark.parametrize("file", ["state", "cluster.key", "gate_actions.jsonl"])
def test_a_damaged_backup_is_not_restored(backed_up, tmp_path, file):
    backup = shutil.copytree(backed_up[0], tmp_path / "backup")
    data = bytearray((backup / file).read_bytes())
    data[60] = ord("1" if data[60] == ord("0") else "0")
    (backup / file).write_bytes(data)
    assert "damaged" in mitr("cluster", "restore", backup, tmp_path / "new", status=2).stderr
    assert not (tmp_path / "new").exists()


def test_a_backup_or_a_restore_overwrites_nothing(backed_up, make_cluster):
    backup, cluster = backed_up[0], make_cluster(POLICY, nodes=1)
    state, key = (backup / "state").read_bytes(), (cluster.folder / "cluster.key").read_bytes()
    assert "not empty" in cluster.run("cluster", "backup", backup, status=2).stderr
    assert "exists already" in mitr("cluster", "restore", backup, cluster.folder, status=2).stderr
    assert (state, key) == ((backup / "state").read_bytes(), (cluster.folder / "cluster.key").read_bytes())
