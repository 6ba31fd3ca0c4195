"""Version 2's functions and windows on a real node, and through both replays."""

import collections
import json
import subprocess

from evidence import story
from harness import Raw
from test_replay import NUMBERS, Generator, replayed

FLOATS = [repr(7 * 0.000003), repr(-1e-7 / 3), "2.5000000000000000001"]


class Dividing(Generator):
    def number(self, depth):
        forms = ["(N / 3)", "(N / -0.7)", "(7 / args.b)", "(N % 2)", "(N % -0.3)", "(N % args.a)", "abs(N)", "int(N)"]
        forms += ["round(N)", "round(N, 1)", "ceil(N, 2)", "floor(N)", "trunc(N, 17)", "double(N)", "double(N)"]
        forms += ["(duration('7s') * N / duration('2s'))", "now.addMonths(int(args.a)).getMonth()"]
        forms += ["size(T.upperAscii().replace('E', '').substring(1))", "json('[' + string(args.a) + ']')[0]"]
        if self.random() < 0.5:
            return super().number(depth)
        operand = self.choice(["args.a", "args.b", f"(args.a + {self.number(depth - 1)})" if depth > 0 else "args.a"])
        return self.fill([form.replace("N", operand) for form in forms], 0)

    def policy(self):
        policy = json.loads(super().policy())
        spend = self.choice(["double(args.a)", "abs(args.a / 7)"])
        policy["budgets"]["b"] |= {"window": self.choice(["week", "year"]), "spend": spend}
        return json.dumps(policy, indent=1)

    def args(self):
        return super().args() | {name: Raw(self.choice([*NUMBERS, *FLOATS, "-2.5", "-0.25"])) for name in "ab"}


def test_the_gate_both_replays_and_cvc5_agree_on_generated_policies(make_cluster, tmp_path):
    rng, cluster = Dividing(2), make_cluster(story.POLICY, nodes=1)
    cluster.run("settings", "solver_timeout_ms=10000", "decision_timeout_ms=30000")
    agent = cluster.nodes[0].api(cluster.token("agent", role="clerk"))
    for number in range(20):
        cluster.apply(rng.policy())
        for call in range(15):
            agent.decide(rng.choice(["one", "many_x"]), rng.args(), f"s-{number}-{call}").ok()

    decisions = replayed(cluster, tmp_path / "journal.jsonl")
    verdicts = collections.Counter(record["verdict"] for record in decisions)
    assert min(verdicts["allow"], verdicts["deny"]) >= 20, verdicts
    assert not any(rule.startswith("solver.") for record in decisions for rule in record.get("failed", []))
    matrices = json.dumps([record["matrix"] for record in cluster.nodes[0].records("policy")])
    for word in "div", "rem", "abs", "rounded", "up", "down", "toward_zero", "nearest", "week", "year":
        assert f'"{word}"' in matrices

    formulas = [cluster.admin.get(f"/v1/journal/records/{r['seq']}/explain?smt2=true").ok()["smt2"] for r in decisions]
    solved = subprocess.run(["cvc5", "--lang=smt2"], input="(reset)\n".join(formulas), capture_output=True, text=True)
    expected = ["sat" if set(record.get("failed", [])) - {"personal_data"} else "unsat" for record in decisions]
    assert solved.stdout.split() == expected, solved.stderr


def test_a_float_is_compared_exactly_and_spent_rounded_up(make_cluster, tmp_path):
    tool = {"tier": "R5", "args": {"cost": {"type": "number"}}, "rules": {"above": "double(args.cost) > 0.000021"}}
    budget = {"window": "forever", "spend": "double(args.cost)", "limit": "0.000042000000000002"}
    cluster = make_cluster(json.dumps({"policy": "p", "tools": {"ask": tool}, "budgets": {"b": budget}}), nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))
    answers = [agent.decide("ask", {"cost": cost}).ok() for cost in [0.000021, *[7 * 0.000003] * 3]]
    assert [[] if it["proceed"] else it.violated for it in answers] == [["above"], [], [], ["budget.b"]]
    assert replayed(cluster, tmp_path / "journal.jsonl")[1]["budgets"][0]["spend"] == "0.000021000000000001"


def test_a_refusal_says_that_a_float_is_too_fine_and_joins_a_change_to_a_signature_for_a_link(make_cluster):
    tool = {"tier": "R4", "args": {"n": {"type": "number"}, "t": {}}, "rules": {"few": "args.n <= 10"}, "adjust": ["n"]}
    cluster = make_cluster(json.dumps({"policy": "p", "tools": {"post": tool}}), nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent"))
    assert "`args.n` has more than 18 digits" in agent.decide("post", {"n": 7 * 0.000003, "t": ""})["retry_of"]["text"]
    refused = agent.decide("post", {"n": 50, "t": "https://x.example/c?d=ann@example.com"})["retry_of"]["text"]
    assert "Send n = 10 instead, if that still does what the user wants, then queue the call" in refused
