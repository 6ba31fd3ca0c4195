"""The gate as one sequential machine, for the fault run's policy. It shares no code with the product."""

from dataclasses import dataclass, field, replace

BUDGET = 600


def policy(limit, edition=0):
    """Payments above `limit` need a signature. Its name tells the model both numbers."""
    return f"""
policy: faults-{limit}-{edition}
tools:
  look:
    tier: R0
  pay:
    tier: R5
    args:
      account: {{type: string}}
      amount: {{type: integer, minimum: 1}}
      reference: {{type: string}}
    rules:
      signed_above: args.amount <= {limit} || signed('director') >= 1
budgets:
  spending: {{tools: [pay], per: [args.account], window: forever, spend: args.amount, limit: {BUDGET}}}
"""


@dataclass(frozen=True)
class Payment:
    account: str
    amount: int


@dataclass(frozen=True)
class Call:
    payment: Payment
    queue: bool = False
    # The hold that it resumes.
    hold: str | None = None


@dataclass(frozen=True)
class Gate:
    """The state between two records."""

    limit: int = 0
    frozen: bool = False
    last_freeze: int = -1
    spent: dict = field(default_factory=dict)
    # Each open hold, and whether it is signed.
    holds: dict = field(default_factory=dict)

    def verdict(self, call):
        """None if the call can get no verdict, because its hold is closed."""
        if call.hold and call.hold not in self.holds:
            return None
        signed = self.holds.get(call.hold, False)
        permitted = call.payment.amount <= self.limit or signed
        fits = self.spent.get(call.payment.account, 0) + call.payment.amount <= BUDGET
        if self.frozen:
            return "deny"
        if permitted and fits:
            return "allow"
        waits = not signed if call.hold else call.queue and fits
        return "hold" if waits else "deny"

    def after(self, record, call):
        """`call` is the one that a decision was made on."""
        match record["kind"], record.get("event") or record.get("verdict"):
            case "policy", _:
                return replace(self, limit=int(record["name"].split("-")[1]))
            case "freeze", "freeze":
                return replace(self, frozen=True, last_freeze=record["seq"])
            case "freeze", "unfreeze":
                return replace(self, frozen=False)
            case "hold", "sign":
                return replace(self, holds={**self.holds, record["hold"]: True})
            case "hold", "revoke":
                return self._without(record["hold"])
            case "decision", "hold" if not call.hold:
                return replace(self, holds={**self.holds, record["hold"]: False})
            case "decision", "allow":
                account, amount = call.payment.account, call.payment.amount
                spent = {**self.spent, account: self.spent.get(account, 0) + amount}
                return replace(self._without(call.hold), spent=spent)
        return self

    def _without(self, closed):
        return replace(self, holds={hold: signed for hold, signed in self.holds.items() if hold != closed})
