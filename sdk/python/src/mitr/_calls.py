"""One guarded call, from its decision to its report."""

import logging
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _json, _trace
from ._requests import Plan, Requests, plain_object
from .errors import GateError, MitrError, Refused, Unavailable

log = logging.getLogger("mitr")

# After the gate failed to answer, shadow mode does not ask it for this long.
_SHADOW_REST_S = 5.0


@dataclass
class Call:
    """A call that may run. Whoever runs it sets `result`, and `ok` if it failed without raising."""

    session: str
    tool: str
    args: dict[str, Any]
    context: dict[str, Any] = field(default_factory=dict)
    # The arguments to run, if the gate changed any.
    masked: dict[str, Any] | None = None
    # The decision to report to, if there is one.
    id: str | None = None
    result: Any = None
    # None while nobody knows whether the call took effect.
    ok: bool | None = True

    def fail(self, error: BaseException) -> None:
        self.ok, self.result = (False if _is_failure(error) else None), str(error)


def _is_failure(error: BaseException) -> bool:
    """A call that was cancelled, timed out or lost its connection may have taken effect, so it earns no refund."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    # Libraries have time-outs of their own, which share nothing but the word.
    names = [kind.__name__ for each in seen for kind in type(each).__mro__]
    is_open = any(word in name for name in names for word in ("Timeout", "Cancel", "Interrupt", "ConnectionError"))
    return isinstance(error, Exception) and not is_open


@dataclass
class Calls:
    """Plans the gate's part of each call. `requests` is None in a shadow that has no gate."""

    requests: Requests | None
    shadow: bool
    queue: bool
    record: str | os.PathLike[str] | None
    resting_until: float = 0

    def begin(self, session: str, tool: str, args: Mapping[str, Any] | str, context: Mapping[str, Any]) -> Plan[Call]:
        """Raises `MitrError` unless the call may run. `args` may be the JSON text that a model wrote."""
        call = Call(session, tool, {})
        try:
            call.args = plain_object(_parse(args) if isinstance(args, str) else args)
            call.context = plain_object(context)
            if self.requests is None or time.monotonic() < self.resting_until:
                return call
            decision = yield from self.requests.decide(tool, call.args, session, context, self.queue, None)
            if not decision.proceed:
                raise Refused(decision)
        except MitrError as error:
            if not self.shadow:
                self._record(call, ok=False)
                raise
            self._note(f"shadow: {tool} would not have run", error)
        else:
            call.id, call.masked = decision.id, None if self.shadow else decision.args
        return call

    def finish(self, call: Call) -> Plan[None]:
        """Never raises: the call has run, and its caller must get the result."""
        self._record(call, ok=bool(call.ok))
        if self.requests is not None and call.id is not None and call.ok is not None:
            try:
                yield from self.requests.report(call.id, call.args, call.ok, call.result)
            except Exception as error:
                self._note(f"the result of {call.tool} was not reported", error)

    def _note(self, what: str, error: Exception) -> None:
        # A refusal's text quotes the arguments, which do not belong in a log.
        log.warning("%s: %s", what, f"decision {error.decision.seq}" if isinstance(error, Refused) else error)
        if self.shadow and isinstance(error, Unavailable):
            self.resting_until = time.monotonic() + _SHADOW_REST_S

    def _record(self, call: Call, *, ok: bool) -> None:
        if self.record is None:
            return
        try:
            entry = {"tool": call.tool, "args": call.args, "result": _json.result_of(call.result), "error": not ok}
            _trace.append(self.record, call.session, entry | ({"context": call.context} if call.context else {}))
        except Exception as error:
            log.warning("%s was not recorded: %s", call.tool, error)


def _parse(text: str) -> dict[str, Any]:
    try:
        args = _json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise GateError(400, "malformed", f"the arguments are no JSON: {error}") from error
    if not isinstance(args, dict):
        raise GateError(400, "malformed", "the arguments are no JSON object")
    return args
