"""A refused call that asked for a task."""

import pytest
from mcp_types import CreateTaskResult, GetTaskResult

from .wire import call, request, result, violated

ASKS = call(1, "pay", {"amount": 900}, task={"ttl": 60000})


def greet(link, **capabilities):
    link.passes(request(0, "initialize"), result(0, protocolVersion="2025-11-25", capabilities=capabilities))


@pytest.mark.parametrize("transport", ["stdio", "json"])
def test_it_gets_a_task_that_fails_with_the_refusal_as_its_result(wire, transport):
    link = wire(transport)
    greet(link, tasks={"list": {}, "requests": {"tools": {"call": {}}}})
    task = CreateTaskResult.model_validate(link.stopped(ASKS)["result"]).task
    assert task.status == "working"

    state = link.stopped(request(2, "tasks/get", taskId=task.task_id))["result"]
    assert GetTaskResult.model_validate(state).status == "failed"
    assert "a director must sign" in state["statusMessage"]
    refusal = link.stopped(request(3, "tasks/result", taskId=task.task_id))
    assert violated(refusal) == ["small"]
    assert refusal["result"]["_meta"]["io.modelcontextprotocol/related-task"] == {"taskId": task.task_id}
    assert link.stopped(request(4, "tasks/cancel", taskId=task.task_id))["error"]["code"] == -32602

    link.send(request(5, "tasks/list"))
    link.server_gets()
    link.reply(result(5, tasks=[{"taskId": "the server's"}]))
    assert link.answer() == result(5, tasks=[{"taskId": "the server's"}, state])


def test_unnamed_clients_are_not_shown_each_others_tasks(wire):
    link = wire("json")
    del link.headers["mcp-session-id"]
    assert "task" in link.stopped(ASKS)["result"]
    link.passes(request(2, "tasks/list"), result(2, tasks=[]))


def test_it_gets_the_refusal_at_once_if_the_server_declared_no_tasks(wire):
    link = wire("stdio")
    greet(link, tools={})
    assert violated(link.stopped(ASKS)) == ["small"]
