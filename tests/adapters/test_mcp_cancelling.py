"""A call that is cancelled before it is sent is not sent."""

import http.client
import json
import threading
from contextlib import closing

import pytest
from harness import wait_for

from .wire import DEADLINE_S, call, request, result

CANCEL = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}


@pytest.fixture
def release(relay):
    """Keeps the first decision waiting until it is called."""
    released = threading.Event()
    relay.before = lambda _: len(relay.requests) == 1 and not released.wait(DEADLINE_S)
    yield released.set
    released.set()


@pytest.mark.parametrize(("transport", "has_session"), [("stdio", True), ("json", True), ("json", False)])
def test_a_call_cancelled_while_it_is_decided_is_not_sent_and_is_refunded(wire, relay, release, transport, has_session):
    link = wire(transport, env=relay.env)
    if not has_session:
        del link.headers["mcp-session-id"]
    link.send(call(1, "wait"))
    wait_for(lambda: relay.requests)
    link.send(CANCEL)
    if transport == "stdio":
        link.passes(request(2, "ping"), result(2))
        release()
        assert json.loads(link.server_gets()) == CANCEL
    else:
        assert json.loads(link.server_gets()) == CANCEL
        release()
        assert link.answer()["result"]["isError"]
    link.passes(call(3, "wait"), result(3, content=[]))
    assert relay.sent("report")[0]["result"] == {"not_run": "cancelled"}


def test_a_call_cancelled_while_it_waits_for_its_turn_is_not_sent(wire, relay, release):
    link = wire("stdio", env=relay.env)
    link.send(call(0, "confirm"))
    wait_for(lambda: relay.requests)
    answers = []
    relay.after = lambda body: answers.append(body) or body
    link.send(call(1, "wait"))
    wait_for(lambda: answers)
    link.send(CANCEL)
    link.passes(request(2, "ping"), result(2))
    release()
    assert [json.loads(link.server_gets()) for _ in range(2)] == [call(0, "confirm"), CANCEL]


def test_a_call_whose_http_client_leaves_while_it_is_decided_is_not_sent(wire, relay, release, agent):
    link = wire("json", env=relay.env)
    with closing(http.client.HTTPConnection("127.0.0.1", link.port)) as connection:
        connection.request("POST", "/mcp", json.dumps(call(1, "wait")), link.headers)
        wait_for(lambda: relay.requests)
    link.passes(request(2, "ping"), result(2))
    release()
    wait_for(agent.records)
    link.passes(call(3, "confirm"), result(3, content=[]))
