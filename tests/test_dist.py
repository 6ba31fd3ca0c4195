"""The release archive, packed here from the debug binary."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import z3
from harness import BINARY, ROOT, reserve_ports, wait_for
from harness.process import environment


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The unpacked archive, moved once more, and reached through a link as from /usr/local/bin."""
    folder = tmp_path_factory.mktemp("dist")
    env = environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    archive = Path(subprocess.check_output([ROOT / "scripts/dist", BINARY, folder], env=env, text=True).strip())
    subprocess.run(["sha256sum", "--check", f"{archive.name}.sha256"], cwd=folder, check=True)
    with tarfile.open(archive) as tar:
        assert {member.uid for member in tar} == {0}
    subprocess.run(["tar", "xzf", archive], cwd=folder, check=True)
    home = (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "моя папка")
    (folder / "mitr").symlink_to(home / "bin/mitr")
    return home


def test_the_demo_runs_from_the_archive(home, tmp_path):
    said = subprocess.check_output([home.parent / "mitr", "demo"], cwd=tmp_path, env=environment(), text=True)
    assert "verdicts follow from the policy" in said


def test_a_node_runs_a_pack_on_the_archives_own_z3_and_its_verifier_agrees(home, tmp_path):
    mitr, node = home.parent / "mitr", tmp_path / "cluster/n1"
    assert "Microsoft" in (home / "lib/z3-LICENSE.txt").read_text()
    with reserve_ports() as port, (tmp_path / "log").open("w") as log:
        init = [
            mitr,
            "init",
            node.parent,
            "--policy",
            home / "policies/finance.yaml",
            "--nodes",
            "1",
            "--port",
            str(port),
        ]
        subprocess.run(init, env=environment(), check=True)
        server = subprocess.Popen([mitr, "serve", node], env=environment(), stderr=log)
        try:
            token = (node.parent / "admin.token").read_text()
            env = environment(MITR_URL=f"http://127.0.0.1:{port}", MITR_TOKEN=token)
            wait_for(lambda: subprocess.run([mitr, "journal", "checkpoint"], env=env).returncode == 0, 60)
            maps = Path(f"/proc/{server.pid}/maps").read_text().splitlines()
        finally:
            server.terminate()
            server.wait()
    assert {Path(line[line.index("/") :]).parent for line in maps if "libz3" in line} == {home / "lib"}
    assert f'"z3":"{z3.get_version_string()}' in (tmp_path / "log").read_text()
    verifier = [sys.executable, "-I", home / "verify/verify_chain_standalone.py", "--replay"]
    subprocess.run([*verifier, "--ledger", node / "gate_actions.jsonl"], check=True)
    subprocess.run([sys.executable, "-I", home / "verify/iss_verifier.py", "--help"], check=True)
