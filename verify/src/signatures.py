"""Who signed each hold, and whether a policy that demands held keys got them."""

from collections.abc import Callable
from typing import Optional

from .expiring import Expiring
from .held_keys import HeldKey, to_base64url
from .lines import Record, require


class SignedHold:
    def __init__(self) -> None:
        self.fingerprint: Optional[str] = None  # In an extract, its first decision may come after its signatures.
        self.expires: Optional[int] = None
        self.signers: dict[str, tuple[str, Optional[str]]] = {}  # By signer: the key's id and the role.

    def is_over(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now


def check_signature(act: Record, key: HeldKey, origin: str, fingerprint: str) -> None:
    text = f"mitr signature 1\ncluster {origin}\nhold {act['hold']}\ncall {fingerprint}\nsigner {act['by']}\n"
    key.check(text.encode(), act["proof"])


class Signatures:
    def __init__(self, is_extract: bool) -> None:
        self.is_extract = is_extract
        self.keys: dict[str, HeldKey] = {}
        self.members: list[Record] = []  # The nodes' checkpoint keys sign a recovery.
        self.policy: Record = {}
        self.holds = Expiring()
        self.unchecked: dict[str, list[tuple[Record, HeldKey]]] = {}  # By a hold whose call is not known yet.
        self.by_keys = self.by_tokens = 0
        self.told: list[str] = []  # For an extract: each signature in words.

    def take(self, record: Record, origin: str) -> None:
        kind, event = record["kind"], record.get("event")
        if kind in ("genesis", "member", "restore"):
            self.members = record["members"]
        if kind == "decision":
            self.decision(record, origin)
        elif kind == "policy":
            self.policy = record
        elif kind == "restore":
            self.holds.clear()
        elif (kind, event) == ("key", "enrol"):
            key = HeldKey(record)
            require(
                key.id == record["key"] and key.id not in self.keys, "its key has another id, or is enrolled already"
            )
            self.keys[key.id] = key
        elif (kind, event) == ("key", "revoke"):
            self.revoke(lambda key_id, _: key_id == record["key"])
        elif (kind, event) == ("caller", "revoke"):
            self.revoke(lambda _, holder: holder == record["name"])
        elif kind == "caller" and record.get("voids"):
            self.void(lambda _, signer: signer == record["name"])
        elif kind in ("hold", "change"):
            self.act(record, origin)

    def act(self, record: Record, origin: str) -> None:
        if record["event"] == "sign":
            self.sign(record, origin)
        elif record["event"] == "recover":
            self.recover(record, origin)
        elif record["event"] == "ask":
            self.holds.sweep(lambda hold: hold.is_over(record["micros"]))
            hold = self.holds[f"h-{record['seq']}"] = SignedHold()
            hold.fingerprint, hold.expires = record["fingerprint"], record["expires"]
        else:
            self.holds.pop(record["hold"], None)

    def recover(self, act: Record, origin: str) -> None:
        """A node stands in for a missing administrator."""
        keys = [bytes.fromhex(member["key"]) for member in self.members if member["name"] == act["by"]]
        require(keys, "its signer is no member")
        require(act["hold"] in self.holds, "its hold is not open")
        key = HeldKey({"name": act["by"], "algorithm": "ed25519", "public_key": to_base64url(keys[0])})
        check_signature(act, key, origin, self.holds[act["hold"]].fingerprint)

    def revoke(self, is_chosen: Callable[[str, str], object]) -> None:
        """Ends the keys that are chosen by their id and holder, and their signatures on open holds."""
        self.keys = {key.id: key for key in self.keys.values() if not is_chosen(key.id, key.holder)}
        self.void(is_chosen)

    def void(self, is_chosen: Callable[[str, str], object]) -> None:
        for hold in self.holds.values():
            hold.signers = {signer: how for signer, how in hold.signers.items() if not is_chosen(how[0], signer)}

    def sign(self, act: Record, origin: str) -> None:
        signer, role, proof = act["by"], act.get("role"), act.get("proof")
        if self.is_extract:
            who = signer if role is None else f"{signer} ({role})"
            means = "a token" if proof is None else f"the key {proof['key']}"
            policy = f"the policy {self.policy.get('name', '')} ({self.policy.get('hash', '')[:12]})"
            self.told.append(f"{who} signed {act['hold']} at {act['ts']} with {means}, under {policy}")
        if proof is None:
            self.by_tokens += 1
            return
        self.by_keys += 1
        key = self.keys.get(proof["key"])
        if key is None or key.holder != signer:
            raise ValueError("its key is revoked, or its signer never enrolled it")
        if self.is_extract:
            self.holds.setdefault(act["hold"], SignedHold())
        require(
            act["hold"] in self.holds and not self.holds[act["hold"]].is_over(act["micros"]), "its hold is not open"
        )
        hold = self.holds[act["hold"]]
        require(signer not in hold.signers, "its signer has signed this hold already")
        hold.signers[signer] = key.id, role
        if hold.fingerprint is None:
            self.unchecked.setdefault(act["hold"], []).append((act, key))
        else:
            check_signature(act, key, origin, hold.fingerprint)

    def decision(self, record: Record, origin: str) -> None:
        if "hold" not in record:
            self.check_demand(record, SignedHold())
            return
        now, fingerprint = record["micros"], record["fingerprint"]
        if "expires" in record or self.is_extract:
            self.holds.sweep(lambda hold: hold.is_over(now))
            hold = self.holds.setdefault(record["hold"], SignedHold())
            hold.fingerprint, hold.expires = hold.fingerprint or fingerprint, hold.expires or record.get("expires")
        for act, key in self.unchecked.pop(record["hold"], []):
            try:
                check_signature(act, key, origin, fingerprint)
            except ValueError as error:
                raise ValueError(f"its signature at seq {act['seq']} does not hold: {error}") from error
        hold = self.holds.get(record["hold"])
        if hold is None or hold.is_over(now):
            hold = SignedHold()
        require(not hold.signers or hold.fingerprint == fingerprint, "its hold is for another call")
        self.check_demand(record, hold)
        if record["verdict"] == "allow":
            self.holds.pop(record["hold"], None)

    def check_demand(self, record: Record, hold: SignedHold) -> None:
        """Under a policy that demands held keys, no other signature may have counted."""
        if not self.policy.get("held_keys"):
            return
        if record["policy"] != self.policy["hash"]:
            # An extract has only the policies of its holds.
            require(self.is_extract and "hold" not in record, "it was not decided by the policy then in force")
            return
        facts = self.policy["matrix"]["tools"][record["matrix"]]["facts"] if "matrix" in record else []
        for fact, value in zip(facts, record.get("facts", [])):
            if isinstance(fact["source"], dict) and "signed" in fact["source"]:
                count = sum(fact["source"]["signed"] in (None, role) for _, role in hold.signers.values())
                why = f"the policy demands held keys, and by those {fact['name']} was {count}"
                require(int(value) <= count, why)
