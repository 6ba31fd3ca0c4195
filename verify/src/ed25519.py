"""Checking an Ed25519 signature (RFC 8032, section 5.1)."""

import functools
import hashlib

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
