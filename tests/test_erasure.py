"""Detached texts, and erasing them."""

import json
import re

import pytest
from evidence import segments
from evidence.segments import await_dropped, end_segment, files_with
from evidence.verifiers import EXTRACT, all_verifiers_hold, in_process, in_rust
from harness import mitr, wait_for

POLICY = """
policy: clinic
tools:
  read_chart:
    tier: R0
    untrusted: true
    remember: [{into: charts, key: args.patient, value: result, ttl: 1h}]
  label:
    tier: R3
    args: {text: {type: string}, other: {type: string}}
    rules: {differ: args.text != args.other}
  prescribe:
    tier: R3
    rules: {known: "args.patient in seen.charts"}
  send_note:
    tier: R4
    args: {text: {type: string}}
    rules: {signed: signed() >= 1}
  notify: {tier: R4}
"""
DETACHED = ["--set", "args_detached=1"]


def act(cluster, agent, signer, session):
    """Leaves a word of its own in each place that can hold a text. Returns the words, and the answers."""
    words = {
        place: f"{place}-of-{session}" for place in ("key", "fact", "held", "purpose", "reason", "refused", "late")
    }
    words = {place: word[::-1] for place, word in words.items()}
    chart = {"patient": words["key"]}
    answers = {"read": agent.decide("read_chart", chart, session).ok()}
    agent.report(answers["read"], chart, words["fact"]).ok()
    answers["refused"] = agent.decide("label", {"text": words["refused"], "other": words["refused"]}, session).ok()
    answers["held"] = agent.decide(
        "send_note", {"text": words["held"]}, session, queue=True, reason=words["purpose"]
    ).ok()
    rejected = agent.decide("send_note", {"text": "other"}, session, queue=True).ok()["hold"]
    answers["rejection"] = signer.post(f"/v1/holds/{rejected}/reject", {"reason": words["reason"]}).ok()
    answers["late"] = agent.decide("read_chart", {"patient": words["late"]}, session).ok()
    return words, answers


def await_erased(*nodes):
    for node in nodes:
        wait_for(
            lambda node=node: re.search("^mitr_pending_erasures 0", node.api().get("/metrics")["text"], re.M),
            120,
            f"{node.name} to carry out the erasures",
        )


def test_no_file_keeps_an_erased_text_not_even_on_a_node_that_was_down(make_cluster, tmp_path):
    cluster, archive = make_cluster(POLICY, init=[*DETACHED, *segments.SMALL, "--set", "local_bytes=0"]), tmp_path / "a"
    archive.mkdir()
    cluster.run("journal", "archive", "--to", archive.as_uri())
    n1, n2, n3 = cluster.nodes
    agent, signer = n1.api(cluster.token("nurse")), n1.api(cluster.token("doctor", "signer"))
    words, answers = act(cluster, agent, signer, "chat-1")
    n3.wait_ready().terminate()
    kept, others = act(cluster, agent, signer, "chat-2")
    end_segment(cluster)
    await_dropped(cluster, others["late"]["seq"])
    assert all(files_with(word, n3.folder) and not files_with(word, archive) for word in words.values())

    cluster.run("journal", "erase", "--session", "chat-1")
    n2.wait_ready()
    await_erased(n1, n2)
    n3.start().wait_ready()
    record = n3.api(cluster.admin_token).get
    assert "texts" not in record(f"/v1/journal/records/{answers['read']['seq']}").ok()
    assert kept["key"] in record(f"/v1/journal/records/{others['read']['seq']}").ok()["texts"]
    await_erased(n3)
    assert [path for word in words.values() for path in files_with(word, cluster.folder, archive)] == []
    assert all(files_with(word, node.folder) for word in kept.values() for node in cluster.nodes)

    agent.report(answers["late"], {"patient": words["late"]}, "a late result").ok()
    for patient in ("key", "late"):
        assert agent.decide("prescribe", {"patient": words[patient]}, "chat-1")["verdict"] == "deny"
    assert agent.decide("prescribe", {"patient": kept["key"]}, "chat-2")["verdict"] == "allow"
    assert agent.decide("notify", {}, "chat-1")["verdict"] != "allow"
    assert agent.decide("notify", {}, "chat-3")["verdict"] == "allow"
    assert [hold["id"] for hold in cluster.admin.get("/v1/holds")["holds"]][0] == others["held"]["hold"]
    all_verifiers_hold(cluster, tmp_path)


@pytest.fixture(scope="module")
def clinic(make_module_cluster):
    cluster = make_module_cluster(POLICY, nodes=1)
    (node,) = cluster.nodes
    cluster.nurse, cluster.doctor = node.api(cluster.token("nurse")), node.api(cluster.token("doctor", "signer"))
    cluster.whole = cluster.nurse.decide("label", {"text": "a", "other": "b"}, "before").ok()
    cluster.run("settings", "args_detached=1")
    return cluster


def explained(cluster, answer):
    return cluster.run("journal", "explain", answer["seq"]).stdout


def test_readers_see_the_texts_until_their_record_is_erased(clinic):
    words, answers = act(clinic, clinic.nurse, clinic.doctor, "one")
    assert not any(word.encode() in clinic.nodes[0].journal.read_bytes() for word in words.values())
    match = ["journal", "match", answers["read"]["seq"], json.dumps({"patient": words["key"]})]
    rejected = {"seq": answers["rejection"]["seq"]}
    rejected["seq"] = int(clinic.admin.get(f"/v1/journal/records/{rejected['seq']}")["record"]["hold"][2:])
    assert words["key"] in explained(clinic, answers["read"]) and words["reason"] in explained(clinic, rejected)
    clinic.run(*match)

    for name in ("read", "rejection"):
        clinic.run("journal", "erase", "--record", answers[name]["seq"])
    assert "[detached]" in explained(clinic, answers["read"]) and words["reason"] not in explained(clinic, rejected)
    assert "erased" in clinic.run(*match, status=1).stderr
    assert words["refused"] in explained(clinic, answers["refused"])


def test_an_extract_carries_the_texts_and_a_changed_one_is_caught(clinic, tmp_path):
    words, _ = act(clinic, clinic.nurse, clinic.doctor, "two")
    path = tmp_path / "audit.jsonl"
    assert words["key"] not in clinic.run("audit", "export", "--session", "two").stdout
    clinic.run("audit", "export", "--session", "two", "--texts", "-o", path)
    for found in (in_rust(path), in_process(EXTRACT, path)):
        assert found.status == 0 and "6 records come with the texts" in found.text, found.text
    path.write_text(path.read_text().replace(words["key"], "someone else"))
    for found in (in_rust(path), in_process(EXTRACT, path)):
        assert found.status == 1 and "its texts are not those" in found.text


def test_a_proof_from_before_the_setting_can_be_cited_after_it(clinic, tmp_path):
    again = clinic.nurse.decide("label", {"text": "a", "other": "b"}, "after").ok()
    (record,) = (record for record in all_verifiers_hold(clinic, tmp_path) if record["seq"] == again["seq"])
    assert record["proof"] == {"by": "cache", "from": clinic.whole["seq"]}


def test_an_erasure_says_what_it_cannot_reach(clinic):
    assert "keep their arguments" in clinic.run("journal", "erase", "--session", "before").stderr
    assert "check its spelling" in clinic.run("journal", "erase", "--agent", "nurce").stderr
    assert "no detached texts" in clinic.run("journal", "erase", "--record", clinic.whole["seq"], status=1).stderr
    assert clinic.admin.post("/v1/journal/erase", {}).code == "malformed"


def test_a_backup_keeps_the_texts_and_they_expire_in_the_restored_cluster(clinic, make_cluster, tmp_path):
    words, answers = act(clinic, clinic.nurse, clinic.doctor, "three")
    clinic.run("cluster", "backup", tmp_path / "backup")
    restored = make_cluster(
        lambda into, port: mitr("cluster", "restore", tmp_path / "backup", into, "--nodes", 1, "--port", port), nodes=1
    )
    assert words["key"] in explained(restored, answers["read"])
    restored.run("settings", "texts_s=1")
    wait_for(lambda: not files_with(words["key"], restored.nodes[0].folder / "texts"), what="the texts to expire")
    assert words["key"] not in explained(restored, answers["read"])
