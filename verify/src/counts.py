"""Counting again what the replicas counted: budgets, and refusals in a row. Times are in microseconds."""

import itertools
from typing import Optional

from .expiring import Expiring
from .lines import Record, require
from .matrix import scaled

SECOND = 10**6
NEVER = 2**63 - 1
USE_MAX = 2**127 - 1  # Only shadow mode, which spends past any limit, can reach it.
# The longest that a calendar window can be, with a day to spare where a change of clocks can stretch it.
WINDOW_MAX_S = {
    "minute": 60,
    "hour": 2 * 3600,
    "day": 2 * 86400,
    "week": 8 * 86400,
    "month": 32 * 86400,
    "year": 367 * 86400,
}


def span_of(window: str) -> int:
    return scaled(window.removesuffix("s")) // 10**12


class Usage:
    def __init__(self, budget: tuple[str, str] = ("", "")) -> None:
        self.budget = budget  # Its name and window.
        self.used = 0
        self.parts: dict[int, int] = {}  # What was spent, by the time at which it stops counting, earliest first.

    def lower(self, amount: int) -> None:
        """Once the amount has left the parts. A sum that had stopped at the largest is made again."""
        self.used = min(sum(self.parts.values()), USE_MAX) if self.used == USE_MAX else self.used - amount


class Budgets:
    def __init__(self) -> None:
        self.by_key = Expiring()
        self.refundable = Expiring()  # By a decision's seq: its time, and its spends that a failure gives back.
        self.unseen = (0, 0)  # For a part: how many records came before it, and the time of the last.

    def inherits(self, window: str, now: int) -> bool:
        """Whether a spend from before a part can still count. A rolling window's spends leave a little late."""
        records, then = self.unseen
        if not records or window in ("forever", "session"):
            return records > 0
        return now - then <= (WINDOW_MAX_S[window] * SECOND if window in WINDOW_MAX_S else 2 * span_of(window))

    def used(self, key: str, now: int) -> int:
        usage: Usage = self.by_key.get(key, Usage())
        for until in list(itertools.takewhile(lambda until: until <= now, usage.parts)):
            usage.lower(usage.parts.pop(until))
        return usage.used

    def spend(self, decision: Record, entry: Record, budget: Record, settings: Record) -> None:
        now, until, window = decision["micros"], entry["until"], budget["window"]
        usage = self.by_key.setdefault(entry["key"], Usage((budget["name"], window)))
        if window == "forever":
            fits = until == NEVER
        elif window == "session":
            fits, usage.parts = until == now + settings["taint_s"] * SECOND, {until: usage.used}
        elif window in WINDOW_MAX_S:
            fits = until in usage.parts if usage.parts else 0 < until - now <= WINDOW_MAX_S[window] * SECOND
            fits = fits and until % (60 * SECOND) == 0
        else:
            fits = until - now >= span_of(window)
        require(fits, f"its spend leaves budget {budget['name']} at the wrong time")
        usage.used = min(usage.used + scaled(entry["spend"]), USE_MAX)
        usage.parts[until] = min(usage.parts.get(until, 0) + scaled(entry["spend"]), USE_MAX)
        if budget["refund_failures"]:
            refund = {name: entry[name] for name in ("key", "spend", "until")}
            self.refundable.setdefault(decision["seq"], (now, []))[1].append(refund)
        self.by_key.sweep(lambda usage: max(usage.parts, default=0) <= now)
        self.refundable.sweep(lambda spent: spent[0] + settings["ids_s"] * SECOND < now)

    def clear(self, record: Record, tools: list[Record]) -> None:
        named = (record["budget"], record["window"])
        in_force = {(budget["name"], budget["window"]) for tool in tools for budget in tool["budgets"]}
        require(named not in in_force, "it clears a budget that is in force")
        for key in record["keys"]:
            require(self.by_key.pop(key, Usage(named)).budget == named, "it clears a key of another budget")

    def refund(self, outcome: Record) -> None:
        if outcome["decision"] < self.unseen[0]:
            require(not (outcome.get("refunds") and outcome["ok"]), "it refunds what was not spent, or did not fail")
            return
        _, spends = self.refundable.pop(outcome["decision"], (0, []))
        for refund in outcome.get("refunds", []):
            require(refund in spends and outcome["ok"] is False, "it refunds what was not spent, or did not fail")
            spends.remove(refund)
            usage = self.by_key.get(refund["key"], Usage())
            for until in [until for until in usage.parts if until >= refund["until"]][:1]:
                amount = min(usage.parts[until], scaled(refund["spend"]))
                usage.parts[until] -= amount
                usage.lower(amount)


class Streak:
    """A session's refusals in a row of one tool."""

    def __init__(self) -> None:
        self.round = 0
        self.last: Optional[int] = None
        self.halted_until: Optional[int] = None


class Session:
    def __init__(self) -> None:
        self.last_call = self.held_until = 0
        self.streaks: dict[str, Streak] = {}
        # `facts_s` was changed while it was idle, so its counts may have ended under either value.
        self.in_doubt: set[str] = set()


class Rounds:
    def __init__(self) -> None:
        self.sessions = Expiring()
        self.is_part = False

    def inherit(self, record: Record) -> None:
        """Takes in a decision from before a part, whose halt or hold still lasts."""
        session = self.sessions.setdefault((record["agent"], record["session"]), Session())
        session.held_until = max(session.held_until, record.get("expires", 0))
        if "halted_until" in record:
            session.streaks[record["tool"]] = Streak()
            session.streaks[record["tool"]].halted_until = record["halted_until"]

    def touch(self, record: Record, settings: Record) -> Session:
        """Notes a call or a report, after ending the counts and halts that have run out."""
        now, key = record["micros"], (record["agent"], record["session"])

        def lapse(session: Session) -> bool:
            idle = now >= max(session.last_call + settings["facts_s"] * SECOND, session.held_until)
            session.streaks = {
                tool: streak
                for tool, streak in session.streaks.items()
                if (streak.halted_until > now if streak.halted_until else not idle or tool in session.in_doubt)
            }
            return not session.streaks and session.held_until <= now

        self.sessions.sweep(lapse)
        session: Session = self.sessions.setdefault(key, Session())
        lapse(session)
        session.last_call = now
        return session

    def count(self, session: Session, record: Record, counted: bool, settings: Record) -> bool:
        """Checks a decision's place in its count. Returns whether a refusal here is a halt."""
        tool = record["tool"]
        streak = session.streaks.get(tool, Streak())
        if tool in session.in_doubt and "follows" not in record and not streak.halted_until:
            streak = Streak()
        session.in_doubt.discard(tool)
        # A count that a part has not seen begin is taken on trust, once a refusal tells its round.
        if self.is_part and not streak.round and "follows" in record:
            streak.round, streak.last = max(record.get("round", 0) - 1, 0), record["follows"]
        require(record.get("follows") == streak.last, "it does not follow the session's last refusal of this tool")
        halted_until = None
        if counted:
            streak.round, streak.last = streak.round + 1, record["seq"]
            if not streak.halted_until and streak.round > settings["rounds_max"]:
                streak.halted_until = halted_until = record["micros"] + settings["halt_s"] * SECOND
        elif record["verdict"] != "deny":
            streak.round, streak.last = 0, None
        claimed = record.get("round"), record.get("halted_until")
        require(claimed == (streak.round if counted else None, halted_until), "its round or halt is miscounted")
        session.streaks.pop(tool, None)
        if streak.round or streak.halted_until:
            session.streaks[tool] = streak
        return streak.halted_until is not None

    def release(self, record: Record) -> None:
        for (agent, name), session in self.sessions.items():
            if agent == record["agent"] and record.get("session", name) == name:
                for tool, streak in list(session.streaks.items()):
                    if streak.halted_until and record.get("tool", tool) == tool:
                        del session.streaks[tool]

    def doubt(self) -> None:
        for session in self.sessions.values():
            session.in_doubt = set(session.streaks)
