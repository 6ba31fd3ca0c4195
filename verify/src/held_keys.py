"""A key that its signer holds: an Ed25519 key, or a passkey (Web Authentication)."""

import base64
import json
import re

from .ed25519 import is_sound_key, signature_holds
from .lines import Record, require
from .p256 import es256_holds
from .tree import sha256

WEB_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]{1,253})(?::[0-9]{1,5})?")
PRESENT_AND_VERIFIED = 0b101


def to_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def from_base64url(record: Record, member: str) -> bytes:
    data = base64.urlsafe_b64decode(record[member] + "==")
    why = f"{member} is not base64url without padding, of at most 2048 characters"
    require(to_base64url(data) == record[member] and len(record[member]) <= 2048, why)
    return data


def relying_party(origin: str) -> str:
    parts = WEB_ORIGIN.fullmatch(origin)
    if parts is None or (parts[1] == "http" and parts[2].split(".")[-1] != "localhost"):
        raise ValueError("a passkey's origin is https://HOST or http://localhost, with a port at most")
    return parts[2]


class HeldKey:
    def __init__(self, enrolment: Record) -> None:
        self.holder, self.algorithm, self.origin = enrolment["name"], enrolment["algorithm"], enrolment.get("origin")
        self.public = from_base64url(enrolment, "public_key")
        self.id = "k-" + sha256(enrolment["public_key"].encode()).hex()[:32]
        if self.algorithm == "es256":
            require(len(self.public) == 65 and self.public[0] == 4, "public_key is no uncompressed point of P-256")
        else:
            require(self.algorithm == "ed25519", "a key's algorithm is ed25519 or es256")
            require(is_sound_key(self.public), "public_key is no Ed25519 key")
        if self.origin is None or enrolment.get("credential") is None:
            is_plain = (self.origin, enrolment.get("credential"), self.algorithm) == (None, None, "ed25519")
            require(is_plain, "a passkey has an origin and a credential, and any other key is ed25519")
        else:
            from_base64url(enrolment, "credential")
            relying_party(self.origin)

    def check(self, statement: bytes, proof: Record) -> None:
        parts = [self.origin, proof.get("authenticator_data"), proof.get("client_data")]
        why = "a passkey's signature, and no other, has authenticator_data and client_data"
        require(parts.count(None) in (0, 3), why)
        signed = statement if self.origin is None else asserted(self.origin, statement, proof)
        holds = es256_holds if self.algorithm == "es256" else signature_holds
        why = "the signature is not this key's, for this signer, hold and call"
        require(holds(self.public, signed, from_base64url(proof, "signature")) and proof["key"] == self.id, why)


def asserted(origin: str, statement: bytes, proof: Record) -> bytes:
    """What a passkey must have signed, if the assertion is for this origin and statement."""
    authenticator, client = from_base64url(proof, "authenticator_data"), from_base64url(proof, "client_data")
    data = json.loads(client.decode())
    require(data.get("type") == "webauthn.get", "client_data is not of the type webauthn.get")
    is_for_it = data.get("challenge") == to_base64url(sha256(statement))
    require(is_for_it, "the assertion is for another signer, hold or call")
    is_here = data.get("origin") == origin and data.get("crossOrigin", False) is False
    require(is_here, "the assertion was made at another origin")
    require(len(authenticator) >= 37, "authenticator_data is shorter than 37 bytes")
    require(authenticator[:32] == sha256(relying_party(origin).encode()), "the assertion is for another relying party")
    is_verified = authenticator[32] & PRESENT_AND_VERIFIED == PRESENT_AND_VERIFIED
    require(is_verified, "the authenticator did not verify its user")
    return authenticator + sha256(client)
