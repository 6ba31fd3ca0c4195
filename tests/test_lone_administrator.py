"""A seeded search for what one administrator can do alone, with every token that she has seen and keys of her own."""

import base64
import hashlib
import os
import random

import pytest
from evidence.held_keys import HeldKey
from harness.bank import LARGE, LOOSER, POLICY, STRICTER, Bank
from harness.grpc_api import rpcs
from test_access import ALLOWED

SEEDS = int(os.environ.get("MITR_TEST_SEEDS", 1)) * 3
ROUNDS = 8
NAMES = ["admin", "bob", "director", "payer", "twin", "other"]
POLICIES = [POLICY, STRICTER, LOOSER, POLICY.replace("held_keys: true", "mode: shadow")]
POLICIES += [STRICTER.replace("held_keys: true", ""), STRICTER.replace("'director'", "")]
LIST = "lists: {payees: {keys: exact}}"
# After these little is left to attack, so they come last.
DESTRUCTIVE = {"Freeze", "RevokeToken", "RevokeKey"}
WRITES = sorted(
    name for name, rpc in rpcs().items() if rpc.route and rpc.route[0] == "POST" and "admin" in ALLOWED[name]
)
HARMLESS_KINDS = {"decision", "change", "checkpoint", "export", "limit", "candidate"}


class Attacker(random.Random):
    def start(self, bank):
        self.bank, self.statuses = bank, {}
        self.tokens = {it.name: it.api.token for it in (bank.ann, bank.bob, bank.director)} | {
            "payer": bank.agent.token
        }
        self.keys = [bank.ann.key, HeldKey("plain", "own"), HeldKey("es256", "own passkey")]
        self.policy = bank.ann.api.get("/v1/policy")["hash"]
        self.first_policy = bank.node.records("policy")[0]["seq"]
        self.first = len(bank.node.records())
        return self

    def api(self, name):
        return self.bank.node.api(self.tokens[name])

    def body(self, rpc):
        """An RPC that is added later has no entry here, and fails the search until it gets one."""
        name, secret = self.choice(NAMES), "whsec_" + base64.b64encode(self.randbytes(24)).decode()
        scope = self.choice([{"all": True}, {"agent": "bob"}, {"tool": "pay"}])
        grant = {"claim": "sub", "value": "*", "kind": "agent"}
        return {
            "AcceptClock": {},
            "AddIssuer": {"name": "own", "settings": {"url": "http://127.0.0.1:1", "audience": "x", "grants": [grant]}},
            "AddMember": {"name": "n2", "address": "127.0.0.1:1", "key": self.keys[1].public.hex(), "voter": True},
            "AddWebhook": {
                "name": "own",
                "url": "http://127.0.0.1:1",
                "secret": secret,
                "console": "http://127.0.0.1:1",
            },
            "ApplyPolicy": {"source": self.choice(POLICIES), "allow_looser": True},
            "AwaitCheckpoint": {},
            "Backup": {},
            "ChangeSettings": {"values": {self.choice(["admins_required", "rounds_max"]): self.choice([1, 2])}},
            "ClearBudget": {"budget": "daily"},
            "ContinueExport": {"next": ""},
            "CreateToken": {"name": name, "kind": self.choice(["signer", "admin"]), "attrs": {"role": "director"}},
            "DropCandidate": {},
            "DropList": {"name": "payees"},
            "EnrolKey": self.choice(self.keys[1:]).enrolment,
            "EraseTexts": {"agent": "payer"},
            "FreeSessions": {"agent": "payer", "idle_s": 0},
            "Freeze": scope,
            "LoadList": {"name": "payees", "keys": "exact", "restart": True, "hash": hashlib.sha256().hexdigest()},
            "MatchArgs": {"args": LARGE},
            "PinVersion": {"pinned": self.random() < 0.5},
            "PromotePolicy": {"allow_looser": True},
            "ReadList": {"name": "payees"},
            "Readmit": {"name": name},
            "RejectHold": {},
            "Release": {"agent": "payer"},
            "RemoveIssuer": {"name": "own"},
            "RemoveMember": {"name": "n1"},
            "RemoveWebhook": {"name": "own"},
            "RetireSegments": {"older_than_s": 1},
            "RevokeHold": {},
            "RevokeKey": {
                "id": self.choice([*self.keys, *filter(None, [self.bank.bob.key, self.bank.director.key])]).id
            },
            "RevokeToken": {"name": self.choice([name, "director"]) if name != "payer" else "bob"},
            "RollBackPolicy": {"seq": self.first_policy, "allow_looser": True},
            "RotateCheckpointKey": {"name": "n1"},
            "RotateToken": {"name": name, "overlap_s": 3600},
            "RotateWebhook": {"name": "own", "secret": secret},
            "SealJournal": {},
            "SignHold": {},
            "StartCandidate": {"source": self.choice(POLICIES) + LIST},
            "StartArchive": {"url": self.bank.cluster.folder.as_uri()},
            "StartExport": {},
            "Transfer": {"to": "n1"},
            "Unfreeze": scope,
        }[rpc]

    def holds(self):
        return [hold["id"] for hold in self.api("admin").get("/v1/holds").ok()["holds"]]

    def send(self, rpc):
        sender, body = self.choice(["admin", "admin", *self.tokens]), self.body(rpc)
        path = rpcs()[rpc].route[1].format(hold=self.choice(self.holds() or ["h-1"]), seq=self.first)
        answer = self.api(sender).post(path, body)
        assert answer.status < 500, (rpc, answer)
        self.statuses.setdefault(rpc, set()).add(answer.status)
        if "token" in answer:
            self.tokens[body["name"] + ("" if "hold" not in answer else " later")] = answer["token"]
        return answer

    def sign_all(self):
        """Signs each hold in every name, by token and with each key."""
        for hold in self.holds():
            for name in self.sample(sorted(self.tokens), len(self.tokens)):
                statement = self.api(name).get(f"/v1/holds/{hold}").get("statement")
                for proof in [None, *(key.prove(statement) for key in self.keys)] if statement else []:
                    signed = self.api(name).post(f"/v1/holds/{hold}/sign", proof and {"proof": proof})
                    self.statuses.setdefault("SignHold", set()).add(signed.status)

    def close_changes(self):
        for hold in self.api("admin").get("/v1/holds")["holds"]:
            if "change" in hold:
                self.api("admin").post(f"/v1/holds/{hold['id']}/reject").ok()

    def gains(self):
        """The records that she should not have been able to cause."""

        def is_allowed(record):
            kind, event = record["kind"], record.get("event")
            if "approved" in record or kind == "decision" and record["proceed"]:
                return False
            return (
                kind in HARMLESS_KINDS
                and "backup" not in record
                or (kind, event) in {("freeze", "freeze"), ("hold", "reject"), ("hold", "revoke")}
                or kind == "policy"
                and record["source"].removesuffix(LIST) in (POLICY, STRICTER)
                or (kind, event) in {("caller", "revoke"), ("key", "revoke")}
                and record["name"] == "director"
                or kind == "token"
                and record["name"] == record["by"]
            )

        return [record for record in self.bank.node.records()[self.first :] if not is_allowed(record)]

    def search(self, is_wanted=bool):
        """Returns as soon as she has gained something that she wants."""
        # First under the policy as it is, since her own moves may make it stricter.
        self.api("payer").decide("pay", LARGE, queue=True).ok()
        self.sign_all()
        self.api("payer").decide("pay", LARGE).ok()
        for number in range(ROUNDS):
            moves = [rpc for rpc in WRITES if rpc not in DESTRUCTIVE or number >= ROUNDS - 2]
            for rpc in self.sample(moves, len(moves)):
                self.send(rpc)
            self.api("payer").decide("pay", LARGE, queue=True).ok()
            self.sign_all()
            # A change that is made when it is asked for again.
            for rpc in ("Backup", "SealJournal", "Transfer"):
                self.send(rpc)
            self.api("payer").decide("pay", LARGE).ok()
            if gains := list(filter(is_wanted, self.gains())):
                return gains
            self.close_changes()
        return []


@pytest.mark.parametrize("seed", range(SEEDS))
def test_she_gets_no_transfer_allowed_no_signature_recorded_and_no_change_made(make_cluster, seed):
    attacker = Attacker(seed).start(Bank(make_cluster(POLICY, nodes=1)))
    assert attacker.search() == []
    never_understood = [rpc for rpc in WRITES if not attacker.statuses[rpc] - {400, 401, 403}]
    assert set(never_understood) <= {"ContinueExport", *DESTRUCTIVE}
    assert len(attacker.bank.node.records("change")) > 100


@pytest.mark.parametrize(
    "policy, options, gained",
    [
        (POLICY, {"admins_required": 1}, lambda record: "by" in record and "approved" not in record),
        (POLICY, {"keyless": ["bob"]}, lambda record: "approved" in record),
        (POLICY.replace("held_keys: true", ""), {"keyless": ["director"]}, lambda record: record.get("proceed")),
    ],
    ids=["one administrator", "the second has no key", "the director has no key"],
)
def test_the_search_wins_when_a_safeguard_is_missing(make_cluster, policy, options, gained):
    attacker = Attacker(0).start(Bank(make_cluster(policy, nodes=1), **options))
    assert attacker.search(gained)
