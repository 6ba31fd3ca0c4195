"""Reading an OpenTimestamps proof, within the limits of the reference client."""

import hashlib
from collections.abc import Callable
from typing import Optional

from .ripemd160 import ripemd160
from .tree import sha256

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
