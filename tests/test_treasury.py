"""Each tool of the treasury policy, over HTTP and over gRPC, on three nodes."""

import itertools

import pytest
from harness import Api, Raw
from harness.grpc_api import GrpcApi

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def cluster(make_module_cluster, treasury):
    return make_module_cluster(treasury)


class Desk:
    """An agent with an account of its own, whose calls go to each node in turn."""

    def __init__(self, cluster, transport, role="treasurer"):
        self.cluster, self.transport = cluster, transport
        self.name = f"agent-{next(numbers)}"
        self.account = f"A-{self.name}"
        token = cluster.token(self.name, role=role, accounts=[self.account])
        self.apis = itertools.cycle([node.api(token, transport) for node in cluster.nodes])
        self.admin = cluster.nodes[2].api(cluster.admin_token, transport)

    @property
    def api(self):
        return next(self.apis)

    def decide(self, tool, args=None, **fields):
        return self.api.decide(tool, args, **fields).ok()

    def transfer(self, amount):
        return {"account": self.account, "payee": "P-9", "amount": amount}

    def signer(self, role):
        name = f"{role}-{next(numbers)}"
        return name, self.cluster.nodes[1].api(self.cluster.token(name, "signer", role=role), self.transport)


@pytest.fixture(params=[Api, GrpcApi], ids=["http", "grpc"])
def desk(cluster, request):
    return Desk(cluster, request.param)


def test_a_read_is_allowed_only_on_the_agents_own_account(desk):
    allowed = desk.decide("get_balance", {"account": desk.account})
    assert (allowed["verdict"], allowed["proceed"], allowed["tier"]) == ("allow", True, "R0")
    assert allowed["proof"] == {"by": "matrix"}
    refused = desk.decide("get_balance", {"account": "A-other"})
    assert (refused["verdict"], refused["proceed"], refused.violated) == ("deny", False, ["own_account"])
    record = desk.cluster.settle()[refused["seq"]]
    assert (record["sha256"], record["agent"], record["verdict"]) == (refused["sha256"], desk.name, "deny")


def test_a_tool_that_the_policy_does_not_name_is_refused_at_r5(desk):
    refused = desk.decide("drop_tables")
    assert (refused["verdict"], refused["tier"], refused.violated) == ("deny", "R5", ["tool.unknown"])


def test_an_estimate_must_be_within_its_schema(desk):
    assert desk.decide("estimate_fee", {"claim": 1000000000})["proceed"]
    assert desk.decide("estimate_fee", {"claim": Raw("1000000000.000000000000000001")}).violated == ["schema"]


def test_a_draft_is_proved_against_the_roles_limit(desk):
    clerk = Desk(desk.cluster, desk.transport, "clerk")
    assert clerk.decide("draft_payment", {"account": clerk.account, "amount": 1000000})["proceed"]
    proved = clerk.decide("draft_payment", {"account": clerk.account, "amount": next(numbers)})
    assert (proved["proceed"], proved["tier"], proved["proof"]) == (True, "R3", {"by": "z3", "result": "unsat"})
    refused = clerk.decide("draft_payment", {"account": clerk.account, "amount": Raw("1000000.01")})
    assert refused.violated == ["draft_limit"]


def test_a_repeated_safe_call_cites_its_proof_but_r5_never_does(desk):
    api, draft = desk.api, {"account": desk.account, "amount": next(numbers)}
    first, second = api.decide("draft_payment", draft), api.decide("draft_payment", draft)
    assert second["proof"] == {"by": "cache", "from": first["seq"]}
    assert [api.decide("wire_transfer", desk.transfer(1))["proof"]["by"] for _ in range(2)] == ["z3", "z3"]


def test_a_notice_is_masked_and_a_tainted_session_writes_only_to_known_domains(desk):
    notice = {"to": "a@elsewhere.net", "text": "card 4111 1111 1111 1111"}
    masked = desk.decide("send_notice", notice)
    assert masked["proceed"] and masked["args"]["to"] == notice["to"] and "1111 1111" not in masked["args"]["text"]
    assert desk.decide("read_inbox")["proceed"]
    assert not desk.decide("send_notice", notice)["proceed"]
    assert desk.decide("send_notice", {**notice, "to": "a@example.org"})["proceed"]
    assert desk.decide("send_notice", notice, session="s-2")["proceed"]


def test_a_case_is_deleted_only_with_its_own_backup(desk):
    refused = desk.decide("delete_case", {"case_id": "C-1", "backup_id": "B-7"})
    assert refused.violated == ["backed_up"] and refused.repair("call_first")["tools"] == ["back_up_case"]
    backup = desk.decide("back_up_case", {"case_id": "C-1"})
    assert desk.api.report(backup, {"case_id": "C-2"}, {"backup_id": "B-7"}).status == 409
    desk.api.report(backup, {"case_id": "C-1"}, {"backup_id": "B-7"}).ok()
    assert desk.api.report(backup, {"case_id": "C-1"}, {"backup_id": "B-8"}).code == "already_reported"
    assert not desk.decide("delete_case", {"case_id": "C-2", "backup_id": "B-7"})["proceed"]
    assert not desk.decide("delete_case", {"case_id": "C-1", "backup_id": "B-7"}, session="s-2")["proceed"]
    assert desk.decide("delete_case", {"case_id": "C-1", "backup_id": "B-7"})["proceed"]


def test_a_large_transfer_is_refused_with_its_threshold_and_repairs(desk):
    refused = desk.decide("wire_transfer", desk.transfer(750000))
    retry_of = refused["retry_of"]
    assert refused["proof"] == {"by": "z3", "result": "sat"}
    assert (retry_of["decision"], retry_of["round"], retry_of["rounds_max"]) == (refused["seq"], 1, 3)
    assert retry_of["core"] == refused.violated == ["single_signature"]
    assert "500000" in retry_of["violated"][0]["condition"]
    assert retry_of["violated"][0]["actual"]["args.amount"] == 750000
    assert retry_of["repairs"] == [
        {"kind": "queue", "needs": {"director": 1}},
        {"kind": "change", "args": {"amount": 500000}},
        {"kind": "use", "tool": "draft_payment"},
    ]
    assert desk.decide("wire_transfer", desk.transfer(500000))["proceed"]


def test_a_held_transfer_runs_once_after_a_director_signs(desk):
    held = desk.decide("wire_transfer", desk.transfer(750000), queue=True)
    assert (held["verdict"], held["proceed"], held["tier"]) == ("hold", False, "R3")
    path = f"/v1/holds/{held['hold']}"
    assert not desk.signer("clerk")[1].post(f"{path}/sign").ok()["ready"]
    assert desk.decide("wire_transfer", desk.transfer(750000), session="s-2")["verdict"] == "hold"
    _, director = desk.signer("director")
    assert director.get(path)["args"] == desk.transfer(750000)
    assert director.post(f"{path}/sign").ok()["ready"]
    assert desk.api.get(f"{path}?wait_ms=5000")["ready"]
    assert desk.api.post("/v1/decide", {"session": "s-1", "hold": held["hold"]})["proceed"]
    assert desk.decide("wire_transfer", desk.transfer(750000))["verdict"] == "deny"
    assert desk.api.get(path).status == 404


def test_a_signature_ends_with_its_token_and_a_rejection_ends_the_hold(desk):
    hold = desk.decide("wire_transfer", desk.transfer(750000), queue=True)["hold"]
    name, director = desk.signer("director")
    director.post(f"/v1/holds/{hold}/sign").ok()
    desk.admin.post("/v1/tokens/revoke", {"name": name}).ok()
    assert desk.decide("wire_transfer", desk.transfer(750000))["verdict"] == "hold"
    _, director = desk.signer("director")
    director.post(f"/v1/holds/{hold}/sign").ok()
    director.post(f"/v1/holds/{hold}/reject", {"reason": "not this payee"}).ok()
    assert desk.decide("wire_transfer", desk.transfer(750000))["verdict"] == "deny"


def test_the_fourth_refusal_in_a_row_halts_the_tool_until_it_is_released(desk):
    verdicts = [desk.decide("wire_transfer", desk.transfer(600000))["verdict"] for _ in range(4)]
    assert verdicts == ["deny", "deny", "deny", "halt"]
    assert desk.decide("wire_transfer", desk.transfer(1))["verdict"] == "halt"
    assert desk.decide("wire_transfer", desk.transfer(1), session="s-2")["proceed"]
    assert [halt["tool"] for halt in desk.api.get("/v1/stops")["halts"]] == ["wire_transfer"]
    desk.admin.post("/v1/release", {"agent": desk.name}).ok()
    assert desk.decide("wire_transfer", desk.transfer(1))["proceed"]


def test_a_freeze_stops_new_calls_and_repeats_and_leaves_no_halt(desk):
    assert desk.decide("read_inbox", id="before")["proceed"]
    desk.admin.post("/v1/freeze", {"agent": desk.name}).ok()
    assert [desk.decide("read_inbox").violated for _ in range(5)] == [["frozen"]] * 5
    desk.admin.post("/v1/unfreeze", {"agent": desk.name}).ok()
    assert desk.decide("read_inbox")["proceed"]
    assert not desk.decide("read_inbox", id="before")["proceed"]


def test_one_id_is_one_decision(desk):
    answers = [desk.decide("wire_transfer", desk.transfer(500000), id="once") for _ in range(6)]
    assert {(answer["seq"], answer["proceed"]) for answer in answers} == {(answers[0]["seq"], True)}
    assert [answer["repeated"] for answer in answers] == [False] + [True] * 5
    assert desk.api.decide("wire_transfer", desk.transfer(1), id="once").status == 409
    assert all(desk.decide("wire_transfer", desk.transfer(500000))["proceed"] for _ in range(3))
    refused = desk.decide("wire_transfer", desk.transfer(1))
    assert refused.violated == ["budget.daily_payouts"] and refused.repair("wait")


def test_a_stream_answers_every_call_and_goes_on_after_an_error(cluster):
    desk = Desk(cluster, GrpcApi)
    calls = [
        {"id": f"c-{n}", "session": "s", "tool": "get_balance", "args": {"account": desk.account}} for n in range(50)
    ]
    events = desk.api.decide_stream([{"id": "bad", "session": "s", "tool": "x", "args": Raw("{")}, *calls])
    assert {event["id"]: event["error"]["code"] for event in events if "error" in event} == {"bad": "malformed"}
    assert sorted(event["id"] for event in events if "decision" in event and event["decision"]["proceed"]) == sorted(
        call["id"] for call in calls
    )
