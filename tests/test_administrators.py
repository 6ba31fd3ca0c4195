"""Changes that wait for a second administrator, and recovery when one is gone."""

import itertools

import pytest
from evidence.held_keys import HeldKey
from evidence.verifiers import all_verifiers_hold
from faults.load import logged
from harness import mitr, wait_for
from harness.bank import LARGE, LOOSER, POLICY, STRICTER, Bank, Person


@pytest.fixture
def bank(make_cluster):
    return Bank(make_cluster(POLICY, nodes=1))


def test_a_change_is_made_by_its_last_signature_and_the_journal_names_all(bank, tmp_path):
    assert bank.ann.api.post("/v1/policy", {"source": LOOSER, "allow_looser": True}).code == "waits"
    hold = bank.last_hold()
    shown = bank.cluster.run("queue", "show", hold).stdout
    assert "policy, asked for by admin" in shown and "looser" in shown and "<= 1000000" in shown
    assert bank.director.api.get(f"/v1/holds/{hold}").code == "no_such_hold"
    assert bank.bob.api.post(f"/v1/holds/{hold}/sign").code == "key_required"

    assert not bank.ann.sign(hold).ok()["ready"]
    assert bank.ann.sign(hold).code == "already_signed"
    assert bank.agent.decide("pay", LARGE)["verdict"] == "deny"
    assert bank.bob.sign(hold).ok()["ready"]
    assert bank.agent.decide("pay", LARGE)["verdict"] == "allow"

    records = all_verifiers_hold(bank.cluster, tmp_path)
    told = [(it["kind"], it.get("event"), it["by"]) for it in records if hold in (it.get("hold"), it.get("approved"))]
    assert told == [("change", "sign", "admin"), ("change", "sign", "bob"), ("policy", None, "admin")]


def test_only_what_takes_rights_away_never_waits(bank):
    ann = bank.ann.api
    ann.post("/v1/policy", {"source": STRICTER}).ok()
    ann.post("/v1/freeze", {"all": True}).ok()
    ann.post("/v1/keys/revoke", {"id": bank.director.key.id}).ok()
    ann.post("/v1/tokens/revoke", {"name": "director"}).ok()
    assert "hold" not in bank.agent.post("/v1/tokens/rotate", {"overlap_s": 60}).ok()
    assert ann.get("/v1/holds")["holds"] == []

    assert ann.post("/v1/unfreeze", {"all": True}).code == "waits"
    assert ann.post("/v1/settings", {"values": {"admins_required": 1}}).code == "waits"
    assert ann.post("/v1/tokens/revoke", {"name": "bob"}).code == "too_few_admins"
    assert ann.post("/v1/keys/revoke", {"id": bank.bob.key.id}).code == "too_few_admins"
    assert ann.post("/v1/settings", {"values": {"admins_required": 3}}).code == "too_few_admins"
    rotated = ann.post("/v1/tokens/rotate", {"name": "payer", "overlap_s": 0}).ok()
    assert bank.node.api(rotated["token"]).get("/v1/whoami").status == 401
    bank.approve(rotated["hold"])
    assert bank.node.api(rotated["token"]).get("/v1/whoami")["name"] == "payer"


def test_a_directors_name_cannot_be_taken_over(bank):
    hold = bank.agent.decide("pay", LARGE, queue=True)["hold"]
    bank.ann.api.post("/v1/tokens/revoke", {"name": "director"}).ok()
    made = bank.ann.api.post("/v1/tokens", {"name": "director", "kind": "signer", "attrs": {"role": "director"}}).ok()
    twin = Person(bank.node, "twin", made["token"])
    assert twin.api.post(f"/v1/holds/{hold}/sign").status == 401

    # Even once the second administrator agrees, the token alone signs nothing, and its first key waits too.
    bank.approve(made["hold"])
    assert twin.api.post(f"/v1/holds/{hold}/sign").code == "key_required"
    enrolment = twin.enrol()["hold"]
    assert twin.sign(hold).code == "bad_proof"
    bank.approve(enrolment)
    assert twin.sign(hold).ok()["ready"]


def test_without_keys_asking_counts_as_the_askers_signature(make_cluster):
    bank = Bank(make_cluster(POLICY, nodes=1), keyless=["admin", "bob", "director"])
    assert bank.ann.api.get("/v1/status")["exposed"] == ["admin", "bob", "director"]
    assert "yet to rotate them or enrol a key: admin, bob, director." in bank.cluster.run("cluster", "status").stdout
    bank.bob.api.token = bank.bob.api.post("/v1/tokens/rotate", {"overlap_s": 0}).ok()["token"]
    assert bank.ann.api.get("/v1/status")["exposed"] == ["admin", "director"]

    assert "waits as h-" in bank.cluster.run("settings", "rounds_max=7", status=1).stderr
    assert not bank.ann.sign(bank.last_hold()).ok()["ready"]
    assert (
        "signed, and in force" in bank.cluster.run("queue", "sign", bank.last_hold(), token=bank.bob.api.token).stdout
    )
    assert bank.ann.api.get("/v1/settings")["values"]["rounds_max"] == 7


def test_a_change_whose_ground_has_moved_is_not_made(bank):
    bank.ann.api.post("/v1/policy", {"source": LOOSER, "allow_looser": True})
    hold = bank.last_hold()
    bank.ann.sign(hold).ok()
    bank.bob.api.post("/v1/policy", {"source": STRICTER}).ok()
    assert bank.bob.sign(hold).code == "outdated"
    bank.bob.api.post(f"/v1/holds/{hold}/reject").ok()
    assert bank.ann.api.get("/v1/holds")["holds"] == []


def test_a_backup_is_given_once_for_each_approval_and_only_to_its_asker(bank, tmp_path):
    assert "send it again" in bank.cluster.run("cluster", "backup", tmp_path / "backup", status=1).stderr
    bank.approve()
    assert bank.bob.api.post("/v1/cluster/backup").code == "waits"
    bank.cluster.run("cluster", "backup", tmp_path / "backup")
    assert bank.ann.api.post("/v1/cluster/backup").code == "waits"


def test_a_waiting_change_outlives_a_restart_and_a_snapshot(bank):
    made = bank.ann.api.post("/v1/tokens", {"name": "late", "kind": "auditor"}).ok()
    bank.ann.sign(made["hold"]).ok()
    for number in itertools.takewhile(lambda _: not logged(bank.node, "wrote a snapshot"), range(31)):
        source = f"{LOOSER}# {number} {'x' * 2**20}\n"
        assert bank.ann.api.post("/v1/policy", {"source": source, "allow_looser": True}).code == "waits"
    wait_for(lambda: logged(bank.node, "wrote a snapshot"))
    bank.node.kill()
    bank.cluster.start()
    bank.bob.sign(made["hold"]).ok()
    assert bank.node.api(made["token"]).get("/v1/whoami")["kind"] == "auditor"


def test_a_majority_of_the_nodes_keys_stands_in_for_an_administrator_who_is_gone(make_cluster, tmp_path):
    bank = Bank(cluster := make_cluster(POLICY))
    assert bank.ann.api.post("/v1/settings", {"values": {"admins_required": 1}}).code == "waits"
    hold = bank.last_hold()
    bank.ann.sign(hold).ok()
    assert "waiting" in cluster.run("queue", "sign", hold, "--node", cluster["n1"].folder).stdout
    assert "already" in cluster.run("queue", "sign", hold, "--node", cluster["n1"].folder, status=1).stderr
    assert "in force" in cluster.run("queue", "sign", hold, "--node", cluster["n3"].folder).stdout
    bank.ann.api.post("/v1/tokens/revoke", {"name": "bob"}).ok()

    call = bank.agent.decide("pay", LARGE, queue=True)["hold"]
    assert "nothing to sign" in cluster.run("queue", "sign", call, "--node", cluster["n1"].folder, status=2).stderr
    records = all_verifiers_hold(cluster, tmp_path)
    assert [record["by"] for record in records if record.get("event") == "recover"] == ["n1", "n3"]


def test_a_key_on_the_command_line_signs_and_its_revocation_voids_that(make_cluster, tmp_path):
    cluster, file = make_cluster(POLICY, nodes=1), tmp_path / "director.key"
    agent, token = cluster.nodes[0].api(cluster.token("payer")), cluster.token("director", "signer", role="director")
    hold = agent.decide("pay", LARGE, queue=True)["hold"]
    assert "only a key that you hold" in cluster.run("queue", "sign", hold, token=token, status=1).stderr
    key = mitr("key", "new", file).stdout.strip()
    assert file.stat().st_mode & 0o777 == 0o600 and "exists" in mitr("key", "new", file, status=2).stderr
    assert f"enrolled {key}" in cluster.run("key", "enrol", file, token=token).stdout
    assert "ready to run" in cluster.run("queue", "sign", hold, "--key", file, token=token).stdout
    assert key in cluster.run("key", "list").stdout

    cluster.run("key", "revoke", key)
    assert agent.decide("pay", LARGE)["verdict"] == "hold"
    assert "revoked" in cluster.run("queue", "sign", hold, "--key", file, token=token, status=1).stderr
    assert "once was enrolled" in cluster.run("key", "enrol", file, token=token, status=1).stderr


@pytest.mark.parametrize("kind", ["es256", "eddsa"])
def test_an_assertion_from_another_origin_or_used_twice_is_refused(make_cluster, kind):
    bank = Bank(make_cluster(POLICY, nodes=1), admins_required=1, keyless=["director"])
    director = bank.director
    director.enrol(kind)
    first = bank.agent.decide("pay", LARGE, queue=True)["hold"]
    for change in (
        {"origin": "https://gate.example.net:7400"},
        {"crossOrigin": True},
        {"party": "example"},
        {"flags": 1},
    ):
        assert director.sign(first, **change).code == "bad_proof"
    statement = director.api.get(f"/v1/holds/{first}")["statement"]
    forged = HeldKey(kind, "forger").prove(statement) | {"key": director.key.id}
    assert director.api.post(f"/v1/holds/{first}/sign", {"proof": forged}).code == "bad_proof"

    assertion = {"proof": director.key.prove(statement)}
    director.api.post(f"/v1/holds/{first}/sign", assertion).ok()
    assert director.api.post(f"/v1/holds/{first}/sign", assertion).code == "already_signed"
    assert bank.agent.decide("pay", LARGE)["verdict"] == "allow"
    again = bank.agent.decide("pay", LARGE, queue=True)["hold"]
    assert director.api.post(f"/v1/holds/{again}/sign", assertion).code == "bad_proof"
    assert len(bank.node.records("hold")) == 1


def test_a_token_in_its_overlap_signs_no_change(make_cluster):
    bank = Bank(make_cluster(POLICY, nodes=1), admins_required=1, keyless=["bob"])
    newest = Person(bank.node, "bob", bank.bob.api.post("/v1/tokens/rotate", {"overlap_s": 3600}).ok()["token"])
    assert "enrol a key: bob." in bank.cluster.run("settings", "admins_required=2").stderr
    assert bank.bob.api.post("/v1/settings", {"values": {"admins_required": 1}}).code == "waits"
    assert not bank.ann.sign(bank.last_hold()).ok()["ready"]
    assert bank.bob.sign(bank.last_hold()).code == "superseded"
    assert newest.sign(bank.last_hold()).ok()["ready"]


def test_whoever_restores_a_backup_does_not_become_a_second_administrator(bank, make_cluster, tmp_path):
    bank.ann.api.post("/v1/cluster/backup")
    bank.approve()
    bank.cluster.run("cluster", "backup", tmp_path / "backup")
    bank.node.kill()

    def restore(folder, port):
        mitr("cluster", "restore", tmp_path / "backup", folder, "--nodes", 1, "--port", port)

    restored = make_cluster(restore, nodes=1)
    for person in (bank.ann, bank.bob):
        person.api = restored.nodes[0].api(person.api.token)
    assert restored.admin.post("/v1/unfreeze", {"all": True}).code == "waits"
    assert restored.admin.post(f"/v1/holds/{bank.last_hold()}/sign").code == "key_required"
    assert not bank.ann.sign(bank.last_hold()).ok()["ready"]
    assert bank.bob.sign(bank.last_hold()).ok()["ready"]


def test_a_new_node_that_waits_is_written_and_shown_to_the_second(bank):
    assert "mitr serve" in bank.cluster.run("cluster", "add", bank.cluster.folder, "--no-vote").stdout
    assert "address    127.0.0.1:" in bank.cluster.run("queue", "show", bank.last_hold()).stdout
    bank.approve()
    bank.cluster.adopt("n2").start().wait_ready()
