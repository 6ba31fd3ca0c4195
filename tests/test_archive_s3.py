"""An archive in a real S3 server with object lock, while the store and the leader fail."""

import json
import os
import re

import pytest
from evidence import segments
from evidence.segments import await_dropped, end_segment
from faults.load import POLICY, decide, insist
from harness import mitr, wait_for
from harness.s3 import KEY, S3, SECRET

# Each request that writes or reads back one of a segment's objects. `make test` kills the leader at two of them.
STEPS = [(method, ending) for ending in (".jsonl.gz", ".preface.gz", ".index") for method in ("PUT", "GET")]
STEPS = STEPS if os.environ.get("MITR_EVERY_STEP") else [STEPS[0], STEPS[-1]]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as s3:
        yield s3


@pytest.fixture(scope="module")
def cluster(make_module_cluster, s3):
    cluster = make_module_cluster(POLICY, init=[*segments.SMALL, "--set", "local_bytes=0"], env=s3.env())
    cluster.run("journal", "archive", "--to", "s3://journal/gate")
    cluster.agent, cluster.answers = cluster.token("agent"), []
    return cluster


def decide_and_end_segment(cluster):
    cluster.answers.append(decide(cluster.leader(), cluster.agent))
    end_segment(cluster)
    return cluster.answers[-1]["seq"]


def delay(node):
    return float(re.search(r"^mitr_archive_delay_seconds (.+)", node.api().get("/metrics")["text"], re.M)[1])


@pytest.mark.parametrize("fault", ["down", "slow", "full", "other bytes"])
def test_while_the_store_fails_calls_are_decided_and_no_record_is_dropped(cluster, s3, fault):
    s3.fault = fault
    seq = decide_and_end_segment(cluster)
    wait_for(lambda: delay(cluster.leader()) > 1, what="the alert's metric to rise")
    for node in cluster.nodes:
        cluster.answers.append(decide(node, cluster.agent))
        status = segments.status(cluster, node).ok()
        assert status["local_first"] <= status["archived"] <= seq
        assert KEY not in json.dumps(status)
    s3.fault = None
    await_dropped(cluster, seq)


@pytest.mark.parametrize(("method", "ending"), STEPS)
def test_another_leader_finishes_a_segment(cluster, s3, method, ending):
    wait_for(lambda: all(delay(node) == 0 for node in cluster.nodes))
    leader, number = cluster.leader(), segments.status(cluster)["segments"]

    def kill(sent, path):
        if sent == method and f"{number:012}" in path and path.endswith(ending):
            s3.after = lambda *_: None
            leader.kill()

    s3.fault, s3.after = "slow", kill
    seq = decide_and_end_segment(cluster)
    s3.fault = None
    wait_for(lambda: not leader.running)
    await_dropped(cluster, seq)
    cluster.start()
    await_dropped(cluster, seq)


def test_a_new_node_fetches_only_the_local_part_and_stops_while_the_store_hangs(cluster, s3):
    seq = decide_and_end_segment(cluster)
    await_dropped(cluster, seq)
    s3.fault = "down"
    added = json.loads(cluster.run("cluster", "add", cluster.folder, "--json").stdout)
    node = cluster.adopt(added["name"]).start().wait_ready()
    assert insist(lambda: segments.status(cluster, node))["local_first"] > seq and not node.journal.read_bytes()
    assert node.api(cluster.admin_token).get(f"/v1/journal/records/{seq}").code == "journal_unavailable"
    s3.fault = None
    assert node.api(cluster.admin_token).get(f"/v1/journal/records/{seq}").ok()["record"]["seq"] == seq

    s3.fault, leader = "slow", cluster.leader()
    decide_and_end_segment(cluster)
    wait_for(lambda: delay(leader) > 0.5)
    leader.terminate()
    s3.fault = None


def test_each_object_was_written_once_and_is_locked_and_no_answer_is_lost(cluster, s3, tmp_path):
    seq = decide_and_end_segment(cluster)
    await_dropped(cluster, seq)
    versions = s3.versions()
    assert len(versions) == len(dict(versions)) > 3
    assert b"400" in s3.curl("/{}?versionId={}".format(*versions[0]), "-XDELETE").stderr

    folder = s3.download(tmp_path / "archive")
    mitr("journal", "verify", "--replay", folder)
    records = [json.loads(line) for line in segments.joined(folder).splitlines()]
    assert all(records[answer["seq"]]["sha256"] == answer["sha256"] for answer in cluster.answers)
    assert not segments.files_with(SECRET, cluster.folder, folder) + segments.files_with(KEY, cluster.folder, folder)
