"""Python values as JSON and back, with no number rounded."""

import dataclasses
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, NoReturn
from uuid import UUID

_SURROGATE = re.compile("[\ud800-\udfff]")


class Text(str):
    """JSON text, which is written as it is."""


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"this {type(value).__name__} has no JSON form")


def fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass or of a Pydantic model, as the function will see them."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return dict(value) if hasattr(type(value), "model_copy") else None


def plain(value: Any, otherwise: Callable[[Any], Any] = _refuse) -> Any:
    """`value` as dicts, lists, texts and finite numbers."""
    if isinstance(value, Enum):
        return plain(value.value, otherwise)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return value if Decimal(value).is_finite() else otherwise(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, PurePath | UUID):
        return str(value)
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, otherwise) for item in value]
    entries = value if isinstance(value, Mapping) else fields(value)
    if entries is None:
        return otherwise(value)
    named = {str(plain(key, otherwise)): plain(item, otherwise) for key, item in entries.items()}
    return named if len(named) == len(entries) else otherwise(value)


def dumps(value: Any) -> str:
    """The text of a plain value. The standard encoder cannot write a `Decimal` as a number."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Decimal | Text) else json.dumps(value, ensure_ascii=False)


def _number(text: str) -> float | Decimal:
    near, exact = float(text), Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


def _object(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    named = dict(entries)
    if len(named) < len(entries):
        raise ValueError("a key is repeated")
    return named


def loads(text: str | bytes) -> Any:
    """A number is a `Decimal` only where a `float` would change it."""
    return json.loads(text, parse_float=_number, object_pairs_hook=_object)


def reread(value: Any) -> Any:
    """`value` as it compares with what the gate sends back."""
    return loads(dumps(plain(value)))


def well_formed(text: str) -> str:
    """A lone surrogate, which UTF-8 cannot hold, becomes U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


def result_of(value: Any) -> Text | None:
    """What a tool gave, for the gate to learn from, or None if it cannot be read.

    Text that is a JSON object or array counts as one.
    """
    if isinstance(value, Iterator | AsyncIterator | Awaitable):
        return None
    try:
        if isinstance(value, str) and (text := value.lstrip("\ufeff").lstrip()).startswith(("{", "[")):
            with suppress(json.JSONDecodeError):
                value = loads(text)
        return Text(well_formed(dumps(plain(value, str))))
    except Exception:
        return None


def rebuilt(original: Any, items: list[Any]) -> Any:
    """A list, tuple or set of `original`'s type."""
    return getattr(original, "_make", type(original))(items)


def remask(original: Any, masked: Any) -> Any:
    """`original` with the gate's masks put in. Whatever was not masked keeps its Python type."""
    if reread(original) == masked:
        return original
    if isinstance(original, list | tuple | set | frozenset) and isinstance(masked, list):
        return rebuilt(original, [remask(*pair) for pair in zip(original, masked, strict=True)])
    if not isinstance(masked, dict):
        return masked
    own = fields(original)
    old = own if own is not None else original
    keys = {str(plain(key)): key for key in old}
    new: dict[Any, Any] = {
        keys.get(name, name): remask(old[keys[name]], item) if name in keys else item for name, item in masked.items()
    }
    if own is None:
        return new
    changed = {name: item for name, item in new.items() if item is not own[name]}
    if hasattr(original, "model_copy"):
        return original.model_copy(update=changed)
    return dataclasses.replace(original, **changed)
