"""Who signed, when and under which policy, as an extract, an explanation and the signer's own routes show it."""

import json
import subprocess

import pytest
from evidence.verifiers import EXTRACT, alone, in_rust
from harness import ROOT
from harness.office import POLICY, Office, payment
from harness.releases import COMMITS

KEYED = """
  tip:
    tier: R1
    args: {to: {type: string}, note: {type: string}, mail: {type: string}}
    redact: [note]

budgets:
  tips: {tools: [tip], per: [args.to, args.note, args.mail, agent.id, agent.role], window: forever, limit: 1}
"""


@pytest.fixture(scope="module")
def office(make_module_cluster):
    """One payment is signed under a first policy and runs under a second. Another is rejected, and a third waits."""
    office = Office(make_module_cluster(POLICY, nodes=1))
    office.signer = office.node.api(office.tokens["signer"])
    office.paid, office.rejected = office.hold(payment(750000)), office.hold(payment(760000))
    office.signer.post(f"/v1/holds/{office.paid}/sign").ok()
    office.signer.post(f"/v1/holds/{office.rejected}/reject", {"reason": "wrong payee"}).ok()
    office.cluster.apply(POLICY.replace("\nbudgets:\n", KEYED, 1))
    office.waiting = office.hold(payment(1200000))
    office.ran = office.agent.decide("wire_transfer", payment(750000)).ok()
    [office.signature] = [record for record in office.node.records("hold") if record["event"] == "sign"]
    return office


def test_an_extract_shows_who_signed_and_passes_the_verifier_of_release_0_1(office, tmp_path):
    path = tmp_path / "audit.jsonl"
    office.cluster.run("audit", "export", "--verdict", "allow", "--tool", "wire_transfer", "-o", path)
    records = [json.loads(line)["record"] for line in path.read_bytes().splitlines()[1:]]
    kinds = ["genesis", "policy", "caller", "hold", "policy", "decision", "export"]
    assert [record["kind"] for record in records] == kinds
    told = f"irina (director) signed {office.paid} at {office.signature['ts']} with a token, "
    told += f"under the policy finance ({records[1]['hash'][:12]})"
    found = alone(EXTRACT, "audit.jsonl", path.read_bytes())
    assert found.status == 0 and told in found.text and found == in_rust(path)

    old = subprocess.run(["git", "show", f"{COMMITS['0.1']}:verify/{EXTRACT}.py"], cwd=ROOT, capture_output=True)
    if old.returncode:
        pytest.skip("the git history lacks release 0.1")
    (tmp_path / f"{EXTRACT}.py").write_bytes(old.stdout)
    assert alone(EXTRACT, "audit.jsonl", path.read_bytes(), source=tmp_path).status == 0


def test_an_explanation_shows_who_signed_or_rejected(office):
    first = office.node.records("policy")[0]["seq"]
    told = (
        f"at {office.signature['ts']}: irina signed as director with a token, under the policy finance (record {first})"
    )
    for seq in (office.ran["seq"], office.paid[2:]):
        assert told in office.cluster.run("journal", "explain", seq).stdout
    assert "irina rejected it: wrong payee" in office.cluster.run("journal", "explain", office.rejected[2:]).stdout
    waiting = office.cluster.run("journal", "explain", office.waiting[2:]).stdout
    assert "wire_transfer (R5)" in waiting and "Signatures:\n  none" in waiting


def test_a_held_call_is_found_at_its_tools_tier_and_still_at_r3(office):
    def held(tier):
        found = office.cluster.admin.get(f"/v1/journal?tier={tier}&oldest_first=true").ok()["records"]
        return [one["record"]["hold"] for one in found if one["record"]["verdict"] == "hold"]

    assert held("R5") == held("R3") == [office.paid, office.rejected, office.waiting]
    assert held("R4") == []


def test_a_signer_reads_what_a_holds_budgets_have_left_now(office):
    budget, *_ = office.signer.get(f"/v1/holds/{office.waiting}/budgets").ok()["budgets"]
    left = {"name": "daily_payouts", "window": "day", "limit": "2000000", "spend": "1200000", "left": "1250000"}
    assert budget == left | {"fits": True}
    office.agent.decide("wire_transfer", payment(60000)).ok()
    assert not office.signer.get(f"/v1/holds/{office.waiting}/budgets").ok()["budgets"][0]["fits"]
    assert office.signer.get(f"/v1/holds/{office.paid}/budgets").code == "no_such_hold"


def test_a_signer_is_not_shown_a_full_budget_that_signing_lifts(office):
    office.agent.decide("wire_transfer", payment(500000, "A-1", "P-7")).ok()
    hold = office.hold(payment(250000, "A-1", "P-7"))
    budgets = office.signer.get(f"/v1/holds/{hold}/budgets").ok()["budgets"]
    assert [(it["name"], it["fits"]) for it in budgets] == [("daily_payouts", True), ("unsigned_in_all", True)]


def test_the_overview_names_a_budgets_key_as_far_as_the_journal_shows_it(office):
    assert office.agent.decide("tip", {"to": "P-1", "note": "private", "mail": "anna@example.com"})["proceed"]
    per = {one["name"]: one["per"] for one in office.cluster.admin.get("/v1/overview").ok()["budgets"]}
    assert per["daily_payouts"] == {"args.account": "A-1"}
    assert "anna" not in per["tips"].pop("args.mail")
    assert per["tips"] == {"args.to": "P-1", "agent.id": "treasury-agent", "agent.role": "treasurer"}


def test_a_signer_lists_their_own_signatures_and_not_those_of_an_earlier_holder_of_the_name(office):
    def signer(name):
        return office.node.api(office.cluster.token(name, "signer", role="director"))

    boris, holds = signer("boris"), [office.hold({"n": n}, "file_claim") for n in range(21)]
    for hold in holds:
        boris.post(f"/v1/holds/{hold}/sign").ok()
    first = boris.get("/v1/signatures").ok()
    rest = boris.get(f"/v1/signatures?from={first['next']}").ok()
    assert [one["hold"] for one in first["signatures"] + rest["signatures"]] == holds[::-1] and "next" not in rest
    [own] = office.signer.get("/v1/signatures").ok()["signatures"]
    assert (own["hold"], own["tool"], own["args"]) == (office.paid, "wire_transfer", payment(750000))
    office.cluster.admin.post("/v1/tokens/revoke", {"name": "boris"}).ok()
    assert signer("boris").get("/v1/signatures").ok()["signatures"] == []
    assert "revoked the token of boris" in office.cluster.run("journal", "explain", holds[0][2:]).stdout


def test_an_extract_with_large_policies_comes_in_bounded_pages(office, tmp_path):
    for number in range(4):
        office.cluster.apply(f"{POLICY}\n# {str(number) * 600_000}\n")
        office.hold({"large": number}, "file_claim", session="large")
    pages = [office.cluster.admin.post("/v1/exports", {"session": "large"}).ok()]
    while "next" in pages[-1]:
        pages.append(office.cluster.admin.post("/v1/exports/next", {"next": pages[-1]["next"]}).ok())
    assert max(len(page["lines"]) for page in pages) < 2_000_000 < sum(len(page["lines"]) for page in pages)
    (tmp_path / "audit.jsonl").write_text("".join(page["lines"] for page in pages))
    assert "4 decisions are in" in in_rust(tmp_path / "audit.jsonl").text
