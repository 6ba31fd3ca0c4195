"""Power cuts, full and failing disks, and damaged files."""

import errno
import os
import shutil

import pytest
from faults.disk import Disk
from faults.load import (
    POLICY,
    assert_kept,
    await_more,
    await_refusal,
    bloat,
    decide,
    force_snapshot,
    insist,
    load,
    logged,
    pay,
)
from harness import mitr, wait_for


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


def await_complaint(node, code):
    """Waits until the node says on /readyz what is wrong with its disk."""

    def complains():
        answer = node.api().get("/readyz")
        return answer.code == "storage" and os.strerror(code) in answer["error"]["message"]

    wait_for(complains, 90, f"{node.name} to name the cause")


def flip(path, offset):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)
        os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), offset)


@pytest.mark.parametrize("nodes", [1, 3])
def test_nothing_answered_is_lost_when_the_power_fails(make_cluster, disk, nodes):
    cluster = make_cluster(POLICY, nodes=nodes, env=disk.env)
    first, token = cluster.nodes[0], cluster.token("agent")
    paid = pay(first, token, 100, id="paid")

    def cut_drops_something():
        await_more(answers)
        written = first.journal.stat().st_size
        disk.cut_power(*cluster.nodes)
        left = first.journal.stat().st_size
        cluster.start()
        return left < written

    with load(cluster.nodes, token, pause=0) as answers:
        for cut in range(4):
            if cut == 2:
                force_snapshot(cluster)
            # A cut that falls just after a sync proves nothing, so it is not counted.
            assert any(cut_drops_something() for _ in range(10)), "no cut dropped anything"

    assert_kept(cluster, [paid, *answers])
    assert [pay(first, token, 100)["verdict"] for _ in range(2)] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("files", "code", "call"),
    [
        ("", errno.ENOSPC, "write"),
        ("", errno.EIO, "sync"),
        ("raft/log", errno.EIO, "write"),
        ("gate_actions.jsonl", errno.EIO, "write"),
    ],
)
def test_a_node_whose_disk_fails_refuses_says_why_and_recovers(make_cluster, disk, files, code, call):
    cluster = make_cluster(POLICY, nodes=1, env=disk.env)
    node, token = cluster.nodes[0], cluster.token("agent")
    with load([node], token) as answers:
        await_more(answers)
        with disk.failing(f"{node.folder}/{files}", code, call):
            await_complaint(node, code)
            refused = node.api(token).decide("pay", {"amount": 1})
            assert (refused.status, refused.code) == (503, "storage")
            assert node.api().get("/healthz").status == 200
        await_more(answers)
        disk.cut_power(node)
    cluster.start()
    assert_kept(cluster, answers)


def test_the_others_go_on_while_the_leaders_disk_is_full(make_cluster, disk):
    cluster = make_cluster(POLICY, env=disk.env)
    leader, token = cluster.leader(), cluster.token("agent")
    with load(cluster.nodes, token) as answers:
        with disk.failing(f"{leader.folder}/", errno.ENOSPC):
            await_complaint(leader, errno.ENOSPC)
            await_more(answers)
        answers.append(decide(leader, token))
    assert_kept(cluster, answers)


def test_a_snapshot_that_cannot_be_written_loses_nothing(make_cluster, disk):
    cluster = make_cluster(POLICY, env=disk.env)
    node, token = cluster["n3"], cluster.token("agent")
    with disk.failing(node.folder / "raft/snapshot", errno.ENOSPC):
        bloat(cluster, 9)
        await_complaint(node, errno.ENOSPC)
    wait_for(lambda: logged(node, "wrote a snapshot"), 90)
    assert_kept(cluster, [decide(node, token)])


def test_a_node_whose_disk_fills_while_it_catches_up_says_why_and_recovers(make_cluster, disk):
    cluster = make_cluster(POLICY, nodes=1, env=disk.env)
    token = cluster.token("agent")
    force_snapshot(cluster)
    mitr("cluster", "add", cluster.folder, "--no-vote", env=cluster.client_env() | disk.env)
    joiner = cluster.adopt("n2")
    with disk.failing(joiner.journal, errno.ENOSPC):
        await_complaint(joiner.start(), errno.ENOSPC)
        assert joiner.api(token).decide("look").status == 503
    answer = decide(joiner, token)
    disk.cut_power(joiner)
    assert_kept(cluster.start(), [answer])


def scribble(index):
    for path in (path for path in index.rglob("*") if path.is_file()):
        path.write_bytes(b"\x5a" * path.stat().st_size)


def halve(index):
    for path in (path for path in index.rglob("*") if path.is_file()):
        os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("harm", [shutil.rmtree, scribble, halve])
def test_a_deleted_or_damaged_index_is_rebuilt(make_cluster, harm):
    cluster = make_cluster(POLICY, nodes=1)
    node, token = cluster.nodes[0], cluster.token("agent")
    with load([node], token, pause=0) as answers:
        await_more(answers, 300)
        sought = decide(node, token, session="sought")
        await_more(answers, 300)
    node.terminate()
    harm(node.folder / "index")
    cluster.start()

    found = cluster.run("journal", "search", "--session", "sought", "--json").stdout.splitlines()
    assert found == [node.journal.read_text().splitlines()[sought["seq"]]]


def test_a_damaged_journal_is_noticed_and_mended_from_a_peer(make_cluster):
    cluster = make_cluster(POLICY)
    node, token = cluster["n2"], cluster.token("agent")
    answers = [decide(node, token) for _ in range(20)]
    harms = [
        lambda: flip(node.journal, 300),
        lambda: flip(node.journal, node.journal.stat().st_size - 500),
        lambda: os.truncate(node.journal, 100),
        node.journal.unlink,
    ]
    for harm in harms:
        node.terminate()
        harm()
        node.start()
        assert_kept(cluster, answers)
    node.journal.unlink()
    wait_for(node.journal.exists)
    flip(cluster["n1"].journal, 300)
    assert_kept(cluster, [*answers, decide(node, token)])
    for damaged in (node, cluster["n1"]):
        assert logged(damaged, "the journal is damaged at record 0")
        assert logged(damaged, "mended the journal")


@pytest.mark.parametrize(("file", "offset"), [("raft/snapshot", 100), ("raft/log/*.wal", 14)])
def test_a_node_with_a_damaged_log_or_snapshot_names_it_and_does_not_start(make_cluster, file, offset):
    cluster = make_cluster(POLICY, nodes=1)
    node = cluster.nodes[0]
    insist(lambda: cluster.admin.post("/v1/freeze", {"all": True})).ok()
    node.terminate()
    path = max(node.folder.glob(file))
    flip(path, offset)
    assert f"{path}: it is damaged" in await_refusal(node.start())
