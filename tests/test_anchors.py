"""Seals and anchors, with calendars on loopback and the nodes' clocks moved by libfaketime."""

import datetime
import functools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from evidence.calendar import FAULTS, Calendar, mine
from evidence.verifiers import EXTRACT, WHOLE, in_process, in_rust
from harness import ROOT, mitr, shared, wait_for
from harness.process import shell_environment

POLICY = "policy: plain\ntools: {look: {tier: R0}}"
DAY_S = 86_400


@pytest.fixture
def make_calendar(request):
    def make(fault=None):
        calendar = Calendar(fault)
        request.addfinalizer(calendar.close)
        return calendar

    return make


class Clock:
    """The wall clock of every process that has `env`. It starts at noon tomorrow, which is day 0."""

    def __init__(self, folder):
        self.file, self.midnight = folder / "clock", (time.time() // DAY_S + 1) * DAY_S
        library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))
        settings = {"TIMESTAMP_FILE": str(self.file), "CACHE_DURATION": "1", "DONT_FAKE_MONOTONIC": "1"}
        self.env = {"LD_PRELOAD": str(library), **{f"FAKETIME_{name}": value for name, value in settings.items()}}
        self.set(DAY_S / 2)

    def set(self, seconds):
        self.file.with_suffix(".new").write_text(f"+{int(self.midnight + seconds - time.time())}\n")
        self.file.with_suffix(".new").replace(self.file)

    def day(self, number):
        return datetime.datetime.fromtimestamp(self.midnight + number * DAY_S, datetime.UTC).date().isoformat()


def using(*calendars):
    return {"MITR_CALENDARS": ",".join(calendar.url for calendar in calendars)}


def anchored(cluster, seals, status, calendars):
    """Waits until there are this many seals, each with this status at this many calendars."""

    def reached():
        found = cluster.admin.get("/v1/anchors").get("seals", [])
        statuses = [[anchor["status"] for anchor in seal["anchors"]] for seal in found]
        return statuses == [[status] * calendars] * seals and found

    return wait_for(reached, 60, f"{seals} {status} seals")


def ots(*args):
    command = [Path(sys.executable).with_name("ots"), "--no-default-whitelist", "--no-cache", "--no-bitcoin", *args]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def pending_age(cluster):
    metrics = cluster.running[0].api().get("/metrics")["text"]
    return float(re.search(r"^mitr_pending_seal_age_seconds (\S+)", metrics, re.M)[1])


def fetch_as_shown(cluster, headers):
    """Runs the command in the docs, against files that are laid out as Esplora's routes."""
    [block], folder = json.loads(headers.read_text()), headers.parent
    for path, text in [(f"block-height/{block['height']}", "0abc"), ("block/0abc/header", block["header_hex"])]:
        (folder / path).parent.mkdir(parents=True)
        (folder / path).write_text(text)
    [command] = re.findall(r"```sh\napi=\S+ (.*?)```", (ROOT / "docs/journal.md").read_text(), re.S)
    env = shell_environment(**cluster.client_env(), api=folder.as_uri())
    subprocess.run(["sh", "-c", command], cwd=folder, env=env, check=True)
    return (folder / "headers.json").read_text()


def test_days_are_sealed_once_and_anchored_through_a_leaders_death_and_downtime(make_cluster, make_calendar, tmp_path):
    clock, calendars = Clock(tmp_path), [make_calendar(), make_calendar()]
    cluster = make_cluster(POLICY, env={**clock.env, **using(*calendars)})
    decided = cluster.nodes[0].api(cluster.token("reader")).decide("look").ok()
    assert cluster.admin.get("/v1/anchors").ok()["seals"] == []

    clock.set(DAY_S - 1)
    [seal] = anchored(cluster, 1, "pending", 2)
    assert (seal["name"], seal["ts"][:10]) == (clock.day(0), clock.day(1))
    assert seal["size"] > decided["seq"]

    assert pending_age(cluster) > 0

    cluster.leader().kill()
    headers = mine(calendars, 900_000, tmp_path / "mined.json")
    anchored(cluster, 1, "attested", 2)
    assert pending_age(cluster) == 0
    cluster.run("anchor", "verify", status=2)
    assert json.loads(fetch_as_shown(cluster, headers)) == json.loads(headers.read_text())
    cluster.run("anchor", "verify", "--headers", headers)
    cluster.run("anchor", "export", tmp_path / "out")
    assert ots("info", tmp_path / f"out/{clock.day(0)}.checkpoint.ots").count("HeaderAttestation(900000)") == 2

    for node in cluster.nodes:
        node.kill()
    clock.set(4.5 * DAY_S)
    cluster.start()
    wait_for(lambda: len(cluster.admin.get("/v1/anchors").get("seals", [])) == 4, what="the missed days")
    journal, extract = tmp_path / "journal.jsonl", tmp_path / "audit.jsonl"
    cluster.run("audit", "export", "-o", extract)
    cluster.run("journal", "export", "-o", journal)
    assert [record["name"] for record in cluster.nodes[0].records("seal")] == [clock.day(day) for day in range(4)]

    wrong = tmp_path / "wrong.json"
    wrong.write_text(json.dumps([{"height": 900_000, "header_hex": "00" * 80}]))
    for script, path in [(WHOLE, journal), (EXTRACT, extract)]:
        for verify in [functools.partial(in_process, script), in_rust]:
            assert "attested in Bitcoin block 900000" in verify(path).text
            found = verify(path, "--headers", headers)
            assert (found.status, "verified in Bitcoin block 900000" in found.text) == (0, True)
            assert verify(path, "--headers", wrong).status == 1


def test_the_official_client_upgrades_an_exported_proof(make_cluster, make_calendar, tmp_path):
    calendar = make_calendar()
    cluster = make_cluster(POLICY, nodes=1, env=using(calendar))
    name = json.loads(cluster.run("journal", "seal", "--json").stdout)["name"]
    anchored(cluster, 1, "pending", 1)
    assert cluster.run("anchor", "list").stdout.splitlines()[1].split()[::2] == [name, "pending", calendar.url]
    cluster.run("anchor", "export", tmp_path / "out")
    cluster.nodes[0].kill()

    headers, stamped = mine([calendar], 7, tmp_path / "headers.json"), tmp_path / f"out/{name}.checkpoint"
    mitr("anchor", "verify", tmp_path / "out", "--headers", headers, status=2)
    ots("--whitelist", calendar.url, "upgrade", f"{stamped}.ots")
    assert "verified" in mitr("anchor", "verify", tmp_path / "out", "--headers", headers).stdout
    stamped.write_text(stamped.read_text() + "\n")
    assert "another file" in mitr("anchor", "verify", tmp_path / "out", "--headers", headers, status=1).stdout


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_a_faulty_calendar_delays_no_decision_and_is_retried(make_cluster, make_calendar, tmp_path, method):
    faulty = {make_calendar(fault if method == "POST" else None): fault for fault in FAULTS}
    cluster = make_cluster(POLICY, nodes=1, env=using(*faulty))
    # While the slow calendar holds its request, every call is answered.
    agent = cluster.nodes[0].api(cluster.token("reader"))
    cluster.admin.post("/v1/journal/seal").ok()
    if method == "GET":
        anchored(cluster, 1, "pending", len(faulty))
        for calendar, fault in faulty.items():
            calendar.fault, calendar.requests = fault, []
        mine(faulty, 7, tmp_path / "headers.json")

    def all_were_asked():
        assert agent.decide("look").ok()["verdict"] == "allow"
        return all(len(calendar.requests) >= (1 if fault == "slow" else 2) for calendar, fault in faulty.items())

    wait_for(all_were_asked, 60)
    assert len(cluster.nodes[0].records("anchor")) == (0 if method == "POST" else len(faulty))
    for calendar in faulty:
        calendar.mend()
    anchored(cluster, 1, "pending" if method == "POST" else "attested", len(faulty))
    assert not any(path == "/elsewhere" for calendar in faulty for _, path in calendar.requests)


def test_a_proof_sends_the_node_to_no_calendar_that_is_not_set(make_cluster, make_calendar):
    calendar, stranger = make_calendar(), make_calendar()
    calendar.promises = stranger.url
    cluster = make_cluster(POLICY, nodes=1, env=using(calendar))
    cluster.run("journal", "seal")
    wait_for(lambda: "no trusted calendar" in cluster.nodes[0].log.read_text())
    assert stranger.requests == []


def test_the_real_header_verifies_the_published_proof_and_refuses_the_bad_one():
    folder = shared("vectors/ots")
    headers = ["--headers", folder / "bitcoin-headers.json"]
    assert "358391" in mitr("anchor", "verify", folder / "hello-world.txt.ots", *headers).stdout
    assert "Merkle root" in mitr("anchor", "verify", folder / "bad-stamp.txt.ots", *headers, status=1).stdout
    mitr("anchor", "verify", folder / "incomplete.txt.ots", *headers, status=2)
