"""The proxy takes the user's words from `_meta`, and tells the model what was masked."""

import json

import pytest

from .wire import call, next_step, request, result, said

WORDS = {"dev.mitr/request": "Write to ann@example.com"}
NOTIFY = {"to": "a@example.com", "text": "ask b@example.com"}


@pytest.mark.parametrize("options", [["stdio"], ["json"], ["stdio", "--shadow"]])
def test_the_words_reach_the_gate_and_no_server(wire, relay, options):
    link, meta = wire(*options, env=relay.env), WORDS | {"progressToken": 1}
    for message in [call(1, "post", _meta=meta), call(2, "notify", NOTIFY, _meta=meta), request(3, "ping", _meta=meta)]:
        link.send(json.dumps(message).replace("mitr/", "mitr\\/"))
        assert json.loads(link.server_gets())["params"]["_meta"] == {"progressToken": 1}
        link.reply(result(message["id"], content=[]))
        link.answer()
    link.passes(call(4, "post"), result(4, content=[]))
    assert [each.get("request") for each in relay.sent("decide")] == [*WORDS.values(), *WORDS.values(), None]


def test_a_queued_call_keeps_its_words_and_words_that_are_no_text_are_refused(wire, relay):
    link = wire("stdio", env=relay.env)
    link.stopped(call(2, *next_step(link.stopped(call(1, "pay", {"amount": 400}, _meta=WORDS)))))
    assert [each["request"] for each in relay.sent("decide")] == [*WORDS.values()] * 2
    assert "must be a string" in link.stopped(call(3, "post", _meta={"dev.mitr/request": ["a"]}))["error"]["message"]


@pytest.mark.parametrize("transport", ["stdio", "json", "events"])
def test_the_model_is_told_what_was_masked_and_the_gate_gets_the_servers_own_result(wire, relay, transport):
    link = wire(transport, env=relay.env)
    link.send(call(1, "notify", NOTIFY))
    link.server_gets()
    link.reply(result(1, content=[{"type": "text", "text": '{"sent": true}'}], _meta={"own": 1}))
    answer = link.answer()
    notice = answer["result"]["_meta"].pop("dev.mitr/notice")
    assert "email" in notice
    assert (said(answer), answer["result"]["_meta"]) == (f'{{"sent": true}}\n{notice}', {"own": 1})
    assert relay.sent("report")[0]["result"] == {"sent": True}


def test_the_notice_comes_with_a_tasks_result(wire):
    link = wire("stdio")
    link.send(call(1, "notify", NOTIFY))
    link.server_gets()
    link.reply(result(1, resultType="task", taskId="t"))
    link.answer()
    link.send(request(2, "tasks/get", taskId="t"))
    link.server_gets()
    link.reply(result(2, taskId="t", status="completed", result={"content": []}))
    assert "email" in said(link.answer()["result"])
