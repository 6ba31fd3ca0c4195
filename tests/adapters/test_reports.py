"""What each adapter tells the gate after a call."""

import json
from contextlib import suppress

import mitr
import pytest
from harness import wait_for

from .hooks import Hook
from .wire import PENDING, call, failure, request, result, said, violated

CUT_SHORT = [
    "Request timed out",
    "504 Gateway Time-out",
    "connect ETIMEDOUT",
    "DEADLINE_EXCEEDED",
    "Canceled",
    "This operation was aborted",
    "Interrupted",
    "Server disconnected",
    "Connection closed",
    "Connection error.",
    "Connection lost",
    "Connection reset by peer",
    "read ECONNRESET",
    "Transport closed",
    "Broken pipe",
    "socket hang up",
    "ReadError",
]
ORDER = {"id": "A"}


@pytest.fixture(params=["mcp", "mcp-structured", "json-rpc", "hook", "python"])
def fail(request, gate, agent, relay, wire):
    """Gives a function that makes a call which fails with these words."""
    link = wire("stdio", env=relay.env)
    hook, guard = Hook(gate.binary, "claude-code", relay.env), mitr.Gate(relay.url, agent.token).guard

    @guard
    def get_order(id):
        raise ValueError(id)

    def fail(words):
        error = {"isError": True, "content": [{"type": "text", "text": words}]}
        answers = {
            "mcp": result(1, **error),
            "mcp-structured": result(1, **error, structuredContent={"code": 7}),
            "json-rpc": failure(1, message=words),
        }
        if request.param in answers:
            link.passes(call(1, "get_order", ORDER), answers[request.param])
        elif request.param == "hook":
            assert hook.before("get_order", ORDER) is None
            hook.failed("get_order", ORDER, words)
        else:
            with suppress(ValueError):
                get_order(words)
        return {"mcp-structured": {"code": 7}, "json-rpc": answers["json-rpc"]["error"]}.get(request.param, words)

    return fail


def test_a_failure_is_reported_with_its_error_unless_it_shows_signs_of_a_time_out(fail, relay):
    for words in CUT_SHORT:
        fail(words)
    error = fail("Error executing tool cancel_order: no such order")
    assert [(report["ok"], report["result"]) for report in relay.sent("report")] == [(False, error)]


def test_an_http_status_tells_a_refusal_from_a_time_out(wire, relay):
    link = wire("json", env=relay.env)
    for link.reply_status, answer in [(504, failure(1)), (400, "upstream timed out"), (401, "sign in")]:
        link.passes(call(1, "get_order", ORDER), answer)
    assert [report["result"] for report in relay.sent("report")] == [
        {"not_run": "http", "status": 401, "body": "sign in"}
    ]


UNREADABLE = [
    '{"jsonrpc":"2.0","result":{"structuredContent":{"status":"sent","total":NaN}},"id": 2}',
    '{"jsonrpc":"2.0","id":2,"result":{"structuredContent":{"status":"pending","status":"sent"}}}',
    '{"jsonrpc":"2.0","id":2,"result":{"structuredContent":%s}}' % ("[" * 200 + "]" * 200),
    result(2, content="sent"),
    result(2) | {"result": "sent"},
    result(2, **PENDING) | failure(2),
]


@pytest.mark.parametrize("transport", ["stdio", "json", "events"])
def test_an_mcp_result_that_cannot_be_read_leaves_no_stale_fact(wire, transport):
    link = wire(transport)
    for number, answer in enumerate(UNREADABLE):
        link.passes(call(1, "get_order", ORDER), result(1, **PENDING))
        link.passes(call(2, "get_order", ORDER), answer)
        assert violated(link.stopped(call(3, "cancel_order", ORDER)))[0] == "pending", number


def test_an_answer_that_a_client_would_accept_is_reported_however_it_is_spelt(wire):
    link = wire("stdio")
    for order, answer in [
        ("A", json.dumps(result("1", **PENDING))),
        ("B", "\ufeff" + json.dumps(result(1, **PENDING))),
    ]:
        link.passes(call(1, "get_order", {"id": order}), answer)
        link.passes(call(2, "cancel_order", {"id": order}), result(2, content=[]))


def test_a_call_that_the_proxy_must_forget_leaves_no_stale_fact(wire, agent):
    link = wire("stdio")
    link.send(call(1, "get_order", ORDER))
    link.server_gets()
    for number in range(9):
        link.send(request(f"{number}{'x' * (9 << 20)}", "ping"))
        link.server_gets()
    wait_for(lambda: agent.records()[-1].get("result_too_large"))
    # At a gentle end it would answer each of those requests, which takes a debug build long.
    link.proxy.kill()


def test_two_tasks_with_one_id_teach_nothing(wire):
    link = wire("json", "--session", "desk")
    for link.headers["mcp-session-id"], order in [("first", "A"), ("second", "B")]:
        link.passes(call(1, "get_order", {"id": order}, task={}), result(1, task={"taskId": "t", "status": "working"}))
    link.headers["mcp-session-id"] = "first"
    link.passes(request(2, "tasks/result", taskId="t"), result(2, **PENDING))
    assert violated(link.stopped(call(3, "cancel_order", {"id": "B"}))) == ["pending"]


class Unprintable:
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("sort", ["unprintable", "repeated key", "iterator", "half-read generator"])
def test_a_python_result_that_cannot_be_read_leaves_no_stale_fact(guard, agent, sort):
    def halves(id):
        yield from [1, 2]

    get_order = guard(name="get_order")
    get_order(lambda id: {"status": "pending"})("A")
    if sort == "half-read generator":
        next(get_order(halves)("A"))
    else:
        given = {"unprintable": Unprintable(), "repeated key": '{"a": 1, "a": 2}', "iterator": iter([1])}[sort]
        assert get_order(lambda id: given)("A") is given
    with pytest.raises(mitr.Refused, match="pending"):
        guard(name="cancel_order")(lambda id: None)("A")
    assert agent.records()[3]["result_too_large"]


def test_a_hook_with_no_folder_for_its_calls_leaves_no_stale_fact(gate, agent):
    hook = Hook(gate.binary, "codex", agent.env)
    hook.before("get_order", ORDER)
    hook.after("get_order", ORDER, '{"status": "pending"}')
    (agent.home / "file").touch()
    homeless = Hook(gate.binary, "codex", agent.env | {"XDG_STATE_HOME": str(agent.home / "file")})
    assert homeless.before("get_order", ORDER) is None
    homeless.after("get_order", ORDER, '{"status": "sent"}')
    assert "pending" in homeless.refusal("cancel_order", ORDER)


def test_a_hook_reports_a_result_that_is_not_utf_8_but_judges_no_such_call(gate, agent):
    hook = Hook(gate.binary, "codex", agent.env)
    event = '{"session_id":"s-1","tool_use_id":"t-1","tool_name":"get_order","tool_input":{"id":"%s"},%s}'
    assert hook.run(event % ("\udcff", '"hook_event_name":"PreToolUse"')).returncode == 2
    hook.before("get_order", ORDER)
    hook.run(event % ("A", '"hook_event_name":"PostToolUse","tool_response":{"status":"pending","note":"\udcff"}'))
    assert hook.before("cancel_order", ORDER) is None


@pytest.fixture(params=["mcp", "hook", "python"])
def shop(request, gate, agent, relay, wire):
    """Gives a function that reads an order with this status, and one that tries to cancel it and gives the refusal."""
    if request.param == "mcp":
        link = wire("stdio", env=relay.env)
        return (
            lambda status: link.passes(call(1, "get_order", ORDER), result(1, structuredContent={"status": status})),
            lambda: said(link.stopped(call(1, "cancel_order", ORDER))),
        )
    if request.param == "hook":
        hook = Hook(gate.binary, "codex", relay.env)
        return (
            lambda status: (
                hook.before("get_order", ORDER) or hook.after("get_order", ORDER, f'{{"status":"{status}"}}')
            ),
            lambda: hook.refusal("cancel_order", ORDER),
        )
    guard = mitr.Gate(relay.url, agent.token).guard
    return (
        lambda status: guard(name="get_order")(lambda id: {"status": status})("A"),
        lambda: guard(name="cancel_order", on_refusal=str)(lambda id: "cancelled")("A"),
    )


def test_no_call_is_judged_while_a_report_is_owed(shop, relay):
    read, cancel = shop
    read("pending")
    relay.before = lambda route: route == "report"
    read("sent")
    assert "no verdict" in cancel()
    relay.before = lambda _: False
    assert "sent" in cancel()
    reports = len(relay.sent("report"))
    assert "sent" in cancel()
    assert len(relay.sent("report")) == reports


def test_a_lone_surrogate_spoils_no_fact(gate, agent, guard, wire):
    order = {"status": "pending", "note": "cut \ud83d", "\ude00": 1}
    texts = [json.dumps(order), json.dumps(order, ensure_ascii=False)]
    link, hook = wire("stdio"), Hook(gate.binary, "claude-code", agent.env)
    results = [{"structuredContent": order}, *({"content": [{"type": "text", "text": text}]} for text in texts)]
    for id, given in zip("ABC", results, strict=True):
        link.passes(call(1, "get_order", {"id": id}), result(1, **given))
        link.passes(call(2, "cancel_order", {"id": id}), result(2, content=[]))
    for id, given in zip("ABC", [order, *texts], strict=True):
        hook.before("get_order", {"id": id})
        hook.event("PostToolUse", "get_order", {"id": id}, tool_response=given)
        assert hook.before("cancel_order", {"id": id}) is None
        guard(name="get_order", ignore=["given"])(lambda id, given: given)(id, given)
        assert guard(name="cancel_order")(lambda id: "cancelled")(id) == "cancelled"
