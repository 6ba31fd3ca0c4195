"""The replays, and cvc5, on what real nodes decided."""

import collections
import json
import random
import subprocess

from evidence import story
from evidence.forger import signed_anew
from evidence.verifiers import WHOLE, in_process, in_rust
from harness import Raw, wait_for

NUMBERS = ["0", "1", "-1", "2.5", "0.01", "7", "100", "0.000000000000000001", "99999999999999999999"]
TEXTS = ["red", "green", "синий"]
WINDOWS = ["minute", "hour", "day", "month", "session", "forever", "1s", "24h"]


class Generator(random.Random):
    def fill(self, forms, depth):
        """One of the forms, with a number for each N, a condition for each B and a text for each T."""
        parts = {"N": lambda: self.number(depth - 1), "B": lambda: self.condition(depth - 1), "T": self.text}
        return "".join(parts[char]() if char in parts else char for char in self.choice(forms))

    def text(self):
        return self.choice(["args.s", "args.t", "args.s", f"'{self.choice(TEXTS)}'"])

    def number(self, depth):
        if depth <= 0:
            return self.choice(["args.a", "args.b", "args.a", "args.b", f"({self.choice(NUMBERS)})"])
        forms = ["N", "N", "(N + N)", "(N - N)", "(0.5 * N)", "(N * N)", "(B ? N : N)", "tables.price[T]", "size(T)"]
        return self.fill(forms, depth)

    def condition(self, depth):
        forms = ["N < N", "N <= N", "N == N", "N >= N", "T == T", "T != T", "T in tables.warm", "has(args.b)", "args.f"]
        return self.fill(forms + ["(B && B)", "(B || B)", "(B || B)", "!(B)"] * 2 * (depth > 0), depth)

    def policy(self):
        def tool():
            types = {"a": "number", "b": "number", "s": "string", "t": "string", "f": "boolean"}
            return {
                "tier": [{"when": self.condition(0), "is": f"R{self.randrange(6)}"}, {"is": f"R{self.randrange(6)}"}],
                "mode": self.choice(["enforce"] * 4 + ["shadow"]),
                "args": {name: {"type": kind} for name, kind in types.items()},
                "optional": ["b", "t"],
                "redact": self.choice([[], [], ["b"], ["b", "s"]]),
                "rules": {f"r{n}": self.condition(2) + self.choice(["", " || signed() >= 1"]) for n in range(2)},
            }

        budget = {"tools": ["one", "many_x"], "per": self.choice([[], ["args.s"]]), "window": self.choice(WINDOWS)}
        budget |= {"spend": self.choice(["1", "args.a"]), "limit": self.choice([3, 50]), "refund_failures": True}
        tables = {"price": {"red": 2.5, "синий": 100}, "warm": ["red"]}
        tools = {"one": tool(), "many_*": tool()}
        return json.dumps({"policy": "made", "tables": tables, "tools": tools, "budgets": {"b": budget}}, indent=1)

    def args(self):
        args = {name: Raw(self.choice([*NUMBERS, "1e30", "4111111111111111"])) for name in "ab"}
        args |= {name: self.choice([*TEXTS, "other", "another"]) for name in "st"} | {"f": self.random() < 0.7}
        return {name: value for name, value in args.items() if self.random() < (0.8 if name in "bt" else 0.98)}


def replayed(cluster, path):
    cluster.run("journal", "export", "-o", path)
    python, rust = in_process(WHOLE, path, "--replay"), in_rust(path, "--replay")
    assert (python.status, python.text) == (0, rust.text), (python, rust)
    return cluster.running[0].records("decision")


def test_both_replays_and_cvc5_agree_with_the_gate_on_generated_policies(make_cluster, tmp_path):
    rng, cluster = Generator(1), make_cluster(story.POLICY, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent", role="clerk"))
    signer = cluster.nodes[0].api(cluster.token("signer", "signer"))
    for number in range(30):
        cluster.apply(rng.policy())
        for _ in range(20):
            call = rng.choice(["one", "one", "many_x", "many_y"]), rng.args(), f"s-{number}-{rng.randrange(4)}"
            answer = agent.decide(*call, queue=rng.random() < 0.3).ok()
            if answer["verdict"] == "hold" and rng.random() < 0.7:
                signer.post(f"/v1/holds/{answer['hold']}/{rng.choice(['sign', 'sign', 'reject'])}")
                answer = agent.decide(*call).ok()
            if answer["proceed"] and rng.random() < 0.3:
                agent.report(answer, call[1], ok=rng.random() < 0.5).ok()

    decisions = replayed(cluster, tmp_path / "journal.jsonl")
    verdicts = collections.Counter(record["verdict"] for record in decisions)
    assert min(verdicts[verdict] for verdict in ["allow", "deny", "hold", "halt"]) >= 5, verdicts
    assert any(isinstance(fact, dict) for record in decisions for fact in record["facts"])

    formulas = [cluster.admin.get(f"/v1/journal/records/{r['seq']}/explain?smt2=true").ok()["smt2"] for r in decisions]
    solved = subprocess.run(["cvc5", "--lang=smt2"], input="(reset)\n".join(formulas), capture_output=True, text=True)
    outside = {"halted", "solver.unknown", "personal_data"}
    expected = ["sat" if set(record.get("failed", [])) - outside else "unsat" for record in decisions]
    assert solved.stdout.split() == expected, solved.stderr


def test_a_replay_follows_what_runs_out_in_time(make_cluster, tmp_path):
    policy = story.POLICY.replace("forever", "1s").replace("    tier: R5\n", "    tier: R5\n    queue: {expires: 1s}\n")
    cluster = make_cluster(policy, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("chief", role="chief"))

    def pay(amount, session, **fields):
        return agent.decide("pay", story.payment(amount), session, **fields).ok()

    pay(900, "before the change")
    cluster.admin.post("/v1/settings", {"values": {"halt_s": 1, "facts_s": 1, "rounds_max": 1}}).ok()
    assert [pay(900, session)["verdict"] for session in ["idle", "halted", "halted"]] == ["deny", "deny", "halt"]
    hold = pay(900, "held", queue=True)["hold"]
    assert pay(500, "spender")["verdict"] == "allow"
    wait_for(lambda: pay(1, "halted")["verdict"] == "allow" and pay(900, "held").get("hold") != hold)
    wait_for(lambda: pay(0, "spender") and cluster.nodes[0].records("decision")[-1]["budgets"][0]["used"] in "0123")
    assert pay(900, "idle")["retry_of"]["round"] == 1
    pay(900, "before the change")
    replayed(cluster, tmp_path / "journal.jsonl")


def test_both_replays_refuse_a_cached_proof_that_cites_the_wrong_call(make_cluster, tmp_path):
    tool = {"tier": "R3", "args": {"n": {"type": "integer"}}, "rules": {"small": "args.n < 5"}}
    policy = json.dumps({"policy": "cited", "tools": {"draft": tool, "note": tool}})
    cluster = make_cluster(policy, nodes=1)
    cluster.run("settings", "solver_timeout_ms=30000")
    agent = cluster.nodes[0].api(cluster.token("agent"))

    def call(tool, n):
        return agent.decide(tool, {"n": n}).ok()["seq"]

    wrong = {"another policy": call("draft", 1)}
    cluster.apply(policy.replace("< 5", "< 6"))
    wrong |= {"other facts": call("draft", 2), "another tool": call("note", 1), "a refusal": call("draft", 9)}
    proved, wrong["a citation"], seq = call("draft", 1), call("draft", 1), call("draft", 1)
    wrong |= {"no decision": 0, "itself": seq, "a later record": seq + 1}
    records = cluster.settle()
    assert records[seq]["proof"] == {"by": "cache", "from": proved}

    for what, cited in [*wrong.items(), ("the right call", proved)]:
        lines = signed_anew([*records[:seq], {**records[seq], "proof": {"by": "cache", "from": cited}}], ["n1"])
        (path := tmp_path / "forged.jsonl").write_bytes(b"\n".join(lines))
        for found in in_process(WHOLE, path, "--replay"), in_rust(path, "--replay"):
            lie = f"TAMPERED at seq {seq}: the proof that it cites is not one of the same facts"
            assert found.text.startswith("HOLDS" if cited == proved else lie), what


def test_the_most_deeply_nested_rule_is_replayed_and_explained(make_cluster, tmp_path):
    nested = "args.n" + " + args.m" * 61
    tool = {"tier": "R5", "args": dict.fromkeys("nm", {"type": "number"}), "rules": {"deep": f"{nested} < 100"}}
    cluster = make_cluster(json.dumps({"policy": "deep", "tools": {"sum": tool}}), nodes=1)
    answer = cluster.nodes[0].api(cluster.token("agent")).decide("sum", {"n": 1, "m": 1}).ok()
    assert "passed  deep" in cluster.run("journal", "explain", answer["seq"]).stdout
    replayed(cluster, tmp_path / "journal.jsonl")
