"""A Python call's arguments by name, as a policy sees them."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from . import _json


class Arguments:
    def __init__(
        self, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any], ignore: Collection[str]
    ) -> None:
        self.bound = signature.bind(*args, **kwargs)
        self.bound.apply_defaults()
        self._rest: dict[str, Any] = {}
        self._extras: set[str] = set()
        self.named: dict[str, Any] = {}
        for place, (name, parameter) in enumerate(signature.parameters.items()):
            value = self.bound.arguments[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                self._rest, self._extras = value, set(value) - set(ignore)
                if not self._extras.isdisjoint(self.named):
                    raise TypeError(f"two arguments are named {min(self._extras & set(self.named))}")
                self.named |= {extra: item for extra, item in value.items() if extra in self._extras}
                continue
            is_absent = (value is None and parameter.default is None) or (
                parameter.kind is parameter.VAR_POSITIONAL and not value
            )
            if not (is_absent or name in ignore or (place == 0 and name in ("self", "cls"))):
                self.named[name] = value

    def mask(self, masked: Mapping[str, Any] | None) -> None:
        """Puts the gate's arguments, if it gave any, in place of the caller's."""
        if masked is None:
            return
        for extra in self._extras:
            del self._rest[extra]
        for name, value in _json.remask(self.named, masked).items():
            is_parameter = name in self.named and name not in self._extras
            (self.bound.arguments if is_parameter else self._rest)[name] = value
