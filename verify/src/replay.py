"""Deriving each verdict again from the policy's matrix, the recorded facts and the records before it."""

import re
from collections.abc import Callable
from typing import Optional

from .counts import Budgets, Rounds
from .expiring import Expiring
from .lines import Record, require
from .matrix import SCALE, Call, Matrix, scaled
from .proofs import Proofs


def key_of(signature: Record) -> Optional[str]:
    """Its proof was checked before the replay saw it."""
    key: Optional[str] = (signature.get("proof") or {}).get("key")
    return key


class Replay:
    def __init__(self) -> None:
        self.decisions = 0
        self.settings: Record = {}
        self.policy: Record = {}
        self.matrix: Optional[Matrix] = None
        self.callers: dict[str, Record] = {}
        self.freezes: set[tuple[str, object]] = set()
        self.holds = Expiring()  # By id: the decision that opened it, with its `signers`' records.
        self.budgets = Budgets()
        self.rounds = Rounds()
        self.proofs = Proofs()

    def take(self, record: Record) -> None:
        kind = record["kind"]
        if kind == "decision":
            self.decision(record)
        elif kind == "outcome":
            self.rounds.touch(record, self.settings)
            self.budgets.refund(record)
        elif kind == "settings":
            if record["settings"]["facts_s"] != self.settings.get("facts_s"):
                self.rounds.doubt()
            self.settings = record["settings"]
        elif kind == "policy":
            self.policy, self.matrix = record, Matrix(record["matrix"])
            if record.get("held_keys"):
                self.void(lambda act: not key_of(act))
        elif kind == "restore":
            self.holds.clear()
            self.freezes.add(("all", True))
        elif kind == "caller":
            self.caller(record)
        elif kind == "freeze":
            self.freeze(record)
        elif kind == "hold":
            self.hold(record)
        elif kind == "key" and record["event"] == "revoke":
            self.void(lambda act: key_of(act) == record["key"])
        elif kind == "clear":
            self.budgets.clear(record, self.matrix.tools if self.matrix else [])

    def inherit(self, record: Record) -> None:
        """Takes in a record of a part's preface, on trust."""
        if record["kind"] == "decision":
            self.rounds.inherit(record)
            if "expires" in record:
                self.use_hold(record)
        elif record["kind"] == "hold":
            # Its signer's record may have been replaced by a later one.
            self.open_hold(record)["signers"][record["by"]] = record
        else:
            self.take(record)

    def resume(self, records: int, micros: int) -> None:
        """Hears that the part follows so many records, the last of this time."""
        self.budgets.unseen, self.proofs.forgotten_before, self.rounds.is_part = (records, micros), records, True

    def caller(self, record: Record) -> None:
        name = record["name"]
        if record["event"] == "create":
            self.callers[name] = record
            if record.get("voids"):
                self.void(lambda act: act["by"] == name)
            return
        self.callers.pop(name, None)
        for hold_id, hold in list(self.holds.items()):
            hold["signers"].pop(name, None)
            if hold["agent"] == name:
                del self.holds[hold_id]

    def void(self, is_void: Callable[[Record], object]) -> None:
        for hold in self.holds.values():
            hold["signers"] = {name: act for name, act in hold["signers"].items() if not is_void(act)}

    def freeze(self, record: Record) -> None:
        scope = {(name, record[name]) for name in ("all", "agent", "tool") if name in record}
        if record["event"] == "release":
            self.rounds.release(record)
        elif record["event"] == "freeze":
            self.freezes |= scope
        else:
            self.freezes -= scope

    def hold(self, record: Record) -> None:
        hold = self.open_hold(record)
        if record["event"] == "sign":
            require(self.callers.get(record["by"], {}).get("caller_kind") == "signer", "its signer has no valid token")
            require(key_of(record) or not self.policy.get("held_keys"), "the policy demands a held key")
            if key_of(record) or record["by"] not in hold["signers"]:
                hold["signers"][record["by"]] = record
        else:
            del self.holds[record["hold"]]

    def open_hold(self, record: Record) -> Record:
        hold: Record = self.holds.get(record["hold"], {})
        require(hold and hold["expires"] > record["micros"], "its hold is not open")
        return hold

    def decision(self, record: Record) -> None:
        self.decisions += 1
        require(record["policy"] == self.policy.get("hash"), "it was not decided by the policy then in force")
        require(record["agent"] in self.callers, "its agent has no valid token")
        confirmation = record.get("confirmation")
        require(confirmation in (None, "needed", "asked", "approved"), "its confirmation is of no known kind")
        require(
            self.callers[record["agent"]].get("may_confirm") or not confirmation, "its agent's token may not confirm"
        )
        failed, verdict = record.get("failed", []), record["verdict"]
        frozen = bool(self.freezes & {("all", True), ("agent", record["agent"]), ("tool", record["tool"])})
        require(frozen == ("frozen" in failed), "it does not agree with the freezes then in force")
        signers = self.use_hold(record)
        shadow = self.judge(record, signers)

        session = self.rounds.touch(record, self.settings)
        if "expires" in record:
            session.held_until = max(session.held_until, record["expires"])
        never_halts = "matrix" in record and self.policy["matrix"]["tools"][record["matrix"]].get("never_halts")
        halts = not (shadow or frozen or never_halts)
        counted = verdict in ("deny", "halt") and halts and confirmation != "needed"
        halted = self.rounds.count(session, record, counted, self.settings) and halts
        require(not (halted and confirmation), "a confirmation cannot open a halted tool")
        require(confirmation != "needed" or verdict == "deny", "it needs a confirmation, and is no refusal")
        require(halted or "halted" not in failed, "it cites a halt that is not on")
        # A halt leaves the queue open.
        if not failed and (not halted or "hold" in record):
            expected = "allow"
        elif verdict == "hold" and failed and not shadow:
            expected = "hold"
        else:
            expected = "halt" if halted else "deny"
        require(verdict == expected, f"its verdict is {verdict}, but the policy gives {expected}")
        proceeds = verdict == "allow" or (shadow and not frozen)
        require(record["proceed"] is proceeds, "whether it proceeds does not follow from its verdict")

    def use_hold(self, record: Record) -> dict[str, Optional[str]]:
        """The signers whose signatures count for a decision."""
        if "expires" in record:
            require((record["verdict"], record["hold"]) == ("hold", f"h-{record['seq']}"), "it cannot open this hold")
            self.holds.sweep(lambda hold: hold["expires"] <= record["micros"])
            self.holds[record["hold"]] = {**record, "signers": {}}
        if "hold" not in record:
            require(record["verdict"] != "hold", "its hold is not open")
            return {}
        hold = self.open_hold(record)
        require(all(hold[name] == record[name] for name in ("agent", "fingerprint")), "its hold is for another call")
        if record["verdict"] == "allow":
            del self.holds[record["hold"]]
        return {name: act.get("role") for name, act in hold["signers"].items()}

    def judge(self, record: Record, signers: dict[str, Optional[str]]) -> bool:
        """Checks all that the matrix says of a decision. Returns whether its tool is in shadow mode."""
        failed, index = record.get("failed", []), record.get("matrix")
        if self.matrix is None:
            raise ValueError("it was not decided by the policy then in force")
        hidden = re.search("#[a-p]{32}$", record["tool"])  # A masked name cannot be looked up.
        require(hidden or index == self.matrix.find(record["tool"]), "it was not judged by its tool's rules")
        require((index is None) == ("tool.unknown" in failed), "it is wrong on whether the policy names its tool")
        if index is None:
            return bool(self.policy["shadow"])
        tool = self.matrix.tools[index]
        call, rules = Call(self.matrix, tool, record["facts"]), {rule["name"] for rule in tool["rules"]}
        broken = call.failed()
        why = f"the rules that fail are {broken}, which is not what it records"
        require(broken == [name for name in failed if name in rules], why)
        require(record["tier"] == f"R{3 if record['verdict'] == 'hold' else call.tier()}", "its tier is wrong")
        if record["verdict"] == "allow" and call.tier() >= 3:
            proof = record["proof"]
            require(proof.get("result") == "unsat" or (proof["by"] == "cache" and call.tier() < 5), "it has no proof")
        self.proofs.check(record, tool)
        for fact, value in zip(tool["facts"], call.facts):
            if fact["source"] == "confirmed":
                is_confirmed = record.get("confirmation") in ("asked", "approved")
                require(value is is_confirmed, "confirmed() is not as its confirmation says")
            if isinstance(fact["source"], dict) and "signed" in fact["source"]:
                count = sum(fact["source"]["signed"] in (None, role) for role in signers.values())
                require(value == count * SCALE, f"{fact['name']} was {count}, which is not what it records")
        self.settle(record, call, broken)
        return bool(tool["shadow"])

    def settle(self, record: Record, call: Call, broken: list[str]) -> None:
        entries = {entry["name"]: entry for entry in record.get("budgets", [])}
        require(len(entries) == len(record.get("budgets", [])), "it has a budget twice")
        for budget in call.tool["budgets"]:
            name, applies = budget["name"], call.value(budget["applies"])
            entry, passed = entries.pop(name, None), f"budget.{name}" not in broken
            if entry is None:
                require(not (applies and passed and record["proceed"]), f"it does not spend from budget {name}")
                continue
            spend, limit = scaled(entry["spend"]), scaled(entry["limit"])
            agrees = call.value(budget["spend"]) in (spend, None) and call.value(budget["limit"]) in (limit, None)
            require(agrees and spend >= 0, f"its spend or limit of budget {name} is not the policy's")
            used = self.budgets.used(entry["key"], record["micros"])
            # What was spent before a part is taken on trust, for as long as it can count.
            if self.budgets.inherits(budget["window"], record["micros"]):
                used = max(used, scaled(entry["used"]))
            require(not passed or used + spend <= limit, f"it overspends budget {name}")
            require(used == scaled(entry["used"]), f"its use of budget {name} is miscounted")
            require(passed or used + spend > limit, f"it fails budget {name}, which has room")
            # In shadow mode a budget that is full takes no new key, and the call goes on.
            was_full = call.tool["shadow"] and used == 0 and "until" not in entry
            if record["proceed"] and not was_full:
                self.budgets.spend(record, entry, budget, self.settings)
        require(not entries, "it has a budget that its tool has not")
