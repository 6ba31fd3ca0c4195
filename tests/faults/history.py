"""Checks what clients saw against the journal.

The journal names one order of all writes, so linearizability needs no search. The history is linearizable if the model
gives each recorded verdict in that order, and every answer has a place in it that is later than the places of all the
answers that had come before its request was sent. A write's place is its record. An answer that wrote nothing takes the
earliest place at which the model gives it, which leaves the most room to the rest. A request with no answer may have
been recorded or not.
"""

import collections
import heapq
from dataclasses import dataclass

from faults.model import BUDGET, Call, Gate

REPEAT_PROCEEDS_S = 60


class Violation(AssertionError):
    pass


@dataclass
class Operation:
    # What its record would be known by: ("decide", id), ("sign", hold), ("freeze",) and so on.
    key: tuple
    sent: float
    ended: float
    # None if it is unknown whether the request took effect.
    answer: dict | None
    call: Call | None = None

    @property
    def seq(self):
        """Its own record, if the answer names one."""
        return self.answer.get("seq") if self.answer and not self.answer.get("repeated") else None


def require(condition, message):
    if not condition:
        raise Violation(message)


def key_of(record):
    match record["kind"]:
        case "decision":
            return ("decide", record["id"])
        case "hold":
            return (record["event"], record["hold"])
        case "freeze":
            return (record["event"],)
        case "policy" if record["by"] != "init":
            return ("policy", record["name"])
    return None


def check(operations, records):
    operations = sorted(operations, key=lambda operation: operation.sent)
    calls = {operation.key: operation.call for operation in operations}
    decisions = [record for record in records if record["kind"] == "decision"]
    nothing_answered_is_lost(operations, records)
    writers = find_writers(operations, records)
    nothing_is_spent_twice(decisions, calls)
    states = replay(records, calls)
    order_is_real_time(operations, writers, states)


def nothing_answered_is_lost(operations, records):
    for operation in operations:
        answer = operation.answer
        if answer and "seq" in answer:
            record = records[answer["seq"]] if answer["seq"] < len(records) else {"kind": None}
            same = all(record.get(name) == answer[name] for name in ("sha256", "verdict") if name in answer)
            require(same and key_of(record) == operation.key, f"an answer is lost: {operation}")


def find_writers(operations, records):
    """Returns the record of each operation that wrote one, by the operation's position."""
    writers = {at: operation.seq for at, operation in enumerate(operations) if operation.seq is not None}
    named = set(writers.values())
    require(len(named) == len(writers), "two answers both claim to be the first for one record")
    candidates = collections.defaultdict(collections.deque)
    for at, operation in enumerate(operations):
        if at not in writers and "error" not in (operation.answer or {}):
            candidates[operation.key].append(at)
    signed = set()
    for record in records:
        # Two requests to sign may both be recorded, and then the second changes nothing.
        if (key := key_of(record)) and record["seq"] not in named and key not in signed:
            if key[0] == "sign":
                signed.add(key)
            require(candidates[key], f"nobody asked for record {record['seq']}, or it is there twice: {key}")
            writers[candidates[key].popleft()] = record["seq"]
    return writers


def nothing_is_spent_twice(decisions, calls):
    for name, count in collections.Counter(record["id"] for record in decisions).items():
        require(count == 1, f"the id {name} was decided {count} times")
    allowed = [calls[key_of(record)] for record in decisions if record["verdict"] == "allow"]
    spent = collections.Counter()
    for call in allowed:
        spent[call.payment.account] += call.payment.amount
    for account, total in spent.items():
        require(total <= BUDGET, f"the budget of {account} is overspent: {total}")
    for hold, count in collections.Counter(call.hold for call in allowed if call.hold).items():
        require(count == 1, f"the hold {hold} was used {count} times")


def replay(records, calls):
    """Returns the state after each record."""
    states, gate = [], Gate()
    for record in records:
        call = calls.get(key_of(record))
        if record["kind"] == "decision":
            verdict = gate.verdict(call)
            require(verdict == record["verdict"], f"record {record['seq']} is {record['verdict']}, not {verdict}")
        require(record["kind"] != "hold" or record["hold"] in gate.holds, f"record {record['seq']} has no open hold")
        gate = gate.after(record, call)
        states.append(gate)
    return states


def order_is_real_time(operations, writers, states):
    """A place is the `seq` of the last record that an answer reflects."""
    answered, floor, first_sent = [], 0, {}
    for at, operation in enumerate(operations):
        first_sent.setdefault(operation.key, operation.sent)
        while answered and answered[0][0] < operation.sent:
            floor = max(floor, heapq.heappop(answered)[1])
        place = writers.get(at)
        require(place is None or place > floor, f"not linearizable: record {place} is before {floor}: {operation}")
        if operation.answer is None:
            continue
        if place is None:
            aged = operation.ended - first_sent[operation.key] > REPEAT_PROCEEDS_S
            places = range(max(floor, operation.answer.get("seq", 0)), len(states))
            place = next((seq for seq in places if is_answer(operation, states[seq], aged)), None)
            require(place is not None, f"not linearizable: no state from record {floor} on gives {operation}")
        heapq.heappush(answered, (operation.ended, place))


def is_answer(operation, gate, aged):
    """Whether an answer that wrote nothing is the model's in this state."""
    answer, (verb, *about) = operation.answer, operation.key
    match verb, answer.get("error", {}).get("code"):
        case "decide", None:
            may_proceed = answer["verdict"] == "allow" and gate.last_freeze < answer["seq"]
            return answer["proceed"] == may_proceed or (aged and not answer["proceed"])
        case "decide", "no_such_hold":
            return gate.verdict(operation.call) is None
        case "sign", None:
            return gate.holds.get(about[0], False)
        case "sign" | "revoke", "no_such_hold":
            return about[0] not in gate.holds
        case "unfreeze", "not_frozen":
            return not gate.frozen
        case "stops", None:
            return bool(answer["freezes"]) == gate.frozen
    return False
