"""A record with its proofs, as an extract and a preface hold it."""

import json
import re
from typing import NamedTuple, Optional

from .lines import LINE_MAX_BYTES, TOO_LONG, parse_start, require
from .tree import leaf_hash, root_from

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
