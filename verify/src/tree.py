"""The Merkle tree of RFC 6962."""

import functools
import hashlib
from collections.abc import Sequence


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
