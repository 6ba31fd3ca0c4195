"""A cluster with two administrators, a director and an agent, each of whom has a token and all but the agent a key."""

from evidence.held_keys import HeldKey

POLICY = """
policy: bank
held_keys: true
tools:
  pay:
    tier: R5
    args: {amount: {type: integer}}
    rules: {large: args.amount <= 100 || signed('director') >= 1}
budgets:
  daily: {window: day, spend: args.amount, limit: 100000000}
"""
STRICTER = POLICY.replace("<= 100", "<= 50")
LOOSER = POLICY.replace("<= 100", "<= 1000000")
LARGE = {"amount": 750000}


class Person:
    def __init__(self, node, name, token):
        self.name, self.api, self.key = name, node.api(token), None

    def enrol(self, kind="plain"):
        self.key = HeldKey(kind, self.name)
        return self.api.post("/v1/keys", self.key.enrolment).ok()

    def sign(self, hold, **changes):
        statement = self.api.get(f"/v1/holds/{hold}").ok()["statement"]
        return self.api.post(f"/v1/holds/{hold}/sign", self.key and {"proof": self.key.prove(statement, **changes)})


class Bank:
    """`ann` made every token, so she has seen them all."""

    def __init__(self, cluster, admins_required=2, keyless=()):
        self.cluster, self.node = cluster, cluster.nodes[0]
        self.ann = Person(self.node, "admin", cluster.admin_token)
        self.bob = Person(self.node, "bob", cluster.token("bob", "admin"))
        self.director = Person(self.node, "director", cluster.token("director", "signer", role="director"))
        self.agent = self.node.api(cluster.token("payer"))
        for person in (self.ann, self.bob, self.director):
            if person.name not in keyless:
                person.enrol()
        self.ann.api.post("/v1/settings", {"values": {"admins_required": admins_required}}).ok()

    def last_hold(self):
        return self.ann.api.get("/v1/holds")["holds"][-1]["id"]

    def approve(self, hold=None):
        hold = hold or self.last_hold()
        return [admin.sign(hold).ok() for admin in (self.ann, self.bob)][-1]
