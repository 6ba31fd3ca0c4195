"""Plain load, and ways to make a cluster's log and journal large."""

import contextlib
import itertools
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for

POLICY = """
policy: operations
tools:
  look:
    tier: R0
  file:
    tier: R3
    args: {note: {type: string}}
    redact: [note]
    rules: {reviewed: signed() >= 1}
  pay:
    tier: R5
    args: {amount: {type: integer, minimum: 1}}
    rules:
      signed_above: args.amount <= 100 || signed('director') >= 1
budgets:
  spending: {tools: [pay], per: [], window: 24h, spend: args.amount, limit: 250}
"""
MIB = 1 << 20


def insist(request, timeout=120):
    """Sends a request until its answer is no 503, since a busy machine may have an election at any time."""

    def answered():
        answer = request()
        return answer.status != 503 and answer

    return wait_for(answered, timeout, "an answer that is no 503")


def decide(node, token, tool="look", args=None, **fields):
    """One call, in a session of its own."""
    api, name = node.api(token), f"c-{uuid.uuid4().hex.translate(str.maketrans('0123456789', 'ghijklmnop'))}"
    return insist(lambda: api.decide(tool, args, **{"id": name, "session": name, **fields})).ok()


def pay(node, token, amount, **fields):
    return decide(node, token, "pay", {"amount": amount}, **fields)


def assert_kept(cluster, answers):
    """Every running node has the record that each answer named."""
    records = cluster.settle()
    lost = [answer for answer in answers if answer["seq"] >= len(records)]
    assert not lost
    assert [records[answer["seq"]]["sha256"] for answer in answers] == [answer["sha256"] for answer in answers]


@contextlib.contextmanager
def load(nodes, token, pause=0.01):
    """Two callers at each node. Gives the growing list of answers; a call that fails is left out."""
    answers, stop = [], threading.Event()

    def call(api):
        while not stop.wait(pause):
            with contextlib.suppress(ConnectionError):
                if (answer := api.decide("look")).status == 200:
                    answers.append(answer)

    with ThreadPoolExecutor(2 * len(nodes)) as pool:
        callers = [pool.submit(call, node.api(token)) for node in nodes * 2]
        try:
            yield answers
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def await_more(answers, count=20):
    wanted = len(answers) + count
    wait_for(lambda: len(answers) >= wanted, 120, "more answers")


def logged(node, message):
    lines = node.log.read_text().split("\n")[:-1]
    events = (json.loads(line) for line in lines if line.startswith("{"))
    return [event for event in events if event["message"] == message]


def bloat(cluster, mebibytes):
    """A policy's source is in the journal once and in the log twice, and a comment costs nothing to compile."""
    for _ in range(mebibytes):
        source = f"{POLICY}# {time.time_ns()} {'x' * MIB}\n"
        insist(lambda source=source: cluster.admin.post("/v1/policy", {"source": source, "allow_looser": True})).ok()


def force_snapshot(cluster):
    """Makes each running node write one, after about 9 MiB of journal."""
    before = {node: len(logged(node, "wrote a snapshot")) for node in cluster.running}
    for round in itertools.count():
        if all(len(logged(node, "wrote a snapshot")) > count for node, count in before.items()):
            return
        assert round < 40
        bloat(cluster, 1)


def lead(cluster, node):
    wait_for(lambda: cluster.admin.post("/v1/cluster/transfer", {"to": node.name}).status == 200, 60, "a transfer")


def await_refusal(node):
    """Waits for a node to end by itself, and returns its last words."""
    assert node.process.wait(60) != 0
    return node.log.read_text().splitlines()[-1]


def exported(cluster):
    path = cluster.folder / "export.jsonl"
    cluster.run("journal", "export", "-o", path)
    return path
