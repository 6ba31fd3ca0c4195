"""Release 0.1, built from the git history, beside this one."""

import contextlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from evidence import segments, story
from evidence.verifiers import EXTRACT, WHOLE, all_verifiers_hold, alone
from faults.load import POLICY, assert_kept, await_more, decide, exported, force_snapshot, insist, lead, logged, pay
from harness import BINARY, ROOT, mitr, releases, wait_for
from harness.process import environment
from stored import state

# The first test waits for the build.
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def old():
    release = releases.build("0.1")
    assert mitr("--version", binary=release.binary).stdout.split()[1] == "0.1.0"
    return release


@pytest.fixture
def make_old_cluster(make_cluster, old, tmp_path):
    def make(policy, nodes=3):
        def init(folder, port):
            (tmp_path / "policy.yaml").write_text(policy)
            options = ["--policy", tmp_path / "policy.yaml", "--nodes", nodes, "--port", port]
            mitr("init", folder, *options, binary=old.binary)

        cluster = make_cluster(init, nodes=nodes, start=False)
        for node in cluster.nodes:
            node.binary = old.binary
        return cluster.start()

    return make


def replace(node, binary, *flags):
    node.terminate()
    node.binary = binary
    node.start(*flags).wait_ready()


def status(cluster, node):
    return insist(lambda: node.api(cluster.admin_token).get("/v1/status")).ok()


def await_status(cluster, node, **wanted):
    wait_for(lambda: wanted.items() <= status(cluster, node).items(), what=f"{node.name} to show {wanted}")


@contextlib.contextmanager
def payments(cluster, old, name="payer"):
    """Both releases' command lines and Python packages pay cents. Gives the answers; a call that fails raises."""
    answers, stop, env = [], threading.Event(), cluster.client_env(cluster.token(name))

    def starting_at(first):
        return env | {"MITR_URL": ",".join(node.url for node in cluster.nodes[first:] + cluster.nodes[:first])}

    def by_command(binary, first):
        call = ["decide", "pay", '{"account": "load", "amount": 0.01}', "--json"]
        while not stop.wait(0.2):
            answers.append(json.loads(mitr(*call, binary=binary, env=starting_at(first)).stdout))

    def start_payer(source, first):
        env = environment(**starting_at(first), PYTHONPATH=str(source / "sdk/python/src"))
        command = [sys.executable, "-P", ROOT / "tests/faults/payer.py"]
        return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def follow(payer):
        with payer:
            for line in payer.stdout:
                answers.append(json.loads(line))
        assert payer.returncode == 0

    payers = [start_payer(old.source, 0), start_payer(old.source, 1), start_payer(ROOT, 2)]
    with ThreadPoolExecutor(5) as pool:
        callers = [pool.submit(follow, payer) for payer in payers]
        callers += [pool.submit(by_command, old.binary, 2), pool.submit(by_command, BINARY, 0)]
        try:
            yield answers
        finally:
            stop.set()
            for payer in payers:
                payer.stdin.close()
    for caller in callers:
        caller.result()


def assert_old_verifiers_hold(cluster, old, *options):
    """On what the old command line exports."""
    journal, extract = cluster.folder / "old-journal.jsonl", cluster.folder / "old-audit.jsonl"
    cluster.run("audit", "export", "-o", extract, binary=old.binary)
    cluster.run("journal", "export", "-o", journal, binary=old.binary)
    for script, path, flags in [(WHOLE, journal, options), (EXTRACT, extract, ())]:
        mitr("journal", "verify", path, *flags, binary=old.binary)
        found = alone(script, path.name, path.read_bytes(), *flags, source=old.source / "verify")
        assert found.status == 0, found.text


def assert_archives_while_it_serves(cluster, old, folder):
    whole, archive = cluster.nodes[0].journal.read_bytes(), folder / "archive"
    archive.mkdir()
    with payments(cluster, old, "second payer") as answers:
        await_more(answers)
        cluster.run("settings", "segment_bytes=65536", "local_bytes=0")
        cluster.run("journal", "archive", "--to", archive.as_uri())
        segments.await_dropped(cluster, whole.count(b"\n"))
        await_more(answers)
    records = all_verifiers_hold(cluster, folder)
    assert all(answer["proceed"] and records[answer["seq"]]["sha256"] == answer["sha256"] for answer in answers)
    assert segments.joined(archive).startswith(whole)
    assert_old_verifiers_hold(cluster, old, "--replay")


def test_a_live_cluster_is_upgraded_node_by_node_and_loses_nothing(make_old_cluster, old, tmp_path):
    cluster, parts = make_old_cluster(state.POLICY), {}
    n1, n2, n3 = cluster.nodes
    parts["old"] = state.act(cluster, "old")
    with payments(cluster, old) as answers:
        for node in (n1, n2):
            await_more(answers)
            replace(node, BINARY)
            # Each release leads the other.
            for leader in (node, n3):
                lead(cluster, leader)
                await_more(answers)
        parts["mixed"] = state.act(cluster, "mixed")
        await_status(cluster, n1, cluster_version=1, held_back="n3 runs release 0.1.0, at version 1")
        replace(n3, BINARY)
        for node in cluster.nodes:
            await_status(cluster, node, cluster_version=2)
        await_more(answers)

    assert all(answer["proceed"] for answer in answers)
    assert_kept(cluster, answers)
    paid = [record for record in n1.records("decision") if record["agent"] == "payer"]
    spent = [Decimal(record["budgets"][0]["used"]) for record in paid]
    assert spent == [Decimal(cents) / 100 for cents in range(len(answers))]

    # The nodes now read snapshots of version 2.
    for node in cluster.nodes:
        replace(node, BINARY)
    state.assert_state_is_whole(n3, parts)
    state.assert_holds_run(n2, parts)
    all_verifiers_hold(cluster, tmp_path)
    assert_old_verifiers_hold(cluster, old, "--replay")
    cluster.settle()
    assert_archives_while_it_serves(cluster, old, tmp_path)


def test_a_pinned_cluster_goes_back_to_the_old_release(make_old_cluster, old):
    cluster = make_old_cluster(POLICY)
    (n1, n2, n3), token = cluster.nodes, cluster.token("agent")
    answers = [pay(n1, token, 100, id="paid", session="s-1")]
    replace(n1, BINARY)
    cluster.run("cluster", "pin")
    replace(n2, BINARY)
    replace(n3, BINARY)
    await_status(cluster, n1, cluster_version=1, held_back="it is pinned, until `mitr cluster unpin`")
    held = pay(n2, token, 120, queue=True)
    cluster.run("queue", "sign", held["hold"], token=cluster.token("director", "signer", role="director"))

    # Two nodes go back, and open the snapshots that the new release wrote.
    force_snapshot(cluster)
    replace(n2, old.binary)
    replace(n3, old.binary)
    # The log is cut, so each release sends its snapshot to a newcomer of the other.
    for leader, name, binary in [(n1, "n4", old.binary), (n3, "n5", BINARY)]:
        lead(cluster, leader)
        cluster.run("cluster", "add", cluster.folder, "--no-vote")
        newcomer = cluster.adopt(name)
        newcomer.binary = binary
        assert pay(newcomer.start().wait_ready(120), token, 100, id="paid", session="s-1")["repeated"]
        assert logged(newcomer, "fetching journal lines")
    answers.append(insist(lambda: n2.api(token).post("/v1/decide", {"session": "s", "hold": held["hold"]})).ok())
    assert answers[-1]["verdict"] == "allow"
    assert pay(n3, token, 31).violated == ["budget.spending"]
    assert_kept(cluster, answers)

    # The pin outlives the old release's snapshots.
    for node in (n2, n3, cluster["n4"]):
        replace(node, BINARY)
    for node in cluster.nodes:
        await_status(cluster, node, cluster_version=1, held_back="it is pinned, until `mitr cluster unpin`")
    cluster.run("cluster", "unpin")
    await_status(cluster, n3, cluster_version=2)
    assert_kept(cluster, [*answers, decide(n3, token)])
    mitr("journal", "verify", "--replay", exported(cluster), binary=old.binary)


def test_a_single_node_goes_back_only_while_it_is_pinned(make_old_cluster, old):
    cluster = make_old_cluster(state.POLICY, nodes=1)
    node = cluster.nodes[0]
    replace(node, BINARY, "--pin")
    parts = {"pinned": state.act(cluster, "pinned")}
    replace(node, old.binary)
    state.assert_state_is_whole(node, parts)
    state.assert_holds_run(node, parts)

    replace(node, BINARY)
    await_status(cluster, node, cluster_version=2)
    node.terminate()
    node.binary = old.binary
    node.start()
    wait_for(lambda: "needs a later release" in node.log.read_text(), 60, "the old release's complaint")
    node.kill()
    node.binary = BINARY
    assert decide(cluster.start().nodes[0], parts["pinned"]["tokens"]["frozen"], "read_order").violated == ["frozen"]


def test_a_mixed_cluster_refuses_a_new_feature_and_says_why(make_old_cluster, old, tmp_path):
    cluster = make_old_cluster(POLICY)
    n1, n2, n3 = cluster.nodes
    replace(n1, BINARY)
    replace(n2, BINARY)
    await_status(cluster, n1, held_back="n3 runs release 0.1.0, at version 1")
    (tmp_path / "later.yaml").write_text(POLICY.replace("limit: 250", "limit: 250, refund_failures: result.unsent"))
    features = {
        "version_min": ["settings", "version_min=2"],
        "agent_bytes": ["settings", "agent_bytes=100000000"],
        "may_confirm": ["token", "create", "desk", "--kind", "agent", "--may-confirm"],
        "refund_failures": ["policy", "apply", tmp_path / "later.yaml", "--allow-looser"],
    }
    for name, command in features.items():
        refusal = cluster.run(*command, status=1).stderr
        assert name in refusal and "n3 runs release 0.1.0" in refusal
    assert "n3 runs release 0.1.0" in cluster.run("cluster", "status").stdout

    replace(n3, BINARY)
    await_status(cluster, n1, cluster_version=2)
    for command in features.values():
        cluster.run(*command)
    assert pay(n3, cluster.token("agent"), 1)["proceed"]
    assert_old_verifiers_hold(cluster, old)


def test_the_old_python_package_passes_its_own_tests_on_a_new_node(old):
    command = [sys.executable, "-m", "pytest", "tests/adapters/test_python.py", "-k", "not wheel"]
    subprocess.run(command, cwd=old.source, env=environment(MITR_BIN=str(BINARY)), check=True)


def test_the_old_command_line_and_verifiers_work_with_a_new_cluster(make_cluster, old, tmp_path):
    cluster = make_cluster(story.POLICY)
    seq = story.tell(cluster)["refused"]["seq"]

    def run(*args, **options):
        return cluster.run(*args, binary=old.binary, **options).stdout

    agent = run("token", "create", "chief", "--kind", "agent", "--attrs", '{"role": "chief"}').strip()
    signer = run("token", "create", "d-2", "--kind", "signer", "--attrs", '{"role": "director"}').strip()
    (tmp_path / "looser.yaml").write_text(story.POLICY.replace("limit: 1000", "limit: 2000"))
    assert "--allow-looser" in run("policy", "apply", tmp_path / "looser.yaml", status=1)
    run("policy", "apply", tmp_path / "looser.yaml", "--allow-looser")
    assert "limit: 2000" in run("policy", "show")

    payment = json.dumps(story.payment(600))
    hold = json.loads(run("decide", "pay", payment, "--queue", "--json", token=agent, status=1))["hold"]
    assert hold in run("queue", "list", token=signer) and "600" in run("queue", "show", hold, token=signer)
    run("queue", "sign", hold, token=signer)
    run("decide", "--hold", hold, token=agent)
    run("decide", "look", "--id", "looked", token=agent)
    run("report", "looked", token=agent)
    run("freeze", "--tool", "look")
    assert "look" in run("stops") and "frozen" in run("decide", "look", token=agent, status=1)
    run("unfreeze", "--tool", "look")
    assert json.loads(run("settings", "rounds_max=5", "--json"))["values"]["rounds_max"] == 5
    run("token", "revoke", "chief")
    assert "d-2" in run("token", "list") and "n3" in run("cluster", "status")
    assert "within_limit" in run("journal", "explain", seq)
    assert len(run("journal", "search", "--agent", "chief", "--verdict", "allow", "--json").splitlines()) == 2
    assert json.loads(run("journal", "seal", "--json"))["name"] in run("anchor", "list")
    assert_old_verifiers_hold(cluster, old, "--replay")

    run("cluster", "backup", tmp_path / "backup")
    mitr("cluster", "restore", tmp_path / "backup", tmp_path / "restored")
