"""What the gate answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self


def _known(cls: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the fields that a later release adds."""
    return {each.name: body[each.name] for each in fields(cls) if body.get(each.name) is not None}


@dataclass(frozen=True, kw_only=True)
class Violation:
    rule: str
    condition: str | None = None
    actual: Any = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A way out. Only the fields of its `kind` are set."""

    kind: str
    needs: dict[str, int] = field(default_factory=dict)
    args: Any = None
    tools: list[str] = field(default_factory=list)
    until: str | None = None
    tool: str | None = None
    question: str | None = None


@dataclass(frozen=True, kw_only=True)
class Question:
    """A call that lacks only its user's confirmation. `text` says why, in words for that person."""

    tool: str
    args: dict[str, Any]
    session: str
    text: str


@dataclass(frozen=True, kw_only=True)
class RetryOf:
    """How to put a refused call right."""

    decision: int
    round: int = 0
    rounds_max: int = 0
    violated: list[Violation] = field(default_factory=list)
    core: list[str] = field(default_factory=list)
    repairs: list[Repair] = field(default_factory=list)
    text: str = ""

    @classmethod
    def _read(cls, body: Mapping[str, Any]) -> Self:
        violated = [Violation(**_known(Violation, each)) for each in body.get("violated", [])]
        repairs = [Repair(**_known(Repair, each)) for each in body.get("repairs", [])]
        return cls(**_known(cls, {**body, "violated": violated, "repairs": repairs}))


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Run the call only if `proceed` is true, and with `args` if there are any."""

    id: str
    seq: int
    sha256: str
    verdict: Literal["allow", "deny", "hold", "halt"]
    proceed: bool
    tier: str
    policy: str
    proof: dict[str, Any] | None = None
    retry_of: RetryOf | None = None
    hold: str | None = None
    args: dict[str, Any] | None = None
    repeated: bool = False
    # What to tell the model about a call that may run, such as what was masked.
    notice: str | None = None

    @classmethod
    def _read(cls, body: Mapping[str, Any]) -> Self:
        retry_of = RetryOf._read(body["retry_of"]) if body.get("retry_of") else None
        return cls(**_known(cls, {**body, "retry_of": retry_of, "proceed": body["proceed"] is True}))

    def __bool__(self) -> bool:
        return self.proceed

    @property
    def question(self) -> str | None:
        """What to tell the user, if their confirmation is all that the call lacks."""
        return next((repair.question for repair in self.retry_of.repairs), None) if self.retry_of else None

    @property
    def text(self) -> str:
        """What to tell the model about a call that may not run."""
        if self.retry_of and self.retry_of.text:
            return self.retry_of.text
        return f"The gate did not let this call run (decision {self.seq})."


@dataclass(frozen=True, kw_only=True)
class Hold:
    """A call that waits for signatures."""

    id: str
    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    needs: dict[str, int] = field(default_factory=dict)
    signatures: list[dict[str, Any]] = field(default_factory=list)
    ready: bool = False
    expires: str = ""

    @classmethod
    def _read(cls, body: Mapping[str, Any]) -> Self:
        return cls(**_known(cls, body))
