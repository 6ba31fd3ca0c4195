"""A guarded call keeps the session that it was made in, or is refused."""

import asyncio
import contextvars
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import mitr
import pytest

from .frameworks import FRAMEWORKS, in_turn


@pytest.fixture
def desk(agent):
    return mitr.Gate(**agent.settings)


def read_mail(desk):
    desk.guard(name="read_inbox")(lambda: "mail")()


def test_a_thread_pool_cannot_shed_the_session(desk):
    post = desk.guard(name="post")(lambda: "posted")
    with ThreadPoolExecutor(1) as pool:
        with desk.session("mail"):
            read_mail(desk)
            with pytest.raises(mitr.GateError, match="no_session"):
                pool.submit(post).result()
            with pytest.raises(mitr.Refused, match="tainted"):
                pool.submit(contextvars.copy_context().run, post).result()
            assert pool.submit(desk.session("other")(post)).result() == "posted"
        assert pool.submit(post).result() == "posted"


def test_a_shadow_runs_a_call_that_cannot_tell_its_session(agent):
    shadow = mitr.Gate(**agent.settings, shadow=True)
    with ThreadPoolExecutor(1) as pool, shadow.session("mail"):
        assert pool.submit(shadow.guard(name="post")(lambda: "posted")).result() == "posted"


POOLS = """
import json, multiprocessing, mitr
gate, fork = mitr.Gate(), multiprocessing.get_context("fork")
@gate.guard(on_refusal=lambda error: getattr(error, "code", "tainted"))
def post():
    return "posted"
with fork.Pool(1) as early, gate.session("clean"), fork.Pool(1) as other:
    said = [other.apply(post)]
    with gate.session("mail"), fork.Pool(1) as own:
        gate.guard(name="read_inbox")(lambda: "mail")()
        print(json.dumps(said + [pool.apply(post) for pool in (early, other, own)]))
"""


def test_a_process_pool_cannot_shed_the_session(run_python):
    assert json.loads(run_python(POOLS)) == ["posted", "no_session", "no_session", "tainted"]


def late_sorts(work):
    """For each sort of function that starts late: one that does `work`, and a way to run what it gives."""

    def generator():
        yield work()

    async def coroutine():
        return work()

    async def async_generator():
        yield work()

    async def read(items):
        return [item async for item in items][0]

    return {
        "generator": (generator, lambda items: list(items)[0]),
        "coroutine": (coroutine, asyncio.run),
        "async_generator": (async_generator, lambda items: asyncio.run(read(items))),
    }


@pytest.mark.parametrize("sort", late_sorts(None))
def test_a_call_that_starts_late_keeps_its_session_for_itself_and_for_its_own_calls(desk, sort):
    function, run = late_sorts(lambda: "posted")[sort]
    post = desk.guard(name="post")(function)
    outer = desk.guard(name="read_inbox")(late_sorts(desk.guard(name="post")(lambda: "posted"))[sort][0])
    made_outside = post()
    with desk.session("mail"):
        read_mail(desk)
        made_inside = [post(), post(), outer()]
        with pytest.raises(mitr.Refused, match="tainted"):
            run(made_outside)
    with desk.session("clean"):
        honest = post()
        with pytest.raises(mitr.Refused, match="tainted"):
            run(made_inside.pop(0))
    assert run(honest) == "posted"
    for late in made_inside:
        with pytest.raises(mitr.Refused, match="tainted"):
            run(late)


@pytest.mark.parametrize("sort", late_sorts(None))
def test_a_guarded_function_still_looks_like_its_sort(desk, sort):
    function = late_sorts(None)[sort][0]
    looks = [inspect.isfunction, inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction]
    for look in [*looks, inspect.signature, inspect.unwrap, lambda each: each.__qualname__]:
        assert look(desk.guard(function)) == look(function)


@pytest.mark.parametrize("framework", ["openai-agents", "langchain-async"])
def test_a_framework_takes_a_guarded_coroutine_and_passes_the_block_on(desk, agent, framework):
    @desk.guard
    async def pay(amount: int) -> str:
        """Pays."""
        return "paid"

    with desk.session("chat"):
        assert FRAMEWORKS[framework](desk, [pay], in_turn(("pay", {"amount": 1}))) == ["paid"]
    assert [record["session"] for record in agent.records()] == ["chat"] * 4
