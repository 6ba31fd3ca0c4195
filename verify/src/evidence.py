"""What a journal and an extract are both checked for, and the command line that both scripts share."""

import argparse
import concurrent.futures
import json
import os
import pathlib
import sys
from collections.abc import Callable, Iterator
from typing import Optional

from .lines import (
    LINE_MAX_BYTES,
    MALFORMED,
    TOO_LONG,
    Record,
    TamperedError,
    UnreadableError,
    claimed_hashes,
    read_chunks,
    require,
)
from .notes import Keys, Note, from_base64, read_voters
from .signatures import Signatures
from .stamps import Stamp
from .tree import sha256

EXTRACT_START = b'{"extract":'
PREFACE_START = b'{"preface":'


class Seal:
    def __init__(self, record: Record) -> None:
        self.micros: int = record["micros"]
        self.note = Note(record["note"])
        self.anchored = False
        self.heights: list[int] = []
        self.blocks: list[tuple[int, int]] = []


class Evidence:
    def __init__(self, options: argparse.Namespace, is_extract: bool) -> None:
        self.trust: list[bytes] = options.trust
        self.headers: dict[int, bytes] = options.headers
        self.records = 0
        self.first = 0  # The seq that a part of a journal starts at.
        self.genesis = b""
        self.trusted_without_genesis: Optional[int] = None  # A trusted restore's seq.
        self.keys = Keys()
        self.signatures = Signatures(is_extract)
        self.seals: dict[str, Seal] = {}
        self.first_unsigned: Optional[int] = None
        self.proved: list[str] = []
        self.not_proved: list[str] = []

    def take(self, record: Record, line: bytes, leaf: bytes) -> None:
        kind = record["kind"]
        require((kind == "genesis") == (self.records == 0), "the first record, and no other, must be the genesis")
        self.records += 1
        if kind == "genesis":
            self.genesis = claimed_hashes(line)[0]
        if kind == "restore" and leaf in self.trust and self.genesis not in self.trust:
            self.trusted_without_genesis = record["seq"]
        if kind in ("genesis", "restore"):
            self.keys.found(record, leaf, kind == "genesis" or leaf in self.trust)
        elif kind == "member":
            self.keys.pending.append((record["seq"], read_voters(record)))
        elif kind == "seal":
            require(record["name"] not in self.seals, "a seal of this name is recorded already")
            self.seals[record["name"]] = Seal(record)
        elif kind == "anchor":
            self.anchor(record)
        self.signatures.take(record, self.keys.origin)

    def anchor(self, record: Record) -> None:
        if self.first and record["seal"] not in self.seals:
            return  # A part may start after the seal.
        require(record["seal"] in self.seals, "the seal that it anchors is not recorded")
        seal, stamp = self.seals[record["seal"]], Stamp(from_base64(record["ots"]))
        require(stamp.digest == sha256(seal.note.whole.encode()), "its proof is not for the seal's checkpoint")
        status = "attested" if stamp.bitcoin else "pending"
        require(record["status"] == status, "its status is not what its proof shows")
        seal.anchored = True
        seal.heights += [height for height, _ in stamp.bitcoin]
        seal.blocks += stamp.blocks(self.headers)

    def check_trust(self) -> None:
        """Only at the end is it known whether a trusted hash that is not the genesis's is a restore's."""
        if self.trust and self.genesis not in self.trust and self.trusted_without_genesis is None:
            raise TamperedError(0, "it is not the trusted genesis: this file is another cluster's")

    def describe(self) -> None:
        self.proved += self.signatures.told
        if by_keys := self.signatures.by_keys:
            self.proved.append(f"{by_keys} signatures were made for their calls with keys that their signers enrolled")
            self.not_proved.append("that the page or the terminal showed each signer the call that was signed")
        if by_tokens := self.signatures.by_tokens:
            self.not_proved.append(f"who made {by_tokens} signatures with tokens: anyone who had seen the token could")
        if self.genesis in self.trust:
            self.proved.append("it is the trusted cluster's")
        else:
            self.not_proved.append(f"whose it is: ask the cluster's owner, and pass --trust {self.genesis.hex()}")
        for name, seal in self.seals.items():
            subject = f"that the first {seal.note.size} records are as old as seal {name}"
            if seal.blocks:
                height, time_s = min(seal.blocks)
                hours = (time_s - seal.micros / 1e6) / 3600
                self.proved.append(f"{subject}: verified in Bitcoin block {height}, {hours:.1f} hours after the seal")
            elif seal.heights:
                self.not_proved.append(f"{subject}: attested in Bitcoin block {min(seal.heights)}; pass --headers")
            else:
                self.not_proved.append(f"{subject}: {'pending' if seal.anchored else 'unstamped'}")
        if not self.seals:
            self.not_proved.append("how old it is: it holds no seal")

    def verdict(self) -> tuple[int, str]:
        if self.trusted_without_genesis is not None:
            why = f"--trust names the restore at seq {self.trusted_without_genesis}, but the genesis's hash is missing"
            return 3, f"UNSIGNED from seq 0: {why}; if it is the cluster's, also pass --trust {self.genesis.hex()}"
        if self.keys.unvouched:
            seq, leaf = self.keys.unvouched
            advice = f"if they are the cluster's, pass --trust {self.genesis.hex()} --trust {leaf.hex()}"
            return 3, f"UNSIGNED from seq {seq}: a restore brought keys that the earlier voters did not sign; {advice}"
        if self.first_unsigned is not None:
            return 3, f"UNSIGNED from seq {self.first_unsigned}: it holds until then, but no checkpoint covers the rest"
        return 0, "HOLDS"


def hash_option(text: str) -> bytes:
    value = bytes.fromhex(text)
    if len(value) != 32:
        raise argparse.ArgumentTypeError("a hash is 64 hexadecimal digits")
    return value


def file_option(parse: Callable[[str], object]) -> Callable[[str], object]:
    def read(path: str) -> object:
        try:
            return parse(pathlib.Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, *MALFORMED) as error:
            raise argparse.ArgumentTypeError(f"cannot read {path}: {error}") from error

    return read


def parse_headers(text: str) -> dict[int, bytes]:
    headers = {int(entry["height"]): bytes.fromhex(entry["header_hex"]) for entry in json.loads(text)}
    require(all(len(header) == 80 for header in headers.values()), "a block header is 80 bytes")
    return headers


def common_options(description: Optional[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ledger", required=True, metavar="FILE", help="the file to check")
    trust = "the genesis record's sha256, learnt from elsewhere; repeat it to accept a restore"
    parser.add_argument("--trust", type=hash_option, action="append", default=[], metavar="HASH", help=trust)
    headers = 'Bitcoin block headers that you trust: a JSON list of {"height", "header_hex"}'
    parser.add_argument("--headers", type=file_option(parse_headers), default={}, metavar="FILE", help=headers)
    return parser


def say(text: str) -> None:
    """Texts from the file must not reach a terminal as escapes."""
    print(text.encode("unicode_escape").decode())


def from_file(check: Callable[[list[bytes], Iterator[list[bytes]]], Evidence], path: str) -> Evidence:
    """Gives `check` the file's first chunk of lines and the rest."""
    with pathlib.Path(path).open("rb") as file:
        chunks = read_chunks(file, os.fstat(file.fileno()).st_size)
        first = next(chunks, [b""])
        if len(first[0]) > LINE_MAX_BYTES:
            raise UnreadableError(f"it starts with no record: {TOO_LONG}")
        if not first[0].startswith((b'{"v":', EXTRACT_START, PREFACE_START)) and not claimed_hashes(first[0])[0]:
            raise UnreadableError("it is neither a journal nor an extract")
        return check(first, chunks)


def run(check: Callable[[], Evidence]) -> None:
    """Reports what `check` finds, and exits."""
    try:
        evidence = check()
        evidence.check_trust()
    except TamperedError as fault:
        say(f"TAMPERED at seq {fault.seq}: {fault.why}")
        sys.exit(1)
    except (OSError, MemoryError, concurrent.futures.BrokenExecutor, UnreadableError) as error:
        say(f"UNREADABLE: {str(error) or 'there is too little memory'}")
        sys.exit(2)
    evidence.describe()
    status, verdict = evidence.verdict()
    say(verdict.ljust(24 * sys.stdout.isatty()))
    for heading, lines in (("Proved", evidence.proved), ("Not proved", evidence.not_proved)):
        say(f"{heading}:")
        for line in lines:
            say(f"  {line}")
    sys.exit(status)
