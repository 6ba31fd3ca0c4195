"""Private copies of a call's arguments, which no other thread or task can change after they are judged."""

import copy
import operator
from collections.abc import Mapping, MutableMapping
from typing import Any

from . import _json


class Copies:
    def __init__(self) -> None:
        self._copy_of: dict[int, Any] = {}
        # Each original, its copy, and what the copy first held.
        self._made: list[tuple[Any, Any, dict[Any, Any]]] = []

    def of(self, value: Any) -> Any:
        if id(value) in self._copy_of:
            return self._copy_of[id(value)]
        if isinstance(value, tuple):
            items = [self.of(item) for item in value]
            return value if all(map(operator.is_, value, items)) else _json.rebuilt(value, items)
        if _members(value) is None:
            return value
        # Another sort of mapping may be only a view, and so would its copy be.
        own = dict(value) if isinstance(value, Mapping) and not isinstance(value, dict) else copy.copy(value)
        shared = _members(own) or {}
        members = {key: self.of(item) for key, item in shared.items()}
        _change(own, shared, members)
        self._copy_of[id(value)] = own
        self._made.append((value, own, members))
        return own

    def write_back(self) -> None:
        """Gives the caller what the function changed in place."""
        original_of = {id(own): value for value, own, _ in self._made}

        def originals(members: dict[Any, Any]) -> dict[Any, Any]:
            return {key: original_of.get(id(item), item) for key, item in members.items()}

        for value, own, before in self._made:
            _change(value, originals(before), originals(_members(own) or {}))


def _members(value: Any) -> dict[Any, Any] | None:
    """None if the value cannot be changed in place."""
    if isinstance(value, Mapping):
        return dict(value)
    return dict(enumerate(value)) if isinstance(value, list | set) else _json.fields(value)


def _change(value: Any, old: dict[Any, Any], new: dict[Any, Any]) -> None:
    """Makes only the change from `old` to `new`, since other threads may be adding to `value` too."""
    changed = {key: item for key, item in new.items() if key not in old or item is not old[key]}
    removed = old.keys() - new.keys()
    if not (changed or removed):
        return
    if isinstance(value, list) and not removed and changed.keys().isdisjoint(old):
        value.extend(changed.values())
    elif isinstance(value, list):
        value[: len(old)] = new.values()
    elif isinstance(value, set):
        value.difference_update(old.values())
        value.update(new.values())
    elif isinstance(value, MutableMapping):
        for key in removed:
            value.pop(key, None)
        for key, item in changed.items():
            value[key] = item
    elif not isinstance(value, Mapping):
        extra = getattr(value, "__pydantic_extra__", None) or {}
        for name, item in changed.items():
            if name in extra:
                extra[name] = item
            else:
                object.__setattr__(value, name, item)
