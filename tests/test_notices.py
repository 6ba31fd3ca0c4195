"""Webhooks and `queue watch --exec`, against real receivers."""

import contextlib
import itertools
import json
import re
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from evidence.verifiers import all_verifiers_hold
from harness import BINARY, wait_for
from harness.pki import Pki
from harness.process import environment
from harness.receiver import PATH, Receiver
from standardwebhooks import WebhookVerificationError
from test_monitoring import scrape

POLICY = """
policy: p
tools:
  look: {tier: R0}
  pay: {tier: R3, other_args: true, rules: {signed_once: signed() >= 1}}
  hurry: {tier: R3, other_args: true, queue: {expires: 1s}, rules: {signed_once: signed() >= 1}}
"""
SECRET = "whsec_" + "A" * 32
NUMBERS = itertools.count()


def hold(agent, tool="pay"):
    return agent.decide(tool, {"payee": f"argument-{next(NUMBERS)}"}, queue=True).ok()["hold"]


def state_of(cluster, name):
    return next(one for one in cluster.admin.get("/v1/webhooks").ok()["webhooks"] if one["name"] == name)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("notices") / "pki")


@pytest.fixture(scope="module")
def cluster(make_module_cluster, pki):
    env = {"MITR_LOG": "debug,h2=off", "SSL_CERT_FILE": str(pki.root), "no_proxy": "*"}
    return make_module_cluster(POLICY, nodes=1, env=env)


@pytest.fixture
def webhook(cluster):
    """Gives a function that adds a webhook, and returns its receiver."""
    ports = itertools.count(cluster.port + 50)
    with contextlib.ExitStack() as stack:

        def add(name, *flags, **options):
            receiver = stack.enter_context(Receiver(next(ports), **options)).start()
            receiver.secret = cluster.run("webhook", "add", name, "-", *flags, input=receiver.url).stdout.strip()
            stack.callback(cluster.admin.post, "/v1/webhooks/remove", {"name": name})
            return receiver

        yield add


def test_each_hold_its_end_a_halt_and_a_freeze_are_told_and_verify(cluster, webhook, tmp_path):
    node, admin = cluster.nodes[0], cluster.admin
    receiver = webhook("all", "--console", "https://gate.example.com/")
    chat = webhook("chat", "--format", "chat", "--events", "halt")
    agent, signer = node.api(cluster.token("payer")), node.api(cluster.token("irina", "signer"))
    used, rejected, revoked, voided = holds = [hold(agent) for _ in range(4)]
    signer.post(f"/v1/holds/{used}/sign").ok()
    assert agent.post("/v1/decide", {"session": "s-1", "hold": used}).ok()["proceed"]
    signer.post(f"/v1/holds/{rejected}/reject", {"reason": "argument-1 is wrong"}).ok()
    agent.post(f"/v1/holds/{revoked}/revoke").ok()
    halt = [agent.decide("<!channel> `@all`").ok() for _ in range(5)][3]
    admin.post("/v1/release", {"agent": "payer"}).ok()
    admin.post("/v1/freeze", {"tool": "pay"}).ok()
    admin.post("/v1/unfreeze", {"tool": "pay"}).ok()
    admin.post("/v1/tokens/revoke", {"name": "payer"}).ok()
    expired = hold(node.api(cluster.token("hasty")), "hurry")

    wait_for(lambda: expired in receiver.holds("hold.closed") and len(chat.posts) == 2)
    notices = [post.verified(receiver.secret) for post in receiver.posts]
    assert [(it["type"], it["data"].get("hold"), it["data"].get("outcome")) for it in notices] == [
        *(("hold.opened", one, None) for one in holds),
        *zip(["hold.closed"] * 3, holds[:3], ["allowed", "rejected", "revoked"], strict=True),
        *((kind, None, None) for kind in ("halt.started", "halt.released", "freeze.started", "freeze.lifted")),
        ("hold.closed", voided, "voided"),
        ("hold.opened", expired, None),
        ("hold.closed", expired, "expired"),
    ]
    assert notices[0]["data"]["link"] == f"https://gate.example.com/#/queue/{used}"
    assert (notices[5]["data"]["by"], notices[-1]["timestamp"]) == ("irina", notices[-1]["data"]["expires"])
    assert not any(b"argument-" in post.body for post in receiver.posts)
    with pytest.raises(WebhookVerificationError):
        receiver.posts[0].verified(chat.secret)

    said, released = [post.verified(chat.secret)["text"] for post in chat.posts]
    assert r"`\u003c\u0021channel\u003e \u0060\u0040all\u0060` by `payer`" in said
    assert said.endswith(f"<{node.url}/#/decisions/{halt['seq']}|Open in the console>")
    assert released.startswith("`admin` ended the halts on all calls by `payer`.")

    shown = node.journal.read_text() + node.log.read_text() + cluster.run("webhook", "list", "--json").stdout
    assert not any(secret in shown for secret in (PATH, receiver.secret[6:], chat.secret[6:]))
    records = all_verifiers_hold(cluster, tmp_path)
    assert [(it["name"], it["host"]) for it in records if it["kind"] == "webhook"][-1] == ("chat", "127.0.0.1")


def test_a_receivers_answer_decides_what_is_sent_next(cluster, webhook, pki):
    (pki.folder / "chain").write_text("".join(pki.issue("receiver")))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.folder / "chain")
    gone, busy, moved = (webhook(f"s{status}", status=status) for status in (410, 429, 307))
    secure = webhook("secure", context=context)
    busy.headers, moved.headers = {"Retry-After": "3000"}, {"Location": gone.url}
    held = hold(cluster.nodes[0].api(cluster.token("patient")))

    wait_for(lambda: len(moved.posts) >= 3 and secure.holds("hold.opened") == [held])
    assert (len(gone.posts), len(busy.posts), len({post.id for post in moved.posts})) == (1, 1, 1)
    assert state_of(cluster, "s410")["gone"] and "it answers 307" in cluster.run("webhook", "list").stdout
    assert scrape(cluster.nodes[0])["notice_delay_seconds"] > 0

    gone.status = 204
    secret = cluster.run("webhook", "rotate", "s410", "--overlap", "0s", "--to", f"{gone.url}-2").stdout.strip()
    wait_for(lambda: gone.holds("hold.opened") == [held])
    assert gone.posts[-1].verified(secret) and gone.posts[-1].path == f"{PATH}-2"
    with pytest.raises(WebhookVerificationError):
        gone.posts[-1].verified(gone.secret)
    assert "failure" not in state_of(cluster, "s410") and PATH not in cluster.nodes[0].log.read_text()


def test_bad_requests_name_their_fault(cluster, webhook):
    good = {"name": "good", "url": webhook("taken").url, "secret": SECRET, "console": "https://gate"}
    for field, value in [
        *(("name", name) for name in ("", "a/b", "n" * 65)),
        *(("url", url) for url in ("", f"ftp://127.0.0.1{PATH}", good["url"] + "x" * 2048)),
        *(("secret", secret) for secret in ("", "A" * 32, "whsec_AAAA", "whsec_" + "A" * 88)),
        ("console", "https://me:password@gate"),
        ("format", "xml"),
        ("events", ["holds"]),
    ]:
        answer = cluster.admin.post("/v1/webhooks", good | {field: value})
        assert answer.status == 400 and f"`{field}`" in answer["error"]["message"] and PATH not in str(answer)
    assert cluster.admin.post("/v1/webhooks", good | {"name": "taken"}).code == "name_taken"
    assert cluster.admin.post("/v1/webhooks/remove", {"name": "good"}).code == "no_such_webhook"
    assert "30 days" in cluster.run("webhook", "rotate", "taken", "--overlap", "31d", status=2).stderr
    codes = [cluster.admin.post("/v1/webhooks", good | {"name": f"w{n}"}).code for n in [0, *range(16)]]
    assert codes == [None] * 16 + ["webhooks_max"]
    for n in range(15):
        cluster.admin.post("/v1/webhooks/remove", {"name": f"w{n}"}).ok()


def test_additions_at_once_do_not_pass_the_cap(make_cluster):
    cluster = make_cluster(POLICY)

    admins, together = [node.api(cluster.admin_token) for node in cluster.nodes * 8], threading.Barrier(24)

    def add(admin, name):
        webhook = {"name": name, "url": "http://127.0.0.1:1/", "secret": SECRET, "console": "https://gate"}
        return admin.post("/v1/webhooks", webhook).status

    def add_with_the_others(number):
        admins[number].get("/v1/webhooks").ok()
        together.wait()
        return add(admins[number], f"late-{number}")

    assert [add(admins[0], f"w{number}") for number in range(15)] == [200] * 15
    with ThreadPoolExecutor(24) as pool:
        assert sorted(pool.map(add_with_the_others, range(24))) == [200] + [409] * 23
    assert len(cluster.admin.get("/v1/webhooks")["webhooks"]) == 16


def test_watch_runs_a_failed_command_again_while_its_hold_is_open(cluster, tmp_path):
    token = cluster.token("watched")
    agent = cluster.nodes[0].api(token)
    closed, late = hold(agent), hold(agent)
    script = 'echo "$MITR_HOLD" >> tried; test -e up && touch "$MITR_HOLD"'
    env = environment(**cluster.client_env(token))
    with subprocess.Popen([BINARY, "queue", "watch", "--exec", script], env=env, cwd=tmp_path) as watch:
        try:
            wait_for(lambda: (tmp_path / "tried").exists() and (tmp_path / "tried").read_text().count(f"{late}\n") > 1)
            agent.post(f"/v1/holds/{closed}/revoke").ok()
            tries = (tmp_path / "tried").read_text().count(f"{late}\n")
            wait_for(lambda: (tmp_path / "tried").read_text().count(f"{late}\n") > tries)
            (tmp_path / "up").touch()
            wait_for((tmp_path / late).exists)
        finally:
            watch.terminate()
    assert not (tmp_path / closed).exists()


def test_with_the_receiver_down_and_the_leader_killed_every_hold_is_announced(make_cluster):
    cluster = make_cluster(POLICY)
    token = cluster.token("payer")
    port = cluster.port + 50
    with Receiver(port) as down, Receiver(port + 1, None) as silent, Receiver(port + 2) as well:
        for name, receiver in {"down": down, "silent": silent.start(), "well": well.start()}.items():
            receiver.secret = cluster.run("webhook", "add", name, receiver.url).stdout.strip()
        leader = cluster.leader()
        holds = [hold(leader.api(token))]
        wait_for(lambda: silent.posts and "failure" in state_of(cluster, "down"))
        # The silent receiver's first notice is never answered, so all these are decided while it waits.
        began = time.monotonic()
        holds += [hold(cluster.nodes[n % 3].api(token)) for n in range(39)]
        print(f"39 holds in {time.monotonic() - began:.2f} s")
        wait_for(lambda: well.holds("hold.opened") == holds)

        leader.kill()
        agent = cluster.leader().api(token)
        holds += [hold(agent) for _ in range(10)]
        # The new leader has only the cursor to tell it that this one was open.
        agent.post(f"/v1/holds/{holds[0]}/revoke").ok()
        down.start()
        for receiver in (down, well):
            wait_for(lambda r=receiver: r.holds("hold.closed") == holds[:1], timeout=120)
            assert receiver.holds("hold.opened") == holds
            assert all(post.verified(receiver.secret) for post in receiver.posts)
        assert len(down.posts) == 51 and len(well.posts) <= 51 + 32
        assert len({post.id for post in silent.posts}) == 1
        wait_for(lambda: "failure" not in state_of(cluster, "down"))


def test_a_change_that_waits_is_announced_and_shows_no_secret(make_cluster):
    cluster = make_cluster(POLICY, nodes=1)
    second = cluster.nodes[0].api(cluster.token("second", "admin"))
    cluster.admin.post("/v1/settings", {"values": {"admins_required": 2}}).ok()
    with Receiver(cluster.port + 50).start() as receiver:
        secret = json.loads(cluster.run("webhook", "add", "w", receiver.url, "--json").stdout)["secret"]
        (waiting,) = second.get("/v1/holds").ok()["holds"]
        assert "127.0.0.1" in str(waiting) and PATH not in str(waiting) + cluster.nodes[0].journal.read_text()
        assert second.get("/v1/webhooks")["webhooks"] == []
        second.post(f"/v1/holds/{waiting['id']}/sign").ok()
        wait_for(lambda: receiver.holds("hold.closed") == [waiting["id"]])
        opened, closed = (post.verified(secret)["data"] for post in receiver.posts)
        assert (opened["change"], opened["caller"], closed["outcome"]) == ("webhook", "admin", "allowed")


def test_of_two_additions_that_wait_the_second_must_be_asked_for_again(make_cluster):
    cluster = make_cluster(POLICY, nodes=1)
    second = cluster.nodes[0].api(cluster.token("second", "admin"))
    cluster.admin.post("/v1/settings", {"values": {"admins_required": 2}}).ok()

    def ask(name):
        webhook = {"name": name, "url": "http://127.0.0.1:1/", "secret": SECRET, "console": "https://gate"}
        return re.search(r"h-\d+", cluster.admin.post("/v1/webhooks", webhook)["error"]["message"])[0]

    one, other = ask("one"), ask("other")
    second.post(f"/v1/holds/{one}/sign").ok()
    assert second.post(f"/v1/holds/{other}/sign").code == "outdated"
    cluster.run("queue", "reject", other)
    second.post(f"/v1/holds/{ask('other')}/sign").ok()
    assert [it["name"] for it in second.get("/v1/webhooks")["webhooks"]] == ["one", "other"]


def test_a_cluster_at_version_1_takes_no_webhook_and_rotates_no_key(make_cluster):
    cluster = make_cluster(POLICY, nodes=1, init=["--set", "version_min=1"], start=False)
    node = cluster.nodes[0].start("--pin").wait_ready()
    request = {"name": "w", "url": f"http://127.0.0.1:{cluster.port + 50}", "secret": SECRET, "console": node.url}
    assert cluster.admin.post("/v1/webhooks", request).code == "version_min"
    assert cluster.admin.post("/v1/cluster/rotate-key", {"name": "n1"}).code == "version_min"
