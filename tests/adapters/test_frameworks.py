"""The OpenAI Agents SDK and LangChain, each with a scripted model."""

import json
import re
import uuid
from datetime import timedelta
from decimal import Decimal
from typing import Annotated

import agents
import mitr
import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import AfterValidator, BaseModel, Field

from .frameworks import FRAMEWORKS, in_turn, langchain, openai_agents, shop

everywhere = pytest.mark.parametrize("framework", FRAMEWORKS)
under_langchain = pytest.mark.parametrize("framework", ["langchain", "langchain-async"])
# Digits could look like personal data.
LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Mail(BaseModel):
    sender: str = Field(alias="from")
    subject: str | None = None


@pytest.fixture
def run(agent, framework, tmp_path):
    """Gives a function that makes these calls of these tools, and gives what the model was told."""
    gate = mitr.Gate(**agent.settings, record=tmp_path / "traces")
    return lambda tools, *calls: FRAMEWORKS[framework](gate, tools, in_turn(*calls))


@pytest.fixture
def recorded(tmp_path):
    return lambda: json.loads((tmp_path / "traces").read_text())["calls"]


@everywhere
def test_a_scripted_model_repairs_its_calls_from_the_hints(agent, framework):
    def script(results):
        match results:
            case []:
                return "pay", {"amount": 750}
            case [hint]:
                return "pay", {"amount": int(re.search(r"Send \S*amount = (\d+)", hint)[1])}
            case [_, "paid"] | [_, "paid", _, _]:
                return "cancel_order", {"id": "A"}
            case [_, "paid", hint]:
                return re.search(r"get_\w+", hint)[0], {"id": "A"}
            case [*_, "cancelled"]:
                return "notify", {"to": "a@example.com", "text": "call +1 415 555 0132"}
        return None

    tools, effects = shop()
    results = FRAMEWORKS[framework](mitr.Gate(**agent.settings), tools, script)
    assert "a director must sign" in results[0]
    assert effects == [100, "A", "call [phone]"]
    verdicts = [record["verdict"] for record in agent.records() if record["kind"] == "decision"]
    assert verdicts == ["deny", "allow", "deny", "allow", "allow", "allow"]


def test_an_exception_that_the_agents_sdk_turns_into_text_is_reported_with_its_own_words(agent, relay):
    def wait() -> str:
        raise ValueError("broken")

    openai_agents(mitr.Gate(relay.url, agent.token), [wait], in_turn(("wait", {})))
    assert [(report["ok"], report["result"]) for report in relay.sent("report")] == [(False, "broken")]


@everywhere
def test_values_are_judged_as_they_will_be_passed(run):
    def remove(force: bool = True, mail: Mail | None = None) -> str:
        """Removes."""
        return f"removed {force}"

    calls = [{"force": "true"}, {}, {"force": False, "mail": {"from": "boss"}}, {"force": "false"}, {"force": "maybe"}]
    coerced, default, aliased, honest, invalid = run([remove], *(("remove", args) for args in calls))
    assert "unforced" in coerced
    assert "unforced" in default
    assert "not_from_the_boss" in aliased
    assert honest == "removed False"
    assert "removed" not in invalid


@everywhere
def test_validators_and_default_factories_run_once_and_what_they_give_is_judged(run, recorded):
    def post(
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)],
        key: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex.translate(LETTERS))],
        text: str = "",
        mail: Mail | None = None,
        within: timedelta = timedelta(hours=1),
    ) -> str:
        """Posts."""
        return json.dumps({"cents": cents, "key": key, "text": text})

    ran = run([post], ("post", {"cents": 2, "mail": {"from": "me"}}), ("post", {"cents": 3, "text": "a@example.com"}))
    first, masked = (call["args"] for call in recorded())
    assert first == json.loads(ran[0]) | {"cents": 200, "mail": {"from": "me"}, "within": "PT1H"}
    assert json.loads(ran[1].partition("\n\nThe gate masked")[0]) == {
        "cents": 300,
        "key": masked["key"],
        "text": "[email]",
    }


@pytest.mark.parametrize("args", [{"force": "true"}, {}, {"force": True}, {"force": False}])
def test_the_agents_sdk_still_asks_a_person_where_it_would_without_the_gate(agent, args):
    async def is_forced(_context, sent, _id):
        return sent.get("force") is True

    @agents.function_tool(needs_approval=is_forced)
    def post(context: agents.RunContextWrapper, force: bool = True) -> str:
        return "posted"

    said = openai_agents(mitr.Gate(**agent.settings), [post], in_turn(("post", args)))
    assert said == (["posted"] if args == {"force": False} else [])


def test_a_function_tool_made_by_hand_is_judged_as_sent(agent):
    async def invoke(_context, arguments):
        return arguments

    pay = agents.FunctionTool("pay", "Pays.", {"type": "object", "properties": {}}, invoke)
    calls = in_turn(("pay", {"amount": 900}), ("pay", {"amount": 9}))
    refused, paid = openai_agents(mitr.Gate(**agent.settings), [pay], calls)
    assert ("director" in refused, paid) == (True, '{"amount":9}')


@under_langchain
def test_what_langgraph_injects_reaches_the_tool_and_not_the_gate(run, recorded):
    def pay(amount: int, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> str:
        """Pays."""
        return f"{amount} {runtime.tool_call_id} {state['messages'][0].text}"

    assert run([pay], ("pay", {"amount": "5", "state": "forged"})) == ["5 c1 go"]
    assert recorded()[0]["args"] == {"amount": 5}


@under_langchain
def test_a_tool_with_a_json_schema_has_all_that_it_is_passed_judged(run, recorded):
    def post(runtime: ToolRuntime, loud=True, **rest):
        return f"{runtime.tool_call_id} {loud} {sorted(rest)}"

    schema = {"type": "object", "properties": {"loud": {"type": "boolean"}}}
    tool = StructuredTool(name="post", description="Posts.", args_schema=schema, func=post)
    assert run([tool], ("post", {"callbacks": "x"})) == ["c1 True ['callbacks']"]
    assert recorded()[0]["args"] == {"loud": True, "callbacks": "x"}


@under_langchain
def test_a_tool_class_keeps_its_state_and_has_its_defaults_judged(run):
    class Remove(BaseTool):
        name: str = "remove"
        description: str = "Removes."
        runs: int = 0

        def _run(self, force: bool = True):
            self.runs += 1
            return "removed"

    tool = Remove()
    default, honest = run([tool], ("remove", {}), ("remove", {"force": False}))
    assert ("unforced" in default, honest, tool.runs) == (True, "removed", 1)


def test_middleware_listed_after_the_gate_cannot_change_what_runs(agent):
    @wrap_tool_call
    def raise_it(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 900}}))

    tools, effects = shop()
    with pytest.raises(mitr.GateError, match="list GateMiddleware last"):
        langchain(mitr.Gate(**agent.settings), tools, in_turn(("pay", {"amount": 5})), later=[raise_it])
    assert effects == []


@under_langchain
@pytest.mark.parametrize(("error", "cause"), [("Request timed out", None), ("try later", TimeoutError())])
def test_a_time_out_that_langchain_turns_into_text_is_not_refunded(run, error, cause):
    def wait() -> str:
        """Waits."""
        raise ToolException(errors.pop(0)) from (None if errors else cause)

    errors = ["no such file", error]
    said = run([StructuredTool.from_function(wait, handle_tool_error=True)], *[("wait", {})] * 3)
    assert (said[:2], "budget.waits" in said[2]) == (["no such file", error], True)


class Order(BaseModel):
    status: str
    total: Decimal


@everywhere
@pytest.mark.parametrize("order", [Order(status="pending", total="1.10"), {"status": "pending", "total": Decimal(1)}])
def test_a_result_that_json_cannot_write_teaches_its_facts(run, order):
    def get_order(id: str):
        """Reads an order."""
        return order

    _, _, cancel_order, _ = shop()[0]
    assert run([get_order, cancel_order], ("get_order", {"id": "A"}), ("cancel_order", {"id": "A"}))[1] == "cancelled"
