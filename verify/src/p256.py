"""Checking an ECDSA signature on P-256 with SHA-256 (FIPS 186-5, section 6.4.2), which most passkeys make."""

from .tree import sha256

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
