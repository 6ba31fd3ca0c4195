"""A guarded function runs with the arguments that were judged, and with no others."""

import asyncio
from collections import ChainMap
from dataclasses import dataclass
from types import MappingProxyType

import mitr
import pytest
from pydantic import BaseModel


@dataclass
class Batch:
    payments: tuple


class Model(BaseModel, extra="allow"):
    pass


SHAPES = {
    "dict": lambda payment: {"payments": [payment]},
    "view": lambda payment: MappingProxyType({"payments": [ChainMap({}, payment)]}),
    "dataclass": lambda payment: Batch((payment,)),
    "model": lambda payment: Model(payments=[payment]),
}


def payments(batch):
    return batch.payments if hasattr(batch, "payments") else batch["payments"]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_change_during_the_decision_does_not_run(agent, relay, shape):
    payment = {"amount": 5}
    relay.before = lambda _: payment.update(amount=999_999)
    guard = mitr.Gate(relay.url, agent.token).guard(name="pay_batch")
    assert guard(lambda **named: payments(named["batch"])[0]["amount"])(batch=SHAPES[shape](payment)) == 5


def test_a_change_while_the_function_runs_does_not_reach_it(guard):
    payment = {"amount": 5}

    @guard
    async def pay_batch(batch):
        payment["amount"] = 999_999
        return batch["payments"][0]["amount"]

    assert asyncio.run(pay_batch({"payments": [payment]})) == 5
    assert payment == {"amount": 999_999}


def test_what_the_function_changes_in_place_reaches_its_caller(guard):
    batch, log, seen, model = Batch(({"amount": 5, "draft": True},)), ["first"], {1}, Model(state="new")
    payment = batch.payments[0]

    @guard
    def pay_batch(batch, own_log, seen, model):
        log.append("another thread's")
        own_log.append(batch.payments[0])
        del batch.payments[0]["draft"]
        batch.payments, model.state = (), "paid"
        seen ^= {1, 2}

    pay_batch(batch, log, seen, model)
    assert (batch, seen, model) == (Batch(()), {2}, Model(state="paid"))
    assert log == ["first", "another thread's", {"amount": 5}]
    assert log[2] is payment


def test_only_a_real_receiver_is_hidden_from_the_rules(guard):
    def remove(self, cls):
        return "removed"

    @dataclass
    class Disk:
        cls: str = "root"
        static = staticmethod(guard(name="remove")(lambda cls: "removed"))

        @classmethod
        @guard(name="remove")
        def by_class(cls):
            return "removed"

        def unguarded(self, cls):
            return "removed"

    Disk.remove = guard(remove)
    remove = guard(name="remove")
    for function in [remove(lambda cls: 1), remove(lambda self: 1), Disk.static, remove(Disk().unguarded)]:
        with pytest.raises(mitr.Refused, match="not_the_root"):
            function("root")
        assert function("other")
    assert Disk().remove("other") == Disk.by_class() == "removed"


def test_one_name_to_ignore_hides_only_that_name(guard):
    remove = guard(name="remove", ignore="forced_db")(lambda forced_db, force: "removed")
    assert remove(object(), force=False) == "removed"
    with pytest.raises(mitr.Refused, match="unforced"):
        remove(object(), force=True)
