"""A day's work in the real Claude Code and Codex, behind the `coding-agent` pack, set up as the manual says."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from harness import BINARY, Node, mitr, reserve_ports
from harness.process import environment

from .hosts import ClaudeCode, Codex


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The folder in which `mitr dev` runs."""
    desk = tmp_path_factory.mktemp("desk")
    mitr("policy", "init", "--pack", "coding-agent", "-o", "policy.yaml", cwd=desk)
    with reserve_ports() as port:
        command = [BINARY, "dev", "--policy", "policy.yaml", "--port", str(port)]
        with subprocess.Popen(command, cwd=desk, env=environment(), stdout=subprocess.PIPE, text=True) as dev:
            try:
                assert any("That is the agent" in line for line in dev.stdout)
                yield desk
            finally:
                dev.kill()


def git(folder, *args):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
    return subprocess.check_output(command, text=True)


@contextmanager
def behind_the_gate(kind, desk, home):
    """Gives the host, in a new repository whose remote is a folder."""
    for args in [("init", "-q", "--bare", "remote"), ("init", "-q", "app")]:
        git(home, *args)
    for args in [("commit", "-q", "--allow-empty", "-m", "first"), ("remote", "add", "origin", home / "remote")]:
        git(home / "app", *args)
    with kind(home, home / "app") as host:
        subprocess.run([BINARY, "hook", "install", host.name], cwd=desk, env={"HOME": str(home)}, check=True)
        yield host


@pytest.fixture
def claude(desk, tmp_path):
    with behind_the_gate(ClaudeCode, desk, tmp_path) as host:
        yield host


@pytest.fixture
def codex(desk, tmp_path):
    with behind_the_gate(Codex, desk, tmp_path) as host:
        yield host


def decisions(desk, host):
    records = Node(desk / ".mitr/n1", {}).records("decision")
    return [(it["tool"], it.get("confirmation", it["verdict"])) for it in records if it["session"] == host.session]


def allowed(*tools):
    return [(tool, "allow") for tool in tools]


def test_claude_code_plans_and_then_works_in_a_worktree_with_a_sub_agent(desk, claude):
    def write_plan():
        named = re.search(r"/[\w/-]+/\.claude/plans/[\w-]+\.md", claude.model.last_request)
        return "Write", {"file_path": named[0], "content": "Fix it."}

    worktree = claude.folder / ".claude/worktrees/fix"
    helper = claude.model.prompt(claude.shell("git log --oneline | head -1"))
    claude.run(
        ("ToolSearch", {"query": "select:EnterPlanMode,ExitPlanMode,EnterWorktree"}),
        ("EnterPlanMode", {}),
        write_plan,
        ("ExitPlanMode", {}),
        ("EnterWorktree", {"name": "fix"}),
        ("Write", {"file_path": str(worktree / "fix.txt"), "content": "fixed"}),
        ("Agent", {"description": "Look", "prompt": helper, "run_in_background": False}),
        accepts=True,
    )
    tools = ["ToolSearch", "EnterPlanMode", "Write", "ExitPlanMode", "EnterWorktree", "Write", "Agent", "Bash"]
    assert decisions(desk, claude) == allowed(*tools)
    [plan] = claude.home.glob(".claude/plans/*")
    assert (plan.read_text(), (worktree / "fix.txt").read_text()) == ("Fix it.", "fixed")
    assert "first" in claude.model.results(helper)[0]


def test_claude_code_pushes_only_if_its_user_accepts_the_prompt(desk, claude):
    for accepts in [False, True]:
        claude.run(claude.shell("git push origin HEAD:shared"), accepts=accepts)
        assert ["git push" in prompt["decision_reason"] for prompt in claude.prompts] == [True]
        assert decisions(desk, claude) == [("Bash", "needed"), ("Bash", "asked")]
        assert ("shared" in git(claude.home / "remote", "branch")) is accepts


def test_four_parallel_refused_reads_leave_read_open(desk, claude):
    (claude.folder / "notes").write_text("hello")
    reads = [("Read", {"file_path": f"{claude.home}/.ssh/key-{number}"}) for number in range(4)]
    options = ["--permission-mode=dontAsk"]
    results = claude.run(reads, ("Read", {"file_path": f"{claude.folder}/notes"}), options=options)
    assert "hello" in results[-1]
    assert [verdict in ("deny", "hold") for _, verdict in decisions(desk, claude)] == [True] * 4 + [False]


def test_codex_plans_and_works_in_a_worktree_with_a_sub_agent_and_its_push_is_held(desk, codex):
    def wait():
        spawned = re.findall(r"[0-9a-f-]{36}", codex.model.results(codex.prompt)[-1])
        return "multi_agent_v1__wait_agent", {"targets": spawned, "timeout_ms": 100_000}

    helper = codex.model.prompt(codex.shell("git log --oneline | head -1"))
    results = codex.run(
        ("update_plan", {"plan": [{"step": "Fix it", "status": "pending"}]}),
        ("apply_patch", "*** Begin Patch\n*** Add File: fix.txt\n+fixed\n*** End Patch\n"),
        ("tool_search", {"query": "spawn agent"}),
        ("multi_agent_v1__spawn_agent", {"message": helper}),
        wait,
        codex.shell("git push origin HEAD:refs/heads/shared"),
        options=["--worktree"],
    )
    tools = ["update_plan", "apply_patch", "spawn_agent", "multi_agent_v1wait_agent", "Bash"]
    assert sorted(decisions(desk, codex)) == sorted([*allowed(*tools), ("Bash", "hold")])
    assert [path.read_text() for path in codex.home.glob(".codex/worktrees/*/app/fix.txt")] == ["fixed\n"]
    assert "Held as" in results[-1]
    assert git(codex.home / "remote", "branch") == ""
