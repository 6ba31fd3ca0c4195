"""RIPEMD-160, which early time stamps use and many builds of `hashlib` lack."""

import struct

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
