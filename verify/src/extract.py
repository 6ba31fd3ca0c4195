"""Checks an extract of a MITR journal offline: that the cluster signed each record, and that none is missing.

    python iss_verifier.py --ledger audit.jsonl

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds, but under keys that nobody vouched for.
"""

import argparse
import hashlib
import itertools
import json
from collections.abc import Iterator

from .entries import Entry, Head, prove
from .evidence import EXTRACT_START, Evidence, common_options, from_file, run
from .lines import (
    MALFORMED,
    NO_HASHES,
    Record,
    TamperedError,
    UnreadableError,
    chain_faults,
    compact,
    on_all_cores,
    parse_record,
    parse_start,
    require,
)
from .notes import Note
from .tree import leaf_hash, sha256


def prove_chunk(chunk: tuple[Head, list[bytes]]) -> list[Entry]:
    return [prove(text, chunk[0]) for text in chunk[1]]


def read_header(text: bytes) -> Note:
    if not text.startswith(EXTRACT_START):
        raise UnreadableError("it is a whole journal; check it with verify_chain_standalone.py")
    try:
        header = json.loads(text)
        version, note = int(header["extract"]), Note(header["checkpoint"])
        require(compact({"extract": version, "checkpoint": note.whole}) == text, "it has another spelling")
    except MALFORMED as error:
        raise TamperedError(0, "the extract's first line is not a signed checkpoint") from error
    if version not in (1, 2):
        raise UnreadableError(f"the extract has version {version}; use a newer verifier")
    return note


class Extract(Evidence):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options, is_extract=True)
        self.next_seq = 0
        self.decisions = self.texts = 0
        self.leaves = hashlib.sha256()
        self.export: Record = {}
        # Where earlier proofs lead that a later record must bear out, each with the first seq to lead there.
        self.sealed: dict[Head, int] = {}
        self.handed_over: dict[Head, int] = {}

    def check(self, first: list[bytes], rest: Iterator[list[bytes]]) -> Evidence:
        note = read_header(first[0])
        chunks = (((note.size, note.root), lines) for lines in itertools.chain([first[1:]], rest))
        for _, entries in on_all_cores(prove_chunk, chunks):
            for entry in entries:
                if entry.seq is None:
                    raise TamperedError(self.next_seq, entry.fault)
                try:
                    self.entry(entry)
                except MALFORMED as error:
                    raise TamperedError(entry.seq, error) from error
        if not self.export:
            raise TamperedError(self.next_seq, "the extract ends without its export record")
        if left := [*self.handed_over.values(), *self.sealed.values()]:
            raise TamperedError(min(left), "its earlier proof leads to no checkpoint in the extract")
        if left := [act["seq"] for acts in self.signatures.unchecked.values() for act, _ in acts]:
            raise TamperedError(min(left), "no decision in the extract has its hold")
        try:
            self.keys.accept(note)
        except ValueError as error:
            raise TamperedError(0, error) from error
        return self

    def entry(self, entry: Entry) -> None:
        require(not entry.fault, entry.fault)
        record, leaf = parse_record(entry.line, parse_start(entry.line)), leaf_hash(entry.line)
        seq, kind = record["seq"], record["kind"]
        require(seq >= self.next_seq and not self.export, "it is repeated or out of order")
        if kind == "genesis":
            [fault] = chain_faults(NO_HASHES, [entry.line])
            require(not fault, fault)
        self.take(record, entry.line, leaf)
        if entry.texts is not None:
            require(record.get("texts") == sha256(entry.texts).hex(), "its texts are not those that it has the hash of")
            self.texts += 1
        changes_keys = kind in ("member", "restore")
        require(entry.earlier or not changes_keys, "nothing shows that the voters before it signed it")
        if entry.earlier:
            (self.handed_over if changes_keys else self.sealed).setdefault(entry.earlier, seq)
        if kind == "decision":
            self.decisions += 1
        elif kind == "seal":
            note = self.seals[record["name"]].note
            self.sealed.pop((note.size, note.root), None)
        elif kind == "checkpoint":
            self.hand_over(Note(record["note"]))
        elif kind == "export":
            complete = (record["count"], record["list"]) == (self.decisions, self.leaves.hexdigest())
            require(complete, f"it lists {record['count']} decisions, and lines were dropped or added")
            self.export = record
        self.leaves.update(leaf)
        self.next_seq = seq + 1

    def hand_over(self, note: Note) -> None:
        self.keys.accept(note)
        self.handed_over.pop((note.size, note.root), None)
        # No change of keys that this checkpoint covers may rest on a later one, which the new keys sign.
        if unproved := [seq for seq in self.handed_over.values() if seq < note.size]:
            raise TamperedError(min(unproved), "the voters before it did not sign it")

    def describe(self) -> None:
        export = self.export
        self.proved.append(f"{self.decisions} decisions are in a journal that a majority of its voters signed")
        chosen = compact(export.get("filter")).decode()
        self.proved.append(f"they are all that {export.get('by')} exported at {export['ts']} with the filter {chosen}")
        self.not_proved.append("that no other decision fits the filter, or that the verdicts follow from the policy")
        if self.texts:
            self.proved.append(f"{self.texts} records come with the texts that they have the hash of")
        super().describe()


def main() -> None:
    options = common_options(__doc__).parse_args()
    run(lambda: from_file(Extract(options).check, options.ledger))


if __name__ == "__main__":
    main()
