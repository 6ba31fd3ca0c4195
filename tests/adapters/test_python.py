"""The Python client and its decorator."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import mitr
import pytest


def test_the_client_queues_waits_resumes_and_reports(gate, agent):
    with mitr.Client(**agent.settings) as client:
        amount = {"amount": Decimal("100.000000000000000001")}
        refusal = client.decide("pay", amount, session="s")
        assert (bool(refusal), [repair.kind for repair in refusal.retry_of.repairs]) == (False, ["queue", "change"])
        hold = client.decide("pay", amount, session="s", queue=True).hold
        assert not client.hold(hold).ready
        gate.sign(hold)
        held = client.hold(hold, wait=30)
        assert (held.ready, held.args) == (True, amount)
        client.report(client.resume(hold, session="s").id, held.args, ok=True, result={"paid": True})
        with pytest.raises(mitr.GateError) as error:
            client.revoke(hold)
        assert error.value.status == 404


def test_the_async_client_leaves_dead_and_stalled_nodes_and_repeats_by_id(agent):
    async def twice(urls):
        async with mitr.AsyncClient(**agent.settings | {"url": urls, "timeout": 4}) as client:
            return [await client.decide("confirm", session="s", id="once") for _ in range(2)]

    with socket.socket() as dead, socket.create_server(("127.0.0.1", 0)) as stalled:
        dead.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in (dead, stalled)]
        first, second = asyncio.run(twice([*urls, *agent.settings["url"].split(",")]))
    assert (first.proceed, first.repeated, second.proceed, second.repeated) == (True, False, True, True)
    assert first.seq == second.seq


def test_a_guarded_function_runs_only_when_allowed_and_teaches_its_result(guard):
    cancelled = []

    class Shop:
        @guard(ignore=["connection"])
        async def get_order(self, connection, id):
            return {"status": "pending"}

        @guard
        def cancel_order(self, id, reason=None):
            cancelled.append(id)

    with pytest.raises(mitr.Refused, match="pending"):
        Shop().cancel_order("A")
    asyncio.run(Shop().get_order(object(), "A"))
    Shop().cancel_order(id="A")
    assert cancelled == ["A"]
    with pytest.raises(mitr.GateError, match="no JSON form"):
        Shop().cancel_order(object())


def test_masks_reach_the_function_in_its_own_types(guard):
    @dataclass
    class Letter:
        lines: tuple[str, ...]
        sum: Decimal

    @guard(name="post")
    def send(letter, **headers):
        yield letter, headers

    [(letter, headers)] = send(Letter(("hello", "card 4111 1111 1111 1111"), Decimal("1.10")), cc="a@example.com")
    assert (letter, headers) == (Letter(("hello", "card [card]"), Decimal("1.10")), {"cc": "[email]"})


def test_an_exception_is_refunded_but_a_time_out_is_not(guard):
    @guard(on_refusal=str)
    def wait():
        raise errors.pop(0)

    errors = [ValueError(), TimeoutError()]
    for kind in [ValueError, TimeoutError]:
        with pytest.raises(kind):
            wait()
    assert "budget.waits" in wait()


def test_a_variable_that_says_false_makes_no_shadow(agent):
    with pytest.raises(TypeError, match="would turn enforcement off"):
        mitr.Gate(**agent.settings, shadow="False")


def test_a_shadow_changes_no_call_and_its_record_replays(gate, agent, tmp_path):
    shadow = mitr.Gate(**agent.settings, shadow=True, record=tmp_path / "traces")
    pay = shadow.guard(name="pay")(lambda amount: amount)
    notify = shadow.guard(name="notify")(lambda to, text: text)
    assert (pay(900), notify("x", "a@example.com")) == (900, "a@example.com")
    with shadow.session("other"):
        pay(1)
    assert [len(json.loads(line)["calls"]) for line in (tmp_path / "traces").open()] == [2, 1]
    assert gate.replay(tmp_path / "traces") == ["deny", "allow", "allow"]


def test_the_wheel_installs_and_works(agent, tmp_path):
    def pip(*args):
        subprocess.run([sys.executable, "-m", "pip", "-q", *args, "--no-index", "--no-deps"], check=True)

    shutil.copytree(Path(__file__).parents[2] / "sdk/python", tmp_path / "source")
    pip("wheel", "--no-build-isolation", "-w", tmp_path, tmp_path / "source")
    pip("install", "--target", tmp_path / "site", *tmp_path.glob("mitr-*.whl"))
    script = "import mitr; print(mitr.__file__, mitr.Client().decide('confirm', session='s').verdict)"
    said = subprocess.check_output([sys.executable, "-c", script], env=agent.env, cwd=tmp_path / "site", text=True)
    assert said.split() == [str(tmp_path / "site/mitr/__init__.py"), "allow"]
    assert (tmp_path / "site/mitr/py.typed").exists()


def test_a_token_in_a_file_is_read_for_each_request(gate, tmp_path):
    agents, path = [gate.agent(), gate.agent()], tmp_path / "token"
    path.write_text(agents[0].token)
    client = mitr.Client(agents[0].settings["url"], f"file:{path}")
    for agent in agents:
        path.write_text(agent.token + "\n")
        assert client.decide("post", session="s").seq == agent.records()[-1]["seq"]
    path.unlink()
    with pytest.raises(mitr.GateError, match="file cannot be read"):
        client.decide("post", session="s")
