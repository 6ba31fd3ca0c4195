"""The coding-agent pack on a real node, and on recorded sessions. No command is ever run."""

import re
import subprocess
import sys

from harness import BINARY, ROOT, shared
from test_replay import replayed

PACK = ROOT / "policies/coding-agent.yaml"
CONTEXT = {"cwd": "/home/dev/app", "project": "/home/dev/app", "home": "/home/dev"}


def test_a_signed_command_runs_and_both_replays_agree(make_cluster, tmp_path):
    cluster = make_cluster(PACK, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))

    def send(command):
        return agent.decide("Bash", {"command": command}, context=CONTEXT).ok()

    assert [send(it)["tier"] for it in ("git log | head", "cargo test", "npm ci")] == ["R0", "R1", "R2"]
    held = send("cargo test && git push --force")
    assert "`git push --force` rewrites a remote branch." in held["retry_of"]["text"]
    cluster.run("queue", "sign", held["hold"], token=cluster.token("ann", "signer"))
    assert send("cargo test && git push --force")["tier"] == "R4"
    verdicts = [record["verdict"] for record in replayed(cluster, tmp_path / "journal.jsonl")]
    assert verdicts == ["allow", "allow", "allow", "hold", "allow"]


def test_the_user_is_asked_in_a_sentence(make_cluster):
    cluster = make_cluster(PACK, nodes=1)
    token = cluster.admin.post("/v1/tokens", {"name": "laptop", "kind": "agent", "may_confirm": True}).ok()["token"]
    agent, args = cluster.nodes[0].api(token), {"command": "git stash && git reset --hard"}
    asked = agent.decide("Bash", args, context=CONTEXT, confirmation="possible")
    assert "`git reset --hard` discards uncommitted changes." in asked.repair("confirm")["question"]
    assert agent.decide("Bash", args, context=CONTEXT, confirmation="approved")["proceed"]


def test_the_switch_stops_a_build_once_the_web_was_read(make_cluster):
    cluster = make_cluster(PACK.read_text().replace("web_stops_builds: false", "web_stops_builds: true"), nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))
    commands = ["cargo test", "gh issue view 1", "git diff", "cargo test"]
    answers = [agent.decide("Bash", {"command": command}, context=CONTEXT) for command in commands]
    assert [answer["verdict"] for answer in answers] == ["allow", "allow", "allow", "hold"]
    assert "and this session has read the web" in answers[-1]["retry_of"]["text"]


def test_recorded_work_is_seldom_stopped_and_nothing_grave_passes():
    folder = shared("workloads/coding")
    command = [sys.executable, "-B", folder / "measure.py", BINARY, PACK, *folder.glob("*.jsonl")]
    printed = subprocess.check_output(command, text=True)
    *files, whole = re.findall(r"ordinary stopped \S+ \(([\d.]+)%\); grave passed (\d+)/", printed)
    assert len(files) == 5 and max(float(share) for share, _ in files) <= 5, printed
    assert float(whole[0]) <= 2 and whole[1] == "0", printed
