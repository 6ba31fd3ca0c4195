"""Why a call may not run."""

from .answers import Decision

# The same as those of the hooks.
_WHEN_HELD = "Tell the user that it waits. Once it is signed, make the same call again, and it will run."
_WITHOUT_QUEUE = "You cannot ask for signatures from here. If the call is needed as it is, tell the user."


class MitrError(Exception):
    """The call must not run. The text is written for a model to read."""


class Refused(MitrError):
    """The gate's verdict was `deny`, `hold` or `halt`."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        decision = self.decision
        if decision.verdict == "hold":
            return f"{decision.text}\n{_WHEN_HELD}"
        if decision.retry_of and any(repair.kind == "queue" for repair in decision.retry_of.repairs):
            return f"{decision.text}\n{_WITHOUT_QUEUE}"
        return decision.text


class Declined(Refused):
    """The user was asked to confirm the call, and said no."""

    def __str__(self) -> str:
        return "Not run: the user declined this call. Do not send it again unless they ask."


class GateError(MitrError):
    """There is no verdict. `status` is the HTTP status, and `code` a stable name for the cause."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, code, message)
        self.status, self.code, self.message = status, code, message

    def __str__(self) -> str:
        return f"The gate gave no verdict ({self.code}): {self.message}"


class Unavailable(GateError):
    """No node answered in time. The request may still have taken effect."""
