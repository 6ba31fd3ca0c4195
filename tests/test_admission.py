"""Past its bounds a node answers 429 at once."""

import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from faults.load import POLICY, assert_kept, decide, insist
from harness import ROOT, wait_for
from harness.grpc_api import GrpcApi, rpcs


def test_a_caller_past_its_rate_is_refused_and_no_other(make_cluster):
    cluster = make_cluster(POLICY, nodes=1, start=False)
    node = cluster.nodes[0]
    node.configure(caller_rate_max=5)
    cluster.start()
    greedy, modest = node.api(cluster.token("greedy")), cluster.token("modest")

    started = time.monotonic()
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: greedy.decide("look"), range(200)))
    seconds = time.monotonic() - started

    allowed = [answer for answer in answers if answer.status == 200]
    assert 5 <= len(allowed) <= 5 * (seconds + 1)
    assert {(answer.status, answer.code) for answer in answers if answer.status != 200} == {(429, "caller_rate_max")}
    assert len(node.records("decision")) == len(allowed)
    assert decide(node, modest)["proceed"]
    wait_for(lambda: greedy.decide("look").status == 200)


def test_calls_past_the_bound_are_refused_while_the_rest_wait_and_a_freeze_still_gets_in(make_cluster):
    cluster = make_cluster(POLICY, start=False, links=True, init=["--set", "decision_timeout_ms=60000"])
    node = cluster["n1"]
    node.configure(calls_in_flight_max=4)
    token = cluster.start().token("agent")
    decide(node, token)
    cluster.links.isolate("n1")

    api = node.api(token, timeout=90)
    with ThreadPoolExecutor(21) as pool:
        answers = as_completed([pool.submit(api.decide, "look") for _ in range(20)])
        refused = [next(answers).result() for _ in range(16)]
        freeze = pool.submit(insist, lambda: node.api(cluster.admin_token).post("/v1/freeze", {"tool": "pay"}))
        time.sleep(0.3)
        cluster.links.heal()
        admitted = [future.result().ok() for future in answers]

    assert {(answer.status, answer.code) for answer in refused} == {(429, "calls_in_flight_max")}
    assert_kept(cluster, [*admitted, freeze.result().ok(), decide(node, token)])
    assert len(node.records("decision")) == 6


def test_waits_on_holds_leave_room_for_a_freeze(make_cluster):
    cluster = make_cluster(ROOT / "policies/finance.yaml", nodes=1)
    agent = cluster.nodes[0].api(cluster.token("agent", role="clerk", accounts=["A-1"]), GrpcApi)
    hold = agent.decide("wire_transfer", {"account": "A-1", "payee": "P-1", "amount": 200000}, queue=True)["hold"]
    rpc = rpcs()["ShowHold"]
    show = agent.channel.unary_unary(rpc.path, rpc.request.SerializeToString, rpc.response.FromString)
    waits = [show.future(rpc.request(hold=hold, wait_ms=60000), metadata=agent.metadata) for _ in range(2050)]
    wait_for(lambda: sum(wait.done() for wait in waits) == 2, 50)
    assert all("hold_waits_max" in wait.details() for wait in waits if wait.done())
    cluster.admin.post("/v1/freeze", {"all": True}).ok()
    for wait in waits:
        wait.cancel()
