"""People who sign in through a provider."""

import contextlib
import stat
import subprocess
import time

import httpx
import pytest
from harness import BINARY, ROOT, mitr, reserve_ports, wait_for
from harness.issuer import Issuer
from harness.process import environment
from harness.provider import Provider, query_of

CONSOLE = "https://mitr.example/"
SECRET = "s3cret & plain"
GRANTS = [
    {"claim": "groups", "value": "it", "kind": "admin"},
    {"claim": "groups", "value": "directors", "kind": "signer", "role": "director"},
    {"claim": "groups", "value": "clerks", "kind": "signer", "role": "clerk"},
]
TRANSFER = {"account": "A-1", "payee": "P-9", "amount": 750000}


def trust(admin, name, provider, **settings):
    settings = {"url": provider.url, "client_id": "mitr", "grants": GRANTS, "console_urls": [CONSOLE], **settings}
    return admin.post("/v1/issuers", {"name": name, "settings": settings, "client_secret": SECRET})


@pytest.fixture(scope="module")
def corp():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def cluster(make_module_cluster, corp):
    cluster = make_module_cluster(ROOT / "policies/finance.yaml", nodes=2)
    assert cluster.nodes[0].api().get("/v1/sign-in") == {"issuers": []}
    trust(cluster.admin, "corp", corp, name_claim="login").ok()
    return cluster


def start(cluster, issuer="corp", redirect=CONSOLE):
    return cluster.nodes[0].api().post("/v1/sign-in/start", {"issuer": issuer, "redirect_uri": redirect})


def finish(cluster, started, back):
    """At another node than the one that started it."""
    request = {"ticket": started["ticket"], "answer": back.partition("?")[2]}
    return cluster.nodes[-1].api().post("/v1/sign-in/finish", request)


def sign_in(cluster, provider, subject, group="directors", issuer="corp", **claims):
    provider.person(subject, **{"groups": [group], "login": subject, **claims})
    started = start(cluster, issuer).ok()
    return finish(cluster, started, provider.authorize(started["url"], subject))


def as_(cluster, session):
    return cluster.nodes[0].api(session.ok()["token"])


def held(cluster, name):
    agent = cluster.nodes[0].api(cluster.token(name, role="treasurer", accounts=["A-1"]))
    hold = agent.decide("wire_transfer", TRANSFER, queue=True).ok()["hold"]
    return f"/v1/holds/{hold}"


def signers(cluster, hold):
    return [signature["signer"] for signature in cluster.admin.get(hold).ok()["signatures"]]


def test_claims_give_the_kind_and_the_role_and_no_secret_is_recorded(cluster, corp):
    session = sign_in(cluster, corp, "00u1", login="dana")
    me = as_(cluster, session).get("/v1/whoami")
    assert (me["name"], me["kind"], me["attrs"]) == ("corp:dana", "signer", {"role": "director"})
    assert as_(cluster, session).get("/v1/tokens").status == 403
    assert as_(cluster, sign_in(cluster, corp, "ivan", "it")).get("/v1/tokens").status == 200
    assert sign_in(cluster, corp, "guest", "visitors").code == "not_granted"
    assert {"by": "corp:dana", "event": "begin"}.items() <= cluster.nodes[0].records("sign_in")[-2].items()
    shown = cluster.nodes[0].journal.read_text() + cluster.run("issuer", "list", "--json").stdout
    assert SECRET not in shown and session["token"][:20] not in shown


def test_an_answer_finishes_only_its_own_sign_in_and_only_once(cluster, corp):
    corp.person("olga", groups=["directors"], login="olga")
    mine, theirs = start(cluster).ok(), start(cluster).ok()
    back = corp.authorize(theirs["url"], "olga")
    assert "another sign-in" in finish(cluster, mine, back)["error"]["message"]
    assert "invalid_grant" in finish(cluster, mine, back.replace(theirs["state"], mine["state"]))["error"]["message"]
    assert finish(cluster, theirs, back + "&iss=https://other.example").status == 401
    assert [finish(cluster, theirs, back).status for _ in range(2)] == [200, 401]

    other_nonce = mine["url"].replace(query_of(mine["url"])["nonce"], "other")
    assert "another sign-in" in finish(cluster, mine, corp.authorize(other_nonce, "olga"))["error"]["message"]
    denied = f"?error=access_denied&state={mine['state']}"
    assert "access_denied" in finish(cluster, mine, denied)["error"]["message"]
    for redirect in ("https://other.example/", CONSOLE + "x", "http://127.0.0.1:1@other.example/callback"):
        assert start(cluster, redirect=redirect).status == 400
    assert start(cluster, "nobody").status == 404


def test_an_id_token_is_checked_as_any_jwt_is_and_is_no_bearer_token(cluster):
    with Issuer() as issuer:
        trust(cluster.admin, "scripted", issuer).ok()
        started = start(cluster, "scripted").ok()
        good = {"nonce": query_of(started["url"])["nonce"], "groups": ["it"]}

        def status(id_token):
            issuer.answers["/token"] = (200, {}, {"id_token": id_token})
            return finish(cluster, started, f"?code=c&state={started['state']}").status

        wrong = [{"exp": 1}, {"aud": "other"}, {"aud": ["mitr", "other"]}, {"azp": "other"}, {"iss": CONSOLE}]
        assert {status(issuer.jwt("a", **good | claims)) for claims in [*wrong, {"nonce": None}]} == {401}
        assert status(issuer.jwt("a", **good).rpartition(".")[0] + ".") == 401
        assert status(issuer.jwt("a", **good)) == 200
        assert cluster.nodes[0].api(issuer.jwt("a", **good)).get("/v1/whoami").status == 401
        cluster.run("issuer", "remove", "scripted")


def test_one_person_counts_once_and_loses_signatures_with_the_role(cluster, corp):
    hold = held(cluster, "payer-1")
    sessions = [sign_in(cluster, corp, "00u2", login=name) for name in ("erik", "erik", "renamed")]
    for session in sessions:
        as_(cluster, session).post(f"{hold}/sign").ok()
    assert signers(cluster, hold) == ["corp:erik"]

    demoted = sign_in(cluster, corp, "00u2", "clerks")
    assert as_(cluster, sessions[0]).get("/v1/whoami").status == 401
    assert signers(cluster, hold) == []
    assert [it["role"] for it in as_(cluster, demoted).post(f"{hold}/sign")["signatures"]] == ["clerk"]


def test_nobody_takes_the_name_of_another(cluster, corp):
    assert sign_in(cluster, corp, "00u3", login="admin").ok()["name"] == "corp:admin"
    assert sign_in(cluster, corp, "00u4", login="admin").code == "name_taken"
    assert cluster.admin.post("/v1/tokens", {"name": "corp:later", "kind": "signer"}).code == "name_taken"
    assert cluster.run("token", "rotate", "corp:admin", status=None).returncode != 0
    cluster.run("token", "revoke", "corp:admin")
    assert sign_in(cluster, corp, "00u4", login="admin").code == "name_taken"
    assert "has this URL" in trust(cluster.admin, "twin", corp, client_id="second")["error"]["message"]

    with Provider() as other:
        assert "remove the issuer first" in trust(cluster.admin, "corp", other)["error"]["message"]
        cluster.token("old:anna", "signer")
        assert "a token's caller" in trust(cluster.admin, "old", other)["error"]["message"]
        trust(cluster.admin, "partner", other).ok()
        ours, theirs = sign_in(cluster, corp, "fay"), sign_in(cluster, other, "fay", issuer="partner")
    assert (ours["name"], theirs["name"]) == ("corp:fay", "partner:fay")
    moved = theirs["token"].replace(".partner.", ".corp.")
    assert cluster.nodes[0].api(moved).get("/v1/whoami").status == 401

    # Its provider is gone by now.
    hold = held(cluster, "payer-2")
    as_(cluster, theirs).post(f"{hold}/sign").ok()
    cluster.run("issuer", "remove", "partner")
    assert signers(cluster, hold) == [] and as_(cluster, theirs).get("/v1/whoami").status == 401


def test_an_administrator_freezes_revokes_and_readmits_a_person(cluster, corp):
    hold, session = held(cluster, "payer-3"), sign_in(cluster, corp, "gus")
    cluster.run("freeze", "--agent", "corp:gus")
    assert as_(cluster, session).post(f"{hold}/sign").code == "frozen"
    cluster.run("unfreeze", "--agent", "corp:gus")
    as_(cluster, session).post(f"{hold}/sign").ok()
    cluster.run("token", "revoke", "corp:gus")
    assert signers(cluster, hold) == []
    assert sign_in(cluster, corp, "gus", login="gus-again").code == "revoked"
    cluster.run("issuer", "readmit", "corp:gus")
    as_(cluster, sign_in(cluster, corp, "gus")).get("/v1/whoami").ok()
    assert as_(cluster, session).get("/v1/whoami").status == 401


def test_a_session_ends_in_time_and_with_the_settings_that_began_it(cluster):
    with Provider() as provider:
        trust(cluster.admin, "brief", provider).ok()
        earlier = as_(cluster, sign_in(cluster, provider, "hal", issuer="brief"))
        trust(cluster.admin, "brief", provider, session_seconds=1).ok()
        assert earlier.get("/v1/whoami").code == "session_ended"
        began, later = time.monotonic(), as_(cluster, sign_in(cluster, provider, "hal", issuer="brief"))
    wait_for(lambda: later.get("/v1/whoami").code == "session_ended", what="the session's end")
    assert time.monotonic() - began >= 1
    cluster.run("issuer", "remove", "brief")


def test_login_keeps_a_session_for_these_urls_until_logout(cluster, corp, tmp_path):
    corp.person("ida", groups=["it"], login="ida")
    env = cluster.client_env() | {"XDG_CONFIG_HOME": str(tmp_path)}
    del env["MITR_TOKEN"]
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(reserve_ports())
        command = [BINARY, "login", "corp", "--no-browser", "--port", str(port)]
        login = subprocess.Popen(command, env=environment(**env), text=True, stdout=-1, stderr=-1)
        stack.callback(login.kill)
        back = corp.authorize(login.stderr.readline().split()[-1], "ida")
        assert httpx.get(f"http://127.0.0.1:{port}/callback?code=c&state=s", trust_env=False).status_code == 400
        assert "close this page" in httpx.get(back, trust_env=False).text
        assert "Signed in as corp:ida (admin)" in login.communicate(timeout=60)[0]
        elsewhere = env | {"MITR_URL": f"http://127.0.0.1:{port}"}
        assert "no token is given" in mitr("token", "list", env=elsewhere, status=2).stderr

    kept = tmp_path / "mitr/sessions.json"
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert "corp:ida" in mitr("token", "list", env=env).stdout
    copy = kept.read_text()
    mitr("logout", env=env)
    assert "mitr_" not in kept.read_text()
    kept.write_text(copy)
    assert "session has ended" in mitr("token", "list", env=env, status=2).stderr


def test_with_two_administrators_an_issuer_waits_for_the_second(make_cluster, corp):
    cluster = make_cluster(ROOT / "policies/finance.yaml", nodes=1)
    second = cluster.nodes[0].api(cluster.token("second", "admin"))
    cluster.run("settings", "admins_required=2")

    def approve(waiting):
        assert waiting.code == "waits", waiting
        (change,) = second.get("/v1/holds").ok()["holds"]
        assert SECRET not in str(change)
        second.post(f"/v1/holds/{change['id']}/sign").ok()

    waiting = trust(cluster.admin, "corp", corp)
    assert start(cluster).status == 404
    approve(waiting)
    sign_in(cluster, corp, "joe").ok()
    cluster.run("token", "revoke", "corp:joe")
    waiting = cluster.admin.post("/v1/issuers/readmit", {"name": "corp:joe"})
    assert sign_in(cluster, corp, "joe").code == "revoked"
    approve(waiting)
    session = sign_in(cluster, corp, "joe").ok()
    approve(cluster.admin.post("/v1/issuers/remove", {"name": "corp"}))
    assert as_(cluster, session).get("/v1/whoami").status == 401
