"""Clients that pay, queue, sign, freeze, repeat ids and change the policy at random nodes, and note all they see."""

import collections
import itertools
import random
import time

from faults.history import Operation
from faults.model import Call, Payment, policy

# Short of a node's own deadline, so that clients go on while a node is paused, and some requests commit unseen.
TIMEOUT_S = 1.5
CALLS_AN_ACCOUNT = 25
PAUSE_S = 0.04
# How many of the latest calls and holds are picked from. Few, so that clients race for them.
RECENT = 3


class Clients:
    def __init__(self, cluster):
        tokens = {
            "agent": cluster.token("payer"),
            "signer": cluster.token("director", "signer", role="director"),
            "admin": cluster.admin_token,
        }
        self.apis = {
            kind: [node.api(token, timeout=TIMEOUT_S) for node in cluster.nodes] for kind, token in tokens.items()
        }
        self.history = []
        self.numbers = itertools.count(1)
        self.calls = collections.deque(maxlen=RECENT)
        self.holds = collections.deque(maxlen=RECENT)
        self.unanswered = collections.deque(maxlen=RECENT)

    def work(self, seed, stop):
        dice = random.Random(seed)
        weights = {
            self.pay: 40,
            self.repeat: 14,
            self.resume: 16,
            self.sign: 10,
            self.revoke: 1,
            self.freeze: 2,
            self.unfreeze: 9,
            self.read_stops: 6,
            self.change_policy: 2,
        }
        while not stop.wait(dice.uniform(0, PAUSE_S)):
            dice.choices(list(weights), weights.values())[0](dice)

    def send(self, dice, kind, key, path, body=None, call=None):
        api, sent = dice.choice(self.apis[kind]), time.monotonic()
        try:
            answer = api.get(path) if body is None else api.post(path, body)
        except ConnectionError:
            answer = None
        if answer is not None and answer.status == 503:
            answer = None
        self.history.append(Operation(key, sent, time.monotonic(), answer, call))
        return answer

    def decide(self, dice, body, call):
        self.calls.append((body, call))
        answer = self.send(dice, "agent", ("decide", body["id"]), "/v1/decide", body, call)
        if answer is None:
            self.unanswered.append((body, call))
        elif answer.get("verdict") == "hold" and not call.hold:
            self.holds.append((answer["hold"], call.payment))

    def pay(self, dice):
        number = next(self.numbers)
        call = Call(Payment(f"a-{number // CALLS_AN_ACCOUNT}", dice.randint(1, 100)), queue=dice.random() < 0.5)
        args = {"account": call.payment.account, "amount": call.payment.amount, "reference": f"r-{number}"}
        # A session for each call, so that refusals never add up to a halt.
        body = {"id": f"c-{number}", "session": f"s-{number}", "tool": "pay", "args": args, "queue": call.queue}
        self.decide(dice, body, call)

    def repeat(self, dice):
        if earlier := [*self.calls, *self.unanswered]:
            self.decide(dice, *dice.choice(earlier))

    def resume(self, dice):
        if self.holds:
            (hold, payment), number = dice.choice(self.holds), next(self.numbers)
            self.decide(dice, {"id": f"c-{number}", "session": f"s-{number}", "hold": hold}, Call(payment, hold=hold))

    def act_on_hold(self, dice, kind, verb):
        if self.holds:
            hold, _ = dice.choice(self.holds)
            self.send(dice, kind, (verb, hold), f"/v1/holds/{hold}/{verb}", {})

    def sign(self, dice):
        self.act_on_hold(dice, "signer", "sign")

    def revoke(self, dice):
        self.act_on_hold(dice, "agent", "revoke")

    def freeze(self, dice):
        self.send(dice, "admin", ("freeze",), "/v1/freeze", {"tool": "pay"})

    def unfreeze(self, dice):
        self.send(dice, "admin", ("unfreeze",), "/v1/unfreeze", {"tool": "pay"})

    def read_stops(self, dice):
        self.send(dice, "admin", ("stops",), "/v1/stops")

    def change_policy(self, dice):
        limit, edition = dice.choice([30, 50, 70]), next(self.numbers)
        body = {"source": policy(limit, edition), "allow_looser": True}
        self.send(dice, "admin", ("policy", f"faults-{limit}-{edition}"), "/v1/policy", body)
