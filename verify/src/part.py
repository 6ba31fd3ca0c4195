"""A part of a journal starts with a preface: where the past ended, and its records that are still in force."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from typing import Optional

from .entries import Head, prove
from .evidence import Evidence
from .lines import (
    MALFORMED,
    NO_HASHES,
    Record,
    TamperedError,
    UnreadableError,
    chain_faults,
    parse_record,
    parse_start,
    require,
)
from .notes import Note
from .replay import Replay
from .tree import Tree, leaf_hash


class Part:
    def __init__(self, lines: Iterator[bytes], evidence: Evidence, replay: Optional[Replay]) -> None:
        """Takes the preface from `lines`, and its records in."""
        self.first = 0
        self.retired_by: Optional[int] = None  # The record that retired all before it.
        self.recorded_by: Optional[int] = None  # The record that has the hash of its preface.
        self.changes: dict[int, Optional[Head]] = {}  # The changes of keys that no checkpoint has covered so far.
        try:
            self.read(lines, evidence, replay)
        except MALFORMED as error:
            raise TamperedError(self.first, f"its preface is wrong: {error}") from error
        evidence.signatures.by_keys = evidence.signatures.by_tokens = 0
        evidence.records = evidence.first = self.first
        if replay:
            replay.resume(self.first, self.micros)

    def read(self, lines: Iterator[bytes], evidence: Evidence, replay: Optional[Replay]) -> None:
        text = next(lines)
        header, self.digest = json.loads(text), hashlib.sha256(text + b"\n")
        if header["preface"] != 1:
            raise UnreadableError(f"its preface has version {header['preface']}; use a newer verifier")
        self.first, self.micros = int(header["records"]), int(header["ts_micros"])
        require(0 <= self.micros < 10**17, "its time is out of range")
        self.hashes = bytes.fromhex(header["sha256"]), bytes.fromhex(header["streebog256"])
        self.tree = Tree()
        self.tree.size, self.tree.peaks = self.first, [bytes.fromhex(peak) for peak in header["peaks"]]
        require(len(self.tree.peaks) == bin(self.first).count("1"), "its peaks do not fit its size")
        head, last = (self.first, self.tree.root()), -1
        for text in itertools.islice(lines, header["count"]):
            self.digest.update(text + b"\n")
            entry = prove(text, head)
            require(not entry.fault, "the proof of one of its records does not lead to its peaks")
            record = parse_record(entry.line, parse_start(entry.line))
            require(record["seq"] > last, "its records are out of order")
            last = record["seq"]
            evidence.take(record, entry.line, leaf_hash(entry.line))
            if record["kind"] == "genesis":
                require(chain_faults(NO_HASHES, [entry.line]) == [""], "its genesis starts no chain")
            elif record["kind"] == "member":
                self.changes[last] = entry.earlier
            elif record["kind"] == "checkpoint":
                self.hand_over(Note(record["note"]), evidence)
            if replay:
                replay.inherit(record)
        require(evidence.records == header["count"] > 0, f"it lists {header['count']} records")

    def hand_over(self, note: Note, evidence: Evidence) -> None:
        evidence.keys.accept(note)
        for seq in [seq for seq in self.changes if seq < note.size]:
            require(
                self.changes.pop(seq) == (note.size, note.root), f"the voters before record {seq} did not sign that"
            )

    def take(self, record: Record) -> None:
        """Notes what the cluster recorded of the part's own start."""
        event = record["event"] if record["kind"] == "archive" else None
        if event == "retire" and record["first"] >= self.first:
            self.retired_by = record["seq"]
        elif event == "segment" and record["first"] == self.first:
            if record["preface_sha256"] != self.digest.hexdigest():
                why = f"its preface is not the one that record {record['seq']} has the hash of"
                raise TamperedError(self.first, why)
            self.recorded_by = record["seq"]

    def finish(self, checkpoints: int, signed: int, since: Optional[int]) -> None:
        """What comes before a part must be retired, or older than the user asked for."""
        if not checkpoints:
            raise TamperedError(self.first, "no checkpoint vouches for its preface")
        if (self.retired_by is None or self.retired_by >= signed) and (since is None or since <= self.micros):
            raise TamperedError(self.first - 1, "it is missing, and no record retires it")

    def describe(self, evidence: Evidence, times: str, is_replayed: bool) -> None:
        first, proved = self.first, evidence.proved
        proved.append(f"it is a part: records {first} to {evidence.records - 1}, {times}")
        proved.append("the keys, policy, callers and holds that it starts from are earlier records")
        if self.retired_by:
            proved.append(f"record {self.retired_by} retired all before it")
        if self.recorded_by:
            proved.append(f"record {self.recorded_by} has the hash of its preface")
        evidence.not_proved.append(
            f"anything of the records before {first}, or that none of them ended one in its preface"
        )
        if is_replayed:
            earlier = "what was spent, how many refusals were counted, and which proofs were made"
            evidence.not_proved.append(f"{earlier} before record {first}")
