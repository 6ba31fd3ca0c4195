"""Checks a MITR journal offline: both hash chains, the order, every signed checkpoint, and the anchors.

    python verify_chain_standalone.py --replay --ledger gate_actions.jsonl

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds as far as it is signed.
"""

import argparse
import collections
import copy
import itertools
from collections.abc import Iterable, Iterator
from typing import Optional

from .evidence import EXTRACT_START, Evidence, common_options, file_option, run
from .lines import (
    LINE_MAX_BYTES,
    MALFORMED,
    NO_HASHES,
    TAIL_BYTES,
    TOO_LONG,
    Record,
    TamperedError,
    UnreadableError,
    chain_faults,
    claimed_hashes,
    compact,
    on_all_cores,
    parse_record,
    parse_start,
    require,
)
from .notes import Note
from .replay import Replay
from .tree import Tree, leaf_hash

Linked = tuple[tuple[bytes, bytes], list[bytes]]


def linked(chunks: Iterable[list[bytes]]) -> Iterator[Linked]:
    """Each chunk with the hashes that the line before it claims, so that chunks can be checked apart."""
    previous = NO_HASHES
    for lines in chunks:
        yield previous, lines
        previous = claimed_hashes(lines[-1])


def check_chunk(chunk: Linked) -> list[str]:
    return chain_faults(*chunk)


class Journal(Evidence):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options, is_extract=False)
        self.kept: Optional[Note] = options.checkpoint
        self.replay = Replay() if options.replay else None
        self.ts = ""
        self.signed = Tree()
        self.unsigned: collections.deque[tuple[bytes, str]] = collections.deque()  # Each leaf, and its kind.
        self.last_note = ""
        self.checkpoints = 0

    def check(self, first: list[bytes], rest: Iterator[list[bytes]]) -> Evidence:
        if first[0].startswith(EXTRACT_START):
            raise UnreadableError("it is an extract; check it with iss_verifier.py")
        for (_, lines), faults in on_all_cores(check_chunk, linked(itertools.chain([first], rest))):
            for line, fault in zip(lines, faults):
                seq = self.records
                try:
                    self.line(line, fault)
                except MALFORMED as error:
                    raise TamperedError(seq, error) from error
        if self.kept and not 1 <= self.kept.size <= self.records:
            why = f"the file ends here, but the kept checkpoint covers {self.kept.size} records"
            raise TamperedError(self.records, why)
        tail = enumerate(self.unsigned, self.signed.size)
        self.first_unsigned = next((seq for seq, (_, kind) in tail if kind != "checkpoint"), None)
        return self

    def line(self, line: bytes, chain_fault: str) -> None:
        require(len(line) <= LINE_MAX_BYTES, TOO_LONG)
        start = parse_start(line)
        require(start["seq"] == self.records, f"the line in its place has seq {start['seq']}")
        require(not chain_fault, chain_fault)
        record, leaf = parse_record(line, start), leaf_hash(line)
        require(record["ts"] >= self.ts, "its time is before that of the record before it")
        self.take(record, line, leaf)
        if record["kind"] == "checkpoint":
            self.checkpoint(record, line)
        elif record["kind"] == "seal":
            require(record["note"] == self.last_note, "it does not seal the last checkpoint")
        self.ts = record["ts"]
        self.unsigned.append((leaf, record["kind"]))
        if self.kept and self.kept.size == self.records:
            self.compare(self.kept)
        if self.replay:
            self.replay.take(record)

    def checkpoint(self, record: Record, line: bytes) -> None:
        seq, note, start = record["seq"], Note(record["note"]), self.signed.size
        # No signature covers the last checkpoint record, so every byte of one must follow from what is signed.
        body = {"v": 1, "seq": seq, "ts": self.ts, "kind": "checkpoint", "size": note.size, "note": note.whole}
        exact = compact(body)[:-1] == line[:-TAIL_BYTES]
        require(exact, "it is not the one record that its checkpoint can make here")
        self.keys.accept(note)
        if note.size > seq:
            raise TamperedError(start, f"the checkpoint at seq {seq} covers {note.size} records, so some were removed")
        while self.signed.size < note.size:
            self.signed.add(self.unsigned.popleft()[0])
        if self.signed.root() != note.root:
            why = f"records {start} to {note.size - 1} are not those that the checkpoint at seq {seq} signs"
            raise TamperedError(start, why)
        self.last_note = note.whole
        self.checkpoints += 1

    def compare(self, kept: Note) -> None:
        tree = copy.deepcopy(self.signed)
        for leaf, _ in self.unsigned:
            tree.add(leaf)
        if (tree.root(), self.keys.origin) != (kept.root, kept.origin):
            raise TamperedError(0, f"the first {kept.size} records are not those of the kept checkpoint")

    def describe(self) -> None:
        self.proved.append(f"{self.records} records are in order and chained under SHA-256 and Streebog-256")
        signed = self.signed.size
        self.proved.append(f"a majority of the voters signed the first {signed}, in {self.checkpoints} checkpoints")
        if self.kept:
            self.proved.append(f"the first {self.kept.size} records are those of the kept checkpoint")
        else:
            self.not_proved.append("that its tail was not cut, nor the whole signed anew: pass --checkpoint")
        if self.replay:
            decisions = self.replay.decisions
            self.proved.append(f"{decisions} verdicts follow from the policy, budgets, rounds and signatures")
            self.not_proved.append("that the recorded facts and built-in checks are true to the calls")
        else:
            self.not_proved.append("that the verdicts follow from the policy: pass --replay")
        super().describe()


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--replay", action="store_true", help="derive every verdict again")
    kept = "a checkpoint kept from earlier, which the file must still reach"
    note = file_option(lambda text: Note(text.strip() + "\n"))
    parser.add_argument("--checkpoint", type=note, metavar="FILE", help=kept)
    options = parser.parse_args()
    run(Journal(options).check, options.ledger)


if __name__ == "__main__":
    main()
