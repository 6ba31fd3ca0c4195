"""A model's arguments as a framework will pass them: coerced by Pydantic, and with defaults filled in."""

import copy
import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from . import _json
from .errors import GateError

T = TypeVar("T")


class Validated(Generic[T]):
    """Validates once, so that the values that are judged are the very ones that run.

    `validate` gives what the framework needs to run the tool, and the same as a policy is to see it.
    """

    def __init__(self, validate: Callable[[dict[str, Any]], tuple[T, dict[str, Any]]]) -> None:
        self._validate = validate
        self._sent: dict[str, Any] = {}
        self._judged: dict[str, Any] = {}
        self._values: T | Exception | None = None

    def judged(self, sent: dict[str, Any]) -> dict[str, Any]:
        """Arguments that the framework rejects are judged as they were sent, and never run."""
        self._sent = copy.deepcopy(sent)
        try:
            self._values, self._judged = self._validate(copy.deepcopy(sent))
        except Exception as error:
            self._values, self._judged = error, self._sent
        return self._judged

    def to_run(self, masked: dict[str, Any] | None) -> T | None:
        """Raises the framework's own error for arguments that it rejects. None if a shadow read none."""
        if isinstance(self._values, Exception):
            raise self._values
        if masked is None:
            return self._values
        judged = _json.reread(self._judged)
        kept = {name: item for name, item in self._sent.items() if name in judged and judged[name] == masked.get(name)}
        values, again = self._validate(copy.deepcopy(masked | kept))
        if _json.reread(again) != masked:
            raise GateError(400, "malformed", "the tool's validators change its masked arguments")
        return values


def as_judged(
    values: Mapping[str, Any], model: Any, sent: Collection[str], shown: Collection[str] = ()
) -> dict[str, Any]:
    """The fields of `model` under the names that a language model uses. `shown` are names that need no alias.

    A field that is None only by default is absent.
    """
    fields = model.model_fields if hasattr(model, "model_fields") else getattr(model, "__fields__", {})
    keys = {name: name if name in shown else _alias(fields.get(name)) or name for name in values}
    return {
        keys[name]: _plain(value)
        for name, value in values.items()
        if value is not None or name in sent or keys[name] in sent
    }


def _alias(field: Any) -> str | None:
    alias = getattr(field, "validation_alias", None) or getattr(field, "alias", None)
    return next((each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)), None)


def _plain(value: Any) -> Any:
    if isinstance(value, RootModel):
        return _plain(value.root)
    if isinstance(value, BaseModel):
        return as_judged(dict(value), type(value), value.model_fields_set)
    # A model of Pydantic 1.
    if hasattr(value, "__fields_set__"):
        return as_judged(dict(value), type(value), value.__fields_set__)
    if dataclasses.is_dataclass(value):
        return as_judged(_json.fields(value) or {}, None, ())
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if hasattr(value, "get_secret_value"):
        return _plain(value.get_secret_value())
    return _json.plain(value, lambda other: to_jsonable_python(other, serialize_unknown=True, inf_nan_mode="strings"))
