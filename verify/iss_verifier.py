#!/usr/bin/env python3
# Apache-2.0. Python 3.9 or later, standard library only. Made by verify/build.py from verify/src/.
"""Checks an extract of a MITR journal offline: that the cluster signed each record, and that none is missing.

    python iss_verifier.py --ledger audit.jsonl

Exit status: 0 it holds, 1 tampered, 2 unreadable, 3 it holds, but under keys that nobody vouched for.
"""

import argparse
import base64
import collections
import concurrent.futures
import datetime
import functools
import hashlib
import io
import itertools
import json
import operator
import os
import pathlib
import re
import struct
import sys
import time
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
# The check itself.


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
