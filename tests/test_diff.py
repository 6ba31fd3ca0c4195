import json
import subprocess

import pytest
from harness import BINARY, ROOT, shared

FINANCE = ROOT / "policies/finance.yaml"


def diff(*args):
    return subprocess.run([BINARY, "policy", "diff", *args], capture_output=True, text=True, check=False)


@pytest.fixture
def lowered(tmp_path):
    path = tmp_path / "ниже.yaml"
    text = FINANCE.read_text()
    assert "clerk: 100000" in text
    path.write_bytes(("\ufeff" + text.replace("clerk: 100000", "clerk: 90000")).replace("\n", "\r\n").encode())
    return path


def test_the_exit_status_says_whether_anything_is_looser(lowered):
    same, stricter, looser = diff(FINANCE, FINANCE), diff(FINANCE, lowered), diff(lowered, FINANCE)
    assert (same.returncode, stricter.returncode, looser.returncode) == (0, 0, 1)
    assert "wire_transfer: same" in same.stdout
    assert "wire_transfer: stricter" in stricter.stdout
    assert "wire_transfer: looser" in looser.stdout


def test_a_live_gate_treats_the_example_as_the_diff_says(make_cluster, lowered):
    [tool] = [
        it for it in json.loads(diff(lowered, FINANCE, "--json").stdout)["tools"] if it["tool"] == "wire_transfer"
    ]
    example = tool["findings"][0]["example"]
    cluster = make_cluster(lowered, nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent", **example["agent"]))
    assert agent.decide(example["tool"], example["args"])["verdict"] == "deny"
    cluster.run("policy", "apply", FINANCE, "--allow-looser")
    assert agent.decide(example["tool"], example["args"])["verdict"] == "allow"


def test_a_policy_that_cannot_be_read_gives_no_answer(tmp_path):
    broken = tmp_path / "broken.yaml"
    broken.write_text("policy: broken\ntools: {pay: {tier: R9}}\n")
    for other, cause in [(broken, "broken.yaml:2:21"), (tmp_path / "absent.yaml", "cannot read")]:
        result = diff(FINANCE, other)
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in result.stderr


@pytest.mark.parametrize(
    "policy",
    sorted(set(ROOT.glob("policies/**/*.yaml")) - set(ROOT.glob("policies/**/*.test.yaml"))),
    ids=lambda path: path.stem,
)
def test_a_shipped_policy_is_the_same_as_itself(policy):
    assert json.loads(diff(policy, policy, "--json").stdout)["change"] == "same"


def test_every_real_tool_that_a_policy_newly_names_gets_a_confirmed_example(tmp_path):
    empty = tmp_path / "empty.yaml"
    empty.write_text("policy: empty\n")
    changes = {}
    for listed in sorted(shared("workloads/tools").glob("*.json")):
        policy = tmp_path / "open.yaml"
        policy.write_text(f"policy: open\nschemas: [{json.dumps(str(listed))}]\ntools: {{'*': {{tier: R2}}}}\n")
        tools = json.loads(diff(empty, policy, "--json").stdout)["tools"]
        changes |= {
            (listed.stem, it["tool"]): it["change"] for it in tools if it["tool"] not in ("*", "(any other tool)")
        }
        assert json.loads(diff(policy, policy, "--json").stdout)["change"] == "same"
    assert len(changes) == 226
    assert {name: change for name, change in changes.items() if change != "looser"} == {}
