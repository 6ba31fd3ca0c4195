"""Rewriting a journal, as someone with its file could, or with its keys too."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from .verifiers import WHOLE, load


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def key_of(name):
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())


def with_own_keys(record):
    """A record that lists the members, with the forger's keys in place of theirs."""
    keys = {member["name"]: key_of(member["name"]).public_key().public_bytes_raw() for member in record["members"]}
    return {**record, "members": [{**member, "key": keys[member["name"]].hex()} for member in record["members"]]}


def root(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + root(leaves[:split]) + root(leaves[split:])).digest()


def inclusion(leaves, at):
    if len(leaves) == 1:
        return []
    split = 1 << (len(leaves) - 1).bit_length() - 1
    if at < split:
        return [*inclusion(leaves[:split], at), root(leaves[split:]).hex()]
    return [*inclusion(leaves[split:], at - split), root(leaves[:split]).hex()]


class Forgery:
    """Lines with both chains right. It starts as a copy of `lines`."""

    def __init__(self, lines=()):
        self.lines = list(lines)

    def add(self, record):
        last = json.loads(self.lines[-1]) if self.lines else dict.fromkeys(["sha256", "streebog256"], "00" * 32)
        record = {name: value for name, value in record.items() if name not in ("sha256", "streebog256")}
        body = compact({**record, "seq": len(self.lines)})[:-1]
        sha256 = hashlib.sha256(bytes.fromhex(last["sha256"]) + body).hexdigest()
        [streebog] = load(WHOLE).streebog256([bytes.fromhex(last["streebog256"]) + body])
        self.lines.append(body + b"," + compact({"sha256": sha256, "streebog256": streebog.hex()})[1:])
        return self

    def sign(self, names=("n1", "n2")):
        """Adds a checkpoint of all the lines, under the forger's keys."""
        records = [json.loads(line) for line in self.lines]
        origin = [record["origin"] for record in records if "cluster" in record][-1]
        size = len(records)
        text = f"{origin}\n{size}\n{base64.b64encode(root(self.lines)).decode()}\n"
        note = text + "\n"
        for name in names:
            key, full = key_of(name), f"{origin}/{name}"
            key_id = hashlib.sha256(f"{full}\n\1".encode() + key.public_key().public_bytes_raw()).digest()[:4]
            note += f"— {full} {base64.b64encode(key_id + key.sign(text.encode())).decode()}\n"
        return self.add({"v": 1, "seq": 0, "ts": records[-1]["ts"], "kind": "checkpoint", "size": size, "note": note})


def signed_anew(records, names=("n1", "n2")):
    """The records as a cluster that the forger owns would have signed them, each in its place."""
    forgery = Forgery()
    for record in records:
        if record["kind"] in ("checkpoint", "seal", "anchor"):
            forgery.add({"v": 1, "seq": 0, "ts": record["ts"], "kind": "filler"})
        else:
            forgery.add(with_own_keys(record) if "members" in record else record)
    return forgery.sign(names).lines


def extracted_anew(records, is_chosen, names):
    """An extract of the chosen records, from a cluster that the forger owns."""
    lines = signed_anew(records, names)[:-1]
    chosen = [seq for seq, record in enumerate(records) if seq == 0 or is_chosen(record)]
    count = sum(records[seq]["kind"] == "decision" for seq in chosen)
    listed = hashlib.sha256(b"".join(root([lines[seq]]) for seq in chosen)).hexdigest()
    export = {"v": 1, "seq": 0, "ts": records[-1]["ts"], "kind": "export", "by": "forger", "filter": {}}
    *lines, last = Forgery(lines).add(export | {"size": len(lines), "count": count, "list": listed}).sign(names).lines
    entries = [
        b'{"proof":%b,"record":%b}' % (compact(inclusion(lines, seq)), lines[seq]) for seq in [*chosen, len(lines) - 1]
    ]
    return [compact({"extract": 1, "checkpoint": json.loads(last)["note"]}), *entries]
