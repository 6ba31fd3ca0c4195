#!/usr/bin/env python3
# Apache-2.0. Python 3.9 or later, standard library only. Made by verify/build.py from verify/src/.
"""Checks a MITR journal offline: both hash chains, the order, every signed checkpoint, and the anchors.

    python verify_chain_standalone.py --replay --ledger gate_actions.jsonl
    python verify_chain_standalone.py --replay --ledger archive/ --since 2026-03-01 --until 2026-04-01

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds as far as it is signed.
"""

import argparse
import base64
import collections
import concurrent.futures
import contextlib
import copy
import datetime
import fractions
import functools
import gzip
import hashlib
import io
import itertools
import json
import math
import operator
import os
import pathlib
import re
import struct
import sys
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Optional, TypeVar

# ------------------------------------------------------------------------------
# Streebog-256 (GOST R 34.11-2012, RFC 6986), for many messages at once.
#
# A loop over bytes is slow in Python, so each step runs on the same byte of every message with one
# `bytes.translate` and one XOR of large integers.

# RFC 6986, section 6: the substitution, the rows of the linear map, and the round constants.
PI = bytes.fromhex(
    "fceedd11cf6e3116fbc4fada23c5044de977f0db932e99ba1736f1bb14cd5fc1f918655ae25cef21811c3c428b018e4f"
    "058402aee36a8fa0060bed987fd4d31feb342c51eac848abf22a68a2fd3aceccb5700e56080c7612bf7213479cb75d87"
    "15a19629107b9ac7f391786f9d9eb2b13275193dff358a7e6d54c680c3bd0d57dff524a93ea843c9d779d6f67c22b903"
    "e00fecde7a94b0bcdce828504e330a4aa79760731e0062441ab83882649f2641ad454692275e552f8ca3a57d69d5953b"
    "0758b34086ac1df730376be488d9e789e11b83494c3ff8fe8d53aa90cad88561207167a42d2b095bcb9b25d0bee56c52"
    "59a674d2e6f4b4c0d166afc2394b63b6"
)
LINEAR_ROWS = bytes.fromhex(
    "8e20faa72ba0b47047107ddd9b505a38ad08b0e0c3282d1cd8045870ef14980e6c022c38f90a4c073601161cf205268d"
    "1b8e0b0e798c13c883478b07b2468764a011d380818e8f405086e740ce47c9202843fd2067adea1014aff010bdd87508"
    "0ad97808d06cb40405e23c0468365a028c711e02341b2d0146b60f011a83988e90dab52a387ae76f486dd4151c3dfdb9"
    "24b86a840e90f0d2125c354207487869092e94218d243cba8a174a9ec8121e5d4585254f64090fa0accc9ca9328a8950"
    "9d4df05d5f661451c0a878a0a1330aa660543c50de970553302a1e286fc58ca718150f14b9ec46dd0c84890ad27623e0"
    "0642ca05693b9f700321658cba93c13886275df09ce8aaa8439da0784e745554afc0503c273aa42ad960281e9d1d5215"
    "e230140fc080298471180a8960409a42b60c05ca30204d215b068c651810a89e456c34887a3805b9ac361a443d1c8cd2"
    "561b0d22900e46692b838811480723ba9bcf4486248d9f5dc3e9224312c8c1a0effa11af0964ee50f97d86d98a327728"
    "e4fa2054a80b329c727d102a548b194e39b008152acb82279258048415eb419d492c024284fbaec0aa16012142f35760"
    "550b8e9e21f7a530a48b474f9ef5dc1870a6a56e2440598e3853dc371220a2471ca76e95091051ad0edd37c48a08a6d8"
    "07e095624504536c8d70c431ac02a736c83862965601dd1b641c314b2b8ee083"
)
ROUND_CONSTANTS = bytes.fromhex(
    "b1085bda1ecadae9ebcb2f81c0657c1f2f6a76432e45d016714eb88d7585c4fc"
    "4b7ce09192676901a2422a08a460d31505767436cc744d23dd806559f2a64507"
    "6fa3b58aa99d2f1a4fe39d460f70b5d7f3feea720a232b9861d55e0f16b50131"
    "9ab5176b12d699585cb561c2db0aa7ca55dda21bd7cbcd56e679047021b19bb7"
    "f574dcac2bce2fc70a39fc286a3d843506f15e5f529c1f8bf2ea7514b1297b7b"
    "d3e20fe490359eb1c1c93a376062db09c2b6f443867adb31991e96f50aba0ab2"
    "ef1fdfb3e81566d2f948e1a05d71e4dd488e857e335c3c7d9d721cad685e353f"
    "a9d72c82ed03d675d8b71333935203be3453eaa193e837f1220cbebc84e3d12e"
    "4bea6bacad4747999a3f410c6ca923637f151c1f1686104a359e35d7800fffbd"
    "bfcd1747253af5a3dfff00b723271a167a56a27ea9ea63f5601758fd7c6cfe57"
    "ae4faeae1d3ad3d96fa4c33b7a3039c02d66c4f95142a46c187f9ab49af08ec6"
    "cffaa6b71c9ab7b40af21f66c2bec6b6bf71c57236904f35fa68407a46647d6e"
    "f4c70e16eeaac5ec51ac86febf240954399ec6c7e6bf87c9d3473e33197a93c9"
    "0992abc52d822c3706476983284a05043517454ca23c4af38886564d3a14d493"
    "9b1f5b424d93c9a703e7aa020c6e41414eb7f8719c36de1e89b4443b4ddbc49a"
    "f4892bcb929b069069d18d2bd1a5c42f36acc2355951a8d9a47f0dd4bf02e71e"
    "378f5a541631229b944c9ad8ec165fde3a7d3a1b258942243cd955b7e00d0984"
    "800a440bdbb2ceb17b2b8a9aa6079c540e38dc92cb1f2a607261445183235adb"
    "abbedea680056f52382ae548b2e4f3f38941e71cff8a78db1fffe18a1b336103"
    "9fe76702af69334b7a1e6c303b7652f43698fad1153bb6c374b4c7fb98459ced"
    "7bcd9ed0efc889fb3002c6cd635afe94d8fa6bbbebab07612001802114846679"
    "8a1d71efea48b9caefbacd1d7d476e98dea2594ac06fd85d6bcaa4cd81f32d1b"
    "378ee767f11631bad21380b00449b17acda43c32bcdf1d77f82012d430219f9b"
    "5d80ef9d1891cc86e71da4aa88e12852faf417d5d9b21b9948bc924af11bd720"
)

# Where a state's 64 bytes stand in a batch: the first byte of each word, then the second, and so on.
BYTE_ORDER = [8 * word + byte for byte in range(8) for word in range(8)]


@functools.cache
def lps_tables() -> list[list[bytes]]:
    """By output byte and input word: what each input byte adds to the output."""
    rows = [int.from_bytes(LINEAR_ROWS[at : at + 8], "big") for at in range(504, -8, -8)]

    def mapped(word: int, value: int) -> int:
        return functools.reduce(operator.xor, (rows[8 * word + k] for k in range(8) if value >> k & 1), 0)

    words = [b"".join(mapped(word, value).to_bytes(8, "little") for value in PI) for word in range(8)]
    return [[table[byte::8] for table in words] for byte in range(8)]


@functools.cache
def lps_of_bytes() -> list[list[int]]:
    """By place in a batch of one: what each input byte adds to the output. It serves a long line left alone."""
    words = [
        [sum(row[word][value] << 64 * byte for byte, row in enumerate(lps_tables())) for value in range(256)]
        for word in range(8)
    ]
    return [[added << 8 * byte for added in words[word]] for byte in range(8) for word in range(8)]


def lps(batch: int, count: int) -> int:
    state = batch.to_bytes(64 * count, "little")
    if count == 1:
        return int(functools.reduce(operator.xor, map(list.__getitem__, lps_of_bytes(), state)))
    planes = [state[at : at + count] for at in range(0, 64 * count, count)]
    words = [b"".join(planes[word::8]) for word in range(8)]
    result = 0
    for tables in reversed(lps_tables()):
        plane = 0
        for word, table in zip(words, tables):
            plane ^= int.from_bytes(word.translate(table), "little")
        result = result << 64 * count | plane
    return result


def to_batch(blocks: bytes) -> int:
    return int.from_bytes(b"".join(blocks[at::64] for at in BYTE_ORDER), "little")


@functools.lru_cache(maxsize=4)
def round_constants(count: int) -> list[int]:
    return [to_batch(ROUND_CONSTANTS[at : at + 64][::-1] * count) for at in range(0, 768, 64)]


def compress(states: bytes, counters: bytes, blocks: bytes) -> bytes:
    count = len(states) // 64
    start, message = to_batch(states), to_batch(blocks)
    key, mixed = lps(start ^ to_batch(counters), count), message
    for constant in round_constants(count):
        mixed, key = lps(mixed ^ key, count), lps(key ^ constant, count)
    planes = (start ^ message ^ mixed ^ key).to_bytes(64 * count, "little")
    result = bytearray(64 * count)
    for plane, at in enumerate(BYTE_ORDER):
        result[at::64] = planes[plane * count : (plane + 1) * count]
    return bytes(result)


def schedule(message: bytes) -> bytes:
    """All that is compressed for a message: its padded blocks, its length in bits, and the blocks' sum."""
    padded = message + b"\x01" + bytes(63 - len(message) % 64)
    total = sum(int.from_bytes(padded[at : at + 64], "little") for at in range(0, len(padded), 64))
    return padded + (8 * len(message)).to_bytes(64, "little") + (total % 2**512).to_bytes(64, "little")


def streebog256(messages: Sequence[bytes]) -> list[bytes]:
    order = sorted(range(len(messages)), key=lambda number: -len(messages[number]))
    running = [schedule(messages[number]) for number in order]
    states, digests, at = b"\x01" * 64 * len(running), [b""] * len(running), 0
    while running:
        counter, zero = (8 * at).to_bytes(64, "little"), bytes(64)
        counters = b"".join(counter if at < len(blocks) - 128 else zero for blocks in running)
        states = compress(states, counters, b"".join(blocks[at : at + 64] for blocks in running))
        at += 64
        while running and len(running[-1]) == at:
            running.pop()
            digests[order[len(running)]] = states[64 * len(running) + 32 : 64 * len(running) + 64]
        states = states[: 64 * len(running)]
    return digests


# ------------------------------------------------------------------------------
# The Merkle tree of RFC 6962.


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def leaf_hash(line: bytes) -> bytes:
    return sha256(b"\x00" + line)


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right)


class Tree:
    """Keeps only the roots of its complete subtrees."""

    def __init__(self) -> None:
        self.size = 0
        self.peaks: list[bytes] = []

    def add(self, leaf: bytes) -> None:
        self.size += 1
        for _ in range((self.size & -self.size).bit_length() - 1):
            leaf = node_hash(self.peaks.pop(), leaf)
        self.peaks.append(leaf)

    def root(self) -> bytes:
        return functools.reduce(lambda right, left: node_hash(left, right), self.peaks[::-1] or [sha256(b"")])


def root_from(size: int, index: int, leaf: bytes, proof: Sequence[bytes]) -> bytes:
    """The root that an inclusion proof leads to (RFC 9162, section 2.1.3.2)."""
    last, levels = size - 1, max(size - 1, 0).bit_length()
    # At some levels the last node has no sibling.
    sides = [index >> level & 1 for level in range(levels) if (index >> level) ^ 1 <= last >> level]
    if not 0 <= index < size or len(sides) != len(proof):
        raise ValueError("its proof does not fit its place in the tree")
    for on_right, sibling in zip(sides, proof):
        leaf = node_hash(sibling, leaf) if on_right else node_hash(leaf, sibling)
    return leaf


# ------------------------------------------------------------------------------
# Reading lines, on all cores, and the two ways in which a file can fail.

Record = dict[str, Any]
Given = TypeVar("Given")
Task = TypeVar("Task")
Done = TypeVar("Done")

CHUNK_BYTES = 512 << 10
LINE_MAX_BYTES = 256 << 20
TOO_LONG = "its line is longer than the limit of 256 MiB"
# A chunk that ends in a longer line is checked alone, so that long lines do not add up in memory.
READ_AHEAD_BYTES_MAX = 16 << 20
TAIL_BYTES = 158
TAIL = re.compile(rb',"sha256":"([0-9a-f]{64})","streebog256":"([0-9a-f]{64})"}')
START = re.compile(rb'{"v":(\d{1,19}),"seq":(\d{1,19}),"ts":"([-\d]{10}T[:\d]{8}\.\d{6})Z","kind":"([^"]*)"')
EPOCH = datetime.datetime(1970, 1, 1)
NO_HASHES = (bytes(32), bytes(32))
# What a record of the wrong shape raises when it is used.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class UnreadableError(Exception):
    pass


class TamperedError(Exception):
    def __init__(self, seq: int, why: object) -> None:
        super().__init__(seq, why)
        self.seq = seq
        self.why = str(why) if isinstance(why, str) or type(why) is ValueError else f"it is malformed: {why!r}"


def require(holds: object, why: str) -> None:
    if not holds:
        raise ValueError(why)


def compact(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def parse_start(line: bytes) -> Record:
    start = START.match(line)
    if start is None:
        raise ValueError("it does not start with v, seq, ts and kind")
    ts = start[3].decode()
    micros = (datetime.datetime.fromisoformat(ts) - EPOCH) // datetime.timedelta.resolution
    return {"v": int(start[1]), "seq": int(start[2]), "ts": ts + "Z", "micros": micros, "kind": start[4].decode()}


def parse_record(line: bytes, start: Record) -> Record:
    if start["v"] != 1:
        raise UnreadableError(f"record {start['seq']} has version {start['v']}; use a newer verifier")
    # No number that is checked is this long, and Python refuses to convert much longer ones.
    record: Record = json.loads(line.decode(), parse_int=lambda text: int(text) if len(text) < 40 else text)
    record.update(start)
    return record


def claimed_hashes(line: bytes) -> tuple[bytes, bytes]:
    """The two hashes that a line ends with; empty if it does not."""
    tail = TAIL.fullmatch(line[-TAIL_BYTES:])
    return (bytes.fromhex(tail[1].decode()), bytes.fromhex(tail[2].decode())) if tail else (b"", b"")


def chain_faults(previous: tuple[bytes, bytes], lines: Sequence[bytes]) -> list[str]:
    """For each line, why it does not continue both chains; empty if it does. The list may end at the first fault."""
    claims = [previous, *map(claimed_hashes, lines)]
    # Streebog is slow here, so it runs only on the lines before the first that fails a quicker check.
    bodies, faults = [], []
    for line, before, claim in zip(lines, claims, claims[1:]):
        if not claim[0]:
            faults.append("it does not end in its two hashes")
            break
        if sha256(before[0] + line[:-TAIL_BYTES]) != claim[0]:
            faults.append("its sha256 does not follow from the record before it")
            break
        bodies.append(before[1] + line[:-TAIL_BYTES])
    broken = "its streebog256 does not follow from the record before it"
    return ["" if streebog == claim[1] else broken for streebog, claim in zip(streebog256(bodies), claims[1:])] + faults


def read_chunks(file: io.BufferedIOBase, size: int) -> Iterator[list[bytes]]:
    """The file's lines, less line ends, blank lines and a byte-order mark. Shows progress on standard error."""
    done, shown = 0, time.monotonic()
    # A terminal redraws one line; a log gets a new one now and then.
    pause, end = (0.3, "\r") if sys.stderr.isatty() else (5.0, "\n")
    while data := file.read(CHUNK_BYTES) + file.readline(LINE_MAX_BYTES + 2):
        text = data if done else data.removeprefix(b"\xef\xbb\xbf")
        done += len(data)
        lines = text.replace(b"\r\n", b"\n").split(b"\n")
        del data, text
        if lines := [line for line in lines if len(line) > LINE_MAX_BYTES or line.strip(b" \t\r\f")]:
            yield lines
        if time.monotonic() - shown > pause:
            shown = time.monotonic()
            print(f"{done >> 20} of {max(size, done) >> 20} MiB", end=end, file=sys.stderr)


def on_all_cores(
    work: Callable[[tuple[Given, list[bytes]]], Done], chunks: Iterable[tuple[Given, list[bytes]]]
) -> Iterator[tuple[tuple[Given, list[bytes]], Done]]:
    """Each chunk, which comes with what `work` must be given, and its result, in order."""
    for is_long, run in itertools.groupby(chunks, lambda chunk: sum(map(len, chunk[1][-1:])) > READ_AHEAD_BYTES_MAX):
        yield from (one_by_one if is_long else in_a_pool)(work, run)


def one_by_one(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[tuple[Task, Done]]:
    return ((task, work(task)) for task in tasks)


def in_a_pool(work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[tuple[Task, Done]]:
    """Only a few tasks are read ahead, so memory stays flat."""
    tasks = iter(tasks)
    first = list(itertools.islice(tasks, 2))
    if len(first) < 2:
        yield from one_by_one(work, first)
        return
    with concurrent.futures.ProcessPoolExecutor() as pool:
        submitted = ((task, pool.submit(work, task)) for task in itertools.chain(first, tasks))
        running = collections.deque(itertools.islice(submitted, 2 * (os.cpu_count() or 1)))
        while running:
            running.extend(itertools.islice(submitted, 1))
            task, future = running.popleft()
            yield task, future.result()


# ------------------------------------------------------------------------------
# Checking an Ed25519 signature (RFC 8032, section 5.1).

FIELD = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
CURVE_D = -121665 * pow(121666, -1, FIELD) % FIELD
BASE_POINT = (4 * pow(5, -1, FIELD) % FIELD).to_bytes(32, "little")

Point = tuple[int, int, int, int]
NEUTRAL: Point = (0, 1, 1, 0)


def add_points(p: Point, q: Point) -> Point:
    a, b = (p[1] - p[0]) * (q[1] - q[0]) % FIELD, (p[1] + p[0]) * (q[1] + q[0]) % FIELD
    c, d = 2 * CURVE_D * p[3] * q[3] % FIELD, 2 * p[2] * q[2] % FIELD
    e, f, g, h = b - a, d - c, d + c, b + a
    return e * f % FIELD, g * h % FIELD, f * g % FIELD, e * h % FIELD


def decode_point(encoded: bytes) -> Point:
    sign, y = divmod(int.from_bytes(encoded, "little"), 2**255)
    square = (y * y - 1) * pow(CURVE_D * y * y + 1, -1, FIELD) % FIELD
    x = pow(square, (FIELD + 3) // 8, FIELD)
    if x * x % FIELD != square:
        x = x * pow(2, (FIELD - 1) // 4, FIELD) % FIELD
    if len(encoded) != 32 or y >= FIELD or x * x % FIELD != square or (x == 0 and sign):
        raise ValueError("a member's key is no Ed25519 key")
    x = x if x % 2 == sign else FIELD - x
    return x, y, 1, x * y % FIELD


def is_sound_key(encoded: bytes) -> bool:
    """Anyone can sign for a point of small order."""
    try:
        point = decode_point(encoded)
    except ValueError:
        return False
    for _ in range(3):
        point = add_points(point, point)
    return point[0] != 0


@functools.lru_cache(maxsize=32)
def multiples(encoded: bytes) -> list[list[Point]]:
    """For each hexadecimal place of a scalar, the point times each digit. A few keys sign very often."""
    unit, places = decode_point(encoded), []
    for _ in range(64):
        row = [NEUTRAL]
        for _ in range(16):
            row.append(add_points(row[-1], unit))
        unit = row.pop()
        places.append(row)
    return places


def multiply(scalar: int, encoded: bytes) -> Point:
    digits = (row[scalar >> 4 * place & 15] for place, row in enumerate(multiples(encoded)))
    return functools.reduce(add_points, digits)


def signature_holds(key: bytes, message: bytes, signature: bytes) -> bool:
    r, s = signature[:32], int.from_bytes(signature[32:], "little")
    if len(signature) != 64 or s >= ORDER:
        return False
    challenge = int.from_bytes(hashlib.sha512(r + key + message).digest(), "little") % ORDER
    x, y, z, t = multiply(challenge, key)
    x, y, z, _ = add_points(multiply(s, BASE_POINT), (-x, y, z, -t))
    inverse = pow(z, -1, FIELD)
    return (y * inverse % FIELD | x * inverse % FIELD % 2 << 255).to_bytes(32, "little") == r


# ------------------------------------------------------------------------------
# Signed checkpoints (c2sp.org/signed-note and c2sp.org/tlog-checkpoint), and whose signatures count.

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


# ------------------------------------------------------------------------------
# Keeping only what is live.


class Expiring(dict[Any, Any]):
    """Drops what is over each time it has doubled, so that memory follows the live state and not the file."""

    kept = 512

    def sweep(self, is_over: Callable[[Any], bool]) -> None:
        if len(self) > 2 * self.kept:
            for key in [key for key, value in self.items() if is_over(value)]:
                del self[key]
            self.kept = max(len(self), 512)


# ------------------------------------------------------------------------------
# Checking an ECDSA signature on P-256 with SHA-256 (FIPS 186-5, section 6.4.2), which most passkeys make.

P256_FIELD = 2**256 - 2**224 + 2**192 + 2**96 - 1
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
P256_B = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B
P256_BASE = (
    0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296,
    0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5,
)

Affine = tuple[int, int]
INFINITY: Affine = (0, 0)  # No point of the curve has these.


def p256_add(p: Affine, q: Affine) -> Affine:
    if INFINITY in (p, q):
        return q if p == INFINITY else p
    if p[0] == q[0] and p[1] != q[1]:
        return INFINITY
    rise, run = (3 * p[0] * p[0] - 3, 2 * p[1]) if p == q else (q[1] - p[1], q[0] - p[0])
    slope = rise * pow(run, -1, P256_FIELD) % P256_FIELD
    x = (slope * slope - p[0] - q[0]) % P256_FIELD
    return x, (slope * (p[0] - x) - p[1]) % P256_FIELD


def der_integer(number: int) -> bytes:
    size = number.bit_length() // 8 + 1
    return bytes([2, size]) + number.to_bytes(size, "big")


def es256_holds(key: bytes, message: bytes, signature: bytes) -> bool:
    """`key` is an uncompressed point. `signature` is in DER, which gives a pair of numbers one spelling."""
    point = x, y = int.from_bytes(key[1:33], "big"), int.from_bytes(key[33:], "big")
    if max(point) >= P256_FIELD or (x**3 - 3 * x + P256_B - y * y) % P256_FIELD or not 8 <= len(signature) <= 72:
        return False
    r, s = int.from_bytes(signature[4 : 4 + signature[3]], "big"), int.from_bytes(signature[6 + signature[3] :], "big")
    pair = der_integer(r) + der_integer(s)
    if signature != bytes([0x30, len(pair)]) + pair or not (0 < r < P256_ORDER and 0 < s < P256_ORDER):
        return False
    inverse = pow(s, -1, P256_ORDER)
    of_base, of_key = int.from_bytes(sha256(message), "big") * inverse % P256_ORDER, r * inverse % P256_ORDER
    total, steps = INFINITY, [INFINITY, P256_BASE, point, p256_add(P256_BASE, point)]
    for bit in reversed(range(256)):
        total = p256_add(p256_add(total, total), steps[(of_base >> bit & 1) + 2 * (of_key >> bit & 1)])
    return total != INFINITY and total[0] % P256_ORDER == r


# ------------------------------------------------------------------------------
# A key that its signer holds: an Ed25519 key, or a passkey (Web Authentication).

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


# ------------------------------------------------------------------------------
# Who signed each hold, and whether a policy that demands held keys got them.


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


# ------------------------------------------------------------------------------
# RIPEMD-160, which early time stamps use and many builds of `hashlib` lack.

WORD_PERMUTATION = [7, 4, 13, 1, 10, 6, 15, 3, 12, 0, 9, 5, 2, 14, 11, 8]
# By round and message word, in hexadecimal.
ROTATIONS = ["befc5879bdef6798", "cdbf6997cfbd7877", "dfeb7768dedc5569", "ebce8655fcfe9986", "fcdd9586ebcb8655"]
LEFT_CONSTANTS = [0, 0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xA953FD4E]
RIGHT_CONSTANTS = [0x50A28BE6, 0x5C4DD124, 0x6D703EF3, 0x7A6D76E9, 0]


def rotate(word: int, places: int) -> int:
    word %= 2**32
    return (word << places | word >> 32 - places) % 2**32


def ripemd_line(state: list[int], words: tuple[int, ...], right: bool) -> list[int]:
    a, b, c, d, e = state
    order = [(9 * step + 5) % 16 if right else step for step in range(16)]
    for turn, constant in enumerate(RIGHT_CONSTANTS if right else LEFT_CONSTANTS):
        for word in order:
            functions = (b ^ c ^ d, b & c | ~b & d, (b | ~c) ^ d, b & d | c & ~d, b ^ (c | ~d))
            mixed = a + functions[4 - turn if right else turn] + words[word] + constant
            a, b, c, d, e = e, rotate(mixed, int(ROTATIONS[turn][word], 16)) + e, b, rotate(c, 10), d
        order = [WORD_PERMUTATION[word] for word in order]
    return [a, b, c, d, e]


def ripemd160(message: bytes) -> bytes:
    state = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0]
    padded = message + b"\x80" + bytes((55 - len(message)) % 64) + struct.pack("<Q", 8 * len(message))
    for words in struct.iter_unpack("<16I", padded):
        left, right = ripemd_line(state, words, False), ripemd_line(state, words, True)
        state = [(state[(i + 1) % 5] + left[(i + 2) % 5] + right[(i + 3) % 5]) % 2**32 for i in range(5)]
    return struct.pack("<5I", *state)


# ------------------------------------------------------------------------------
# Reading an OpenTimestamps proof, within the limits of the reference client.

OTS_START = b"\x00OpenTimestamps\x00\x00Proof\x00\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01"
BITCOIN_TAG, PENDING_TAG = bytes.fromhex("0588960d73d71901"), bytes.fromhex("83dfe30d2ef90c8e")
DIGEST_BYTES = {0x02: 20, 0x03: 20, 0x08: 32}
APPEND, PREPEND, KECCAK = 0xF0, 0xF1, 0x67
OPERATIONS: dict[int, Callable[[bytes], bytes]] = {
    0x02: lambda message: hashlib.sha1(message).digest(),
    0x03: ripemd160,
    0x08: sha256,
    0xF2: lambda message: message[::-1],
    0xF3: lambda message: message.hex().encode(),
    # Keccak serves Ethereum. What follows it is read and not used.
    KECCAK: lambda _: bytes(32),
}


def limit_proof(holds: bool, why: str) -> None:
    if not holds:
        raise ValueError(f"not a usable OpenTimestamps proof: {why}")


class ProofReader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, count: int) -> bytes:
        self.at += count
        limit_proof(self.at <= len(self.data), "it ends too early")
        return self.data[self.at - count : self.at]

    def number(self) -> int:
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            limit_proof(shift < 63, "a number in it is too large")
            byte = self.take(1)[0]
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value

    def sized(self, least: int, most: int) -> bytes:
        count = self.number()
        limit_proof(least <= count <= most, "a length in it is out of range")
        return self.take(count)

    def end(self) -> None:
        limit_proof(self.at == len(self.data), "bytes follow its end")


class Stamp:
    """An `.ots` file: its digest, and each attestation with the message that the operations lead to."""

    def __init__(self, data: bytes) -> None:
        self.bitcoin: list[tuple[int, bytes]] = []
        self.pending: list[tuple[str, bytes]] = []
        self.attestations = 0
        self.reader = reader = ProofReader(data)
        limit_proof(len(data) <= 65536, "it is too long")
        limit_proof(reader.take(len(OTS_START)) == OTS_START, "its header is unknown")
        self.digest = reader.take(DIGEST_BYTES.get(reader.take(1)[0], 0))
        limit_proof(self.digest != b"", "its kind of digest is unknown")
        self.timestamp(self.digest, 0, True)
        reader.end()

    def timestamp(self, message: bytes, depth: int, used: bool) -> None:
        limit_proof(depth < 256, "it is nested too deeply")
        limit_proof(len(message) <= 4096, "a message in it is too long")
        more = True
        while more:
            tag = self.reader.take(1)[0]
            more = tag == 0xFF
            tag = self.reader.take(1)[0] if more else tag
            if tag == 0:
                self.attestation(message if used else None)
            elif tag in (APPEND, PREPEND):
                added = self.reader.sized(1, 4096)
                self.timestamp(message + added if tag == APPEND else added + message, depth + 1, used)
            else:
                limit_proof(tag in OPERATIONS, "it has an unknown operation")
                self.timestamp(OPERATIONS[tag](message), depth + 1, used and tag != KECCAK)

    def attestation(self, message: Optional[bytes]) -> None:
        self.attestations += 1
        limit_proof(self.attestations <= 256, "it has too many attestations")
        tag, payload = self.reader.take(8), ProofReader(self.reader.sized(0, 8192))
        if message is not None and tag == BITCOIN_TAG:
            limit_proof(len(message) == 32, "what it gives as a block's Merkle root is not 32 bytes")
            self.bitcoin.append((payload.number(), message))
            payload.end()
        elif message is not None and tag == PENDING_TAG:
            self.pending.append((payload.sized(0, 1000).decode(), message))
            payload.end()

    def blocks(self, headers: dict[int, bytes]) -> list[tuple[int, int]]:
        """The height and time of each trusted block that it leads into. It must not name one and lead elsewhere."""
        found = []
        for height, message in self.bitcoin:
            if height in headers:
                if message != headers[height][36:68]:
                    raise ValueError(f"its proof does not lead to the Merkle root of Bitcoin block {height}")
                found.append((height, int.from_bytes(headers[height][68:72], "little")))
        return found


# ------------------------------------------------------------------------------
# What a journal and an extract are both checked for, and the command line that both scripts share.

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


# ------------------------------------------------------------------------------
# A folder of segments, read as one journal.

SEGMENT_NAME = re.compile(r"((\d+)-(\d{8}T\d{6}Z).*)(\.jsonl\.gz|\.preface\.gz|\.index)")
Listing = dict[int, set[tuple[int, pathlib.Path]]]  # By number: each name's time, and its path with no ending.


class SegmentError(TamperedError):
    def __init__(self, seq: int, segment: str, why: object) -> None:
        super().__init__(seq, f"segment {segment}: {why}")


class Segment(NamedTuple):
    number: int
    path: pathlib.Path
    first: int
    sha256: str
    closing: Note


def time_option(text: str) -> int:
    """Microseconds since 1970, from RFC 3339 or a date in UTC."""
    time = datetime.datetime.fromisoformat(re.sub("[Zz]$", "+00:00", text))
    require(time.tzinfo or len(text) == len("2026-01-15"), "a time needs its offset")
    return (
        time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta()) - EPOCH
    ) // datetime.timedelta.resolution


def list_segments(folder: pathlib.Path) -> Listing:
    listing: Listing = {}
    for name in filter(None, (SEGMENT_NAME.fullmatch(path.name) for path in folder.iterdir())):
        with contextlib.suppress(ValueError):
            time = (datetime.datetime.strptime(name[3], "%Y%m%dT%H%M%SZ") - EPOCH) // datetime.timedelta.resolution
            listing.setdefault(int(name[2]), set()).add((time, folder / name[1]))
    # A restored cluster goes on from some of the segments in the folder above.
    if restored := re.match(r"restored-(\d+)-", folder.name):
        first = int(restored[1])
        listing.update((number, names) for number, names in list_segments(folder.parent).items() if number < first)
    return listing


@contextlib.contextmanager
def opened(path: pathlib.Path, ending: str, seq: int, damaged: str) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.open(f"{path}{ending}") as file:
            yield file
    except FileNotFoundError as error:
        raise SegmentError(seq, path.name, f"its {ending} file is missing") from error
    except (EOFError, gzip.BadGzipFile, zlib.error, *MALFORMED) as error:
        raise SegmentError(seq, path.name, damaged) from error


def read_label(number: int, path: pathlib.Path, seq: int) -> Segment:
    with opened(path, ".preface.gz", seq, "its label is damaged") as file:
        label = json.loads(file.readline(LINE_MAX_BYTES))
        if label["segment"] != 1:
            raise UnreadableError(f"segment {path.name} has version {label['segment']}; use a newer verifier")
        if label["name"] != path.name:
            raise SegmentError(seq, path.name, f"it is labelled {label['name']}")
        return Segment(number, path, int(label["first"]), label["sha256"], Note(label["closing"]))


class Folder:
    def __init__(self, folder: pathlib.Path, since: Optional[int], until: Optional[int]) -> None:
        """Chooses the segments that may hold records from `since` on and before `until`."""
        listing = {number: sorted(names) for number, names in sorted(list_segments(folder.resolve()).items())}
        # A name has its first record's time to the second, rounded down.
        older = [number for number, names in listing.items() if since is not None and names[0][0] + 10**6 <= since]
        # The oldest may be half deleted. If it is not retired, the next one says so.
        whole = (n for n, names in listing.items() if any(pathlib.Path(f"{at}.jsonl.gz").exists() for _, at in names))
        first = max([*older, next(whole, 0)])
        self.segments: list[Segment] = []
        for number in (number for number in listing if number >= first):
            (time, path), *twins = listing[number]
            seq = self.segments[-1].closing.size if self.segments else 0
            if self.segments and number != self.segments[-1].number + 1:
                raise SegmentError(seq, f"{self.segments[-1].number + 1:012}", "it is missing")
            if until is not None and time >= until:
                break
            if twins:
                raise SegmentError(seq, path.name, f"its number is repeated by {twins[0][1].name}")
            segment = read_label(number, path, seq)
            if (self.segments or number == 0) and segment.first != seq:
                raise SegmentError(seq, path.name, f"it starts at seq {segment.first}")
            self.segments.append(segment)
        if not self.segments:
            raise UnreadableError(f"{folder} holds no segment{' of that time' if listing else ''}")

    def chunks(self) -> Iterator[list[bytes]]:
        """The first one's preface, if records came before it, and then the lines of all."""
        first = self.segments[0]
        if first.first:
            with opened(first.path, ".preface.gz", first.first, "its preface is damaged") as file:
                preface = file.read().splitlines()[1:]
                require(preface, "it is empty")
            yield preface
        for done, segment in enumerate(self.segments):
            if sys.stderr.isatty():
                print(f"{done} of {len(self.segments)} segments", end="\r", file=sys.stderr)
            changed = "its lines are not those that its label has the hash of"
            with opened(segment.path, ".jsonl.gz", segment.first, changed) as file:
                digest = hashlib.sha256()
                while data := file.read(1 << 20):
                    digest.update(data)
                require(digest.hexdigest() == segment.sha256, changed)
                size, _ = file.tell(), file.seek(0)
                yield from read_chunks(file, size)

    def named(self, fault: TamperedError) -> TamperedError:
        if isinstance(fault, SegmentError):
            return fault
        first, within = self.segments[0], [it.path.name for it in self.segments if it.first <= fault.seq]
        before = f"{first.number - 1:012}" if fault.seq + 1 == first.first else first.path.name
        return SegmentError(fault.seq, within[-1] if within else before, fault.why)


# ------------------------------------------------------------------------------
# A record with its proofs, as an extract and a preface hold it.

HASHES = rb'(\[(?:"[0-9a-f]{64}"(?:,"[0-9a-f]{64}")*)?\])'
EARLIER = rb'(?:,"earlier":{"size":([1-9][0-9]{0,18}),"proof":%b})?' % HASHES
PROOFS = re.compile(rb'{"proof":%b%b(?:,"texts":("[^"\\]*(?:\\.[^"\\]*)*"))?' % (HASHES, EARLIER))
NO_RECORD = "the first line from this seq on is not a record with its proof"
Head = tuple[int, bytes]  # A tree's size and root.


class Entry(NamedTuple):
    seq: Optional[int]
    fault: str = ""
    line: bytes = b""
    earlier: Optional[Head] = None
    texts: Optional[bytes] = None  # The record's detached texts.


def prove(text: bytes, head: Head) -> Entry:
    """Follows a line's proofs."""
    if len(text) > LINE_MAX_BYTES:
        return Entry(None, TOO_LONG)
    before, _, after = text.partition(b',"record":')
    seq, line = None, after[:-1]
    try:
        require(after.endswith(b"}"), "it is cut off")
        seq, proofs = parse_start(line)["seq"], PROOFS.fullmatch(before)
        if proofs is None:
            return Entry(seq, "its proof is malformed")

        def follow(size: int, proof: bytes) -> Head:
            return size, root_from(size, seq, leaf_hash(line), [bytes.fromhex(node) for node in json.loads(proof)])

        require(follow(head[0], proofs[1]) == head, "its proof does not lead to the extract's checkpoint")
        earlier = follow(int(proofs[2]), proofs[3]) if proofs[2] else None
        return Entry(seq, "", line, earlier, json.loads(proofs[4]).encode() if proofs[4] else None)
    except ValueError as error:
        return Entry(seq, NO_RECORD if seq is None else str(error))


# ------------------------------------------------------------------------------
# Evaluating a policy's matrix on a decision's facts, in three values. Unknown is `None`.

SCALE = 10**18
BOUND = 10**38

# A truth value; a number, as an integer count of 10^-18; or a text, as a string that stands for it.
Value = Any


def scaled(text: str) -> int:
    require(re.fullmatch(r"-?[0-9]{1,21}(\.[0-9]{1,18})?", text), "a number in it is malformed")
    whole, _, fraction = text.partition(".")
    return int(whole + fraction.ljust(18, "0"))


def read_value(value: object) -> Value:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str) and not value.startswith("#"):
        return scaled(value)
    require(isinstance(value, (int, str)), "a value in it is malformed")
    return str(value)


def in_range(number: fractions.Fraction) -> Optional[int]:
    return int(number) if number.denominator == 1 and abs(number) < BOUND else None


def rounded(number: int, places: int, rounding: str) -> Optional[int]:
    require(places in range(19), "a rounding in it is malformed")
    step = 10 ** (18 - places)
    steps = fractions.Fraction(number, step)
    nearest = math.trunc(steps + fractions.Fraction(1 if number > 0 else -1, 2))
    ways = {"down": math.floor(steps), "up": math.ceil(steps), "toward_zero": math.trunc(steps), "nearest": nearest}
    return in_range(fractions.Fraction(ways[rounding] * step))


def glob_matches(glob: str, name: str) -> bool:
    reached = {0}
    for char in glob:
        if char == "*":
            reached = set(range(min(reached, default=len(name) + 1), len(name) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(name) and char in ("?", name[at])}
    return len(name) in reached


class Matrix:
    def __init__(self, matrix: Record) -> None:
        require(matrix["version"] in (1, 2), "its matrix has an unknown version")
        self.tools: list[Record] = matrix["tools"]
        self.exact = {tool["name"]: at for at, tool in enumerate(self.tools)}
        self.globs = [(name, at) for name, at in self.exact.items() if "*" in name or "?" in name]
        self.tables = [
            {tuple(map(read_value, keys)): read_value(value) for keys, value in table["rows"]}
            for table in matrix["tables"]
        ]

    def find(self, name: str) -> Optional[int]:
        if name in self.exact and "*" not in name and "?" not in name:
            return self.exact[name]
        return next((at for glob, at in self.globs if glob_matches(glob, name)), None)


class Call:
    """One tool's terms on one call's facts."""

    def __init__(self, matrix: Matrix, tool: Record, facts: list[object]) -> None:
        require(len(facts) == tool["inputs"], "it does not have one fact for each input")
        self.tables, self.tool = matrix.tables, tool
        self.facts: list[Value] = []
        self.given: dict[int, Value] = {}
        for fact, declared in zip(facts, tool["facts"]):
            if isinstance(fact, dict):
                require(declared["sort"] == "number", "a fact that is no number is withheld")
                self.given.update((int(at), read_value(result)) for at, result in fact.items())
            value = None if isinstance(fact, dict) else read_value(fact)
            sort = {bool: "bool", int: "number", str: "text"}.get(type(value), declared["sort"])
            require(sort == declared["sort"], f"its fact {declared['name']} is of the wrong sort")
            self.facts.append(value)

    def failed(self) -> list[str]:
        return [rule["name"] for rule in self.tool["rules"] if self.value(rule["term"]) is not True]

    def tier(self) -> int:
        for case in self.tool["tiers"]:
            holds = self.value(case["when"])
            if holds is None:
                break
            if holds:
                return int(case["is"])
        return max(int(case["is"]) for case in self.tool["tiers"])

    def value(self, term: Any) -> Value:
        if term == "tier":
            return self.tier() * SCALE
        [(name, operand)] = term.items()
        if name in ("const", "unknown"):
            return read_value(operand) if name == "const" else None
        if name == "fact":
            return self.facts[operand] if operand < len(self.facts) else None
        if name == "predicate":
            if operand not in self.given:
                self.given[operand] = self.value(self.tool["predicates"][operand])
            return self.given[operand]
        if name in ("and", "or"):
            values, decisive = [self.value(each) for each in operand], name == "or"
            return decisive if decisive in values else None if None in values else not decisive
        if name == "if":
            holds = self.value(operand[0])
            return None if holds is None else self.value(operand[1 if holds else 2])
        return self.strict(name, operand)

    def strict(self, name: str, operand: Any) -> Value:
        """The terms that any unknown operand makes unknown."""
        if name in ("not", "abs"):
            operands = [operand]
        elif name == "round":
            operands = [operand[2]]
        elif name in ("mul", "div", "rem"):
            operands = [{"const": operand[0]}, operand[1]]
        else:
            operands = operand[1] if name in ("lookup", "member") else operand
        values = tuple(self.value(each) for each in operands)
        if None in values:
            return None
        if name == "not":
            return not values[0]
        if name == "abs":
            return abs(values[0])
        if name == "round":
            return rounded(values[0], operand[0], operand[1])
        if name in ("lookup", "member"):
            table = self.tables[operand[0]]
            return table.get(values) if name == "lookup" else values in table
        a, b = values
        if name in ("eq", "lt", "le"):
            return a == b if name == "eq" else a < b if name == "lt" else a <= b
        if name in ("div", "rem") and a == 0:
            return None
        if name == "div":
            return in_range(fractions.Fraction(math.trunc(fractions.Fraction(b * SCALE, a))))
        if name == "rem":
            return b - a * math.trunc(fractions.Fraction(b, a))
        units = {"add": (a + b) * SCALE, "sub": (a - b) * SCALE, "mul": a * b}[name]
        return in_range(fractions.Fraction(units, SCALE))


# ------------------------------------------------------------------------------
# Counting again what the replicas counted: budgets, and refusals in a row. Times are in microseconds.

SECOND = 10**6
NEVER = 2**63 - 1
USE_MAX = 2**127 - 1  # Only shadow mode, which spends past any limit, can reach it.
# The longest that a calendar window can be, with a day to spare where a change of clocks can stretch it.
WINDOW_MAX_S = {
    "minute": 60,
    "hour": 2 * 3600,
    "day": 2 * 86400,
    "week": 8 * 86400,
    "month": 32 * 86400,
    "year": 367 * 86400,
}


def span_of(window: str) -> int:
    return scaled(window.removesuffix("s")) // 10**12


class Usage:
    def __init__(self, budget: tuple[str, str] = ("", "")) -> None:
        self.budget = budget  # Its name and window.
        self.used = 0
        self.parts: dict[int, int] = {}  # What was spent, by the time at which it stops counting, earliest first.

    def lower(self, amount: int) -> None:
        """Once the amount has left the parts. A sum that had stopped at the largest is made again."""
        self.used = min(sum(self.parts.values()), USE_MAX) if self.used == USE_MAX else self.used - amount


class Budgets:
    def __init__(self) -> None:
        self.by_key = Expiring()
        self.refundable = Expiring()  # By a decision's seq: its time, and its spends that a failure gives back.
        self.unseen = (0, 0)  # For a part: how many records came before it, and the time of the last.

    def inherits(self, window: str, now: int) -> bool:
        """Whether a spend from before a part can still count. A rolling window's spends leave a little late."""
        records, then = self.unseen
        if not records or window in ("forever", "session"):
            return records > 0
        return now - then <= (WINDOW_MAX_S[window] * SECOND if window in WINDOW_MAX_S else 2 * span_of(window))

    def used(self, key: str, now: int) -> int:
        usage: Usage = self.by_key.get(key, Usage())
        for until in list(itertools.takewhile(lambda until: until <= now, usage.parts)):
            usage.lower(usage.parts.pop(until))
        return usage.used

    def spend(self, decision: Record, entry: Record, budget: Record, settings: Record) -> None:
        now, until, window = decision["micros"], entry["until"], budget["window"]
        usage = self.by_key.setdefault(entry["key"], Usage((budget["name"], window)))
        if window == "forever":
            fits = until == NEVER
        elif window == "session":
            fits, usage.parts = until == now + settings["taint_s"] * SECOND, {until: usage.used}
        elif window in WINDOW_MAX_S:
            fits = until in usage.parts if usage.parts else 0 < until - now <= WINDOW_MAX_S[window] * SECOND
            fits = fits and until % (60 * SECOND) == 0
        else:
            fits = until - now >= span_of(window)
        require(fits, f"its spend leaves budget {budget['name']} at the wrong time")
        usage.used = min(usage.used + scaled(entry["spend"]), USE_MAX)
        usage.parts[until] = min(usage.parts.get(until, 0) + scaled(entry["spend"]), USE_MAX)
        if budget["refund_failures"]:
            refund = {name: entry[name] for name in ("key", "spend", "until")}
            self.refundable.setdefault(decision["seq"], (now, []))[1].append(refund)
        self.by_key.sweep(lambda usage: max(usage.parts, default=0) <= now)
        self.refundable.sweep(lambda spent: spent[0] + settings["ids_s"] * SECOND < now)

    def clear(self, record: Record, tools: list[Record]) -> None:
        named = (record["budget"], record["window"])
        in_force = {(budget["name"], budget["window"]) for tool in tools for budget in tool["budgets"]}
        require(named not in in_force, "it clears a budget that is in force")
        for key in record["keys"]:
            require(self.by_key.pop(key, Usage(named)).budget == named, "it clears a key of another budget")

    def refund(self, outcome: Record) -> None:
        if outcome["decision"] < self.unseen[0]:
            require(not (outcome.get("refunds") and outcome["ok"]), "it refunds what was not spent, or did not fail")
            return
        _, spends = self.refundable.pop(outcome["decision"], (0, []))
        for refund in outcome.get("refunds", []):
            require(refund in spends and outcome["ok"] is False, "it refunds what was not spent, or did not fail")
            spends.remove(refund)
            usage = self.by_key.get(refund["key"], Usage())
            for until in [until for until in usage.parts if until >= refund["until"]][:1]:
                amount = min(usage.parts[until], scaled(refund["spend"]))
                usage.parts[until] -= amount
                usage.lower(amount)


class Streak:
    """A session's refusals in a row of one tool."""

    def __init__(self) -> None:
        self.round = 0
        self.last: Optional[int] = None
        self.halted_until: Optional[int] = None


class Session:
    def __init__(self) -> None:
        self.last_call = self.held_until = 0
        self.streaks: dict[str, Streak] = {}
        # `facts_s` was changed while it was idle, so its counts may have ended under either value.
        self.in_doubt: set[str] = set()


class Rounds:
    def __init__(self) -> None:
        self.sessions = Expiring()
        self.is_part = False

    def inherit(self, record: Record) -> None:
        """Takes in a decision from before a part, whose halt or hold still lasts."""
        session = self.sessions.setdefault((record["agent"], record["session"]), Session())
        session.held_until = max(session.held_until, record.get("expires", 0))
        if "halted_until" in record:
            session.streaks[record["tool"]] = Streak()
            session.streaks[record["tool"]].halted_until = record["halted_until"]

    def touch(self, record: Record, settings: Record) -> Session:
        """Notes a call or a report, after ending the counts and halts that have run out."""
        now, key = record["micros"], (record["agent"], record["session"])

        def lapse(session: Session) -> bool:
            idle = now >= max(session.last_call + settings["facts_s"] * SECOND, session.held_until)
            session.streaks = {
                tool: streak
                for tool, streak in session.streaks.items()
                if (streak.halted_until > now if streak.halted_until else not idle or tool in session.in_doubt)
            }
            return not session.streaks and session.held_until <= now

        self.sessions.sweep(lapse)
        session: Session = self.sessions.setdefault(key, Session())
        lapse(session)
        session.last_call = now
        return session

    def count(self, session: Session, record: Record, counted: bool, settings: Record) -> bool:
        """Checks a decision's place in its count. Returns whether a refusal here is a halt."""
        tool = record["tool"]
        streak = session.streaks.get(tool, Streak())
        if tool in session.in_doubt and "follows" not in record and not streak.halted_until:
            streak = Streak()
        session.in_doubt.discard(tool)
        # A count that a part has not seen begin is taken on trust, once a refusal tells its round.
        if self.is_part and not streak.round and "follows" in record:
            streak.round, streak.last = max(record.get("round", 0) - 1, 0), record["follows"]
        require(record.get("follows") == streak.last, "it does not follow the session's last refusal of this tool")
        halted_until = None
        if counted:
            streak.round, streak.last = streak.round + 1, record["seq"]
            if not streak.halted_until and streak.round > settings["rounds_max"]:
                streak.halted_until = halted_until = record["micros"] + settings["halt_s"] * SECOND
        elif record["verdict"] != "deny":
            streak.round, streak.last = 0, None
        claimed = record.get("round"), record.get("halted_until")
        require(claimed == (streak.round if counted else None, halted_until), "its round or halt is miscounted")
        session.streaks.pop(tool, None)
        if streak.round or streak.halted_until:
            session.streaks[tool] = streak
        return streak.halted_until is not None

    def release(self, record: Record) -> None:
        for (agent, name), session in self.sessions.items():
            if agent == record["agent"] and record.get("session", name) == name:
                for tool, streak in list(session.streaks.items()):
                    if streak.halted_until and record.get("tool", tool) == tool:
                        del session.streaks[tool]

    def doubt(self) -> None:
        for session in self.sessions.values():
            session.in_doubt = set(session.streaks)


# ------------------------------------------------------------------------------
# Checking that a cached proof comes from a call that Z3 proved on the same facts.

# Release 0.1 could cite a proof of any age. One that is older than so many others is taken on trust.
PROOFS_KEPT = 100_000


class Proofs:
    def __init__(self) -> None:
        # By seq: a hash of its policy and tool, and one of its facts unless some are withheld.
        self.proved: OrderedDict[int, tuple[int, Optional[int]]] = OrderedDict()
        self.forgotten_before = 0

    def check(self, record: Record, tool: Record) -> None:
        proof = record["proof"]
        is_proved = record["verdict"] == "allow" and proof.get("result") == "unsat"
        if proof["by"] != "cache" and not (is_proved and record["tier"] != "R5"):
            return
        # A cached proof leaves budgets out.
        # A proof rests only on which texts are equal, and that is all that a detached record tells of them.
        facts = [
            f"#{record['facts'].index(value)}" if isinstance(value, str) and value.startswith("#") else value
            for fact, value in zip(tool["facts"], record["facts"])
            if not (isinstance(fact["source"], dict) and "budget_used" in fact["source"])
        ]
        is_shown = not any(isinstance(value, dict) for value in facts)
        place, shown = hash((record["policy"], record["tool"])), hash(repr(facts)) if is_shown else None
        if proof["by"] == "cache":
            cited = self.proved.get(proof.get("from", -1))
            agrees = cited is not None and cited[0] == place and (None in (cited[1], shown) or cited[1] == shown)
            is_old = 0 <= proof.get("from", -1) < self.forgotten_before
            require(agrees or is_old, "the proof that it cites is not one of the same facts")
            return
        self.proved[record["seq"]] = place, shown
        if len(self.proved) > PROOFS_KEPT:
            self.forgotten_before = self.proved.popitem(last=False)[0] + 1


# ------------------------------------------------------------------------------
# Deriving each verdict again from the policy's matrix, the recorded facts and the records before it.


def key_of(signature: Record) -> Optional[str]:
    """Its proof was checked before the replay saw it."""
    key: Optional[str] = (signature.get("proof") or {}).get("key")
    return key


class Replay:
    def __init__(self) -> None:
        self.decisions = 0
        self.settings: Record = {}
        self.policy: Record = {}
        self.matrix: Optional[Matrix] = None
        self.callers: dict[str, Record] = {}
        self.freezes: set[tuple[str, object]] = set()
        self.holds = Expiring()  # By id: the decision that opened it, with its `signers`' records.
        self.budgets = Budgets()
        self.rounds = Rounds()
        self.proofs = Proofs()

    def take(self, record: Record) -> None:
        kind = record["kind"]
        if kind == "decision":
            self.decision(record)
        elif kind == "outcome":
            self.rounds.touch(record, self.settings)
            self.budgets.refund(record)
        elif kind == "settings":
            if record["settings"]["facts_s"] != self.settings.get("facts_s"):
                self.rounds.doubt()
            self.settings = record["settings"]
        elif kind == "policy":
            self.policy, self.matrix = record, Matrix(record["matrix"])
            if record.get("held_keys"):
                self.void(lambda act: not key_of(act))
        elif kind == "restore":
            self.holds.clear()
            self.freezes.add(("all", True))
        elif kind == "caller":
            self.caller(record)
        elif kind == "freeze":
            self.freeze(record)
        elif kind == "hold":
            self.hold(record)
        elif kind == "key" and record["event"] == "revoke":
            self.void(lambda act: key_of(act) == record["key"])
        elif kind == "clear":
            self.budgets.clear(record, self.matrix.tools if self.matrix else [])

    def inherit(self, record: Record) -> None:
        """Takes in a record of a part's preface, on trust."""
        if record["kind"] == "decision":
            self.rounds.inherit(record)
            if "expires" in record:
                self.use_hold(record)
        elif record["kind"] == "hold":
            # Its signer's record may have been replaced by a later one.
            self.open_hold(record)["signers"][record["by"]] = record
        else:
            self.take(record)

    def resume(self, records: int, micros: int) -> None:
        """Hears that the part follows so many records, the last of this time."""
        self.budgets.unseen, self.proofs.forgotten_before, self.rounds.is_part = (records, micros), records, True

    def caller(self, record: Record) -> None:
        name = record["name"]
        if record["event"] == "create":
            self.callers[name] = record
            if record.get("voids"):
                self.void(lambda act: act["by"] == name)
            return
        self.callers.pop(name, None)
        for hold_id, hold in list(self.holds.items()):
            hold["signers"].pop(name, None)
            if hold["agent"] == name:
                del self.holds[hold_id]

    def void(self, is_void: Callable[[Record], object]) -> None:
        for hold in self.holds.values():
            hold["signers"] = {name: act for name, act in hold["signers"].items() if not is_void(act)}

    def freeze(self, record: Record) -> None:
        scope = {(name, record[name]) for name in ("all", "agent", "tool") if name in record}
        if record["event"] == "release":
            self.rounds.release(record)
        elif record["event"] == "freeze":
            self.freezes |= scope
        else:
            self.freezes -= scope

    def hold(self, record: Record) -> None:
        hold = self.open_hold(record)
        if record["event"] == "sign":
            require(self.callers.get(record["by"], {}).get("caller_kind") == "signer", "its signer has no valid token")
            require(key_of(record) or not self.policy.get("held_keys"), "the policy demands a held key")
            if key_of(record) or record["by"] not in hold["signers"]:
                hold["signers"][record["by"]] = record
        else:
            del self.holds[record["hold"]]

    def open_hold(self, record: Record) -> Record:
        hold: Record = self.holds.get(record["hold"], {})
        require(hold and hold["expires"] > record["micros"], "its hold is not open")
        return hold

    def decision(self, record: Record) -> None:
        self.decisions += 1
        require(record["policy"] == self.policy.get("hash"), "it was not decided by the policy then in force")
        require(record["agent"] in self.callers, "its agent has no valid token")
        confirmation = record.get("confirmation")
        require(confirmation in (None, "needed", "asked", "approved"), "its confirmation is of no known kind")
        require(
            self.callers[record["agent"]].get("may_confirm") or not confirmation, "its agent's token may not confirm"
        )
        failed, verdict = record.get("failed", []), record["verdict"]
        frozen = bool(self.freezes & {("all", True), ("agent", record["agent"]), ("tool", record["tool"])})
        require(frozen == ("frozen" in failed), "it does not agree with the freezes then in force")
        signers = self.use_hold(record)
        shadow = self.judge(record, signers)

        session = self.rounds.touch(record, self.settings)
        if "expires" in record:
            session.held_until = max(session.held_until, record["expires"])
        never_halts = "matrix" in record and self.policy["matrix"]["tools"][record["matrix"]].get("never_halts")
        halts = not (shadow or frozen or never_halts)
        counted = verdict in ("deny", "halt") and halts and confirmation != "needed"
        halted = self.rounds.count(session, record, counted, self.settings) and halts
        require(not (halted and confirmation), "a confirmation cannot open a halted tool")
        require(confirmation != "needed" or verdict == "deny", "it needs a confirmation, and is no refusal")
        require(halted or "halted" not in failed, "it cites a halt that is not on")
        # A halt leaves the queue open.
        if not failed and (not halted or "hold" in record):
            expected = "allow"
        elif verdict == "hold" and failed and not shadow:
            expected = "hold"
        else:
            expected = "halt" if halted else "deny"
        require(verdict == expected, f"its verdict is {verdict}, but the policy gives {expected}")
        proceeds = verdict == "allow" or (shadow and not frozen)
        require(record["proceed"] is proceeds, "whether it proceeds does not follow from its verdict")

    def use_hold(self, record: Record) -> dict[str, Optional[str]]:
        """The signers whose signatures count for a decision."""
        if "expires" in record:
            require((record["verdict"], record["hold"]) == ("hold", f"h-{record['seq']}"), "it cannot open this hold")
            self.holds.sweep(lambda hold: hold["expires"] <= record["micros"])
            self.holds[record["hold"]] = {**record, "signers": {}}
        if "hold" not in record:
            require(record["verdict"] != "hold", "its hold is not open")
            return {}
        hold = self.open_hold(record)
        require(all(hold[name] == record[name] for name in ("agent", "fingerprint")), "its hold is for another call")
        if record["verdict"] == "allow":
            del self.holds[record["hold"]]
        return {name: act.get("role") for name, act in hold["signers"].items()}

    def judge(self, record: Record, signers: dict[str, Optional[str]]) -> bool:
        """Checks all that the matrix says of a decision. Returns whether its tool is in shadow mode."""
        failed, index = record.get("failed", []), record.get("matrix")
        if self.matrix is None:
            raise ValueError("it was not decided by the policy then in force")
        hidden = re.search("#[a-p]{32}$", record["tool"])  # A masked name cannot be looked up.
        require(hidden or index == self.matrix.find(record["tool"]), "it was not judged by its tool's rules")
        require((index is None) == ("tool.unknown" in failed), "it is wrong on whether the policy names its tool")
        if index is None:
            return bool(self.policy["shadow"])
        tool = self.matrix.tools[index]
        call, rules = Call(self.matrix, tool, record["facts"]), {rule["name"] for rule in tool["rules"]}
        broken = call.failed()
        why = f"the rules that fail are {broken}, which is not what it records"
        require(broken == [name for name in failed if name in rules], why)
        require(record["tier"] == f"R{3 if record['verdict'] == 'hold' else call.tier()}", "its tier is wrong")
        if record["verdict"] == "allow" and call.tier() >= 3:
            proof = record["proof"]
            require(proof.get("result") == "unsat" or (proof["by"] == "cache" and call.tier() < 5), "it has no proof")
        self.proofs.check(record, tool)
        for fact, value in zip(tool["facts"], call.facts):
            if fact["source"] == "confirmed":
                is_confirmed = record.get("confirmation") in ("asked", "approved")
                require(value is is_confirmed, "confirmed() is not as its confirmation says")
            if isinstance(fact["source"], dict) and "signed" in fact["source"]:
                count = sum(fact["source"]["signed"] in (None, role) for role in signers.values())
                require(value == count * SCALE, f"{fact['name']} was {count}, which is not what it records")
        self.settle(record, call, broken)
        return bool(tool["shadow"])

    def settle(self, record: Record, call: Call, broken: list[str]) -> None:
        entries = {entry["name"]: entry for entry in record.get("budgets", [])}
        require(len(entries) == len(record.get("budgets", [])), "it has a budget twice")
        for budget in call.tool["budgets"]:
            name, applies = budget["name"], call.value(budget["applies"])
            entry, passed = entries.pop(name, None), f"budget.{name}" not in broken
            if entry is None:
                require(not (applies and passed and record["proceed"]), f"it does not spend from budget {name}")
                continue
            spend, limit = scaled(entry["spend"]), scaled(entry["limit"])
            agrees = call.value(budget["spend"]) in (spend, None) and call.value(budget["limit"]) in (limit, None)
            require(agrees and spend >= 0, f"its spend or limit of budget {name} is not the policy's")
            used = self.budgets.used(entry["key"], record["micros"])
            # What was spent before a part is taken on trust, for as long as it can count.
            if self.budgets.inherits(budget["window"], record["micros"]):
                used = max(used, scaled(entry["used"]))
            require(not passed or used + spend <= limit, f"it overspends budget {name}")
            require(used == scaled(entry["used"]), f"its use of budget {name} is miscounted")
            require(passed or used + spend > limit, f"it fails budget {name}, which has room")
            # In shadow mode a budget that is full takes no new key, and the call goes on.
            was_full = call.tool["shadow"] and used == 0 and "until" not in entry
            if record["proceed"] and not was_full:
                self.budgets.spend(record, entry, budget, self.settings)
        require(not entries, "it has a budget that its tool has not")


# ------------------------------------------------------------------------------
# A part of a journal starts with a preface: where the past ended, and its records that are still in force.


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


# ------------------------------------------------------------------------------
# The check itself.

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
