"""`mitr hook`, on events in each host's format."""

import json
import re

import pytest

from .hooks import EVENTS, Hook

pytestmark = pytest.mark.parametrize("host", EVENTS)


@pytest.fixture
def hook(gate, agent, host):
    return lambda *options: Hook(gate.binary, host, agent.env, *options)


def test_an_allow_gives_no_decision_and_a_refusal_gives_its_hint(hook):
    assert hook().before("Bash", {"command": "ls"}) is None
    assert "no_removal" in hook().refusal("Bash", {"command": "rm -r ."})
    assert "tool.unknown" in hook().refusal("Other", "free text")


def test_a_result_teaches_its_facts_and_the_record_replays(hook, gate, tmp_path):
    recorded = hook("--record", tmp_path / "traces")
    recorded.refusal("cancel_order", {"id": "A"})
    assert recorded.before("get_order", {"id": "A", "all": True}) is None
    recorded.after("get_order", {"all": True, "id": "A"}, '{"status": "pending"}')
    assert recorded.before("cancel_order", {"id": "A"}) is None
    recorded.after("cancel_order", {"id": "A"}, "done")
    assert gate.replay(tmp_path / "traces") == ["deny", "allow", "allow"]


def test_a_failure_is_refunded_but_a_time_out_is_not(hook):
    for why in ["no such file", "Request timed out"]:
        assert hook().before("wait", {}) is None
        hook().failed("wait", {}, why)
    assert "budget.waits" in hook().refusal("wait", {})


def test_a_hold_is_a_refusal_that_names_it_and_runs_once_when_signed(hook, gate):
    held = hook("--queue").refusal("pay", {"amount": 400})
    assert ("make the same call again" in held, "resume" in held) == (True, False)
    gate.sign(re.search(r"Held as (\S+):", held)[1])
    assert hook().before("pay", {"amount": 400}) is None
    assert re.search("director.*cannot ask for signatures", hook().refusal("pay", {"amount": 400}), re.DOTALL)


def test_a_signed_command_runs_under_another_description(hook, host, gate):
    tool = "run_shell_command" if host == "gemini" else "Bash"
    for described in [{"description": "Push the branch"}, {}]:
        hold = re.search(r"Held as (\S+):", hook().refusal(tool, {"command": "git push"} | described))[1]
        reworded = {"description": "Push it, now that it is signed", "command": "git push"}
        assert f"Held as {hold}:" in hook().refusal(tool, reworded)
        gate.sign(hold)
        assert hold not in hook().refusal(tool, reworded | {"run_in_background": True})
        assert hook().before(tool, reworded) is None


def test_masked_arguments_run_in_place_of_those_sent(hook, host, agent):
    sent, masked = {"to": "a@example.com", "text": "ask b@example.com"}, {"to": "a@example.com", "text": "ask [email]"}
    if host == "codex":
        assert json.loads(hook().refusal("notify", sent).partition(": {")[2].join(["{", ""])) == masked
        assert hook().before("notify", masked) is None
        assert hook().after("notify", masked, "sent") is None
    else:
        answer = hook().before("notify", sent)["hookSpecificOutput"]
        told = [answer.pop("additionalContext", None), hook().after("notify", masked, "sent")]
        assert answer == {
            "hookEventName": EVENTS[host][0],
            "tool_input" if host == "gemini" else "updatedInput": masked,
        }
        assert ["email" in (text or "") for text in told] == [host == "claude-code", host == "gemini"]
    assert agent.records()[-1]["ok"] is True
    assert list(agent.home.rglob("hooks-v1/*")) == []


def test_what_cannot_be_read_or_asked_is_refused_unless_in_shadow(hook, host, gate, agent):
    before = f'"hook_event_name":"{EVENTS[host][0]}","session_id":"s"'
    other = "PreToolUse" if host == "gemini" else "BeforeTool"
    for text in [
        "",
        "[1]",
        f"{{{before}}}",
        f'{{"hook_event_name":"{other}"}}',
        f'{{{before},"tool_name":"a","tool_name":"wait","tool_input":{{}}}}',
    ]:
        assert hook().run(text).returncode == 2
        assert hook("--shadow").run(text).returncode == 0
    saved = hook().run(f'\ufeff{{{before},\r\n"tool_name":"wait","tool_input":{{}}}}\r\n')
    assert (saved.returncode, saved.stdout) == (0, b"")
    for name in ["MITR_URL", "MITR_TOKEN"]:
        env = {key: value for key, value in agent.env.items() if key != name}
        assert name in Hook(gate.binary, host, env).refusal("confirm", {})
        assert Hook(gate.binary, host, env, "--shadow").before("confirm", {}) is None
    assert hook("--shadow").before("notify", {"to": "x", "text": "b@example.com"}) is None
