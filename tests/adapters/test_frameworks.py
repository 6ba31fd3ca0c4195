"""The OpenAI Agents SDK and LangChain, each with a scripted model."""

import re

import mitr
import pytest

from .frameworks import FRAMEWORKS, in_turn, openai_agents, shop


@pytest.mark.parametrize("framework", FRAMEWORKS)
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


def test_an_exception_that_the_agents_sdk_turns_into_text_is_reported_as_a_failure(agent):
    def wait() -> str:
        raise ValueError("broken")

    openai_agents(mitr.Gate(**agent.settings), [wait], in_turn(("wait", {})))
    assert agent.records()[-1]["ok"] is False
