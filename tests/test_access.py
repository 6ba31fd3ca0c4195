"""Who may call what. The tables of routes are those in docs/, and an RPC that lacks a row fails the tests."""

import json
import re

import grpc
import pytest
from harness import ROOT, Api
from harness.grpc_api import GrpcApi, rpcs

KINDS = ["agent", "signer", "auditor", "admin"]
PAGES = [page.read_text() for page in ROOT.glob("docs/*.md")]
ROWS = re.findall(r"^\| (?:`(GET|POST) (/\S+)` )?\| `([A-Z]\w+)` \| ([a-z, ]+) \|", "".join(PAGES), re.M)
ALLOWED = {name: KINDS if kinds == "any" else kinds.split(", ") for _, _, name, kinds in ROWS}
OPEN_PATHS = {"/", "/healthz", "/readyz", "/metrics", "/openapi.json"}
PATH_VALUES = {"hold": "h-999999", "seq": "0", "name": "none"}
TRANSFER = {"account": "A-1", "payee": "P-9", "amount": 750000}

transports = pytest.mark.parametrize("transport", [Api, GrpcApi])


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(ROOT / "policies/finance.yaml", nodes=1)


def agent_token(cluster, name):
    return cluster.token(name, role="treasurer", accounts=["A-1"])


@pytest.fixture(scope="module")
def tokens(cluster):
    revoked = cluster.token("gone", "admin")
    cluster.admin.post("/v1/tokens/revoke", {"name": "gone"}).ok()
    good = {kind: cluster.token(f"some-{kind}", kind) for kind in KINDS[1:]} | {"agent": agent_token(cluster, "a")}
    return good | {"none": None, "empty": "", "wrong": "mitr_" + "0" * 64, "revoked": revoked}


def status_of(api, rpc):
    """Sends an empty request, which changes nothing that another test reads."""
    if rpc.route:
        body = {"dry_run": True} if rpc.name == "ApplyPolicy" else {}
        return api.request(
            rpc.route[0], rpc.route[1].format(**PATH_VALUES), body if rpc.route[0] == "POST" else None
        ).status
    try:
        GrpcApi(api.url, api.token).decide_stream([{"session": "s", "tool": "get_balance"}])
    except grpc.RpcError as error:
        return {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403}[error.code().name]
    return 200


def test_the_table_has_every_rpc_and_every_route(cluster):
    assert {name: (method, path) if method else None for method, path, name, _ in ROWS} == {
        name: rpc.route for name, rpc in rpcs().items()
    }
    paths = cluster.admin.get("/openapi.json")["paths"]
    served = {(method.upper(), path) for path in paths.keys() - OPEN_PATHS for method in paths[path]}
    assert served == {(method, path) for method, path, _, _ in ROWS if method}


@transports
@pytest.mark.parametrize("name", rpcs())
def test_an_rpc_lets_in_only_its_kinds(cluster, tokens, transport, name):
    def outcome(token):
        status = status_of(cluster.nodes[0].api(token, transport), rpcs()[name])
        return "let in" if status in (200, 400, 404, 409) else status

    allowed = tokens if ALLOWED[name] == ["none"] else ALLOWED[name]
    expected = {who: "let in" if who in allowed else 403 if who in KINDS else 401 for who in tokens}
    assert {who: outcome(token) for who, token in tokens.items()} == expected


@pytest.mark.parametrize("path", sorted(OPEN_PATHS))
def test_an_open_route_answers_anyone_and_names_no_caller(cluster, tokens, path):
    for token in tokens.values():
        assert "some-signer" not in json.dumps(cluster.nodes[0].api(token).get(path).ok())


def test_an_agent_is_let_into_nothing_but_its_own_business():
    own = {
        "Decide",
        "DecideStream",
        "Report",
        "Recheck",
        "CheckTools",
        "Status",
        "WhoAmI",
        "ListHolds",
        "ShowHold",
        "RevokeHold",
        "ListStops",
        "RotateToken",
    }
    assert {name for name, kinds in ALLOWED.items() if "agent" in kinds} == own


@transports
def test_an_agent_can_neither_sign_nor_change_the_policy_nor_read_another_agents_calls(cluster, transport):
    names = [f"{who}-{transport.__name__}" for who in ("owner", "other")]
    owner, other = (cluster.nodes[0].api(agent_token(cluster, name), transport) for name in names)
    policy = cluster.admin.get("/v1/policy")["hash"]
    held = owner.decide("wire_transfer", TRANSFER, queue=True).ok()
    read = owner.decide("get_balance", {"account": "A-1"}).ok()
    assert [owner.decide("no_such_tool")["verdict"] for _ in range(4)][-1] == "halt"
    hold = f"/v1/holds/{held['hold']}"

    for agent in (owner, other):
        assert agent.post(f"{hold}/sign").status == 403
        assert agent.post("/v1/policy", {"source": "policy: open\nmode: shadow\n", "allow_looser": True}).status == 403
        assert agent.get(f"/v1/journal/records/{held['seq']}").status == 403
    # Another's hold or id gets the same answer as one that does not exist.
    assert other.get(hold) == other.post(f"{hold}/revoke") == other.get("/v1/holds/h-999999")
    assert other.post("/v1/decide", {"session": "s-1", "hold": held["hold"]}).code == "no_such_hold"
    assert other.report(read, {"account": "A-1"}).code == "unknown_id"
    assert not other.decide("get_balance", {"account": "A-1"}, id=read["id"])["repeated"]
    assert (other.get("/v1/holds")["holds"], other.get("/v1/stops")["halts"]) == ([], [])

    assert len(owner.get("/v1/stops")["halts"]) == 1
    assert owner.get(hold).ok()["signatures"] == []
    assert cluster.admin.get("/v1/policy")["hash"] == policy
