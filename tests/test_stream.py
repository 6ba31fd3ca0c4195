"""`mitr journal tail` as a SIEM's source."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import pytest
from harness import ROOT, wait_for
from harness.process import shell_environment

POLICY = """
policy: stream
tools:
  look: {tier: R0}
  post: {tier: R4}
  pay: {tier: R5, rules: {signed: signed() >= 1}}
  try: {tier: R1, mode: shadow, rules: {never: false}}
"""


@contextlib.contextmanager
def running(command, cluster, **options):
    env = shell_environment(**cluster.client_env())
    with subprocess.Popen(command, env=env, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def tail(cluster, *flags, **options):
    return cluster.run("journal", "tail", *flags, **options)


def test_a_stream_has_no_gap_through_its_own_restart_a_lost_node_and_an_outage(make_cluster, tmp_path):
    cluster, out, errors = make_cluster(POLICY), tmp_path / "out", tmp_path / "errors"
    token = cluster.token("agent")
    command = ["mitr", "journal", "tail", "--follow", "--json", "--cursor", tmp_path / "cursor"]

    def decide_and_await():
        decided = wait_for(lambda: cluster.running[-1].api(token).decide("look").get("id"))
        wait_for(lambda: decided in out.read_text(), 60)

    with out.open("a") as stdout, errors.open("a") as stderr:
        with running(command, cluster, stdout=stdout, stderr=stderr):
            decide_and_await()
            cluster["n1"].kill()
            decide_and_await()
        wait_for(lambda: cluster["n2"].api(token).decide("look").status == 200)
        stdout.write("\n")
        stdout.flush()
        with running(command, cluster, stdout=stdout, stderr=stderr):
            decide_and_await()
            for node in cluster.nodes:
                node.kill()
            wait_for(lambda: "still following" in errors.read_text(), 60)
            cluster.start()
            decide_and_await()
    lines = list(
        dict.fromkeys(line for line in out.read_text().splitlines() if re.search('"streebog256":"\\w+"}$', line))
    )
    cluster.settle()
    assert lines == cluster["n2"].journal.read_text().splitlines()[: len(lines)]


def test_a_cursor_resumes_only_on_its_own_journal(make_cluster, tmp_path):
    cluster, other, cursor = make_cluster(POLICY, nodes=1), make_cluster(POLICY, nodes=1), tmp_path / "cursor"
    assert tail(cluster, "--cursor", cursor, "-n", 0).stdout == ""
    decided = cluster.nodes[0].api(cluster.token("agent")).decide("look").ok()
    cursor.write_text("\ufeff" + cursor.read_text().replace("\n", "\r\n"))
    printed = tail(cluster, "--cursor", cursor, "--json").stdout
    assert decided["id"] in printed and "genesis" not in printed
    assert decided["id"] not in tail(cluster, "--cursor", cursor, "--json").stdout

    saved = cursor.read_text()
    for text in (saved, json.dumps(json.loads(saved) | {"seq": 0})):
        cursor.write_text(text)
        assert "another cluster's" in tail(other, "--cursor", cursor, "--follow", status=2).stderr
        assert cursor.read_text() == text
    cursor.write_text("41")
    assert "is no cursor" in tail(cluster, "--cursor", cursor, status=2).stderr
    assert tail(cluster, "--cursor", tmp_path / "no/folder", status=2).stdout == ""


def test_each_record_is_an_ocsf_event(make_cluster):
    cluster = make_cluster(POLICY, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))
    agent.report(looked := agent.decide("look", {}), {}, ok=False).ok()
    agent.decide("post", {"text": "ann@example.com"})
    agent.decide("try")
    agent.decide("pay", queue=True)
    for amount in range(4):
        agent.decide("pay", {"amount": amount})
    cluster.run("freeze", "--agent", "agent")
    events = [json.loads(line) for line in tail(cluster, "--ocsf", "-n", 1000).stdout.splitlines()]

    assert [it["raw_data"] for it in events] == cluster.nodes[0].journal.read_text().splitlines()[: len(events)]
    for seq, event in enumerate(events):
        assert (event["category_uid"], event["class_uid"], event["metadata"]["sequence"]) == (6, 6003, seq)
        assert event["type_uid"] == 600300 + event["activity_id"] and event["time"] > 10**12
        assert event["actor"]["user"]["name"] and event["src_endpoint"]["name"] and event["api"]["operation"]
    by_code = {event["metadata"]["event_code"]: event for event in reversed(events)}
    assert (
        by_code["decision"]["api"]
        == by_code["outcome"]["api"]
        == {"operation": "look", "request": {"uid": looked["id"]}}
    )
    assert (by_code["decision"]["activity_id"], by_code["outcome"]["status_id"]) == (2, 2)
    assert by_code["freeze.freeze"]["actor"] == {"user": {"name": "admin"}}
    verdicts = [(it["action_id"], it["disposition_id"], it["severity_id"]) for it in events if "policy" in it]
    assert verdicts == [(1, 1, 1), (4, 1, 1), (3, 17, 2), (2, 14, 2), *[(2, 2, 3)] * 3, (2, 2, 4)]


@pytest.mark.skipif(not shutil.which("syslog-ng"), reason="syslog-ng is not installed")
def test_the_configuration_for_syslog_ng_delivers_every_event_once_the_siem_is_up(make_cluster, tmp_path):
    cluster = make_cluster(f"{POLICY}# {'x' * 200_000}", nodes=1)
    port, [shown] = cluster.port + 50, re.findall("```conf\n(.*?)```", (ROOT / "docs/siem.md").read_text(), re.S)
    config = shown.replace("siem.example.com", "127.0.0.1").replace("port(5140)", f"port({port}) time-reopen(1)")
    (tmp_path / "conf").write_text(config.replace("/var/lib/syslog-ng", str(tmp_path)))
    decided = cluster.nodes[0].api(cluster.token("агент")).decide("look").ok()
    files = [f"--{name}={tmp_path / name}" for name in ("persist-file", "pidfile", "control")]
    with running(["syslog-ng", "--foreground", "--no-caps", "--cfgfile", tmp_path / "conf", *files], cluster):
        wait_for((tmp_path / "mitr.cursor").exists)
        with socket.create_server(("127.0.0.1", port)) as siem:
            siem.settimeout(60)
            with siem.accept()[0] as connection, connection.makefile(encoding="utf-8") as lines:
                got = [json.loads(lines.readline())["raw_data"] for _ in range(decided["seq"] + 1)]
    assert got == cluster.nodes[0].journal.read_text().splitlines()[: len(got)]
