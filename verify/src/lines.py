"""Reading lines, on all cores, and the two ways in which a file can fail."""

import collections
import concurrent.futures
import datetime
import io
import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from .streebog import streebog256
from .tree import sha256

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
