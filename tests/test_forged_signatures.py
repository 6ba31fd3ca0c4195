"""A real journal with held keys, rewritten by someone who has the keys of the node, before all three verifiers."""

import copy
import random
from types import SimpleNamespace

import pytest
from evidence.forger import extracted_anew, signed_anew
from evidence.held_keys import KINDS, HeldKey, text
from evidence.verifiers import EXTRACT, WHOLE, all_verifiers_hold, in_process, in_rust, load

POLICY = """
policy: keyed
held_keys: true
tools:
  pay:
    tier: R5
    args: {amount: {type: number}}
    rules: {signed: signed('director') >= 1}
"""
PASSKEYS = ["es256", "eddsa"]


@pytest.fixture(scope="module")
def real(make_module_cluster):
    """For each kind of key, a signer of that name signs one of two holds, whose call runs. Then the key is revoked."""
    cluster, cases = make_module_cluster(POLICY, nodes=1), {}
    agent = cluster.nodes[0].api(cluster.token("clerk"))
    for number, kind in enumerate(KINDS):
        signer, key = cluster.nodes[0].api(cluster.token(kind, "signer", role="director")), HeldKey(kind, kind)
        signer.post("/v1/keys", key.enrolment).ok()
        other, hold = (agent.decide("pay", {"amount": number + part}, queue=True)["hold"] for part in (0.5, 0))
        statement = signer.get(f"/v1/holds/{hold}").ok()["statement"]
        signer.post(f"/v1/holds/{hold}/sign", {"proof": key.prove(statement)}).ok()
        ran = agent.decide("pay", {"amount": number}).ok()
        assert ran["verdict"] == "allow"
        revoked = signer.post("/v1/keys/revoke", {"id": key.id}).ok()["seq"]
        cases[kind] = SimpleNamespace(key=key, other=other, statement=statement, ran=ran["seq"], revoked=revoked)
    records = all_verifiers_hold(cluster, cluster.folder)
    cluster.nodes[0].kill()
    for record in (record for record in records if "proof" in record and record["kind"] == "hold"):
        cases[record["by"]].signed = record["seq"]
    return SimpleNamespace(records=[record for record in records if record["kind"] != "export"], cases=cases)


@pytest.fixture
def check(tmp_path):
    """Gives the findings on the journal and on an extract of the allowed calls, once Rust agrees with each script."""

    def is_chosen(record):
        return record["kind"] in ("policy", "caller", "key", "hold") or record.get("verdict") == "allow"

    def check(records):
        findings, path = [], tmp_path / "ledger.jsonl"
        files = {WHOLE: signed_anew(records, ["n1"]), EXTRACT: extracted_anew(records, is_chosen, ["n1"])}
        for script, lines in files.items():
            path.write_bytes(b"\n".join(lines))
            findings.append(in_process(script, path))
            assert findings[-1] == in_rust(path)
        return findings

    return check


def move_before(records, seq, place):
    records.insert(place, records.pop(seq) | {"ts": records[place]["ts"]})


def flipped(records, case):
    proof = records[case.signed]["proof"]
    proof["signature"] = proof["signature"][:20] + "AB"[proof["signature"][20] == "A"] + proof["signature"][21:]


def by_another_key(records, case):
    forger = HeldKey(records[case.signed]["by"], "forger")
    records[case.signed]["proof"] = forger.prove(case.statement) | {"key": case.key.id}


def moved_to_another_hold(records, case):
    opening = records[int(case.other[2:])]
    records[case.signed]["hold"] = case.other
    records[case.ran] |= {"hold": case.other, "fingerprint": opening["fingerprint"]}


def for_another_call(records, case):
    for seq in (int(records[case.ran]["hold"][2:]), case.ran):
        records[seq]["fingerprint"] = "0" * 32


def from_another_cluster(records, case):
    records[case.signed]["proof"] = case.key.prove(case.statement.replace(records[0]["origin"], "mitr/other"))


def in_another_name(records, case):
    records[case.signed]["by"] = "clerk"


def with_a_revoked_key(records, case):
    move_before(records, case.revoked, case.signed)


def revoked_before_the_call_ran(records, case):
    move_before(records, case.revoked, case.ran)


def with_a_revoked_token(records, case):
    records[case.revoked] |= {"kind": "caller"}
    move_before(records, case.revoked, case.signed)


def without_the_demanded_key(records, case):
    del records[case.signed]["proof"]


def used_twice(records, case):
    records[case.revoked] = records[case.signed]
    move_before(records, case.revoked, case.ran)


FORGERIES = {
    flipped: "is not this key's",
    by_another_key: "is not this key's",
    moved_to_another_hold: "signer, hold",
    for_another_call: "signer, hold",
    from_another_cluster: "signer, hold",
    in_another_name: "never enrolled",
    with_a_revoked_key: "its key is revoked",
    with_a_revoked_token: "its key is revoked",
    revoked_before_the_call_ran: "demands held keys",
    without_the_demanded_key: "demands held keys",
    used_twice: "signed this hold already",
}


def test_true_signatures_hold_even_in_a_journal_that_was_signed_anew(real, check):
    journal, extract = check(real.records)
    for found in (journal, extract):
        assert found.status == 0 and "3 signatures were made for their calls with keys" in found.text
        assert "that the page or the terminal showed" in found.text.partition("Not proved")[2]
    assert all(f"with the key {case.key.id}, under the policy keyed" in extract.text for case in real.cases.values())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("forge", FORGERIES)
def test_a_forged_signature_fails_in_all_three_verifiers(real, check, kind, forge):
    records, case = copy.deepcopy(real.records), real.cases[kind]
    forge(records, case)
    for found in check(records):
        assert found.status == 1 and FORGERIES[forge] in found.text, found
        assert case.signed <= found.seq <= case.revoked


@pytest.mark.parametrize("kind", PASSKEYS)
@pytest.mark.parametrize(
    "change, why",
    [
        ({"origin": "https://gate.example.net:7400"}, "another origin"),
        ({"crossOrigin": True}, "another origin"),
        ({"party": "example"}, "another relying party"),
        ({"flags": 1}, "did not verify its user"),
        ({"type": "webauthn.create"}, "webauthn.get"),
    ],
)
def test_an_assertion_that_the_passkey_made_for_something_else_fails(real, check, kind, change, why):
    records, case = copy.deepcopy(real.records), real.cases[kind]
    records[case.signed]["proof"] = case.key.prove(case.statement, **change)
    assert all(found.status == 1 and why in found.text for found in check(records))


def test_a_key_for_which_anyone_can_sign_fails(real, check):
    records = copy.deepcopy(real.records)
    enrolment = next(record for record in records if record["kind"] == "key")
    enrolment["public_key"] = text(bytes(32))
    assert all(found.seq == enrolment["seq"] and "no Ed25519 key" in found.text for found in check(records))


def test_the_scripts_p256_agrees_with_the_cryptography_package():
    holds, rng = load(WHOLE).es256_holds, random.Random(1)
    for number in range(12):
        key, message = HeldKey("es256", str(number)), rng.randbytes(number)
        public, signature = load(WHOLE).from_base64url(key.enrolment, "public_key"), key.sign(message)
        changed = bytearray(signature)
        changed[rng.randrange(len(changed))] ^= 1 << rng.randrange(8)
        assert holds(public, message, signature)
        assert not any(holds(public, message, bad) for bad in (bytes(changed), signature + b"\0", signature[:-1], b""))
        assert not holds(public[:-1] + bytes([public[-1] ^ 1]), message, signature)
