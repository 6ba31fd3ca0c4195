"""Signed checkpoints (c2sp.org/signed-note and c2sp.org/tlog-checkpoint), and whose signatures count."""

import base64
import re
from typing import Optional

from .ed25519 import decode_point, signature_holds
from .lines import Record, require
from .tree import sha256

Voters = dict[str, bytes]
NOTE = re.compile(r"((.*)\n(0|[1-9][0-9]{0,18})\n(.{44})\n)\n((?:\u2014 [^ \n]+ [^ \n]+\n)*)")


def from_base64(text: str) -> bytes:
    data = base64.b64decode(text)
    require(base64.b64encode(data).decode() == text, "it holds malformed base64")
    return data


def note_signature_holds(name: str, key: bytes, text: str, signature: bytes) -> bool:
    key_id = sha256(name.encode() + b"\n\x01" + key)[:4]
    return signature[:4] == key_id and signature_holds(key, text.encode(), signature[4:])


class Note:
    def __init__(self, whole: str) -> None:
        parts = NOTE.fullmatch(whole)
        if parts is None:
            raise ValueError("not a signed checkpoint")
        self.whole, self.text, self.origin = whole, parts[1], parts[2]
        self.size, self.root = int(parts[3]), from_base64(parts[4])
        lines = [line.split(" ") for line in parts[5].split("\n")[:-1]]
        self.signatures = [(name, from_base64(signature)) for _, name, signature in lines]

    def check(self, voters: Voters) -> None:
        """Exactly a majority must have signed, in order of name, so that the note has no part to spare."""
        keys = {f"{self.origin}/{node}": key for node, key in voters.items()}
        names = [name for name, _ in self.signatures]
        require(
            len(names) == len(voters) // 2 + 1
            and names == sorted(keys.keys() & names)
            and all(note_signature_holds(name, keys[name], self.text, data) for name, data in self.signatures),
            "the checkpoint is not signed by a majority of the voters",
        )


def read_voters(record: Record) -> Voters:
    voters = {member["name"]: bytes.fromhex(member["key"]) for member in record["members"] if member["voter"]}
    for key in voters.values():
        decode_point(key)
    return voters


class Keys:
    def __init__(self) -> None:
        self.origin = ""
        self.voters: Voters = {}
        self.floor = 0  # The next checkpoint must be larger.
        self.pending: list[tuple[int, Voters]] = []  # After each member record that no checkpoint covers.
        self.unvouched: Optional[tuple[int, bytes]] = None  # The last restore's seq and leaf hash, unless trusted.

    def found(self, record: Record, leaf: bytes, trusted: bool) -> None:
        """Takes in a genesis or a restore."""
        self.unvouched = None if trusted else (record["seq"], leaf)
        self.origin, self.voters = record["origin"], read_voters(record)
        self.floor, self.pending = record["seq"], []

    def accept(self, note: Note) -> None:
        """Checks a checkpoint's signatures, and hands over to the members that it covers."""
        require(note.origin == self.origin, "the checkpoint is of another origin")
        require(note.size > self.floor, "the checkpoint covers nothing new")
        note.check(self.voters)
        self.floor = note.size
        while self.pending and self.pending[0][0] < note.size:
            self.voters = self.pending.pop(0)[1]
