"""Bad input gets a clear error or a recorded refusal, and never an allow."""

import json

import pytest
from harness import Api, Raw, mitr
from harness.grpc_api import GrpcApi

MIB = 1 << 20


@pytest.fixture(scope="module")
def cluster(make_module_cluster, treasury):
    return make_module_cluster(treasury, nodes=1, init=["--set", "rounds_max=1000"])


@pytest.fixture(scope="module")
def token(cluster):
    return cluster.token("agent", role="treasurer", accounts=["A-1", "Счёт-1"])


@pytest.fixture(params=[Api, GrpcApi], ids=["http", "grpc"])
def api(cluster, token, request):
    return cluster.nodes[0].api(token, request.param)


def transfer(amount):
    return Raw('{"account":"A-1","payee":"P-1"' + ("" if amount is None else f',"amount":{amount}') + "}")


@pytest.mark.parametrize(
    "amount",
    [None, "null", "-5", "0", '"5"', "true", "[5]", "0.001", "1e400", "1e999999999999", "1e-999999999", "9" * 5000],
    ids=lambda text: str(text)[:16],
)
def test_a_bad_amount_is_a_recorded_refusal_that_spends_nothing(cluster, api, amount):
    refused = api.decide("wire_transfer", transfer(amount)).ok()
    assert (refused["verdict"], refused["proceed"]) == ("deny", False)
    record = cluster.nodes[0].records()[refused["seq"]]
    assert record["verdict"] == "deny" and all("until" not in budget for budget in record.get("budgets", []))


@pytest.mark.parametrize(
    "args",
    [
        '{"account":"A-2","account":"A-1"}',
        '{"account":"A-2","\\u0061ccount":"A-1"}',
        '{"a":[{"b":1,"b":2}]}',
        "[]",
        "5",
        '{"a":NaN}',
        '{"a":"\\ud800"}',
    ],
)
def test_arguments_that_could_be_read_two_ways_are_malformed(api, args):
    assert api.decide("read_inbox", Raw(args)).status == 400


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b'["c-1","s","read_inbox"]',
        b'{"session":"s"}',
        b'{"tool":"read_inbox"}',
        b'{"session":"s","tool":"drop","tool":"read_inbox"}',
        b'{"session":"s","tool":"read_inbox","agent":"admin"}',
        b'{"session":"s","tool":"read_inbox","queue":"yes"}',
        b'{"session":"\xff","tool":"read_inbox"}',
        b'{"session":"s","tool":"read_inbox"} {}',
    ],
)
def test_a_malformed_body_gets_400(cluster, token, body):
    answer = cluster.nodes[0].api(token).request("POST", "/v1/decide", body)
    assert (answer.status, answer.code) == (400, "malformed") and answer["error"]["message"]


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        ("args_bytes", {"args": {"a": "x" * MIB}}),
        ("args_bytes", {"args": {"a": "x" * 8 * MIB}}),
        ("args_bytes", {"context": {"a": "x" * MIB}}),
        ("json_depth", {"args": Raw('{"a":' + "[" * 64 + "]" * 64 + "}")}),
        ("json_depth", {"args": Raw('{"a":' + "[" * 100_000 + "]" * 100_000 + "}")}),
        ("name_bytes", {"session": "s" * 257}),
        ("name_bytes", {"id": "i" * 257}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_call_past_a_limit_is_refused_by_the_limits_name(api, limit, fields):
    answer = api.decide("read_inbox", **fields)
    assert (answer.status, answer.code) == (413, limit) and limit in answer["error"]["message"]


def test_a_call_at_the_limits_is_decided(api):
    assert api.decide("read_inbox", {"a": "x" * (MIB - 8)})["proceed"]
    assert api.decide("read_inbox", Raw('{"a":' + "[" * 63 + "]" * 63 + "}"))["proceed"]


def test_a_result_too_large_erases_what_it_would_have_taught(api):
    case, session = {"case_id": "C-1"}, type(api).__name__
    api.report(api.decide("back_up_case", case, session), case, {"backup_id": "B-1"}).ok()
    assert api.decide("delete_case", {**case, "backup_id": "B-1"}, session)["proceed"]
    answer = api.report(api.decide("back_up_case", case, session), case, {"backup_id": "x" * 8 * MIB})
    assert (answer.status, answer.code) == (413, "result_bytes")
    assert not api.decide("delete_case", {**case, "backup_id": "B-1"}, session)["proceed"]


def test_a_body_with_a_byte_order_mark_and_cyrillic_reads_as_a_clean_one(cluster, token):
    body = {"session": "сессия", "tool": "get_balance", "args": {"account": "Счёт-1"}}
    text = "\ufeff" + json.dumps(body, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    answer = cluster.nodes[0].api(token).request("POST", "/v1/decide", text.encode())
    assert answer["proceed"] and cluster.nodes[0].records()[answer["seq"]]["session"] == "сессия"


def test_a_policy_that_fails_to_load_leaves_the_old_one_active(cluster, treasury, tmp_path):
    active, source = cluster.admin.get("/v1/policy")["hash"], treasury.read_text()
    broken = {
        "amout": source.replace("args.amount <= 10", "args.amout <= 10"),
        "director_above_500k": source.replace("treasurer: 500000", "treasurer: 900000"),
        "policy_bytes": source + "#" * 4 * MIB,
    }
    for cause, text in broken.items():
        answer = cluster.admin.post("/v1/policy", {"source": text, "allow_looser": True})
        assert answer.status in (400, 413) and cause in answer["error"]["message"]
        (tmp_path / "broken.yaml").write_text(text)
        assert cause in cluster.run("policy", "apply", tmp_path / "broken.yaml", status=1).stderr
    assert cluster.admin.get("/v1/policy")["hash"] == active


def test_caps_refuse_what_is_new_and_evict_nothing(make_cluster, treasury):
    caps = {"agent_holds_max": 1, "agent_sessions_max": 2, "budget_keys_max": 1}
    cluster = make_cluster(treasury, nodes=1, init=[f"--set={name}={value}" for name, value in caps.items()])
    api = cluster.nodes[0].api(cluster.token("agent", role="treasurer", accounts=["A-1", "A-2"]))

    def pay(account, amount, **fields):
        return api.decide("wire_transfer", {"account": account, "payee": "P", "amount": amount}, **fields)

    assert pay("A-1", 1)["proceed"] and pay("A-1", 600000, queue=True)["verdict"] == "hold"
    assert api.decide("read_inbox", session="s-2")["proceed"]
    refused = [pay("A-1", 700000, queue=True), api.decide("read_inbox", session="s-3"), pay("A-2", 1)]
    assert [(answer.status, answer.code) for answer in refused] == [(429, name) for name in caps]
    assert pay("A-1", 1)["proceed"]


def test_rounds_max_comes_from_the_environment_of_init(make_cluster, treasury, tmp_path):
    cluster = make_cluster(treasury, nodes=1, env={"MITR_GATE_ROUNDS_MAX": "1"})
    api = cluster.nodes[0].api(cluster.token("agent", role="clerk", accounts=[]))
    assert [api.decide("get_balance", {"account": "A-1"})["verdict"] for _ in range(2)] == ["deny", "halt"]
    failed = mitr("init", tmp_path / "other", "--policy", treasury, env={"MITR_GATE_ROUNDS_MAX": "three"}, status=2)
    assert "MITR_GATE_ROUNDS_MAX" in failed.stderr and not (tmp_path / "other").exists()


def test_init_never_overwrites_a_cluster(cluster, treasury):
    assert "exists already" in mitr("init", cluster.folder, "--policy", treasury, status=2).stderr
    assert "another process" in mitr("serve", cluster.nodes[0].folder, status=2).stderr
    assert cluster.admin.get("/v1/status").ok()["leader"] == "n1"
