"""The fault run's checker, on histories that are known to be good and known to be bad."""

import pytest
from faults.history import Operation, Violation, check
from faults.model import BUDGET, Call, Payment


class Story:
    """Writes a journal and a history. Unless told `when`, each request ends before the next is sent."""

    def __init__(self, limit=50):
        self.operations = []
        self.records = [{"seq": 0, "kind": "policy", "by": "init", "name": f"faults-{limit}-0"}]

    def ask(self, key, answer, call=None, when=None):
        sent, ended = when or (len(self.operations), len(self.operations) + 0.5)
        self.operations.append(Operation(key, sent, ended, answer, call))

    def write(self, key, record, call=None, when=None, answered=True):
        self.records.append({"seq": len(self.records), "sha256": f"hash-{len(self.records)}", **record})
        self.ask(key, dict(self.records[-1]) if answered else None, call, when)

    def pay(self, name, amount, verdict, queue=False, hold=None, **options):
        record = {"kind": "decision", "id": name, "verdict": verdict, "proceed": verdict == "allow", "hold": "h"}
        self.write(("decide", name), record, Call(Payment("a", amount), queue, hold), **options)

    def freeze(self, **options):
        self.write(("freeze",), {"kind": "freeze", "event": "freeze"}, **options)

    def signed_hold(self):
        self.pay("queued", 60, "hold", queue=True)
        self.write(("sign", "h"), {"kind": "hold", "event": "sign", "hold": "h"})

    def repeat(self, seq, **changes):
        first = next(operation for operation in self.operations if operation.seq == seq)
        self.ask(first.key, {**first.answer, "repeated": True, **changes}, first.call)


def lost_answer(story):
    story.pay("one", 5, "allow")
    story.records.pop()


def replaced_answer(story):
    lost_answer(story)
    story.pay("two", 5, "allow")


def overspent(story):
    for number in range(BUDGET // 50 + 1):
        story.pay(f"c-{number}", 50, "allow")


def hold_used_twice(story):
    story.signed_hold()
    story.pay("one", 60, "allow", hold="h")
    story.pay("two", 60, "allow", hold="h")


def id_decided_twice(story):
    story.pay("one", 5, "allow")
    story.pay("one", 5, "allow")


def record_from_nowhere(story):
    story.pay("one", 5, "allow")
    story.operations.pop()


def allowed_under_a_freeze(story):
    story.freeze()
    story.pay("one", 5, "allow")


def refused_by_an_old_policy(story):
    story.write(("policy", "faults-70-1"), {"kind": "policy", "by": "admin", "name": "faults-70-1"})
    story.pay("one", 60, "deny")


def ordered_before_an_earlier_freeze(story):
    story.pay("one", 5, "allow", when=(2, 3))
    story.freeze(when=(0, 1))


def stale_read(story):
    story.freeze()
    story.ask(("stops",), {"freezes": []})


def read_goes_back(story):
    story.freeze(answered=False)
    story.ask(("stops",), {"freezes": [{"tool": "pay"}]})
    story.ask(("stops",), {"freezes": []})


def read_from_the_future(story):
    story.ask(("stops",), {"freezes": [{"tool": "pay"}]})
    story.freeze()


def repeat_proceeds_after_a_freeze(story):
    story.pay("one", 5, "allow")
    story.freeze()
    story.repeat(1)


@pytest.mark.parametrize(
    ("tell", "message"),
    [
        (lost_answer, "is lost"),
        (replaced_answer, "is lost"),
        (overspent, "overspent"),
        (hold_used_twice, "used 2 times"),
        (id_decided_twice, "decided 2 times"),
        (record_from_nowhere, "nobody asked"),
        (allowed_under_a_freeze, "is allow, not deny"),
        (refused_by_an_old_policy, "is deny, not allow"),
        (ordered_before_an_earlier_freeze, "not linearizable"),
        (stale_read, "not linearizable"),
        (read_goes_back, "not linearizable"),
        (read_from_the_future, "not linearizable"),
        (repeat_proceeds_after_a_freeze, "not linearizable"),
    ],
)
def test_a_bad_history_is_refused(tell, message):
    story = Story()
    tell(story)
    with pytest.raises(Violation, match=message):
        check(story.operations, story.records)


def test_overlapping_and_unanswered_requests_may_take_effect_in_any_order_or_never():
    story = Story()
    story.signed_hold()
    story.pay("used", 60, "allow", hold="h")
    story.ask(("decide", "late"), {"error": {"code": "no_such_hold"}}, Call(Payment("a", 60), hold="h"))
    story.ask(("decide", "never"), None, Call(Payment("a", 5)))
    story.repeat(3)
    story.pay("racing", 5, "allow", when=(11, 12))
    story.ask(("stops",), {"freezes": []}, when=(13, 14))
    story.freeze(when=(10, 10.5), answered=False)
    story.pay("stopped", 5, "deny", when=(15, 16))
    check(story.operations, story.records)


def test_two_requests_to_sign_may_be_recorded_in_either_order():
    story, sign = Story(), {"kind": "hold", "event": "sign", "hold": "h"}
    story.pay("queued", 60, "hold", queue=True)
    story.write(("sign", "h"), sign, when=(2, 3))
    story.pay("between", 5, "allow", when=(4, 5))
    story.write(("sign", "h"), sign, when=(1, 6))
    for operation in story.operations[1::2]:
        operation.answer = {"ready": True}
    check(story.operations, story.records)
