"""A candidate beside the active policy, its promotion, the history and a rollback, on real clusters."""

import json
import random

import pytest
from harness import mitr
from harness.bank import LOOSER, STRICTER, Bank
from harness.bank import POLICY as BANK

ACTIVE = """
policy: shop
tools:
  get_order:
    tier: R0
    remember: [{into: orders, key: args.order, value: result}]
  read_mail: {tier: R0}
  send: {tier: R4, args: {text: {type: string}}}
  refund:
    tier: R5
    args: {order: {type: string}, amount: {type: integer, minimum: 1}}
    rules:
      read_first: args.order in seen.orders
      small: args.amount <= 100 || signed('owner') >= 1
budgets:
  daily: {tools: [refund], window: forever, spend: args.amount, limit: 1500, refund_failures: true}
"""
PER_ORDER = "  per_order: {tools: [refund], per: [args.order], window: forever, spend: args.amount, limit: 100"
# It differs in all that a policy keeps: budgets, facts and taint.
UNLIKE = (
    ACTIVE.replace("read_mail: {tier: R0}", "read_mail: {tier: R0, untrusted: true}")
    .replace("key: args.order, value: result}]", "key: args.order, value: result}, {into: more, key: '1', value: '1'}]")
    .replace("    rules:\n", "    forget: [{from: orders, key: args.order}]\n    rules:\n")
    .replace("spend: args.amount, limit: 1500", "spend: args.amount * 2, limit: 900")
    + PER_ORDER
    + "}\n"
)
# So that a busy machine skips no comparison.
PATIENT = ["--set", "solver_timeout_ms=6000", "--set", "decision_timeout_ms=60000"]


@pytest.fixture(scope="module")
def shared(make_module_cluster):
    return make_module_cluster(ACTIVE, init=PATIENT)


@pytest.fixture
def cluster(shared):
    shared.admin.post("/v1/policy/candidate/drop")
    shared.apply(ACTIVE)
    return shared


def start(cluster, source):
    return cluster.admin.post("/v1/policy/candidate", {"source": source}).ok()


def differences(cluster):
    found = cluster.admin.get("/v1/policy/candidate").ok()
    assert found["skipped"] == 0
    return {(it["tool"], it["active"], it["candidate"], *it["rules"]): it["calls"] for it in found["differences"]}


def read_order(agent, order):
    agent.report(agent.decide("get_order", {"order": order}).ok(), {"order": order}, {"total": 1}).ok()


def work(cluster, seed):
    """Seeded calls of every outcome. Gives all that the agent was told, less what names a record."""
    choose, agent = random.Random(seed), cluster.nodes[0].api(cluster.token("clerk"))
    owner, told = cluster.nodes[0].api(cluster.token("owner", "signer", role="owner")), []
    for _ in range(100):
        order = f"o-{choose.randrange(3)}"
        refund = ("refund", {"order": order, "amount": choose.choice([40, 90, 300])})
        others = [("get_order", {"order": order}), ("read_mail", {}), ("send", {"text": "hi"}), ("other", {})]
        tool, args = choose.choice([refund] * 4 + others)
        answer = agent.decide(tool, args, session=f"s-{choose.randrange(3)}", queue=choose.random() < 0.5).ok()
        if answer["proceed"]:
            agent.report(answer, args, {"total": 1}, ok=choose.random() < 0.8).ok()
        elif answer["verdict"] == "hold":
            owner.post(f"/v1/holds/{answer['hold']}/sign")
        told.append((answer["verdict"], answer["proceed"], answer.get("retry_of", {}).get("violated")))
    return told


def kept(cluster):
    """The facts and spends of each decision, and how much state the agent has."""
    cluster.nodes[0].wait_ready()
    decisions = [
        (it.get("facts"), it.get("failed"), [(b["name"], b["used"], b["spend"]) for b in it.get("budgets", [])])
        for it in cluster.nodes[0].records("decision")
    ]
    usage = cluster.admin.get("/v1/usage").ok()
    return decisions, usage["agents"], usage["budgets"]


def test_a_candidate_changes_no_verdict_spend_or_fact(make_cluster):
    alone, unlike, twin = (make_cluster(ACTIVE, nodes=1, init=PATIENT) for _ in range(3))
    start(unlike, UNLIKE)
    start(twin, ACTIVE + "# The same, but for this line.\n")
    told = work(alone, 1)
    assert {verdict for verdict, _, _ in told} == {"allow", "deny", "hold", "halt"}
    for cluster in (unlike, twin):
        assert work(cluster, 1) == told
        assert kept(cluster) == kept(alone)
    assert len(differences(unlike)) > 2
    assert differences(twin) == {} and twin.admin.get("/v1/policy/candidate")["compared"] == len(told)
    unlike.run("journal", "export", "--output", unlike.folder / "journal.jsonl")
    mitr("journal", "verify", unlike.folder / "journal.jsonl", "--replay")


def test_a_new_budget_counts_across_nodes_with_refunds_and_outlasts_a_restart(cluster, tmp_path):
    file = tmp_path / "next.yaml"
    file.write_text(ACTIVE + PER_ORDER + ", refund_failures: true}\n")
    assert "now runs beside" in cluster.run("policy", "candidate", file).stdout
    token, args = cluster.token("splitter"), {"order": "A", "amount": 60}
    agents = [node.api(token) for node in cluster.nodes]
    read_order(agents[0], "A")
    agents[0].report(agents[0].decide("refund", args), args, ok=False).ok()
    assert agents[1].decide("refund", args)["proceed"] and differences(cluster) == {}
    cluster.nodes[2].terminate()
    cluster.start()
    split = agents[2].decide("refund", args)
    assert split["proceed"] and "candidate" not in json.dumps(split)
    assert agents[2].decide("refund", args | {"amount": 40})["proceed"]
    assert differences(cluster) == {("refund", "allow", "deny", "budget.per_order"): 1}
    shown = cluster.run("policy", "differences", token=cluster.token("reader", "auditor")).stdout
    assert "5 calls compared: 1 differed" in shown
    assert ["1", "refund", "allow", "deny", "budget.per_order", str(split["seq"])] in map(str.split, shown.splitlines())
    assert "differed: deny, for budget.per_order" in cluster.run("journal", "explain", split["seq"]).stdout


def test_holds_taint_shadow_mode_and_facts_that_it_lacks_are_told_apart(cluster):
    agent = cluster.nodes[0].api(cluster.token("varied"))
    start(
        cluster,
        ACTIVE.replace("<= 100 ||", "<= 10 ||")
        .replace("read_mail: {tier: R0}", "read_mail: {tier: R0, untrusted: true}")
        .replace(
            "tools:\n",
            "tools:\n  watch: {tier: R5, mode: shadow}\n"
            "  list: {tier: R0, remember: [{into: ids, key: '1', value: '1'}]}\n"
            "  close: {tier: R1, rules: {listed: args.id in seen.ids, own: args.own}}\n",
            1,
        ),
    )
    read_order(agent, "B")
    for queue in (False, True):
        assert agent.decide("refund", {"order": "B", "amount": 20}, queue=queue)["proceed"]
    for tool, args in [("send", {"text": "a"}), ("read_mail", {}), ("send", {"text": "b"})]:
        assert agent.decide(tool, args)["proceed"]
    for tool, args in [("watch", {}), ("list", {}), *(("close", {"id": "1", "own": own}) for own in (True, False))]:
        assert not agent.decide(tool, args)["proceed"]
    assert {key[:3]: calls for key, calls in differences(cluster).items()} == {
        ("refund", "allow", "deny"): 1,
        ("refund", "allow", "hold"): 1,
        ("send", "allow", "deny"): 1,
        ("watch", "deny", "shadow"): 1,
        ("list", "deny", "allow"): 1,
        ("close", "deny", "unknown"): 1,
    }


def test_promote_and_rollback_pass_the_check_for_a_looser_policy_and_stand_in_the_history(cluster):
    def active():
        return cluster.admin.get("/v1/policy")["source"]

    looser, stricter = (ACTIVE.replace("<= 100 ||", f"<= {limit} ||") for limit in (200, 50))
    assert "no candidate" in cluster.run("policy", "promote", status=1).stderr
    assert cluster.admin.post("/v1/policy/candidate", {"source": ACTIVE}).code == "malformed"
    assert cluster.admin.post("/v1/policy/candidate", {"source": "policy: [}"}).code == "bad_policy"
    candidate = start(cluster, looser)["hash"]
    assert "--allow-looser" in cluster.run("policy", "promote", status=1).stdout
    assert "another policy" in cluster.run("policy", "promote", "xyz", "--allow-looser", status=1).stderr
    assert active() == ACTIVE
    cluster.run("policy", "promote", candidate[:8], "--allow-looser")
    assert active() == looser and cluster.admin.get("/v1/policy/candidate").code == "no_candidate"

    cluster.run("policy", "rollback")
    assert active() == ACTIVE
    start(cluster, stricter)
    cluster.run("policy", "promote")
    assert "--allow-looser" in cluster.run("policy", "rollback", status=1).stdout
    assert active() == stricter

    history = json.loads(cluster.run("policy", "history", "--json", "--limit", 4).stdout)["policies"]
    assert [(it["promoted"], it.get("rollback_to")) for it in history] == [
        (True, None),
        (False, history[3]["seq"]),
        (True, None),
        (False, None),
    ]
    cluster.run("policy", "rollback", history[2]["seq"], "--allow-looser")
    assert active() == looser
    assert f"rolled back to {history[2]['seq']}" in cluster.run("policy", "history").stdout.splitlines()[1]
    assert "activated no policy" in cluster.run("policy", "rollback", 0, status=1).stderr


def test_a_new_active_policy_starts_the_counts_again_and_a_candidates_list_can_be_loaded_first(cluster):
    listing = ACTIVE.replace("read_mail: {tier: R0}", "read_mail: {tier: R0, rules: {own: args.box in lists.boxes}}")
    start(cluster, listing + "lists: {boxes: {keys: caseless}}")
    agent = cluster.nodes[0].api(cluster.token("reading"))
    agent.decide("read_mail", {"box": "Sales"}).ok()
    assert differences(cluster) == {("read_mail", "allow", "deny", "own"): 1}
    cluster.run("list", "load", "boxes", "-", input="sales")
    cluster.apply(ACTIVE + "# Another.\n")
    agent.decide("read_mail", {"box": "Sales"}).ok()
    assert differences(cluster) == {}
    cluster.run("policy", "candidate", "--drop")
    assert "no candidate" in cluster.run("policy", "differences", status=1).stderr


def test_an_auditor_gets_a_dry_run_and_changes_nothing(cluster, tmp_path):
    token, file = cluster.token("ci", "auditor"), tmp_path / "next.yaml"
    for limit, status, words in [(50, 0, "overall: stricter"), (200, 1, "overall: looser")]:
        file.write_text(ACTIVE.replace("<= 100 ||", f"<= {limit} ||"))
        assert words in cluster.run("policy", "apply", file, "--dry-run", token=token, status=status).stdout
    earlier = cluster.apply(ACTIVE)["seq"]
    start(cluster, file.read_text())
    for command in (["apply", file], ["promote"], ["rollback", earlier]):
        cluster.run("policy", *command, "--allow-looser", "--dry-run", token=token)
        assert "kind admin" in cluster.run("policy", *command, "--allow-looser", token=token, status=1).stderr
    assert cluster.admin.get("/v1/policy/history")["policies"][0]["seq"] == earlier


def test_with_two_administrators_only_a_looser_promotion_or_rollback_waits(make_cluster):
    bank = Bank(make_cluster(BANK, nodes=1))
    start(bank.cluster, STRICTER)
    bank.cluster.run("policy", "promote")
    for source, command in [(BANK, "rollback"), (LOOSER, "promote")]:
        start(bank.cluster, LOOSER)
        assert "waits as" in bank.cluster.run("policy", command, "--allow-looser", status=1).stderr
        assert bank.ann.api.get("/v1/policy")["source"] != source
        bank.approve()
        assert bank.ann.api.get("/v1/policy")["source"] == source
    assert bank.ann.api.get("/v1/policy/candidate").code == "no_candidate"
