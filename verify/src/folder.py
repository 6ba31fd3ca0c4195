"""A folder of segments, read as one journal."""

import contextlib
import datetime
import gzip
import hashlib
import json
import pathlib
import re
import sys
import zlib
from collections.abc import Iterator
from typing import NamedTuple, Optional

from .lines import EPOCH, LINE_MAX_BYTES, MALFORMED, TamperedError, UnreadableError, read_chunks, require
from .notes import Note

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
