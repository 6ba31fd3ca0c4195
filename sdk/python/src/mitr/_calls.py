"""One guarded call, from its decision to its report."""

import copy
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from . import _json, _trace, _words
from ._failures import is_cut_short, may_have_taken_effect
from ._requests import Plan, Report, Requests, as_malformed, plain_object
from ._sessions import Scope
from .answers import Decision, Question
from .errors import Declined, GateError, MitrError, Refused, Unavailable

log = logging.getLogger("mitr")

# After the gate failed to answer, shadow mode does not ask it for this long.
_SHADOW_REST_S = 5.0

# Gives a call's arguments. What it cannot read is refused like any other malformed call.
ReadArgs = Callable[[], Mapping[str, Any]]


@dataclass(frozen=True)
class Paused:
    """What it takes to go on with a call that proceeded, in any process."""

    id: str
    confirmation: str | None
    notice: str


@dataclass(frozen=True)
class Conversation:
    """What a framework knows of a call's surroundings. The gate's own session and words come first."""

    name: object = None
    request: str = ""
    # The same call was allowed before its run was interrupted.
    paused: Paused | None = None


@dataclass
class Call:
    """A call that may run. Whoever runs it sets `result`, or calls `fail`."""

    session: str
    tool: str
    args: dict[str, Any]
    context: dict[str, Any] = field(default_factory=dict)
    request: str = ""
    confirmation: str | None = None
    # What the gate has to tell the model beside the result.
    notice: str = ""
    # Its run was interrupted, and will go on under the same decision.
    is_paused: bool = False
    # The arguments to run, if the gate changed any.
    masked: dict[str, Any] | None = None
    # The decision to report to, if there is one.
    id: str | None = None
    result: Any = None
    # False while a generator has given some of its items.
    is_whole: bool = True
    # None while nobody knows whether the call took effect.
    ok: bool | None = True
    # The refusal that stands until the user has answered its question.
    unconfirmed: Decision | None = None

    def question(self) -> Question | None:
        text = self.unconfirmed.question if self.unconfirmed is not None else None
        return (
            Question(tool=self.tool, args=copy.deepcopy(self.args), session=self.session, text=text) if text else None
        )

    def hand_over(self, item: Any) -> Any:
        """Notes a generator's next item."""
        self.result.append(item)
        self.is_whole = False
        return item

    def fail(self, error: Any) -> None:
        """`error` is an exception, or what the tool said. The first one counts, since a framework rewords it."""
        # A generator that has given items has taken effect.
        if self.ok and self.is_whole:
            is_raised = isinstance(error, BaseException)
            is_open = may_have_taken_effect(error) if is_raised else is_cut_short(str(error))
            self.ok = None if is_open else False
            self.result = (str(error) or type(error).__name__) if is_raised else error


@dataclass
class Calls:
    """Plans the gate's part of each call. `requests` is None in a shadow that has no gate."""

    requests: Requests | None
    shadow: bool
    queue: bool
    record: str | os.PathLike[str] | None
    resting_until: float = 0
    # Reports that the gate has not taken yet, by their ids.
    owed: dict[str, Report] = field(default_factory=dict)

    def begin(
        self, session: str, tool: str, read_args: ReadArgs, scope: Scope, conversation: Conversation, can_ask: bool
    ) -> Plan[Call]:
        """Raises `MitrError` unless the call may run, or has a question for `answer`."""
        call = Call(session, tool, {})
        with self._refusing(call):
            with as_malformed():
                call.args = plain_object(read_args())
                given = _words.inherited() if scope.request is None else scope.request
                call.request = _words.newest(conversation.request if given is None else given)
            call.context = plain_object(scope.context)
            scope.check()
            if conversation.paused and (yield from self._go_on(call, conversation.paused)):
                return call
            yield from self._decide(call, "possible" if can_ask and not self.shadow else None)
        return call

    def answer(self, call: Call, reply: object) -> Plan[None]:
        """Only `True` approves. With `None` nobody could be asked, and the call may be held."""
        refusal, call.unconfirmed = call.unconfirmed, None
        with self._refusing(call):
            if refusal is not None and reply is not None and reply is not True:
                raise Declined(refusal)
            yield from self._decide(call, "approved" if reply is True else None)

    def _informed(self) -> Plan[Requests | None]:
        """Delivers what is owed, or the gate would judge by facts that the agent knows to be out of date."""
        if self.requests is None or time.monotonic() < self.resting_until:
            return None
        for report in list(self.owed.values()):
            yield from self._deliver(self.requests, report)
        return self.requests

    def _go_on(self, call: Call, paused: Paused) -> Plan[bool]:
        """Has the call judged again, which spends nothing. If that does not pass it, it needs a new decision."""
        if (requests := (yield from self._informed())) is None:
            return False
        try:
            again = yield from requests.recheck(
                call.tool,
                call.args,
                call.session,
                call.context,
                self.queue,
                paused.id,
                paused.confirmation,
                call.request,
            )
        except GateError as error:
            if isinstance(error, Unavailable) or error.status == 429:
                raise
            return False
        if again.get("proceed") is not True:
            return False
        call.id, call.confirmation, call.notice = paused.id, paused.confirmation, paused.notice
        call.masked = None if self.shadow else again.get("args")
        return True

    def _decide(self, call: Call, confirmation: str | None) -> Plan[None]:
        if (requests := (yield from self._informed())) is None:
            return
        decision = yield from requests.decide(
            call.tool, call.args, call.session, call.context, self.queue, None, confirmation, call.request
        )
        if decision.proceed:
            call.id, call.masked = decision.id, None if self.shadow else decision.args
            call.confirmation, call.notice = confirmation, "" if self.shadow else decision.notice or ""
        elif confirmation == "possible" and decision.question:
            call.unconfirmed = decision
        else:
            raise Refused(decision)

    @contextmanager
    def _refusing(self, call: Call) -> Iterator[None]:
        try:
            yield
        except MitrError as error:
            if not self.shadow:
                self._record(call, ok=False)
                raise
            self._note(f"shadow: {call.tool} would not have run", error)

    def finish(self, call: Call) -> Plan[None]:
        """Never raises: the call has run, and its caller must get the result."""
        if call.is_paused:
            return
        self._record(call, ok=bool(call.ok))
        if self.requests is None or call.id is None or call.ok is None:
            return
        if not call.is_whole:
            # The garbage collector may be closing a generator, at a moment when no request can be sent.
            self.owed[call.id] = Report(call.id, call.args, call.ok, None)
            return
        try:
            yield from self._deliver(self.requests, Report(call.id, call.args, call.ok, _json.result_of(call.result)))
        except GateError as error:
            self._note(f"the result of {call.tool} is not reported yet", error)

    def _deliver(self, requests: Requests, report: Report) -> Plan[None]:
        """Raises `GateError` if the report is still owed."""
        is_owed = True
        try:
            if notice := (yield from requests.report(report)):
                log.warning("the report of %s: %s", report.id, notice)
            is_owed = False
        except GateError as error:
            if isinstance(error, Unavailable) or error.status == 429:
                raise
            is_owed = False
            if error.code != "already_reported":
                log.warning("the result of %s was not reported: %s", report.id, error)
        finally:
            if is_owed:
                self.owed[report.id] = report.small()
            else:
                self.owed.pop(report.id, None)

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
            given = {"context": call.context, "request": call.request}
            _trace.append(self.record, call.session, entry | {key: value for key, value in given.items() if value})
        except Exception as error:
            log.warning("%s was not recorded: %s", call.tool, error)
