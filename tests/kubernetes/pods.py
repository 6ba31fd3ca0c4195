"""Stands in for the kubelet: runs the containers of the API server's pods under Docker, as their specs say."""

import os
import re

from .control import address_of, run


class Pods:
    def __init__(self, control, folder, network):
        self.control, self.folder, self.network = control, folder, network
        # Each pod by its name, as it was last started.
        self.started = {}

    def container(self, pod, name=None):
        spec = self.started[pod]
        return f"{self.network}-{spec['metadata']['uid']}-{name or spec['spec']['containers'][0]['name']}"

    def begin(self, pod):
        """Starts a pod's init container, or its only one."""
        self.started[pod] = self.control.get(f"pod/{pod}")
        spec = self.started[pod]["spec"]
        (first,) = spec.get("initContainers", spec["containers"])
        self._run(pod, first)

    def go_on(self, pod):
        """Waits for the init container, and starts the next."""
        spec = self.started[pod]["spec"]
        first = self.container(pod, spec["initContainers"][0]["name"])
        assert run("docker", "wait", first).stdout.strip() == "0", run("docker", "logs", first)
        self._run(pod, *spec["containers"])

    def stop(self, pod):
        uid = self.started.pop(pod)["metadata"]["uid"]
        run("docker", "rm", "--force", *run("docker", "ps", "--all", "--quiet", f"--filter=name={uid}").stdout.split())

    def logs(self, pod, name=None):
        done = run("docker", "logs", self.container(pod, name))
        return done.stdout + done.stderr

    def execute(self, pod, *command, **options):
        return run("docker", "exec", "--interactive", self.container(pod), *command, **{"input": "", **options})

    def probe(self, pod, kind):
        """Like the kubelet, it asks the pod's address and checks no certificate."""
        (container,) = self.started[pod]["spec"]["containers"]
        get = container[kind]["httpGet"]
        (port,) = (it["containerPort"] for it in container["ports"] if it["name"] == get["port"])
        url = f"{get['scheme']}://{address_of(self.container(pod))}:{port}{get['path']}"
        return run("curl", "--fail", "--insecure", "--noproxy", "*", "--max-time", 5, url, check=False).returncode == 0

    def _run(self, pod, container):
        whole = self.started[pod]
        spec, own = whole["spec"], container["securityContext"]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        flags = [
            f"--name={self.container(pod, container['name'])}",
            f"--label=mitr.test={self.network}",
            f"--network={self.network}",
            "--user={runAsUser}:{runAsGroup}".format(**spec["securityContext"]),
            f"--read-only={own['readOnlyRootFilesystem']}",
            f"--security-opt=no-new-privileges={not own['allowPrivilegeEscalation']}".lower(),
            *(f"--cap-drop={name}" for name in own["capabilities"]["drop"]),
            *(f"--network-alias={name}" for name in self._names(whole)),
            *(f"--env={each['name']}={self._value(whole, each)}" for each in container.get("env", [])),
            *(self._mount(whole, volumes[mount["name"]], mount) for mount in container["volumeMounts"]),
        ]
        program, *arguments = container["command"]
        run(
            "docker",
            "run",
            "--detach",
            "--pull=never",
            *flags,
            f"--entrypoint={program}",
            container["image"],
            *arguments,
        )

    def _names(self, pod):
        """Those that the cluster's DNS would give it."""
        for service in self.control.get("services")["items"]:
            spec, name = service["spec"], "{name}.{namespace}.svc".format(**service["metadata"])
            if spec["selector"].items() <= pod["metadata"]["labels"].items():
                yield name
                if spec.get("publishNotReadyAddresses") and pod["spec"].get("subdomain") == service["metadata"]["name"]:
                    yield f"{pod['spec']['hostname']}.{name}"

    def _value(self, pod, variable):
        if "valueFrom" not in variable:
            return variable.get("value", "")
        return pod["metadata"][re.fullmatch(r"metadata\.(\w+)", variable["valueFrom"]["fieldRef"]["fieldPath"])[1]]

    def _mount(self, pod, volume, mount):
        if "emptyDir" in volume:
            return f"--tmpfs={mount['mountPath']}:mode=1777"
        if claim := volume.get("persistentVolumeClaim"):
            # A claim that was made again has another volume.
            name = f"{self.network}-{self.control.get('pvc/' + claim['claimName'])['metadata']['uid']}"
            run("docker", "volume", "create", f"--label=mitr.test={self.network}", name)
            group, image = pod["spec"]["securityContext"]["fsGroup"], pod["spec"]["containers"][0]["image"]
            as_root = ["docker", "run", "--rm", "--network=none", "--user=0", f"--volume={name}:/volume"]
            run(*as_root, "--entrypoint=install", image, "-d", "-g", group, "-m", "2775", "/volume")
            return f"--volume={name}:{mount['mountPath']}"
        folder = self.folder / pod["metadata"]["uid"] / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        for source in volume.get("projected", {"sources": [volume]})["sources"]:
            for name, text in self._files(pod, source).items():
                (folder / name).write_text(text)
                os.chmod(folder / name, 0o644)
        folder.chmod(0o755)
        return f"--volume={folder}:{mount['mountPath']}:ro"

    def _files(self, pod, source):
        if token := source.get("serviceAccountToken"):
            return {token["path"]: self.control.kubectl("create", "token", pod["spec"]["serviceAccountName"]).stdout}
        if "downwardAPI" in source:
            return {}
        return self.control.get(f"configmap/{source['configMap']['name']}")["data"]
