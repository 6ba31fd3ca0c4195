"""Agents that present an issuer's JWT in place of a token."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from evidence.verifiers import WHOLE, alone
from harness import Api, mitr, wait_for
from harness.grpc_api import GrpcApi
from harness.issuer import DISCOVERY, Issuer

POLICY = """
policy: teams
agent: {team: {type: string, default: none}}
tools:
  look: {tier: R0}
  pay:
    tier: R1
    rules:
      own_team: agent.team == "payments"
"""
NAMES = (f"k{number}" for number in itertools.count())
PAYMENTS = {"kubernetes.io": {"namespace": "payments"}}


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(POLICY, nodes=1)


@pytest.fixture(autouse=True)
def no_issuers_left(cluster):
    """A later issuer may get the same port, and so the same URL."""
    yield
    for left in cluster.admin.get("/v1/issuers")["issuers"]:
        cluster.admin.post("/v1/issuers/remove", {"name": left["name"]}).ok()


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        issuer.name = next(NAMES)
        yield issuer


def trust(cluster, issuer, *flags, grant="sub=*:agent"):
    return cluster.run("issuer", "add", issuer.name, issuer.url, "--audience", "mitr", "--grant", grant, *flags)


def look(cluster, token):
    return cluster.nodes[0].api(token).decide("look")


def test_claims_give_an_agent_its_name_and_attributes_and_the_journal_replays(cluster, issuer):
    trust(cluster, issuer, "--attr", "team=/kubernetes.io/namespace", grant="sub=system:serviceaccount:*:agent")
    subject, now = "system:serviceaccount:payments:bot", int(time.time())
    first = issuer.jwt(subject, iat=now - 10, **PAYMENTS)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: cluster.nodes[0].api(first).decide("pay").ok()["proceed"], range(8)))
    me = cluster.nodes[0].api(first).get("/v1/whoami")
    assert (me["name"], me["kind"], me["attrs"]) == (f"{issuer.name}:{subject}", "agent", {"team": "payments"})
    assert [record["name"] for record in cluster.nodes[0].records("caller")].count(me["name"]) == 1
    assert cluster.nodes[0].api(first).get("/v1/tokens").status == 403

    moved = issuer.jwt(subject, **{"kubernetes.io": {"namespace": "sales"}})
    assert cluster.nodes[0].api(moved).decide("pay").ok().violated == ["own_team"]
    assert look(cluster, first).status == 401
    for ungranted in (issuer.jwt("someone", **PAYMENTS), issuer.jwt(subject)):
        assert look(cluster, ungranted).code == "not_granted"
    assert look(cluster, issuer.jwt(subject, **{"kubernetes.io": {"namespace": 7}})).code == "not_granted"

    cluster.run("journal", "seal")
    mitr("journal", "verify", cluster.nodes[0].journal, "--replay")
    found = alone(WHOLE, "journal.jsonl", cluster.nodes[0].journal.read_bytes(), "--replay")
    assert found.status == 0, found.text


def test_every_accepted_algorithm_agrees_with_pyjwt(cluster, issuer):
    key = rsa.generate_private_key(65537, 2048)
    keys = {f"{family}{bits}": key for family in ("RS", "PS") for bits in (256, 384, 512)}
    keys |= {"ES256": None, "ES384": ec.generate_private_key(ec.SECP384R1())}
    keys |= {"EdDSA": ed25519.Ed25519PrivateKey.generate()}
    for algorithm, key in keys.items():
        issuer.add_key(algorithm, algorithm, key)
    trust(cluster, issuer)
    assert {name: look(cluster, issuer.jwt("a", name)).status for name in keys} == dict.fromkeys(keys, 200)


@pytest.mark.parametrize("transport", [Api, GrpcApi])
def test_a_bad_jwt_is_refused_with_its_cause_and_records_nothing(cluster, issuer, transport):
    key = rsa.generate_private_key(65537, 2048)
    issuer.add_key("rsa", "RS256", key)
    trust(cluster, issuer)
    claims, stranger = issuer.claims("a"), ec.generate_private_key(ec.SECP256R1())
    with Issuer() as other:
        bad = [
            ("expired", issuer.jwt("a", exp=int(time.time()) - 1)),
            ("not valid yet", issuer.jwt("a", nbf=int(time.time()) + 3000)),
            ("another audience", issuer.jwt("a", aud="other")),
            ("issuer is not trusted", issuer.jwt("a", iss=other.url)),
            ("issuer is not trusted", other.jwt("a")),
            ("unsigned", jwt.encode(claims, None, "none")),
            ("unsigned", issuer.jwt("a").rpartition(".")[0] + "."),
            (
                "algorithm",
                jwt.encode(claims, key.public_key().public_numbers().n.to_bytes(256), "HS256", {"kid": "rsa"}),
            ),
            ("algorithm", jwt.encode(claims, key, "PS256", {"kid": "rsa"})),
            ("algorithm", jwt.encode(claims, stranger, "ES256", {"kid": "rsa"})),
            ("signature is wrong", jwt.encode(claims, stranger, "ES256", {"kid": "first", "jku": f"{other.url}/keys"})),
            ("malformed", "a.b.c"),
        ]
        before = len(cluster.nodes[0].records("caller") + cluster.nodes[0].records("decision"))
        for cause, token in bad:
            answer = cluster.nodes[0].api(token, transport).decide("look")
            assert answer.status == 401 and cause in answer["error"]["message"], (cause, answer)
        assert not other.asked
    assert len(cluster.nodes[0].records("caller") + cluster.nodes[0].records("decision")) == before
    assert cluster.nodes[0].api(issuer.jwt("a", "rsa"), transport).decide("look").ok()["proceed"]


def test_keys_are_cached_and_follow_a_rotation_with_no_failed_call(cluster, issuer):
    trust(cluster, issuer)
    old = issuer.jwt("a")
    assert {look(cluster, issuer.jwt("a", jti=str(number))).status for number in range(20)} == {200}
    assert issuer.asked["/keys"] == 1

    issuer.add_key("second")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda token: look(cluster, token).status, [old, issuer.jwt("a", "second")] * 20)) == {200}

    withdrawn = issuer.keys.pop("first")[1]
    made_up = [jwt.encode(issuer.claims("a"), withdrawn, "ES256", {"kid": str(number)}) for number in range(32)]
    began, fetches = time.monotonic(), issuer.asked["/keys"]
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda token: look(cluster, token).status, made_up)) == {401}
    assert issuer.asked["/keys"] - fetches <= time.monotonic() - began + 1
    assert look(cluster, old).status == 401


def test_an_issuer_that_hangs_holds_up_no_decision_even_after_a_restart(cluster, issuer):
    trust(cluster, issuer)
    plain = cluster.token("plain")
    issuer.awake.clear()
    cluster.nodes[0].kill()
    cluster.start()
    wait_for(lambda: issuer.asked[DISCOVERY] == 2, what="a fetch that hangs")
    assert [look(cluster, token).status for token in (issuer.jwt("new"), plain)] == [200, 200]
    issuer.add_key("second")
    assert look(cluster, issuer.jwt("new", "second")).code == "issuer_unavailable"
    issuer.awake.set()
    wait_for(lambda: look(cluster, issuer.jwt("new", "second")).status == 200, what="the new key")


def test_fetches_stay_within_the_settings(cluster, issuer):
    def problem(*flags):
        # Other settings start a new fetch.
        return trust(cluster, issuer, "--attrs", json.dumps({"team": next(NAMES)}), *flags).stderr

    with Issuer() as other:
        issuer.discovery = {"jwks_uri": f"{other.url}/keys"}
        assert "not among the issuer's `origins`" in problem()
        issuer.discovery = {"issuer": other.url}
        assert "calls itself" in problem()
        issuer.discovery, issuer.answers = {}, {"/keys": (302, {"Location": f"{other.url}/keys"}, {})}
        assert "answered 302" in problem()
        issuer.answers = {"/keys": (200, {}, {"keys": [], "pad": "x" * (1 << 20)})}
        assert "sent more than" in problem()
        assert not other.asked and look(cluster, issuer.jwt("a")).code == "issuer_unavailable"

        issuer.discovery, other.keys = {"jwks_uri": f"{other.url}/keys"}, issuer.keys
        assert problem("--origin", other.url) == ""
        issuer.answers = {DISCOVERY: (403, {}, {})}
        assert problem("--keys-url", f"{other.url}/keys") == ""
        assert look(cluster, issuer.jwt("a")).status == 200


def test_an_issuer_with_a_private_authority_needs_its_certificate(cluster):
    folder = cluster.nodes[0].folder
    with Issuer(tls=(folder / "node.pem", folder / "node.key")) as issuer:
        issuer.name = next(NAMES)
        assert "cannot fetch its keys" in trust(cluster, issuer).stderr
        assert trust(cluster, issuer, "--issuer-ca", folder / "ca.pem").stderr == ""
        assert look(cluster, issuer.jwt("a")).status == 200


def test_an_administrator_freezes_revokes_and_readmits_an_agent(cluster, issuer):
    trust(cluster, issuer)
    token, name = issuer.jwt("a"), f"{issuer.name}:a"
    assert look(cluster, token)["proceed"]
    cluster.run("freeze", "--agent", name)
    assert not look(cluster, token)["proceed"]
    cluster.run("unfreeze", "--agent", name)
    cluster.run("issuer", "readmit", name, status=1)
    cluster.run("token", "revoke", name)
    assert look(cluster, issuer.jwt("a", jti="later")).code == "revoked"
    assert name in cluster.run("issuer", "list").stdout
    cluster.run("issuer", "readmit", name)
    assert look(cluster, token)["proceed"]
    cluster.run("issuer", "remove", issuer.name)
    assert look(cluster, token).status == 401 and name not in cluster.run("token", "list").stdout


def test_a_stream_ends_with_its_jwt(cluster, issuer):
    trust(cluster, issuer)

    def calls():
        while True:
            yield {"session": "s", "tool": "look"}
            time.sleep(0.2)

    with pytest.raises(grpc.RpcError) as ended:
        GrpcApi(cluster.nodes[0].url, issuer.jwt("a", exp=int(time.time()) + 3)).decide_stream(calls())
    assert ended.value.code().name == "UNAUTHENTICATED"


def test_a_command_reads_its_token_from_a_file(cluster, issuer, tmp_path):
    trust(cluster, issuer)
    path = tmp_path / "token"
    assert "cannot read the token" in cluster.run("decide", "look", token=f"file:{path}", status=2).stderr
    path.write_text(issuer.jwt("a") + "\n")
    cluster.run("decide", "look", token=f"file:{path}")
