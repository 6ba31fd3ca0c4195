"""Reading a cluster's journal, its checkpoints, and the comparison of its replicas."""

import base64
import concurrent.futures
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest
from evidence import forger, story
from evidence.verifiers import WHOLE, all_verifiers_hold, load
from harness import BINARY, mitr, wait_for
from harness.process import environment


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    cluster = make_module_cluster(story.POLICY)
    cluster.seqs = {name: answer.get("seq") for name, answer in story.tell(cluster).items()}
    cluster.run("journal", "checkpoint")
    cluster.settle()
    return cluster


def found(cluster, *args):
    return [json.loads(line)["seq"] for line in cluster.run("journal", *args, "--json").stdout.splitlines()]


def test_an_idle_nodes_own_file_is_signed_and_is_what_an_export_gives(cluster):
    cluster.run("journal", "checkpoint")
    cluster.settle()
    mitr("journal", "verify", "--replay", cluster.nodes[1].journal)
    assert cluster.run("journal", "export").stdout == cluster.nodes[1].journal.read_text()


@pytest.mark.parametrize(("member", "option"), [("sha256", "--sha256"), ("streebog256", "--gost12-256")])
def test_rhash_recomputes_the_chain(cluster, member, option):
    previous = bytes(32)
    for line in cluster.nodes[0].journal.read_bytes().splitlines():
        digest = subprocess.check_output(["rhash", option, "-"], input=previous + line[:-158]).split()[0].decode()
        assert digest == json.loads(line)[member]
        previous = bytes.fromhex(digest)


def test_search_finds_what_a_scan_finds(cluster):
    seqs, records = cluster.seqs, cluster.nodes[0].records()
    refusals = [r["seq"] for r in records if (r.get("tool"), r.get("verdict")) == ("pay", "deny")]
    assert found(cluster, "search", "--tool", "pay", "--verdict", "deny") == refusals[::-1]
    assert found(cluster, "search", "--verdict", "deny", "--tool", "pay", "--oldest-first", "-n", 2) == refusals[:2]
    assert found(cluster, "search", "--session", "of ivan@example.com") == [seqs["read"]]
    since, until = records[seqs["paid"]]["ts"], records[seqs["held"]]["ts"]
    between = found(cluster, "search", "--kind", "decision", "--since", since, "--until", until)
    assert between == [seqs["refused"], seqs["paid"]]
    assert found(cluster, "search", "--until", "2001-01-01") == []
    assert "since must be like" in cluster.run("journal", "search", "--since", "yesterday", status=2).stderr


def test_tail_follows_and_shows_an_agents_text_as_text(cluster):
    agent = cluster.nodes[0].api(cluster.token("loud", role="clerk"))
    command, env = [BINARY, "journal", "tail", "-f", "-n", "1"], environment(**cluster.client_env())
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as tail:
        try:
            tail.stdout.readline()
            seq = agent.decide("a\x1b[2J\nb").ok()["seq"]
            assert r"a\u001b[2J\u000ab" in next(line for line in tail.stdout if "decision" in line)
        finally:
            tail.kill()
    assert r"a\u001b[2J\nb" in cluster.run("journal", "explain", seq).stdout
    cluster.run("journal", "checkpoint")
    assert found(cluster, "tail", "-n", 3) == [record["seq"] for record in cluster.settle()[-3:]]


def test_explain_names_the_rule_and_its_facts(cluster):
    text = cluster.run("journal", "explain", cluster.seqs["refused"]).stdout
    assert "FAILED  within_limit: args.amount <= tables.limit[agent.role] || 1 <= signed('director')" in text
    assert "args.amount = 900" in text
    assert "99.5 of 1000 was used" in text
    assert "not a decision" in cluster.run("journal", "explain", 0, status=1).stderr
    assert "no formula" in cluster.run("journal", "explain", cluster.seqs["unknown"], "--smt2", status=1).stderr
    cluster.run("journal", "explain", 10**9, status=1)


def test_match_ignores_spelling_and_nothing_else(cluster):
    cluster.run("journal", "match", cluster.seqs["paid"], '{ "payee": "П\\u0451тр", "amount": 9.950e1 }')
    cluster.run("journal", "match", cluster.seqs["paid"], json.dumps(story.payment(99.51)), status=1)
    cluster.run("journal", "match", cluster.seqs["paid"], "[", status=2)


def test_the_apis_proofs_lead_to_the_signed_root(cluster):
    checkpoint, seq = cluster.admin.post("/v1/journal/checkpoint").ok(), cluster.seqs["paid"]
    lines, size, script = cluster.nodes[0].journal.read_bytes().splitlines(), checkpoint["size"], load(WHOLE)
    proof = map(bytes.fromhex, cluster.admin.get(f"/v1/journal/inclusion?seq={seq}&size={size}").ok()["proof"])
    root = script.root_from(size, seq, script.leaf_hash(lines[seq]), list(proof))
    assert root == forger.root(lines[:size]) == base64.b64decode(checkpoint["note"].split("\n")[2])
    # RFC 6962, section 2.1.3: the proof from three leaves to seven.
    nodes = [forger.root(lines[start:end]).hex() for start, end in [(2, 3), (3, 4), (0, 2), (4, 7)]]
    assert cluster.admin.get("/v1/journal/consistency?old_size=3&size=7").ok()["proof"] == nodes
    assert cluster.admin.get(f"/v1/journal/inclusion?seq={size}&size={size}").status == 404


def test_an_extract_holds_only_the_chosen_decisions_and_is_recorded(cluster):
    auditor = cluster.token("outsider", "auditor")
    lines = cluster.run("audit", "export", "--verdict", "halt", token=auditor).stdout.splitlines()
    _, *decisions, export = [json.loads(line)["record"] for line in lines[1:]]
    assert [record["seq"] for record in decisions] == [cluster.seqs["halt"], cluster.seqs["halted"]]
    assert (export["by"], export["filter"], export["count"]) == ("outsider", {"verdict": "halt"}, 2)
    assert export in cluster.settle()
    assert cluster.admin.post("/v1/exports/next", {"next": "00ff"}).status == 400


def test_exports_hold_under_load_and_across_leader_policy_and_membership_changes(make_cluster, tmp_path):
    cluster = make_cluster(story.POLICY)
    story.tell(cluster)
    agent, done = cluster["n3"].api(cluster.token("busy", role="clerk")), threading.Event()

    def keep_calling():
        while not done.wait(0.01):
            agent.decide("look")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        calling = pool.submit(keep_calling)
        try:
            cluster.run("cluster", "transfer", "n2" if cluster.leader().name == "n1" else "n1")
            cluster.apply(story.POLICY.replace("limit: 1000", "limit: 900"))
            cluster.run("cluster", "add", cluster.folder)
            cluster.adopt("n4").start().wait_ready()
            wait_for(lambda: any(record["event"] == "promote" for record in cluster["n3"].records("member")))
            for name in ["n1", "n2"]:
                cluster.run("cluster", "remove", name)
                cluster[name].process.wait(60)
            records = all_verifiers_hold(cluster, tmp_path)
        finally:
            done.set()
    calling.result()
    assert re.findall(r"— \S+/(n\d)", records[-1]["note"]) == ["n3", "n4"]


def test_a_cluster_that_shrinks_to_one_node_and_is_restored_needs_only_two_hashes(make_cluster, tmp_path):
    cluster = make_cluster(story.POLICY, nodes=2)
    story.tell(cluster)
    cluster.run("cluster", "remove", "n2")
    cluster.run("cluster", "backup", tmp_path / "backup")
    genesis = all_verifiers_hold(cluster, tmp_path)[0]["sha256"]
    for node in cluster.nodes:
        node.kill()
    folder = cluster.folder = tmp_path / "restored"
    printed = mitr("cluster", "restore", tmp_path / "backup", folder, "--nodes", 1, "--port", cluster.port).stdout
    cluster.nodes, cluster.admin_token = [], (folder / "admin.token").read_text().strip()
    cluster.adopt("n1").start().wait_ready()
    assert cluster["n1"].api(cluster.token("late", role="clerk")).decide("look").violated == ["frozen"]
    [restore] = re.findall("[0-9a-f]{64}", printed)
    all_verifiers_hold(cluster, tmp_path, "--trust", genesis, "--trust", restore)
    mitr("journal", "verify", tmp_path / "audit.jsonl", status=3)


def flip_bit(node, pattern):
    """Flips one bit of `pattern` wherever this test's own node holds it in memory."""
    node.pause()
    process, flipped = Path(f"/proc/{node.process.pid}"), 0
    regions = re.findall(r"(?m)^(\w+)-(\w+) rw-p \S+ 00:00 0", (process / "maps").read_text())
    with (process / "mem").open("r+b", buffering=0) as memory, (process / "pagemap").open("rb", buffering=0) as pages:
        for start, end in ((int(start, 16) // 4096, int(end, 16) // 4096) for start, end in regions):
            pages.seek(8 * start)
            # Most of the address space is only reserved. The top bit of a page's entry says that it is present.
            for run in re.finditer(rb"[\x80-\xff]+", pages.read(8 * (end - start))[7::8]):
                address = memory.seek(4096 * (start + run.start()))
                for match in re.finditer(re.escape(pattern), memory.read(4096 * len(run[0]))):
                    memory.seek(address + match.start())
                    flipped += memory.write(bytes([pattern[0] ^ 1]))
    node.resume()
    assert flipped


@pytest.mark.parametrize(("part", "leads"), [("state", False), ("journal", True)])
def test_a_replica_with_a_flipped_bit_stops_and_its_root_is_never_signed(make_cluster, part, leads):
    cluster = make_cluster(story.POLICY)
    token = cluster.token("clerk", role="clerk", note="a text to find in memory")
    cluster.run("journal", "checkpoint")
    size = len(cluster.settle())
    # The root of the tree's largest complete subtree, which goes into every later root.
    subtree = forger.root(cluster.nodes[0].journal.read_bytes().splitlines()[: 1 << size.bit_length() - 1])
    wrong = cluster.leader() if leads else cluster.followers()[0]
    healthy = [node for node in cluster.nodes if node is not wrong]
    flip_bit(wrong, b"a text to find in memory" if part == "state" else subtree)

    wait_for(lambda: wrong.api().get("/readyz").code == "diverged", what="the replica to stop")
    assert f"{part} differs" in wrong.api(token).decide("look")["error"]["message"]
    wait_for(lambda: healthy[0].api(token).decide("look").get("proceed"))
    cluster.run("journal", "checkpoint")
    for node in healthy:
        wait_for(lambda node=node: mitr("journal", "verify", node.journal, status=None).returncode == 0)
