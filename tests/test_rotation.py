"""Certificates and keys are replaced while the cluster works."""

import contextlib
import functools
import itertools
import shutil
import socket
import ssl
import threading

import pytest
from evidence.verifiers import all_verifiers_hold
from harness import Api, mitr, wait_for
from harness.pki import Pki
from harness.receiver import Receiver
from standardwebhooks import WebhookVerificationError
from test_monitoring import scrape
from test_notices import POLICY, hold
from test_peers import HTTP2_OPENING, opens_http2

DAY = 24 * 3600


def show(node, pair):
    (node.folder / "site.pem").write_text(pair[0])
    (node.folder / "site.key").write_text(pair[1])


def use_own_certificate(node, pki):
    show(node, pki.issue("first"))
    node.configure(tls=True, tls_certificate="site.pem", tls_key=str(node.folder / "site.key"))
    node.api = functools.partial(Api, node.url, ca=pki.root)


def shown_by(node, port="listen"):
    """The certificate that a new connection meets."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(node.config[port].split(":"), 30)) as secure:
        return secure.getpeercert(binary_form=True)


def first_in(pem):
    return ssl.PEM_cert_to_DER_cert(pem[: pem.index("-----END")] + "-----END CERTIFICATE-----")


@contextlib.contextmanager
def reloading(nodes):
    """Waits for each node to take the files that the block writes."""
    counts = [node.log.read_text().count("reloaded the certificate") for node in nodes]
    yield
    for node, count in zip(nodes, counts, strict=True):
        wait_for(lambda n=node, c=count: n.log.read_text().count("reloaded the certificate") > c)


class Load(contextlib.AbstractContextManager):
    """A client at each node, which never tries a call twice. Every tenth call is a hold, on a new connection."""

    def __init__(self, nodes, token):
        self.token, self.answers, self.failures, self._ended = (
            token,
            {node.name: [] for node in nodes},
            [],
            threading.Event(),
        )
        self._threads = [threading.Thread(target=self._call, args=(node,)) for node in nodes]
        for thread in self._threads:
            thread.start()

    def _call(self, node):
        try:
            for number in itertools.takewhile(lambda _: not self._ended.wait(0.02), itertools.count()):
                if number % 10 == 0:
                    agent = node.api(self.token)
                    answer = agent.decide("pay", {"n": f"{node.name}-{number}"}, queue=True)
                else:
                    answer = agent.decide("look")
                self.answers[node.name].append(answer.ok())
        except (AssertionError, OSError) as error:
            self.failures.append(error)

    def goes_on(self):
        """Waits until each client has connected anew, and been answered."""
        wanted = {name: len(answers) + 11 for name, answers in self.answers.items()}
        wait_for(lambda: self.failures or all(len(self.answers[name]) > wanted[name] for name in wanted), 120)
        assert not self.failures

    def __exit__(self, *_):
        self._ended.set()
        for thread in self._threads:
            thread.join()


def test_each_kind_of_key_and_certificate_is_rotated_under_load(make_cluster, tmp_path):
    cluster, pki = make_cluster(POLICY, start=False), Pki(tmp_path / "pki")
    nodes, folder, env = cluster.nodes, cluster.folder, cluster.client_env
    cluster.client_env = lambda token=None: env(token) | {"MITR_CA": str(pki.root)}
    for node in nodes:
        use_own_certificate(node, pki)
    token, stolen = cluster.start().token("payer"), tmp_path / "stolen"
    shutil.copytree(nodes[1].folder, stolen, ignore=shutil.ignore_patterns("raft", "index"))
    keys = {node.name: (node.folder / "signing.key").read_text() for node in nodes}

    with Receiver(cluster.port + 50).start() as receiver:
        secrets = [cluster.run("webhook", "add", "w", receiver.url).stdout.strip()]
        with Load(nodes, token) as load:
            load.goes_on()
            renewed = pki.issue("second")
            with reloading(nodes):
                for node in nodes:
                    show(node, renewed)
            assert {shown_by(node) for node in nodes} == {first_in(renewed[0])}
            load.goes_on()

            with reloading(nodes):
                mitr("certificate", "new-authority", folder)
            assert "would not be trusted" in mitr("certificate", "retire", folder, status=2).stderr
            for node in nodes:
                with reloading([node]):
                    mitr("certificate", "issue", folder, node.name)
                assert shown_by(node, "peer_listen") == first_in((node.folder / "node.pem").read_text())
                load.goes_on()
            assert opens_http2(nodes[0], stolen)
            with peer_connection(nodes[0], stolen) as lingering:
                with reloading(nodes):
                    mitr("certificate", "retire", folder)
                assert is_cut(lingering)
            assert not opens_http2(nodes[0], stolen) and opens_http2(nodes[0], nodes[1].folder)
            load.goes_on()

            for name in ["n1", "n2", "n3", "n1"]:
                cluster.run("cluster", "rotate-key", name)
            wait_for(lambda: not list(folder.glob("n?/signing.next.key")))
            assert all((cluster[name].folder / "signing.key").read_text() != key for name, key in keys.items())
            load.goes_on()

            secrets.append(cluster.run("webhook", "rotate", "w", "--overlap", "1h").stdout.strip())
            load.token = cluster.run("token", "rotate", "payer", token=token).stdout.strip()
            assert load.token != token
            load.goes_on()
        answers = [answer for answers in load.answers.values() for answer in answers]
        holds = {answer["hold"] for answer in answers if answer["verdict"] == "hold"}
        wait_for(lambda: set(receiver.holds("hold.opened")) == holds)
        assert all(post.verified(secrets[0]) for post in receiver.posts) and receiver.posts[-1].verified(secrets[1])
        with pytest.raises(WebhookVerificationError):
            receiver.posts[0].verified(secrets[1])

    assert not load.failures
    records = all_verifiers_hold(cluster, tmp_path)
    assert all(records[answer["seq"]]["id"] == answer["id"] for answer in answers)
    assert [it["name"] for it in records if it["kind"] == "member"] == ["n1", "n2", "n3", "n1"]
    print(f"{len(answers)} calls, {len(holds)} notices, {len(records)} records")


@contextlib.contextmanager
def peer_connection(node, folder):
    context = ssl.create_default_context(cafile=node.folder / "ca.pem")
    context.set_alpn_protocols(["h2"])
    context.load_cert_chain(folder / "node.pem", folder / "node.key")
    plain = socket.create_connection(node.config["peer_listen"].split(":"), 30)
    with context.wrap_socket(plain, server_hostname=node.name) as secure:
        secure.sendall(HTTP2_OPENING)
        assert secure.recv(4096)
        yield secure


def is_cut(connection):
    """Sends an HTTP/2 ping. A connection that lives answers it, and then times out."""
    with contextlib.suppress(ssl.SSLError, ConnectionError):
        connection.sendall(b"\0\0\x08\x06\0\0\0\0\0" + b"is alive")
        while received := connection.recv(4096):
            if b"is alive" in received:
                return False
    return True


def test_files_that_cannot_be_used_keep_the_last_certificate_and_say_why(make_cluster, tmp_path):
    cluster, pki = make_cluster(POLICY, nodes=1, start=False), Pki(tmp_path / "pki")
    node = cluster.nodes[0]
    use_own_certificate(node, pki)
    node.start().wait_ready()
    first, (chain, key) = shown_by(node), pki.issue("second", days=10)
    assert 29 * DAY < scrape(node)["certificate_left_seconds client"] <= 30 * DAY
    own, peer = shown_by(node, "peer_listen"), (node.folder / "node.pem").read_text()

    def refuses(port, cause):
        wait_for(lambda: cause in node.log.read_text() and scrape(node)[f"certificate_refused {port}"], what=cause)
        assert (shown_by(node), shown_by(node, "peer_listen")) == (first, own)

    for pair, cause in [
        ((chain, (node.folder / "site.key").read_text()), "the key is not the certificate's"),
        ((chain[:-200], key), "the certificate is missing, cut short"),
        ((chain, key[:100]), "the key is missing, cut short"),
        (pki.issue("old", days=-1), "it is valid only from"),
    ]:
        show(node, pair)
        refuses("client", cause)
    mitr("certificate", "issue", cluster.folder, "n2", "--host", "b.example.com")
    for source, cause in [(cluster.folder / "n2/node", "does not bear the name n1"), (pki.folder / "first", "vouches")]:
        for suffix in (".pem", ".key"):
            shutil.copy(source.with_suffix(suffix), node.folder / f"node{suffix}")
        refuses("peer", cause)

    show(node, (chain, key))
    mitr("certificate", "issue", cluster.folder, "n1", "--days", 5)
    wait_for(lambda: not any(value for name, value in scrape(node).items() if "certificate_refused" in name))
    assert shown_by(node) == first_in(chain) and shown_by(node, "peer_listen") != first_in(peer)
    left = [scrape(node)[f"certificate_left_seconds {port}"] / DAY for port in ("client", "peer")]
    assert left == pytest.approx([10, 5], abs=0.1)


def test_mistakes_in_setting_up_certificates_are_named(make_cluster):
    cluster = make_cluster(POLICY, nodes=1, start=False)
    node = cluster.nodes[0]
    for changes, cause in [
        ({"tls_certificate": "site.pem"}, "go together"),
        ({"tls_key": "site.key"}, "needs tls = true"),
        ({"tls": True}, "site.pem"),
    ]:
        node.configure(**changes)
        assert cause in mitr("serve", node.folder, status=2).stderr
    for arguments, cause in [
        ((cluster.folder, "../x"), "no node's name"),
        ((node.folder, "n1"), "ca.key"),
        ((cluster.folder, "n7"), "give --host"),
        ((cluster.folder, "n7", "--host", "a b"), "no host's name"),
        ((cluster.folder, "n7", "--host", "N2."), "pass for that node"),
    ]:
        assert cause in mitr("certificate", "issue", *arguments, status=2).stderr


def test_a_lone_node_that_is_killed_in_a_rotation_signs_on(make_cluster, tmp_path):
    cluster = make_cluster(POLICY, nodes=1)
    node, token = cluster.nodes[0], cluster.token("payer")
    current, following = node.folder / "signing.key", node.folder / "signing.next.key"
    old = current.read_text()
    assert cluster.admin.post("/v1/cluster/rotate-key", {"name": "n2"}).code == "no_such_member"
    cluster.run("cluster", "rotate-key", "n1")
    wait_for(lambda: not following.exists())
    node.kill()
    # The files as they are between the record and the old key's deletion.
    new = current.rename(following).read_text()
    current.write_text(old)
    hold(node.start().wait_ready().api(token))
    all_verifiers_hold(cluster, tmp_path)
    wait_for(lambda: not following.exists())
    assert current.read_text() == new != old


def test_a_key_whose_rotation_waits_is_used_once_it_is_approved(make_cluster, tmp_path):
    cluster = make_cluster(POLICY, nodes=1)
    node, token = cluster.nodes[0], cluster.token("payer")
    second, old = cluster.token("second", "admin"), (node.folder / "signing.key").read_text()
    cluster.admin.post("/v1/settings", {"values": {"admins_required": 2}}).ok()
    assert cluster.admin.post("/v1/cluster/rotate-key", {"name": "n1"}).code == "waits"
    node.terminate()
    (waiting,) = node.start().wait_ready().api(second).get("/v1/holds").ok()["holds"]
    cluster.admin.post("/v1/journal/checkpoint").ok()
    assert (node.folder / "signing.key").read_text() == old
    node.api(second).post(f"/v1/holds/{waiting['id']}/sign").ok()
    wait_for(lambda: (node.folder / "signing.key").read_text() != old)
    hold(node.api(token))
    all_verifiers_hold(cluster, tmp_path)
