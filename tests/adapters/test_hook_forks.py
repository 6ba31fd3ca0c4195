"""A forked conversation, from transcripts in each host's format."""

import json
from datetime import UTC, datetime

import pytest

from .hooks import Hook

pytestmark = pytest.mark.parametrize("host", ["claude-code", "codex"])


@pytest.fixture
def conversation(gate, agent, host):
    def start(name, origin=None, first_message="m-1"):
        """Gives its hook. Without a first message it has no transcript."""
        folder = "sessions/2026/01/" if host == "codex" else "projects/"
        path = agent.home / folder / name / f"{name}.jsonl"
        path.parent.mkdir(parents=True)
        entry = {"uuid": first_message, "timestamp": datetime.now(UTC).isoformat()}
        if host == "codex":
            entry = {"type": "session_meta", "payload": {"id": name, "forked_from_id": origin}}
        if first_message:
            path.write_text(json.dumps(entry) + "\n")
        return Hook(gate.binary, host, agent.env, session_id=name, transcript_path=str(path))

    return start


def test_a_fork_of_a_fork_keeps_the_taint_and_the_facts(conversation):
    origin = conversation("a")
    assert origin.before("read_inbox", {}) is None
    assert origin.before("get_order", {"id": "A"}) is None
    origin.after("get_order", {"id": "A"}, '{"status": "pending"}')
    conversation("b", origin="a")
    fork = conversation("c", origin="b")
    refusal = fork.refusal("cancel_order", {"id": "A"})
    assert "injection.tainted" in refusal
    assert "seen.orders" not in refusal
    assert conversation("d", first_message="m-2").before("post", {}) is None


def test_a_fork_that_cannot_be_traced_runs_nothing(conversation):
    fork, fresh = conversation("a", first_message=None), conversation("b", first_message=None)
    assert fork.event("SessionStart", None, None, source="fork") is None
    assert fresh.event("SessionStart", None, None, source="startup") is None
    assert fresh.before("post", {}) is None
    ran = fork.send("PreToolUse", "post", {})
    assert ran.returncode == 2
    assert b"is a fork" in ran.stderr


def test_a_fork_keeps_the_users_words(conversation, agent, relay):
    agent.env["MITR_URL"] = relay.env["MITR_URL"]
    conversation("a").prompt("first")
    conversation("b", origin="a").prompt("second")
    fork, other = conversation("c", origin="b"), conversation("d", first_message="m-2")
    fork.prompt("third")
    assert (fork.before("post", {}), other.before("post", {})) == (None, None)
    assert [call.get("request") for call in relay.sent("decide")] == ["first\nsecond\nthird", None]
