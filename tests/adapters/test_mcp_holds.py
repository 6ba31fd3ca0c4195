"""A hold runs only for its own client, under its own context."""

import json
import re

import mitr
import pytest

from .wire import PENDING, call, next_step, request, result, said, violated

PAYMENT = {"amount": 400}
# What two clients on the proxy's token send, to tell themselves apart or not.
PAIRS = {
    "nothing": ({}, {}),
    "connections": ({"mcp-session-id": "first"}, {"mcp-session-id": "second"}),
    "names": ({"mitr-session": "ann@example.com"}, {"mitr-session": "bob@example.com"}),
    "one name": ({"mitr-session": "ann"}, {}),
}


def sending(link, headers):
    link.headers = {"content-type": "application/json", **headers}
    return link


def runs(link, tool, args):
    """Gives the arguments that reach the server."""
    link.send(call(9, tool, args))
    sent = json.loads(link.server_gets())
    link.reply(result(9, content=[]))
    link.answer()
    return sent["params"]["arguments"]


def signed_hold(gate, link):
    queued = link.stopped(call(2, *next_step(link.stopped(call(1, "pay", PAYMENT)))))
    tool, args = next_step(queued)
    gate.sign(args["hold"])
    return tool, args


def test_a_hold_is_resumed_only_under_its_own_context(wire, gate, relay):
    def proxy(*context):
        return wire("stdio", *context, env=relay.env)

    resume = signed_hold(gate, proxy("--context", '{"env": "staging", "cwd": "/"}'))
    for other in [proxy("--context", '{"env": "prod", "cwd": "/"}'), proxy()]:
        assert "other_context" in said(other.stopped(call(1, *resume)))
    assert runs(proxy("--context", '{"cwd": "/", "env": "staging"}'), *resume) == PAYMENT
    assert relay.sent("decide")[-1]["context"] == {"env": "staging", "cwd": "/"}


def test_python_resumes_a_hold_only_under_its_own_context(gate, agent, relay):
    with mitr.Client(relay.url, agent.token) as client:
        hold = client.decide("pay", PAYMENT, session="s", context={"env": "staging"}, queue=True).hold
        gate.sign(hold)
        for other in [{"env": "prod"}, {}]:
            with pytest.raises(mitr.GateError, match="other_context"):
                client.resume(hold, session="s", context=other)
        assert client.resume(hold, session="s", context={"env": "staging"})
    assert relay.sent("decide")[-1]["context"] == {"env": "staging"}


@pytest.mark.parametrize("pair", PAIRS)
def test_clients_on_one_token_share_nothing_that_permits(wire, gate, pair):
    link, (first, second) = wire("json"), PAIRS[pair]
    sending(link, first).passes(call(1, "get_order", {"id": "A"}), result(1, **PENDING))
    decision = next_step(link.stopped(call(1, "pay", {"amount": 500})))[1]["decision"]
    tool, args = signed_hold(gate, link)

    assert violated(sending(link, second).stopped(call(1, "cancel_order", {"id": "A"}))) == ["pending"]
    assert violated(link.stopped(call(1, "pay", PAYMENT))) == ["small"]
    own_key = next_step(link.stopped(call(1, "pay", PAYMENT)))[1].get("key")
    for key in [{}, {"key": own_key}]:
        assert "no recent refusal" in said(link.stopped(call(1, "mitr_queue", {"decision": decision, **key})))
        for theft in ["mitr_resume", "mitr_revoke"]:
            assert "another client's" in said(link.stopped(call(1, theft, {"hold": args["hold"], **key})))

    assert runs(sending(link, first), tool, args) == PAYMENT


def test_unnamed_clients_keep_their_taint_and_are_told_why_they_learn_nothing(wire, agent):
    link = wire("json")
    # Neither the proxy's own token nor the shared session's name sets a client apart.
    for headers in [{}, {"authorization": f"Bearer {agent.token}"}, {"mitr-session": "mcp"}]:
        sending(link, headers).passes(call(1, "get_order", {"id": "A"}), result(1, **PENDING))
        assert "Mitr-Session" in said(sending(link, {}).stopped(call(1, "cancel_order", {"id": "A"})))
    link.passes(call(1, "read_inbox"), result(1, content=[]))
    assert violated(link.stopped(call(1, "post"))) == ["injection.tainted"]


def test_a_client_with_its_own_token_needs_no_name(wire, gate):
    link = sending(wire("json"), {"mitr-token": gate.agent().token})
    link.passes(call(1, "get_order", {"id": "A"}), result(1, **PENDING))
    link.passes(call(1, "cancel_order", {"id": "A"}), result(1, content=[]))
    signed_hold(gate, link)
    assert runs(link, "pay", PAYMENT) == PAYMENT


def test_a_named_session_outlives_a_reconnect(wire, gate):
    link = sending(wire("json"), {"mitr-session": "chat", "mcp-session-id": "first"})
    signed_hold(gate, link)
    link.passes(call(1, "read_inbox"), result(1, content=[]))
    link.headers["mcp-session-id"] = "second"
    assert violated(link.stopped(call(1, "post"))) == ["injection.tainted"]
    assert runs(link, "pay", PAYMENT) == PAYMENT


def test_a_holds_key_outlives_a_reconnect_and_the_proxy(wire, gate):
    assert runs(wire("json"), *signed_hold(gate, wire("json"))) == PAYMENT


def test_a_named_client_resumes_what_another_adapter_queued_in_its_session(wire, gate):
    resume, link = signed_hold(gate, wire("stdio", "--session", "desk")), wire("json")
    assert "another client's" in said(sending(link, {"mitr-session": "other"}).stopped(call(1, *resume)))
    assert runs(sending(link, {"mitr-session": "desk"}), *resume) == PAYMENT


def test_each_prefix_gives_the_own_tools_other_names_and_the_bare_ones_still_answer(wire, gate):
    names = []
    for prefix in ["git.", "git_", "git", "почта.", "диск.", "x" * 80 + "."]:
        link = wire("json", "--prefix", prefix)
        link.send(request(1, "tools/list"))
        link.server_gets()
        link.reply(result(1, tools=[]))
        names += [tool["name"] for tool in link.answer()["result"]["tools"]]
        for name in [names[-1], "mitr_revoke"]:
            assert "not open" in said(link.stopped(call(2, name, {"hold": "h-0"})))
    assert len({name for name in names if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)}) == 18

    link, branch = wire("stdio", "--prefix", "git."), {"repo_path": "/", "branch_name": "release"}
    queue = next_step(link.stopped(call(1, "git_create_branch", branch)))
    queued = link.stopped(call(2, *queue))
    tool, args = next_step(queued)
    assert ([queue[0], tool], queued["result"]["isError"]) == (names[:2], False)
    gate.sign(args["hold"])
    assert runs(link, tool, args) == branch
