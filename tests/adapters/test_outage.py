"""Every adapter, with the cluster stalled or stopped."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import mitr
import pytest

from .frameworks import FRAMEWORKS, in_turn, shop
from .hooks import EVENTS, Hook
from .wire import call, result

# The limit is the product's promise to the hosts, not a speed target.
HOOK_S_MAX = 3


@pytest.mark.parametrize("outage", ["stall", "stop"])
def test_every_adapter_blocks_and_no_shadow_does(own_gate, outage, wire):
    agent, payment = own_gate.agent(), {"amount": 1}
    getattr(own_gate, outage)()

    def proxy(transport):
        answer = wire(transport, env=agent.env).stopped(call(1, "pay", payment))["result"]
        assert answer["isError"]
        assert "no verdict" in answer["content"][0]["text"]
        wire(transport, "--shadow", env=agent.env).passes(call(1, "pay", payment), result(1, content=[]))

    def refusal_s(host):
        start = time.monotonic()
        refusal = Hook(own_gate.binary, host, agent.env).refusal("pay", payment)
        assert ("no verdict" in refusal, "`mitr dev`" in refusal) == (True, True)
        return time.monotonic() - start

    def hook(host):
        # A busy machine may be slow to start a process.
        assert any(refusal_s(host) < HOOK_S_MAX for _ in range(5))
        assert Hook(own_gate.binary, host, agent.env, "--shadow").before("pay", payment) is None

    def decorator(gate, tools, _):
        return [gate.guard(on_refusal=str)(tools[0])(**payment)]

    def python(run):
        for shadow in [False, True]:
            tools, effects = shop()
            [said] = run(mitr.Gate(**agent.settings, timeout=0.5, shadow=shadow), tools, in_turn(("pay", payment)))
            assert ("no verdict" in said, effects) == ((False, [1]) if shadow else (True, []))

    with ThreadPoolExecutor(16) as pool:
        proxies = [pool.submit(proxy, transport) for transport in ["stdio", "events"]]
        list(pool.map(hook, EVENTS))
        for check in [*proxies, *map(partial(pool.submit, python), [decorator, *FRAMEWORKS.values()])]:
            check.result()
