"""Writes calls in the format that `mitr policy replay` reads: a session on each line."""

import fcntl
import os
from typing import Any

from . import _json

# A session whose line starts further back than this gets a new line, so that a long file costs no more.
_LOOK_BACK_BYTES = 16 << 20
_LINE_END = b"]}\n"


def append(path: str | os.PathLike[str], session: str, call: dict[str, Any]) -> None:
    """Adds `call` to its session's line. Other processes may write to the same file."""
    head = f'{{"id":{_json.dumps(session)},"calls":['.encode()
    entry = _json.dumps(call).encode(errors="backslashreplace")
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOOK_BACK_BYTES))
        line = b""
        for line in file:
            if line.startswith(head) and line.endswith(_LINE_END):
                end = file.tell()
                rest = file.read()
                file.seek(end - len(_LINE_END))
                file.write(b"," + entry + _LINE_END + rest)
                return
        file.write((b"\n" if line and not line.endswith(b"\n") else b"") + head + entry + _LINE_END)
