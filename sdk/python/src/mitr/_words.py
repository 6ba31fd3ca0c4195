"""What the user wrote, by which the gate tells the values that they named from those that outsiders supplied."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from . import _json

_BYTES_MAX = 64 << 10

_of_running_call: ContextVar[str | None] = ContextVar("mitr_words", default=None)


def newest(words: str) -> str:
    """The end of `words` that the gate takes. Half a word could pass for another address, so none is cut."""
    if not isinstance(words, str):
        raise TypeError(f"`request` must be a text, and this is a {type(words).__name__}")
    text = _json.well_formed(words[-_BYTES_MAX - 1 :]).encode()
    if len(text) > _BYTES_MAX:
        text = b"".join(re.split(rb"\s", text[-_BYTES_MAX - 1 :], maxsplit=1)[1:])
    return text.decode()


@contextmanager
def running(words: str) -> Iterator[None]:
    """Surrounds a tool's own code. An agent that it starts was prompted by a model, and so acts on these words."""
    reset = _of_running_call.set(words)
    try:
        yield
    finally:
        _of_running_call.reset(reset)


def inherited() -> str | None:
    """The words behind the guarded tool in which this code runs, if it runs in one."""
    return _of_running_call.get()
