"""Keys that signers hold, made with the `cryptography` package from docs/journal-format.md alone."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

ORIGIN = "https://gate.example:7400"
KINDS = {"plain": ("ed25519", None), "es256": ("es256", ORIGIN), "eddsa": ("ed25519", ORIGIN)}


def text(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sha256(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).digest()


class HeldKey:
    def __init__(self, kind, seed):
        self.algorithm, self.origin = KINDS[kind]
        if self.algorithm == "es256":
            self.secret = ec.derive_private_key(int.from_bytes(sha256(seed)[1:]), ec.SECP256R1())
            form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
            public = self.secret.public_key().public_bytes(*form)
        else:
            self.secret = ed25519.Ed25519PrivateKey.from_private_bytes(sha256(seed))
            public = self.secret.public_key().public_bytes_raw()
        self.public = public
        self.enrolment = {"algorithm": self.algorithm, "public_key": text(public)}
        self.enrolment |= {"origin": self.origin, "credential": text(sha256(public))} if self.origin else {}
        self.id = "k-" + sha256(text(public)).hex()[:32]

    def sign(self, data):
        return self.secret.sign(data, *([ec.ECDSA(hashes.SHA256())] if self.algorithm == "es256" else []))

    def prove(self, statement, party="gate.example", flags=0b101, **client):
        if not self.origin:
            return {"key": self.id, "signature": text(self.sign(statement.encode()))}
        usual = {"type": "webauthn.get", "challenge": text(sha256(statement)), "origin": self.origin}
        client, data = json.dumps(usual | client).encode(), sha256(party) + bytes([flags, 0, 0, 0, 0])
        signature = text(self.sign(data + sha256(client)))
        return {"key": self.id, "signature": signature, "authenticator_data": text(data), "client_data": text(client)}
