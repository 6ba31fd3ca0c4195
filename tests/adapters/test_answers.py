"""No call runs on another call's verdict."""

import json

import mitr
import pytest

from .hooks import Hook

FORKS = """
import json, multiprocessing, mitr
gate = mitr.Gate()
pay = gate.guard(name="pay", on_refusal=lambda _: None)(lambda amount: amount)
def work(number):
    with gate.session(f"s-{number}"):
        return pay(999999 if number % 2 else 5)
pay(1)
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(json.dumps(pool.map(work, range(48), 1)))
"""


def test_forked_children_get_their_own_verdicts(run_python):
    assert json.loads(run_python(FORKS)) == [5, None] * 24


def replay_first_answer(relay):
    answers = []
    relay.after = lambda body: answers.append(body) or answers[0]


def test_python_refuses_the_answer_to_another_call(agent, relay):
    replay_first_answer(relay)
    with mitr.Client(relay.url, agent.token, timeout=2) as client:
        assert client.decide("pay", {"amount": 5}, session="s")
        with pytest.raises(mitr.Unavailable, match="other_id"):
            client.decide("pay", {"amount": 900}, session="s")


def test_the_rust_client_refuses_the_answer_to_another_call(gate, relay):
    replay_first_answer(relay)
    hook = Hook(gate.binary, "codex", relay.env)
    assert hook.before("pay", {"amount": 5}) is None
    assert "other_id" in hook.refusal("pay", {"amount": 900})
