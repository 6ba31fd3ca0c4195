"""What each release stored keeps opening, whole. stored/make.py wrote the folders, which are never written again."""

import json
import shutil
import time
from pathlib import Path

import pytest
from faults.clock import Clock
from faults.load import POLICY, exported
from harness import mitr
from stored.state import assert_holds_run, assert_state_is_whole

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/test-only-keys.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """A copy of a release's folder with its keys in place, what it holds, and a clock set to just after it was made."""
    folder = shutil.copytree(request.param, tmp_path / "stored")
    facts = json.loads((folder / "test-only-keys.json").read_text())
    for name, key in facts["keys"].items():
        (folder / "n1" / name).write_text(key)
    shutil.copy(folder / "n1/cluster.key", folder / "backup")
    clock = Clock(tmp_path)
    clock.advance(facts["time"] - int(time.time()) + 5)
    return folder, facts, clock.env


def test_a_stored_node_opens(stored, make_cluster):
    folder, facts, clock = stored
    cluster = make_cluster(POLICY, nodes=1, start=False, env=clock)
    node = cluster.nodes[0]
    place = {key: node.config[key] for key in ("listen", "peer_listen", "peer_address")}
    # Only the certificates and their key stay from the new cluster.
    shutil.rmtree(node.folder / "raft")
    shutil.copytree(folder / "n1", node.folder, dirs_exist_ok=True)
    node.configure(**place)
    cluster.admin_token = facts["admin"]
    cluster.start()

    assert node.journal.read_bytes().startswith((folder / "n1/gate_actions.jsonl").read_bytes())
    assert_state_is_whole(node, facts["parts"])
    assert_holds_run(node, facts["parts"])
    mitr("journal", "verify", "--replay", exported(cluster))


def test_a_stored_backup_is_restored(stored, make_cluster):
    folder, facts, clock = stored

    def restore(into, port):
        mitr("cluster", "restore", folder / "backup", into, "--nodes", 1, "--port", port, env=clock)

    cluster = make_cluster(restore, nodes=1, env=clock)
    cluster.run("unfreeze", "--all")
    assert cluster["n1"].journal.read_bytes().startswith((folder / "backup/gate_actions.jsonl").read_bytes())
    assert_state_is_whole(cluster["n1"], facts["parts"])
