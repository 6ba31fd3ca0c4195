"""A confirmation in the journal, before both replayers."""

import pytest
from evidence.forger import signed_anew
from evidence.verifiers import WHOLE, all_verifiers_hold, in_process, in_rust

POLICY = """
policy: p
tools:
  pay: {tier: R5, queue: {auto: true}, rules: {small: args.n <= 1 || confirmed() || signed() >= 1}}
  read: {tier: R0, halts: false, rules: {inside: args.n <= 1}}
"""


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(POLICY, nodes=1)


@pytest.fixture(scope="module")
def records(cluster, tmp_path_factory):
    token = cluster.run("token", "create", "desk", "--kind", "agent", "--may-confirm").stdout.strip()
    desk, robot = cluster.nodes[0].api(token), cluster.nodes[0].api(cluster.token("robot"))
    for word in ["possible"] * 5 + ["asked", "approved"]:
        assert desk.decide("pay", {"n": 5}, confirmation=word)["proceed"] is (word != "possible")
    assert [desk.decide("read", {"n": n})["verdict"] for n in [5] * 5 + [1]] == ["deny"] * 5 + ["allow"]
    hold = robot.decide("pay", {"n": 5}, confirmation="approved")["hold"]
    cluster.run("queue", "reject", hold, "--reason", "Not today")
    assert "Not today" in robot.decide("pay", {"n": 5})["retry_of"]["text"]
    return all_verifiers_hold(cluster, tmp_path_factory.mktemp("journal"))


def test_the_right_and_the_receipt_are_shown(cluster, records):
    assert "agent, may confirm" in cluster.run("token", "list").stdout
    assert "agent's token" in cluster.run("token", "create", "s", "--kind", "signer", "--may-confirm", status=2).stderr
    [asked] = [record["seq"] for record in records if record.get("confirmation") == "asked"]
    assert "The answer is not known" in cluster.run("journal", "explain", asked).stdout


@pytest.mark.parametrize(
    ("field", "value", "why"),
    [
        ("may_confirm", True, "token may not confirm"),
        ("confirmation", "asked", "confirmed() is not as"),
        ("confirmation", "needed", "miscounted"),
    ],
)
def test_a_journal_that_lacks_one_of_them_fails_its_replay(records, tmp_path, field, value, why):
    forged = [{key: it for key, it in record.items() if (key, it) != (field, value)} for record in records]
    path = tmp_path / "journal.jsonl"
    path.write_bytes(b"\n".join(signed_anew(forged)) + b"\n")
    for finding in [in_process(WHOLE, path, "--replay"), in_rust(path, "--replay")]:
        assert (finding.status, why in finding.text) == (1, True), finding
