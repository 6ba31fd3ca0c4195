"""The real Dockerfile and docker-compose.yml, on a base image that is made here so that nothing is pulled."""

import json
import os
import shutil
import subprocess
import uuid

import pytest
from harness import BINARY, ROOT, reserve_ports, wait_for
from harness.image import make_base, need_docker
from harness.process import environment, shown


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs shell lines in a scratch folder, against a compose project of its own."""
    need_docker()
    folder, name = tmp_path_factory.mktemp("compose"), f"mitr-test-{uuid.uuid4().hex[:8]}"
    # Where Docker has no Compose of its own, `scripts/need` has put one here.
    plugins = {"cliPluginsExtraDirs": [str(ROOT / ".tools/bin")]}
    (folder / "config.json").write_text(json.dumps(plugins))
    make_base(f"{name}-base", folder)

    with reserve_ports() as port:
        env = environment(
            DOCKER_CONFIG=str(folder),
            DOCKER_BUILDKIT="0",
            COMPOSE_FILE=str(ROOT / "docker-compose.yml"),
            COMPOSE_PROJECT_NAME=name,
            MITR_IMAGE=name,
            BUILD_IMAGE=f"{name}-base",
            BASE_IMAGE=f"{name}-base",
            **{f"MITR_N{number}_PORT": str(port + number - 1) for number in (1, 2, 3)},
        )

        def run(lines):
            command = ["bash", "-ec", lines.replace("localhost:7400", f"localhost:{port}")]
            return subprocess.check_output(command, cwd=folder, env=env, text=True, stdin=subprocess.DEVNULL)

        try:
            yield run
        finally:
            print(run("docker compose logs"))
            run(f"COMPOSE_FILE=$COMPOSE_FILE:{ROOT}/cluster/compose.archive.yml docker compose down --volumes -t 1")
            run(f"docker image rm --force $(docker image ls --quiet --filter label=mitr.test={name}-base)")


@pytest.fixture(scope="module")
def answer(shell):
    return json.loads(shell(shown("docs/operations.md", "docker compose up")).splitlines()[-1])


def test_the_first_call_is_allowed(answer):
    assert (answer["verdict"], answer["proof"]) == ("allow", {"by": "z3", "result": "unsat"})


def test_the_nodes_are_healthy_unprivileged_and_published_on_loopback_only(shell, answer):
    containers = json.loads(shell("docker inspect $(docker compose ps --quiet)"))
    assert len(containers) == 3
    for container in containers:
        assert container["State"]["Health"]["Status"] == "healthy"
        assert container["Config"]["User"] == "10001:10001"
        assert [mount["Destination"] for mount in container["Mounts"]] == ["/node"]
        published = [bound for bounds in container["NetworkSettings"]["Ports"].values() for bound in bounds or []]
        assert [bound["HostIp"] for bound in published] == ["127.0.0.1"]
    assert "ready" not in shell("curl --silent http://localhost:7400/readyz || true")


def test_one_step_replaces_a_node_that_lost_its_volume(shell, answer):
    def admin(command):
        return shell(f"docker compose run --rm --no-deps -T admin {command} || true")

    def voters():
        return {
            it["name"]: it["address"] for it in json.loads(admin("cluster status --json"))["members"] if it["voter"]
        }

    assert "is not empty" in admin("replace n3 2>&1")
    shell('docker compose rm --stop --force n3 admin; docker volume rm "${COMPOSE_PROJECT_NAME}_n3"')
    wait_for(lambda: "out of reach" in admin("cluster status"))
    shell(shown("docs/operations.md", "docker compose run --rm admin replace").replace("--rm", "--rm -T"))
    wait_for(lambda: voters() == {"n1": "n1:7500", "n2": "n2:7500", "n4": "n3:7500"}, 60)
    assert answer["sha256"] in shell("docker compose exec -T n3 cat /node/gate_actions.jsonl")


def test_new_containers_go_on_from_the_volumes(shell, answer):
    """They come back with the override that gives them a volume for the archive."""
    override = f"COMPOSE_FILE=$COMPOSE_FILE:{ROOT}/cluster/compose.archive.yml"
    archive = "docker compose run --rm -T admin journal archive --to file:///archive"
    assert "archived to" in shell(f"docker compose down; {override}; docker compose up --detach --wait; {archive}")
    shell("docker compose kill n1")
    search = f"docker compose run --rm --no-deps -T admin journal search --json --id {answer['id']}"
    assert json.loads(shell(search))["sha256"] == answer["sha256"]
    wait_for(lambda: "record" in shell("docker compose run --rm -T admin freeze --all || true"), 60)


def test_the_systemd_unit_is_sound(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = tmp_path / "mitr@n1.service"
    unit.write_text((ROOT / "cluster/mitr@.service").read_text().replace("/usr/local/bin/mitr", os.fspath(BINARY)))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in checked.stderr
