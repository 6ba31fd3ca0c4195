"""What the MCP proxy relays and what it stops, byte for byte."""

import json
import subprocess

import pytest

from .conftest import POLICY
from .wire import PENDING, call, failure, request, result, violated

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
OWN_TOOLS = ["mitr_queue", "mitr_resume", "mitr_revoke"]
everywhere = pytest.mark.parametrize("transport", ["stdio", "json", "events"])
on_streams = pytest.mark.parametrize("transport", ["stdio", "events"])


@everywhere
def test_messages_pass_byte_for_byte(wire, transport):
    link = wire(transport)
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]:
        link.passes(request(0, "initialize", protocolVersion=version), result(0, protocolVersion=version, new=[1]))
    link.passes(
        '{"x-new": 1e400, "params":{"arguments":{"id":"\\u0041я", "n": 0.10},"name":"get_order","z":{}},'
        '"method":"tools\\/call","id":"a","jsonrpc":"2.0"}',
        '{"result": {"content":[],"structuredContent":{"status":"pending","n":1.000},"new":null},'
        '"id":"a","jsonrpc":"2.0"}',
    )
    link.passes(call(1, "cancel_order", {"id": "Aя"}), result(1, content=[]))
    link.passes(request(2, "resources/read", uri="x:y"), failure(2))
    link.passes([request(3, "ping"), request(4, "prompts/list")], [result(4, prompts=[]), result(3)])


@everywhere
def test_a_paged_list_gets_the_own_tools_once(wire, transport):
    link = wire(transport)
    link.send(request(1, "tools/list"))
    link.server_gets()
    link.reply('{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a", "max":1.10}],"nextCursor":"","new":1}}')
    text = link.client_gets()
    page = json.loads(text)["result"]
    assert [tool["name"] for tool in page["tools"]] == ["a", *OWN_TOOLS]
    assert (page["nextCursor"], page["new"]) == ("", 1)
    assert '{"name":"a", "max":1.10}' in text
    link.passes(request(2, "tools/list", cursor=""), result(2, tools=[{"name": "b"}], nextCursor="c"))
    link.passes(request(3, "tools/list", cursor="c"), result(3, tools=[]))


@on_streams
def test_progress_and_the_servers_own_requests_pass_during_a_call(wire, transport):
    link = wire(transport)
    link.send(call(1, "get_order", {"id": "A"}))
    link.server_gets()
    # The server's ids are its own, so this request is no answer to the call.
    for message in [{"jsonrpc": "2.0", "method": "notifications/progress"}, request(1, "roots/list")]:
        link.reply(message, last=False)
        assert link.answer() == message
    link.send(result(1, roots=[]))
    assert json.loads(link.server_gets()) == result(1, roots=[])
    link.reply(result(1, **PENDING))
    assert link.answer() == result(1, **PENDING)
    link.passes(call(2, "cancel_order", {"id": "A"}), result(2, content=[]))


@on_streams
def test_a_result_too_large_for_the_gate_passes_and_erases_what_it_would_replace(wire, transport):
    link = wire(transport)
    link.passes(call(1, "get_order", {"id": "A"}), result(1, **PENDING))
    link.passes(call(2, "get_order", {"id": "A"}), result(2, content=[{"type": "text", "text": "x" * (20 << 20)}]))
    assert violated(link.stopped(call(3, "cancel_order", {"id": "A"}))) == ["pending"]


@everywhere
def test_no_spelling_of_a_forbidden_call_gets_through(wire, transport):
    link = wire(transport)
    bad = '{"name":"pay","arguments":{"amount":900}}'
    for text in [
        f'[{{"jsonrpc":"2.0","id":1,"method":"ping"}},{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{bad}}}]',
        f'[[{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{bad}}}]]',
        f'{{"jsonrpc":"2.0","method":"tools/call","params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":null,"method":"tools/call","params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"ping","params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":1,"Method":"tools/call","params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":1,"method":["tools/call"],"params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"wait"}},"param\\u017f":{bad}}}',
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","name":"wait"}}',
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait","Arguments":{}}}',
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["pay",{"amount":900}]}',
        f'{{"jsonrpc":"2.0","id":1,"method":"ping"}}{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{bad}}}',
        f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{bad},"x":NaN}}',
    ]:
        answer = link.stopped(text)
        assert all("error" in each for each in (answer if isinstance(answer, list) else [answer])), text
    twice = (
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":900,"amount":1}}}'
    )
    assert "malformed" in link.stopped(twice)["result"]["content"][0]["text"]
    assert violated(link.stopped(call(1, "pay", {"amount": 900}, requestState="x"))) == ["small"]


def test_a_line_cannot_hide_another_behind_a_carriage_return(wire):
    link = wire("stdio")
    link.send(f'\ufeff{{"jsonrpc":"2.0","method":"x","params":\r{json.dumps(call(1, "pay", {"amount": 900}))}\r}}\r')
    seen = link.server_gets()
    assert "\r" not in seen
    assert json.loads(seen)["method"] == "x"


def test_calls_sent_together_keep_their_order(wire):
    link = wire("stdio")
    calls = [call(id, "pay", {"amount": 1}) if id % 2 else call(id, "get_order", {"id": "A"}) for id in range(20)]
    link.send("\n".join(map(json.dumps, calls)))
    assert [json.loads(link.server_gets()) for _ in calls] == calls


@everywhere
def test_a_failure_is_refunded_but_a_cancellation_or_a_time_out_is_not(wire, transport):
    link = wire(transport)
    link.passes(call(1, "wait"), result(1, content=[], isError=True))
    link.passes(call(2, "wait"), failure(2))
    link.send(call(3, "wait"))
    link.server_gets()
    assert "error" in link.stopped(request(3, "no/such"))
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 3}}
    link.send(cancel)
    assert json.loads(link.server_gets()) == cancel
    link.reply(failure(3))
    assert link.answer() == failure(3)
    assert violated(link.stopped(call(4, "wait"))) == ["budget.waits"]
    link.passes(call(5, "confirm"), failure(5, code=-32001))
    assert violated(link.stopped(call(6, "confirm"))) == ["budget.confirmations"]


@everywhere
def test_a_crashed_server_gives_an_error_and_no_refund(wire, transport, agent):
    link = wire(transport)
    link.send(call(1, "wait"))
    link.server_gets()
    link.crash()
    answer = link.answer()
    assert (answer["id"], answer["error"]["code"]) == (1, -32603)
    assert [record["kind"] for record in agent.records()] == ["decision"]


def test_a_call_that_an_http_server_turns_away_is_refunded_but_not_one_that_breaks_it(wire):
    link = wire("json")
    for link.reply_status in [401, 500]:
        link.passes(call(1, "wait"), {"error": "no"})
        assert link.status == link.reply_status
    assert violated(link.stopped(call(2, "wait"))) == ["budget.waits"]


def test_a_later_round_trip_is_free_only_once_and_only_for_the_same_call(wire, gate, agent):
    link = wire("stdio")
    more = {"resultType": "input_required", "requestState": "s"}
    link.passes(call(1, "confirm", {"a": 1, "b": 2}, _meta=MODERN), result(1, **more))
    other = call(2, "confirm", {"a": 9}, requestState="s", _meta=MODERN)
    assert violated(link.stopped(other)) == ["budget.confirmations"]
    link.passes(call(3, "confirm", {"a": 1, "b": 2}, requestState="s", _meta=MODERN), result(3, content=[]))
    again = link.stopped(call(4, "confirm", {"a": 1, "b": 2}, requestState="s", _meta=MODERN))
    assert (violated(again), again["result"]["resultType"]) == (["budget.confirmations"], "complete")

    link.passes(call(5, "wait", _meta=MODERN), result(5, **more))
    gate.freeze(agent)
    assert (
        "has stopped" in link.stopped(call(6, "wait", requestState="s", _meta=MODERN))["result"]["content"][0]["text"]
    )


def test_a_later_round_trip_is_judged_by_the_policy_then_in_force(wire, gate):
    link = wire("stdio")
    link.passes(call(1, "wait", _meta=MODERN), result(1, resultType="input_required", requestState="s"))
    gate.admin("policy", source="policy: other\ntools: {look: {tier: R0}}", allow_looser=True)
    try:
        stopped = link.stopped(call(2, "wait", requestState="s", _meta=MODERN))
    finally:
        gate.admin("policy", source=POLICY.read_text(), allow_looser=True)
    assert "has stopped" in stopped["result"]["content"][0]["text"]


@on_streams
def test_a_result_that_comes_by_a_task_teaches_its_facts(wire, transport):
    link = wire(transport)
    link.passes(call(1, "get_order", {"id": "A"}, task={}), result(1, task={"taskId": "t", "status": "working"}))
    link.passes(call(2, "get_order", {"id": "B"}), result(2, resultType="task", taskId="u", status="working"))
    link.passes(request(3, "tasks/get", taskId="t"), result(3, taskId="t", status="completed"))
    assert violated(link.stopped(call(4, "cancel_order", {"id": "A"}))) == ["pending"]
    link.passes(request(5, "tasks/result", taskId="t"), result(5, **PENDING))
    link.passes(request(6, "tasks/get", taskId="u"), result(6, taskId="u", status="completed", result=PENDING))
    link.passes(call(7, "cancel_order", {"id": "A"}), result(7, content=[]))
    link.passes(call(8, "cancel_order", {"id": "B"}), result(8, content=[]))


def test_a_revoked_hold_never_runs_and_queue_needs_no_asking(wire, gate):
    link = wire("stdio", "--queue")
    held = link.stopped(call(1, "pay", {"amount": 900}))["result"]
    hold = held["_meta"]["dev.mitr/hold"]
    assert held["isError"]
    gate.sign(hold)
    assert not link.stopped(call(2, "mitr_revoke", {"hold": hold}))["result"]["isError"]
    assert "not open" in link.stopped(call(3, "mitr_resume", {"hold": hold}))["result"]["content"][0]["text"]
    for args in [{}, {"decision": 0}]:
        assert link.stopped(call(4, "mitr_queue", args))["result"]["isError"]


def test_proxies_with_one_session_share_its_taint(wire):
    mail, inbox = wire("json", "--session", "desk"), wire("stdio", "--session", "desk")
    notice = {"to": "a@example.com", "text": "hello"}
    mail.passes(call(1, "notify", notice), result(1, content=[]))
    inbox.passes(call(1, "read_inbox"), result(1, content=[]))
    assert violated(mail.stopped(call(2, "notify", notice)))


def test_the_token_reaches_no_child(gate, agent):
    env = {**agent.env, "COPY": f"Bearer {agent.token}", "KEPT": "yes"}
    seen = subprocess.run(
        [gate.binary, "mcp", "--", "env"], env=env, input="", capture_output=True, text=True, check=True
    )
    assert "KEPT=yes" in seen.stdout
    assert agent.token not in seen.stdout


def test_each_http_caller_is_judged_as_itself_and_its_token_goes_no_further(wire, gate):
    link, caller = wire("json"), gate.agent()
    del link.headers["mcp-session-id"]
    link.headers |= {"authorization": f"Bearer {caller.token}", "x-copy": caller.token, "mitr-session": "chat-1"}
    link.passes(call(1, "get_order", {"id": "A"}), result(1, **PENDING))
    assert caller.token not in str(link.seen_headers)
    link.headers |= {"authorization": "Bearer upstream", "mitr-token": caller.token}
    link.passes(call(1, "cancel_order", {"id": "A"}), result(1, content=[]))
    assert link.seen_headers["authorization"] == "Bearer upstream"
    assert caller.token not in str(link.seen_headers)
    assert {record["session"] for record in caller.records()} == {"chat-1"}
    link.headers["mitr-token"] = "mitr_unknown"
    assert link.stopped(call(1, "get_order", {"id": "A"}))["result"]["isError"]


def test_headers_that_differ_from_the_body_and_foreign_pages_are_refused(wire):
    link = wire("json")
    plain = link.headers
    honest = plain | {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "pay"}
    for headers, status, code in [
        (honest | {"mcp-name": "wait"}, 400, -32020),
        (honest | {"mcp-method": "ping"}, 400, -32020),
        (honest | {"mcp-param-amount": "900"}, 400, -32020),
        (plain, 400, -32020),
        (honest | {"origin": "http://example.com"}, 403, -32600),
    ]:
        link.headers = headers
        link.send(call(1, "pay", {"amount": 5}, _meta=MODERN))
        assert (link.answer()["error"]["code"], link.status) == (code, status)
    link.headers = honest | {"mcp-param-amount": "5.0", "origin": "http://localhost:6274"}
    link.passes(call(1, "pay", {"amount": 5}, _meta=MODERN), result(1, content=[]))


@everywhere
def test_a_shadow_changes_nothing_and_its_record_replays(wire, transport, gate, agent, tmp_path):
    traces = tmp_path / "traces.jsonl"
    link = wire(transport, "--shadow", "--queue", "--record", traces)
    link.passes(request(0, "tools/list"), result(0, tools=[]))
    link.passes(call(1, "pay", {"amount": 900}), result(1, content=[]))
    link.passes(call(2, "notify", {"to": "x", "text": "a@example.com"}), result(2, content=[]))
    link.passes(call(3, "get_order", {"id": "A"}), result(3, **PENDING))
    link.passes(call(4, "cancel_order", {"id": "A"}), result(4, content=[]))
    link.passes([call(5, "pay", {"amount": 900})], [result(5, content=[])])
    assert gate.replay(traces) == ["deny", "allow", "allow", "allow"]
    assert "hold" not in [record.get("verdict") for record in agent.records()]
