"""A real etcd, kube-apiserver and kube-controller-manager, in one container on a network with no way out."""

import json
import os
import secrets
import shutil
import subprocess

from harness import wait_for

SERVERS = ["etcd", "kube-apiserver", "kube-controller-manager"]
# The controllers that turn the chart into pods, claims and endpoints.
CONTROLLERS = "statefulset,deployment,replicaset,serviceaccount,root-ca-cert-publisher,pvc-protection,disruption"
SCRIPT = f"""
etcd --data-dir /tmp/etcd --unsafe-no-fsync --log-level error \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380 \
    --initial-cluster default=http://127.0.0.1:2380 &
until curl --silent --fail http://127.0.0.1:2379/health; do sleep 1; done
kube-apiserver --etcd-servers http://127.0.0.1:2379 --watch-cache=false --secure-port 443 \
    --service-cluster-ip-range 10.96.0.0/24 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --authorization-mode RBAC \
    --tls-cert-file /own/api.pem --tls-private-key-file /own/api.key --token-auth-file /own/tokens.csv \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file /own/api.key --service-account-signing-key-file /own/api.key &
until curl --silent --fail --cacert /own/api.pem https://127.0.0.1/readyz; do sleep 1; done
exec kube-controller-manager --kubeconfig /own/inside.json --secure-port 0 --leader-elect=false \
    --root-ca-file /own/api.pem --controllers {CONTROLLERS}
"""


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240, **options)
    assert not check or done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def address_of(container):
    template = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
    return run("docker", "inspect", "--format", template, container).stdout.strip()


class ControlPlane:
    def __init__(self, folder, network, image, namespace):
        self.folder, self.namespace, self._token = folder, namespace, secrets.token_hex(16)
        folder.mkdir()
        names = "subjectAltName=DNS:kubernetes.default.svc,IP:127.0.0.1"
        new_key = ["-newkey", "rsa:2048", "-nodes", "-keyout", folder / "api.key"]
        run("openssl", "req", "-x509", *new_key, "-subj", "/CN=api", "-addext", names, "-out", folder / "api.pem")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self._configure("inside.json", "127.0.0.1")
        mounts = [f"--volume={shutil.which(server)}:/bin/{server}:ro" for server in SERVERS]
        place = [f"--name={network}-control", f"--label=mitr.test={network}", f"--network={network}"]
        files = [f"--volume={folder}:/own:ro", "--tmpfs=/tmp", *mounts]
        alias = "--network-alias=kubernetes.default.svc"
        self.container = run(
            "docker", "run", "--detach", *place, alias, *files, image, "sh", "-c", SCRIPT
        ).stdout.strip()
        self._configure("outside.json", address_of(self.container))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "outside.json")}

    def wait_ready(self):
        wait_for(
            lambda: self.kubectl("get", "serviceaccount/default", "-n", "default", check=False).returncode == 0, 240
        )

    def _configure(self, name, address):
        cluster = {"server": f"https://{address}", "certificate-authority": "api.pem"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster | {"tls-server-name": "kubernetes.default.svc"}}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": self.namespace}}],
            "current-context": "test",
        }
        (self.folder / name).write_text(json.dumps(config))

    def kubectl(self, *arguments, **options):
        return run("kubectl", *arguments, env=self.env, **options)

    def helm(self, *arguments, **options):
        return run("helm", *arguments, env=self.env, **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json").stdout)
