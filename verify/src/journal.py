"""Checks a MITR journal offline: both hash chains, the order, every signed checkpoint, and the anchors.

    python verify_chain_standalone.py --replay --ledger gate_actions.jsonl
    python verify_chain_standalone.py --replay --ledger archive/ --since 2026-03-01 --until 2026-04-01

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds as far as it is signed.
"""

import argparse
import collections
import copy
import datetime
import itertools
import pathlib
from collections.abc import Iterable, Iterator
from typing import Optional

from .evidence import EXTRACT_START, PREFACE_START, Evidence, common_options, file_option, from_file, run
from .folder import Folder, time_option
from .lines import (
    EPOCH,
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
from .part import Part
from .replay import Replay
from .tree import Tree, leaf_hash

Linked = tuple[tuple[bytes, bytes], list[bytes]]


def linked(previous: tuple[bytes, bytes], chunks: Iterable[list[bytes]]) -> Iterator[Linked]:
    """Each chunk with the hashes that the line before it claims, so that chunks can be checked apart."""
    for lines in filter(None, chunks):
        yield previous, lines
        previous = claimed_hashes(lines[-1])


def ts_of(micros: int) -> str:
    return (EPOCH + datetime.timedelta(microseconds=micros)).isoformat(timespec="microseconds") + "Z"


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
        self.since: Optional[int] = options.since
        self.part: Optional[Part] = None
        self.folder: Optional[Folder] = None

    def check_folder(self, path: pathlib.Path, until: Optional[int]) -> Evidence:
        self.folder = Folder(path, self.since, until)
        try:
            chunks = self.folder.chunks()
            return self.check(next(chunks, [b""]), chunks)
        except TamperedError as fault:
            raise self.folder.named(fault) from None

    def begin_part(self, chunk: list[bytes], rest: Iterator[list[bytes]]) -> tuple[Part, list[bytes]]:
        """Also gives what is left of the chunk in which the preface ends."""
        left = collections.deque(chunk)

        def lines() -> Iterator[bytes]:
            while left:
                yield left.popleft()
                left.extend([] if left else next(rest, []))

        part = self.part = Part(lines(), self, self.replay)
        self.signed, self.ts = part.tree, ts_of(part.micros)
        if self.kept and self.kept.size < part.first:
            raise UnreadableError(f"the kept checkpoint is older than this part, from seq {part.first}")
        if self.kept and self.kept.size == part.first:
            self.compare(self.kept)
        return part, list(left)

    def check(self, first: list[bytes], rest: Iterator[list[bytes]]) -> Evidence:
        if first[0].startswith(EXTRACT_START):
            raise UnreadableError("it is an extract; check it with iss_verifier.py")
        part, first = self.begin_part(first, rest) if first[0].startswith(PREFACE_START) else (None, first)
        chunks = linked(part.hashes if part else NO_HASHES, itertools.chain([first], rest))
        for (_, lines), faults in on_all_cores(check_chunk, chunks):
            for line, fault in zip(lines, faults):
                seq = self.records
                try:
                    self.line(line, fault)
                except MALFORMED as error:
                    raise TamperedError(seq, error) from error
        if self.folder:
            try:
                self.sign(self.folder.segments[-1].closing, self.records)
            except ValueError as error:
                raise TamperedError(self.records, error) from error
        if part:
            part.finish(self.checkpoints, self.signed.size, self.since)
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
        # A part's first records may come before the record of the checkpoint that it starts at.
        elif record["kind"] == "seal" and (self.last_note or not self.part):
            require(record["note"] == self.last_note, "it does not seal the last checkpoint")
        self.ts = record["ts"]
        self.unsigned.append((leaf, record["kind"]))
        if self.kept and self.kept.size == self.records:
            self.compare(self.kept)
        if self.part:
            self.part.take(record)
        if self.replay:
            self.replay.take(record)

    def checkpoint(self, record: Record, line: bytes) -> None:
        seq, note = record["seq"], Note(record["note"])
        # No signature covers the last checkpoint record, so every byte of one must follow from what is signed.
        body = {"v": 1, "seq": seq, "ts": self.ts, "kind": "checkpoint", "size": note.size, "note": note.whole}
        exact = compact(body)[:-1] == line[:-TAIL_BYTES]
        require(exact, "it is not the one record that its checkpoint can make here")
        self.sign(note, seq)

    def sign(self, note: Note, seq: int) -> None:
        """Takes in a checkpoint that follows `seq` records."""
        start = self.signed.size
        self.keys.accept(note)
        require(note.size >= start, "the checkpoint covers nothing new")
        if note.size > seq:
            raise TamperedError(start, f"the checkpoint at seq {seq} covers {note.size} records, so some were removed")
        while self.signed.size < note.size:
            self.signed.add(self.unsigned.popleft()[0])
        if self.signed.root() != note.root:
            why = f"records {start} to {note.size - 1} are not those that the checkpoint at seq {seq} signs"
            raise TamperedError(
                start, why if note.size > start else "its preface is not of the records that were signed"
            )
        self.last_note = note.whole
        self.checkpoints += 1

    def compare(self, kept: Note) -> None:
        tree = copy.deepcopy(self.signed)
        for leaf, _ in self.unsigned:
            tree.add(leaf)
        if (tree.root(), self.keys.origin) != (kept.root, kept.origin):
            raise TamperedError(0, f"the first {kept.size} records are not those of the kept checkpoint")

    def describe(self) -> None:
        if self.folder:
            first, last = self.folder.segments[0].path.name, self.folder.segments[-1].path.name
            self.proved.append(f"the segments from {first} to {last} follow one another")
        if self.part:
            self.part.describe(self, f"after {ts_of(self.part.micros)} and up to {self.ts}", bool(self.replay))
        self.proved.append(
            f"{self.records - self.first} records are in order and chained under SHA-256 and Streebog-256"
        )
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
    since = "in a folder of segments, start at the one that holds this time: RFC 3339, or a date in UTC"
    parser.add_argument("--since", type=time_option, metavar="TIME", help=since)
    until = "in a folder of segments, end with the last that starts before this time"
    parser.add_argument("--until", type=time_option, metavar="TIME", help=until)
    options = parser.parse_args()
    journal, path = Journal(options), pathlib.Path(options.ledger)
    if not path.is_dir() and (options.since, options.until) != (None, None):
        parser.error("--since and --until choose among a folder's segments")
    run(
        lambda: journal.check_folder(path, options.until) if path.is_dir() else from_file(journal.check, options.ledger)
    )


if __name__ == "__main__":
    main()
