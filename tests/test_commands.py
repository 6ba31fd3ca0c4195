"""The commands of the main job, as a user types them."""

import json
import re
import subprocess

import pytest
from harness import BINARY, mitr, reserve_ports
from harness.process import environment

TRANSFER = '{"account": "A-1", "payee": "P-9", "amount": 750000}'
TREASURER = '{"role": "treasurer", "accounts": ["A-1"]}'


@pytest.fixture(scope="module")
def cluster(make_module_cluster, treasury):
    return make_module_cluster(treasury)


def test_a_transfer_goes_from_refusal_through_the_queue_to_one_run(cluster):
    agent = cluster.run("token", "create", "payer", "--kind", "agent", "--attrs", TREASURER).stdout
    signer = cluster.run("token", "create", "d-1", "--kind", "signer", "--attrs", '{"role": "director"}').stdout
    assert re.fullmatch(r"mitr_[0-9a-f]{64}\n", agent)
    assert "500000" in cluster.run("decide", "wire_transfer", TRANSFER, token=agent, status=1).stdout
    held = cluster.run("decide", "wire_transfer", TRANSFER, "--queue", "--json", token=agent, status=1)
    hold = json.loads(held.stdout)["hold"]
    assert hold in cluster.run("queue", "list", token=signer).stdout
    assert "750000" in cluster.run("queue", "show", hold, token=signer).stdout
    cluster.run("queue", "sign", hold, token=agent, status=1)
    cluster.run("queue", "sign", hold, token=signer)
    cluster.run("decide", "--hold", hold, token=agent)
    cluster.run("decide", "wire_transfer", TRANSFER, token=agent, status=1)
    cluster.run("token", "revoke", "payer")
    cluster.run("decide", "read_inbox", token=agent, status=2)


def test_a_freeze_is_listed_and_lifted(cluster):
    agent = cluster.token("reader", role="clerk", accounts=[])
    cluster.run("freeze", "--tool", "read_inbox")
    assert json.loads(cluster.run("stops", "--json").stdout)["freezes"] == [{"tool": "read_inbox", "all": False}]
    cluster.run("decide", "read_inbox", token=agent, status=1)
    cluster.run("unfreeze", "--all", status=1)
    cluster.run("unfreeze", "--tool", "read_inbox")
    cluster.run("decide", "read_inbox", token=agent)


def test_a_policy_is_loosened_only_with_the_flag(cluster, treasury, tmp_path):
    looser = tmp_path / "политика.yaml"
    source = treasury.read_text().replace("clerk: 100000", "clerk: 200000")
    looser.write_bytes(("\ufeff" + source).replace("\n", "\r\n").encode())
    refused = cluster.run("policy", "apply", looser, status=1).stdout
    assert "wire_transfer" in refused and "--allow-looser" in refused
    assert cluster.run("policy", "show").stdout == treasury.read_text()
    cluster.run("policy", "apply", looser, "--allow-looser")
    assert cluster.run("policy", "show").stdout == source
    cluster.run("policy", "apply", treasury)


def test_the_last_administrator_cannot_be_revoked(cluster):
    assert "last administrator" in cluster.run("token", "revoke", "admin", status=1).stderr


def test_dev_prints_what_a_client_needs_and_keeps_its_data(treasury, tmp_path):
    sequence = []
    with reserve_ports() as port:
        for _ in range(2):
            command = [BINARY, "dev", "--policy", treasury, "--port", str(port), "--attrs", TREASURER]
            with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, text=True) as dev:
                try:
                    exports = (line.split()[1].split("=") for line in dev.stdout if line.startswith("export"))
                    env = dict([next(exports), next(exports)])
                    answer = mitr("decide", "get_balance", '{"account": "A-1"}', "--json", env=env)
                    sequence.append((json.loads(answer.stdout)["seq"], env))
                finally:
                    dev.terminate()
                assert dev.wait() == 0
    assert sequence[0][0] < sequence[1][0] and sequence[0][1] == sequence[1][1]
