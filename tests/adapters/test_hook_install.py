"""`mitr hook install`"""

import json
import subprocess

import pytest

from .hooks import EVENTS

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


@pytest.fixture
def install(gate, agent):
    def install(*words, status=0, env=agent.env):
        command = [gate.binary, "hook", "install", *words]
        ran = subprocess.run(command, env=env, cwd=agent.home, capture_output=True, text=True, check=False)
        assert ran.returncode == status, ran.stderr
        return ran.stdout + ran.stderr

    return install


@pytest.mark.parametrize("host", FILES)
def test_the_hook_joins_the_settings_once_and_leaves_them_as_they_were(install, agent, host):
    path, kept, event = agent.home / FILES[host], agent.home / "dotfile", EVENTS[host][0]
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}
    before = json.dumps({"theme": "dark", "hooks": {event: [theirs], "Stop": []}, "a": 1.50}, indent=2) + "\n"
    kept.write_text(before)
    path.parent.mkdir()
    path.symlink_to(kept)
    install(host, "--shadow")
    install(host)
    first, ours = json.loads(kept.read_text())["hooks"][event]
    assert first == theirs
    assert agent.token not in kept.read_text()

    call = json.dumps({"hook_event_name": event, "session_id": "s", "tool_name": "Other", "tool_input": {}})
    assert "tool.unknown" in subprocess.check_output(
        ours["hooks"][0]["command"], shell=True, input=call, text=True, env={"HOME": str(agent.home)}
    )
    install(host, "--undo")
    assert (kept.read_text(), path.is_symlink()) == (before, True)
    assert list(agent.home.rglob("*.token")) == []
    assert "has no hook" in install(host, "--undo")


def test_a_file_that_it_made_goes_again(install, agent):
    install("claude-code", "--settings", "my app/settings.json")
    assert "SessionStart" in (agent.home / "my app/settings.json").read_text()
    install("claude-code", "--settings", "my app/settings.json", "--undo")
    assert list((agent.home / "my app").iterdir()) == []


def test_nothing_is_written_unless_the_hook_would_work(install, gate, agent):
    assert "mitr dev" in install("codex", status=2, env={"HOME": str(agent.home)})
    assert "--kind agent" in install("codex", "--token", gate.director, status=2)
    path = agent.home / "settings.json"
    for text, why in [("// mine\n{}", "no plain JSON"), ('{"hooks": {"PreToolUse": 1}}', "is no list")]:
        path.write_text(text)
        assert why in install("codex", "--settings", path, status=2)
        assert path.read_text() == text
    assert list(agent.home.iterdir()) == [path]
