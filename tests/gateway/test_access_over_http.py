"""Who gets in over HTTP: TLS, tokens, OAuth and sessions."""

import json
import os
import ssl
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import anyio
import httpx
import httpx2
import pytest
from adapters.wire import DEADLINE_S, request
from harness import mitr, reserve_ports, wait_for
from harness.issuer import Issuer
from harness.pki import Pki
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from .office import DESK, HELLO, STATELESS, text_of
from .provider import SCOPE, Glewlwyd


class Caller:
    def __init__(self, url, token=None, verify=True, **headers):
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        self.url, self.http = url, httpx.Client(headers=headers, verify=verify, trust_env=False, timeout=DEADLINE_S)

    def post(self, method, **params):
        return self.http.post(self.url, json=request(1, method, **params))

    def greeted(self):
        self.http.headers["mcp-session-id"] = self.post("initialize", **HELLO).headers["mcp-session-id"]
        return self

    def call(self, name):
        return self.post("tools/call", name=name).json()["result"]["content"][0]["text"]

    def pid(self):
        return json.loads(self.call("old__me"))["pid"]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def door(office):
    """A gateway's URL, and a function that starts it there with TLS and these options."""
    pki, port = Pki(office.folder / "pki"), office.stack.enter_context(reserve_ports())
    files = [office.folder / "chain.pem", office.folder / "key.pem"]

    class Door:
        url, trust = f"https://127.0.0.1:{port}/mcp", ssl.create_default_context(cafile=pki.root)

        def renew(self, name, days=30):
            for file, text in zip(files, pki.issue(name, days), strict=True):
                file.write_text(text)

        def open(self, *options):
            tls = ["--listen", f"127.0.0.1:{port}", "--tls-cert", files[0], "--tls-key", files[1]]
            gateway = subprocess.Popen(office.command(*tls, *options), env=office.env, stderr=subprocess.PIPE)
            office.stack.callback(gateway.communicate, timeout=DEADLINE_S)
            office.stack.callback(gateway.terminate)
            assert b"listening on https" in gateway.stderr.readline()

    Door().renew("first")
    return Door()


@pytest.mark.anyio
async def test_the_official_clients_oauth_flow_succeeds_with_a_real_provider(cluster, office, door, serve):
    provider, asked = office.stack.enter_context(Glewlwyd(office.folder, door.url)), []
    cluster.run("issuer", "add", "corp", provider.url, "--audience", door.url, "--grant", f"scope={SCOPE}*:agent")
    far = f"http://127.0.0.1:{serve([*DESK, 'handshake', office.folder / 'far'])}"
    office.servers = {"far": {"url": far, "headers": {"X-Key": "its own"}}}
    door.open("--resource", door.url, "--scope", SCOPE)

    def new_http(**options):
        return httpx2.AsyncClient(verify=door.trust, trust_env=False, timeout=DEADLINE_S, **options)

    async with anyio.create_task_group() as browser:

        async def sign_in(url):
            asked.append(await anyio.to_thread.run_sync(provider.sign_in, url))

        async def open_url(url):
            browser.start_soon(sign_in, url)

        auth = BrowserAuth("test", http_client_factory=new_http, open_url=open_url)
        async with new_http(auth=auth) as http, Client(streamable_http_client(door.url, http_client=http)) as client:
            assert text_of(await client.call_tool("far__post")) == "post at far"
    assert [(it["resource"], it["code_challenge_method"]) for it in asked] == [(door.url, "S256")]
    [decision] = [record for record in cluster.settle() if record.get("tool") == "far.post" and "verdict" in record][
        -1:
    ]
    assert decision["agent"].startswith("corp:")
    assert {(it["headers"].get("authorization"), it["headers"]["x-key"]) for it in office.got("far")} == {
        (None, "its own")
    }
    assert "eyJ" not in json.dumps(office.got("far"))


def test_only_an_agents_token_for_this_resource_gets_in(cluster, gate, office, agent, door):
    own, other = office.stack.enter_context(Issuer()), office.stack.enter_context(Issuer())
    for name, issuer, audience in [("own", own, "gateways"), ("other", other, "mitr")]:
        cluster.run("issuer", "add", name, issuer.url, "--audience", audience, "--grant", "sub=bot*:agent")
    door.open("--resource", door.url, "--audience", "gateways", "--scope", "a", "--scope", "b")

    def greet(token=None, **headers):
        return Caller(door.url, token, door.trust, **headers).post("initialize", **HELLO)

    # The gateway has a token of its own, and lends it to nobody.
    challenge = greet().headers["www-authenticate"]
    metadata = door.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
    assert challenge == f'Bearer realm="mitr", resource_metadata="{metadata}", scope="a b"'
    assert httpx.get(metadata, verify=door.trust, trust_env=False).json() == {
        "resource": door.url,
        "authorization_servers": [own.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["a", "b"],
    }
    good = own.jwt("bot", aud="gateways")
    bad = ["nonsense", good[:-4], own.jwt("bot"), other.jwt("bot"), own.jwt("bot", aud="gateways", exp=time.time() - 9)]
    for answer in map(greet, bad):
        assert (answer.status_code, "invalid_token" in answer.headers["www-authenticate"]) == (401, True)
    refused = [greet(gate.director), greet(own.jwt("cat", aud="gateways")), greet(good, origin="https://example.com")]
    assert [answer.status_code for answer in refused] == [403] * 3
    assert office.got("old") == []
    assert greet(agent.token).status_code == 200

    caller = Caller(door.url, good, door.trust).greeted()
    pid = caller.pid()
    caller.call("old__read_mail")
    caller.http.headers["authorization"] = f"Bearer {own.jwt('bot', aud='gateways', jti='renewed')}"
    assert (caller.pid(), "Refused" in caller.call("new__post")) == (pid, True)
    # Another agent that has the session's id gets neither its servers nor its taint.
    caller.http.headers["authorization"] = f"Bearer {own.jwt('bot-2', aud='gateways')}"
    assert (caller.pid() == pid, caller.call("new__post")) == (False, "post at new")


def test_an_empty_token_is_not_taken_for_none_and_its_refusal_keeps_the_connection(office):
    office.servers = {"old": office.desk("old")}
    url, body = urlsplit(office.http()), json.dumps(request(1, "initialize", **HELLO)).encode()
    with closing(HTTPConnection(url.netloc, timeout=DEADLINE_S)) as connection:
        for header, status in [("mitr-token", 401), ("authorization", 401), ("other", 200)]:
            connection.request("POST", url.path, headers={header: "", "content-length": str(len(body))})
            time.sleep(0.02)
            connection.send(body)
            with connection.getresponse() as answer:
                assert (answer.status, len(answer.read()) > 0) == (status, True)


def test_a_renewed_certificate_is_served_without_a_restart(door):
    door.renew("expired", days=-1)
    door.open()
    with pytest.raises(httpx.ConnectError, match="expired"):
        Caller(door.url, verify=door.trust).post("ping")
    door.renew("second")
    assert Caller(door.url, verify=door.trust).greeted().call("old__post") == "post at old"


def test_a_session_has_its_own_servers_and_keeps_its_taint_over_a_restart(office):
    url = office.http()
    first, second = Caller(url).greeted(), Caller(url).greeted()
    pids = [first.pid(), second.pid()]
    first.call("old__read_mail")
    assert ["Refused" in caller.call("new__post") for caller in (first, second)] == [True, False]
    assert second.http.delete(url).status_code == 204
    wait_for(lambda: not is_running(pids[1]))
    assert [second.post("ping").status_code, Caller(url).post("ping").status_code, first.pid()] == [404, 400, pids[0]]
    office.gateway.terminate()
    assert (office.gateway.wait(DEADLINE_S), is_running(pids[0])) == (0, False)
    first.url = office.http()
    assert "Refused" in first.call("new__post")


def test_clients_without_a_handshake_are_told_apart_by_their_sessions_names(office):
    url = office.http()

    def is_refused(name, **headers):
        headers |= {"mcp-method": "tools/call", "mcp-name": name, "mcp-protocol-version": "2026-07-28"}
        return Caller(url, **headers).post("tools/call", name=name, _meta=STATELESS).json()["result"].get("isError")

    for reader in [{"mitr-session": "a"}, {}]:
        assert not is_refused("new__post", **reader)
        assert not is_refused("old__read_mail", **reader)
        assert is_refused("new__post", **reader)
    assert not is_refused("new__post", **{"mitr-session": "b"})
    assert Caller(url).post("tools/call", name="new__post", _meta=STATELESS).json()["error"]["code"] == -32020


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--resource", "http://tools.example.com/mcp"], "must start with https://"),
        (["--resource", "https://tools.example.com/mcp#a"], "no query or fragment"),
        (["--resource", "https://tools.example.com", "--scope", "a b"], "one word"),
        (["--tls-cert", __file__, "--tls-key", __file__], "holds no certificate"),
    ],
)
def test_bad_settings_are_named(office, options, said):
    assert said in mitr(*office.command("--listen", "127.0.0.1:0", *options)[1:], env=office.env, status=2).stderr
