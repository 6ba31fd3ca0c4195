"""The Helm chart on a real control plane, with its pods' own commands under Docker. `make kubernetes` runs this file.

The tests share one release, and run in their order.
"""

import json
import re
import shlex
import uuid

import pytest
import yaml
from harness import ROOT, wait_for
from harness.image import make_base
from harness.process import environment, shown

from .control import ControlPlane, run
from .pods import Pods

pytestmark = pytest.mark.timeout(900)

CHART = ROOT / "cluster/chart"
PAGE = "docs/kubernetes.md"
NODES = ["mitr-0", "mitr-1", "mitr-2"]
SERVICE = "https://mitr.mitr.svc:7400"
# As Windows saves it.
POLICY = """\ufeffpolicy: charted
tools:
  pay: {tier: R1} # {{ not a template }}
budgets:
  payments: {tools: [pay], window: forever, limit: 2}
""".replace("\n", "\r\n")


class Release:
    def __init__(self, control, pods, install):
        self.control, self.pods, self.install = control, pods, install
        self.admin = None

    def wait_for_pods(self, component, count):
        def names():
            pods = self.control.get("pods", f"--selector=app.kubernetes.io/component={component}")["items"]
            return len(pods) == count and [pod["metadata"]["name"] for pod in pods]

        return wait_for(names, 120, f"{count} pods: a namespace that enforces `restricted` may refuse them")

    def start_admin(self):
        (self.admin,) = self.wait_for_pods("admin", 1)
        self.pods.begin(self.admin)
        return wait_for(lambda: re.search("The keys are in|error.*", self.pods.logs(self.admin)), 120)[0]

    def mitr(self, *arguments, **options):
        return self.pods.execute(self.admin, "mitr-pod", *arguments, **options)

    def members(self):
        return json.loads(self.mitr("cluster", "status", "--json", check=False).stdout or '{"members": []}')["members"]

    def voters(self):
        return {it["name"]: it["address"].partition(".")[0] for it in self.members() if it["voter"] and it["reachable"]}

    def wait_ready(self, *pods):
        for pod in pods:
            wait_for(lambda pod=pod: self.pods.probe(pod, "readinessProbe"), 120, f"{pod} to be ready")

    def pay(self, token):
        """As a client would: through the Service, with the ConfigMap's authority."""
        ca = self.control.get("configmap/mitr-ca")["data"]["ca.pem"]
        decide = (
            f"cat >/tmp/ca.pem; mitr decide pay --session s --json --url {SERVICE} --ca /tmp/ca.pem --token {token}"
        )
        done = self.pods.execute(self.admin, "sh", "-c", decide, input=ca, check=False)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["verdict"]

    def recreate(self, pod, *also):
        """Deletes a pod, and starts the init container of the one that the StatefulSet makes."""
        self.pods.stop(pod)
        self.control.kubectl("delete", *also, f"pod/{pod}")
        self.wait_for_pods("node", len(NODES))
        for claim in also:
            wait_for(lambda claim=claim: self.control.kubectl("get", claim, check=False).returncode == 0, 120, claim)
        self.pods.begin(pod)

    def as_documented(self, start):
        """Runs a `kubectl exec` of the docs in the admin pod."""
        before, _, command = shown(PAGE, start).partition(" -- ")
        assert before == "kubectl exec deploy/mitr-admin"
        return self.pods.execute(self.admin, *shlex.split(command, comments=True))


@pytest.fixture(scope="module")
def name():
    """Marks all that the tests make in Docker."""
    name = f"mitr-test-{uuid.uuid4().hex[:8]}"
    run("docker", "network", "create", "--internal", name)
    yield name
    for container in run("docker", "ps", "--all", "--quiet", f"--filter=label=mitr.test={name}").stdout.split():
        logs = run("docker", "logs", "--tail=15", container)
        print(f"--- {container}\n{logs.stdout}{logs.stderr}")
        run("docker", "rm", "--force", container)
    for kind, label in (("volume", name), ("image", f"{name}-base")):
        made = run("docker", kind, "ls", "--quiet", f"--filter=label=mitr.test={label}").stdout.split()
        run("docker", kind, "rm", "--force", *made, check=False)
    run("docker", "network", "rm", name)


@pytest.fixture(scope="module")
def release(name, tmp_path_factory):
    folder, base = tmp_path_factory.mktemp("kubernetes"), f"{name}-base"
    make_base(base, folder)
    control = ControlPlane(folder / "control", name, base, "mitr")
    images = [f"--build-arg=BUILD_IMAGE={base}", f"--build-arg=BASE_IMAGE={base}", f"--tag={name}:test"]
    build = ["docker", "build", "--network=none", "--file=cluster/Dockerfile", *images, "."]
    run(*build, cwd=ROOT, env=environment(DOCKER_BUILDKIT="0"))
    control.wait_ready()
    control.kubectl("create", "namespace", "mitr")
    control.kubectl("label", "namespace/mitr", "pod-security.kubernetes.io/enforce=restricted")
    (folder / "policy.yaml").write_bytes(POLICY.encode())
    values = {
        "image": {"repository": name, "tag": "test"},
        "env": [{"name": "MITR_CALENDARS", "value": "none"}],
        "settings": {"ids_max": 2_000_000},
    }
    (folder / "values.json").write_text(json.dumps(values))
    install = ["mitr", CHART, "--values", folder / "values.json", f"--set-file=policy={folder}/policy.yaml"]
    control.helm("install", *install)
    release = Release(control, Pods(control, folder / "pods", name), install)
    # The nodes start first, and must wait for the keys.
    for pod in release.wait_for_pods("node", 3):
        release.pods.begin(pod)
    assert release.start_admin() == "The keys are in"
    release.pods.go_on(NODES[0])
    wait_for(lambda: release.pods.probe(NODES[0], "startupProbe"), 60)
    assert release.pods.probe(NODES[0], "livenessProbe") and not release.pods.probe(NODES[0], "readinessProbe")
    for pod in NODES[1:]:
        release.pods.go_on(pod)
    release.wait_ready(*NODES)
    return release


@pytest.fixture(scope="module")
def token(release):
    return release.mitr("token", "create", "payer", "--kind", "agent").stdout.strip()


def test_the_pods_form_a_cluster_under_the_charts_names(release, token):
    wait_for(lambda: release.voters() == {"n1": "mitr-0", "n2": "mitr-1", "n3": "mitr-2"})
    assert (
        "mitr-2.mitr-nodes.mitr.svc:7500"
        in release.as_documented("kubectl exec deploy/mitr-admin -- mitr-pod cl").stdout
    )
    assert "2000000" in release.mitr("settings").stdout.replace(",", "")
    assert release.pay(token) == "allow"
    assert "policy: charted" in release.mitr("policy", "show").stdout
    release.mitr("policy", "apply", "/dev/stdin", input=POLICY)
    assert not release.control.get("secret/mitr-folders").get("data")


def test_a_node_has_no_token_and_its_account_cannot_read_the_keys(release):
    (node,) = release.control.get("pod/mitr-0")["spec"]["containers"]
    assert [mount["mountPath"] for mount in node["volumeMounts"]] == ["/data"]
    asks = ["auth", "can-i", "get", "--as=system:serviceaccount:mitr:mitr"]
    answers = [release.control.kubectl(*asks, f"secret/mitr-{it}", check=False).stdout for it in ("folders", "keys")]
    assert answers == ["yes\n", "no\n"]


def test_the_budget_the_spread_and_the_network_policy_pick_the_right_pods(release):
    def picked(selector):
        labels = ",".join(f"{key}={value}" for key, value in selector.get("matchLabels", {}).items())
        return [pod["metadata"]["name"] for pod in release.control.get("pods", f"--selector={labels}")["items"]]

    wait_for(lambda: release.control.get("pdb/mitr")["status"]["expectedPods"] == 3)
    assert release.control.get("pdb/mitr")["status"]["desiredHealthy"] == 2
    spread = release.control.get("pod/mitr-0")["spec"]["topologySpreadConstraints"]
    assert {it["topologyKey"]: picked(it["labelSelector"]) for it in spread} == {
        "topology.kubernetes.io/zone": NODES,
        "kubernetes.io/hostname": NODES,
    }
    policy = release.control.get("networkpolicy/mitr")["spec"]
    assert picked(policy["podSelector"]) == NODES
    rules = {rule["ports"][0]["port"]: [picked(it["podSelector"]) for it in rule["from"]] for rule in policy["ingress"]}
    assert rules == {7500: [NODES], 7400: [[release.admin], [*NODES, release.admin]]}


def test_an_upgrade_and_new_pods_keep_the_keys_and_the_nodes(release):
    keys = release.control.get("secret/mitr-keys")
    release.control.helm("upgrade", *release.install)
    release.pods.stop(release.admin)
    release.control.kubectl("delete", f"pod/{release.admin}", "configmap/mitr-ca")
    assert release.start_admin() == "The keys are in"
    release.recreate("mitr-1")
    release.pods.go_on("mitr-1")
    wait_for(lambda: release.voters() == {"n1": "mitr-0", "n2": "mitr-1", "n3": "mitr-2"}, 120)
    assert release.control.get("secret/mitr-keys") == keys
    assert not release.control.get("secret/mitr-folders").get("data")


def test_only_a_pod_of_the_release_that_is_out_of_reach_is_replaced(release):
    for pod, cause in [("mitr-2", "n3 still answers"), ("mitr-3", "from mitr-0 to mitr-2"), ("", "name the pod")]:
        done = release.mitr("replace", pod, check=False)
        assert done.returncode == 2 and cause in done.stderr
    assert len(release.members()) == 3


def test_a_pod_that_lost_its_volume_waits_until_one_step_replaces_it(release, token):
    release.recreate("mitr-2", "pvc/data-mitr-2")
    wait_for(lambda: "mitr-pod replace mitr-2" in release.pods.logs("mitr-2", "folder"))
    wait_for(lambda: release.voters() == {"n1": "mitr-0", "n2": "mitr-1"})
    assert "Took" not in release.pods.logs("mitr-2", "folder")
    release.as_documented("kubectl exec deploy/mitr-admin -- mitr-pod replace")
    release.pods.go_on("mitr-2")
    wait_for(lambda: release.voters() == {"n1": "mitr-0", "n2": "mitr-1", "n4": "mitr-2"}, 120)
    release.pods.stop("mitr-0")
    release.wait_ready("mitr-1", "mitr-2")
    assert [release.pay(token), release.pay(token)] == ["allow", "deny"]


def test_the_same_step_gives_a_further_pod_a_node(release):
    release.pods.stop(release.admin)
    release.control.helm("upgrade", *release.install, "--set=replicas=5")
    # With no kubelet, a pod that was never scheduled ends at once.
    wait_for(lambda: release.wait_for_pods("admin", 1) != [release.admin], 120)
    release.start_admin()
    release.wait_for_pods("node", 5)
    release.pods.begin("mitr-3")
    release.mitr("replace", "mitr-3")
    release.pods.go_on("mitr-3")
    wait_for(lambda: release.voters() == {"n2": "mitr-1", "n4": "mitr-2", "n5": "mitr-3"}, 120)


def test_lost_keys_are_not_made_again(release):
    release.pods.stop(release.admin)
    release.control.kubectl("delete", "secret/mitr-keys")
    assert "Put it back" in release.start_admin()
    assert release.control.kubectl("get", "secret/mitr-keys", check=False).returncode == 1


def test_the_server_takes_the_other_values_and_the_rules_are_the_projects(release):
    control = release.control
    for kind in ("ServiceMonitor", "PrometheusRule"):
        # These take any fields: the operator's own definitions are not at hand.
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": "monitoring.coreos.com",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        definition = head | {"metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"}, "spec": spec}
        control.kubectl("create", "--filename=-", input=json.dumps(definition))
    control.kubectl("wait", "crd", "--all", "--for=condition=Established")
    values = (
        "image.repository=x,replicas=5,monitoring.enabled=true,monitoring.labels.release=own,storage.className=fast"
    )
    control.helm("install", "pay", CHART, "--set", values, "--set-json=networkPolicy.clients=[]")
    wait_for(lambda: len(control.get("pods", "--selector=app.kubernetes.io/instance=pay")["items"]) == 6, 60)
    rules, own = control.get("prometheusrule/pay-mitr"), (ROOT / "cluster/alerts.yml").read_text()
    monitor = control.get("servicemonitor/pay-mitr")["spec"]
    job = monitor["endpoints"][0]["relabelings"][0]["replacement"]
    assert rules["spec"] == yaml.safe_load(own.replace('job="mitr"', f'job="{job}"'))
    assert rules["metadata"]["labels"]["release"] == "own"
    labels = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    assert (
        control.kubectl("get", "services", "--selector", labels, "--output=name").stdout == "service/pay-mitr-nodes\n"
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("image.tag=a", "set image.repository"),
        ("replicas=2", "replicas"),
        ("replica=3", "replica"),
        ("extraHosts={a b}", "extraHosts"),
    ],
)
def test_wrong_values_are_refused_by_name(values, cause):
    done = run("helm", "template", "mitr", CHART, "--set", values, check=False)
    assert done.returncode and cause in done.stderr
