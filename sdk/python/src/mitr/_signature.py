"""A Python call's arguments by name, as a policy sees them."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from . import _json
from ._copies import Copies


class Parameters:
    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        self.signature = inspect.signature(function)
        self.ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
        self._function = inspect.unwrap(function)

    def is_receiver(self, name: str, value: Any) -> bool:
        """Whether the first argument is a method's object or class. A plain function may use their names too."""
        if name not in ("self", "cls"):
            return False
        owner, _, method = getattr(self._function, "__qualname__", "").rpartition(".")
        kinds = type(value).__mro__ + (value.__mro__ if isinstance(value, type) else ())
        return any(
            kind.__qualname__ == owner or inspect.unwrap(vars(kind).get(method, kind)) is self._function
            for kind in kinds
        )


class Arguments:
    def __init__(self, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.bound = parameters.signature.bind(*args, **kwargs)
        self.bound.apply_defaults()
        self.copies = Copies()
        self._rest: dict[str, Any] = {}
        self._extras: set[str] = set()
        self.named: dict[str, Any] = {}
        for place, (name, parameter) in enumerate(parameters.signature.parameters.items()):
            value = self.bound.arguments[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                self._rest, self._extras = value, set(value) - parameters.ignored
                if not self._extras.isdisjoint(self.named):
                    raise TypeError(f"two arguments are named {min(self._extras & set(self.named))}")
                self.named |= {extra: item for extra, item in value.items() if extra in self._extras}
                continue
            is_absent = (value is None and parameter.default is None) or (
                parameter.kind is parameter.VAR_POSITIONAL and not value
            )
            if not (is_absent or name in parameters.ignored or (place == 0 and parameters.is_receiver(name, value))):
                self.named[name] = value

    def make_private(self) -> dict[str, Any]:
        """Puts copies in place of the caller's arguments, and gives them."""
        self._replace({name: self.copies.of(value) for name, value in self.named.items()})
        return self.named

    def mask(self, masked: Mapping[str, Any] | None) -> None:
        """Puts the gate's arguments, if it gave any, in place of the caller's."""
        if masked is not None:
            self._replace(_json.remask(self.named, masked))

    def _replace(self, named: dict[str, Any]) -> None:
        for extra in self._extras:
            del self._rest[extra]
        for name, value in named.items():
            is_parameter = name in self.named and name not in self._extras
            (self.bound.arguments if is_parameter else self._rest)[name] = value
        self.named = named
