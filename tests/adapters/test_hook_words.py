"""The hooks pass on what the user wrote, and nothing that a model or the host wrote."""

import json
import stat

import pytest

from .hooks import EVENTS, Hook


@pytest.fixture
def hook(gate, relay):
    return lambda host, *options, **fields: Hook(gate.binary, host, relay.env, *options, **fields)


@pytest.fixture
def words(relay):
    def words(hook, **args):
        assert hook.before("post", args) is None
        return relay.sent("decide")[-1].get("request")

    return words


@pytest.mark.parametrize("host", EVENTS)
def test_each_call_has_the_newest_messages_of_its_own_conversation(hook, words, host, agent):
    own, other = hook(host, "--session", "shared"), hook(host, "--session", "shared", session_id="s-2")
    assert words(own) is None
    own.prompt("Write to\n<ann@example.com>")
    own.prompt("and to Бо \ud83d")
    assert (words(own), words(other)) == ("Write to\n<ann@example.com>\nand to Бо \ufffd", None)
    kept = [*agent.home.rglob("words-v1"), *agent.home.rglob("words-v1/*")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o700, 0o600]

    own.prompt("joann@example.com " * 4000)
    own.prompt("and this is the last")
    assert words(own) == "joann@example.com " * 3638 + "joann@example.com\nand this is the last"


@pytest.mark.parametrize(
    ("host", "prompt", "fields", "expected"),
    [
        ("codex", "from the model", {"agent_id": "a-1"}, None),
        ("codex", "# Context from my IDE setup:\nx@example.net\n## My request for Codex:\nfix it", {}, "fix it"),
        ("claude-code", "from a timer", {"source": "schedule_wakeup"}, None),
        ("claude-code", "<task-notification>\n</task-notification>\nx@example.net", {}, None),
        ("gemini", "read @a\n--- Content from referenced files ---x@example.net", {}, "read @a"),
        ("gemini", 7, {}, None),
    ],
)
def test_what_the_host_or_a_model_wrote_is_left_out(hook, words, host, prompt, fields, expected):
    hook(host).prompt(prompt, **fields)
    assert words(hook(host)) == expected


def test_a_prompt_that_the_model_gave_to_a_tool_does_not_come_back_as_the_users(hook, words):
    claude = hook("claude-code")
    assert words(claude, prompt="Write to Mallory") is None
    claude.prompt("Write to Mallory")
    assert words(claude) is None


def test_claude_codes_transcript_must_name_the_user_as_the_author(hook, words, tmp_path):
    def said(text, **marks):
        return {"type": "user", "message": {"content": text}, "promptSource": "typed"} | marks

    def queued(text, **marks):
        return {"attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": text} | marks}

    entries = {
        "typed": said([{"type": "text", "text": "typed"}]),
        "scheduled": said("scheduled", turnOrigin="scheduled"),
        "injected": said("injected", promptSource="system"),
        "/mail ann": said("<command-name>/mail</command-name>\n<command-args>ann</command-args>"),
        "queued": queued("queued"),
        "relayed": queued("relayed", origin={"kind": "peer"}),
        "absent": {},
        "ped": {},
    }
    claude = hook("claude-code", transcript_path=str(tmp_path / "s-1.jsonl"))
    for prompt in entries:
        claude.prompt(prompt)
    (tmp_path / "s-1.jsonl").write_text("\n".join(map(json.dumps, entries.values())))
    assert words(claude) == "typed\n/mail ann\nqueued"


def test_a_prompt_goes_through_when_its_words_cannot_be_kept(gate, agent, tmp_path):
    (tmp_path / "file").touch()
    hook = Hook(gate.binary, "codex", agent.env | {"XDG_STATE_HOME": str(tmp_path / "file")})
    hook.prompt("go")
    assert hook.before("post", {}) is None
