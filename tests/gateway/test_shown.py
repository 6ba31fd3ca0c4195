"""What a model is shown: hidden tools, and judged resources and prompts."""

import pytest
from harness import BINARY

from .office import DESK, step


def test_a_tool_is_left_out_only_if_this_agent_can_never_call_it(office, gate, agent):
    office.describe("old", unnamed="The policy does not name it.")
    line = office.line()
    assert {"old__pay", "old__cancel_order", "old__post"} <= line.tools()
    assert not {"old__wipe", "old__audit", "old__unnamed"} & line.tools()
    assert "Refused" in line.call("old__wipe")
    assert [record["verdict"] for record in agent.records() if record.get("tool") == "old.wipe"] == ["deny"]
    assert "old__wipe" in office.line(office.command("--shadow")).tools()
    office.env = gate.agent(attrs={"role": "auditor"}).env
    assert "old__audit" in office.line().tools()


@pytest.mark.parametrize("stateless", [False, True])
def test_a_read_is_judged_can_be_queued_and_taints_a_write_to_another_server(office, gate, agent, stateless):
    line = office.line(stateless=stateless)
    for uri in ["desk://secrets", "mitr://new/desk://secrets"]:
        refusal = line.ask("resources/read", uri=uri)
        assert (refusal["code"], refusal["data"]["dev.mitr/retry_of"]["violated"][0]["rule"]) == (403, "open")
    assert line.ask("prompts/get", name="old__greet", arguments={"tone": "rude"})["code"] == 403
    assert not office.got("old", "resources/read") + office.got("new", "resources/read")
    assert not office.got("old", "prompts/get")

    tool, args = step(refusal["message"])
    tool, args = step(line.call(tool, **args))
    gate.sign(args["hold"])
    [block] = line.ask("tools/call", name=tool, arguments=args)["content"]
    assert block["resource"]["text"] == "desk://secrets at new"

    assert line.call("new__post") == "post at new"
    assert line.ask("resources/read", uri="files://old/a")["ttlMs"] == (0 if stateless else 9999)
    assert "old.resources/read" in line.call("new__post")
    assert [record["ok"] for record in agent.records() if record["kind"] == "outcome"] == [True] * 3


def test_one_server_keeps_its_names_and_gets_each_of_these_by_an_option(office):
    def start(*options):
        return office.line([BINARY, "mcp", *options, "--", *DESK, "handshake", office.folder / "old"])

    plain, hiding, judging = start(), start("--hide-tools", "--prefix", "my."), start("--judge-reads")
    assert "wipe" in {tool["name"] for tool in plain.ask("tools/list", cursor="10")["tools"]} & judging.tools()
    assert {"wipe", "почта/send.all", "my_mitr_queue"} & hiding.tools() == {"почта/send.all", "my_mitr_queue"}
    assert hiding.call("post") == "post at old"
    reads = [line.ask("resources/read", uri="desk://secrets") for line in (plain, hiding, judging)]
    assert ["contents" in read for read in reads] == [True, True, False]


def test_without_the_gate_no_description_is_shown(office):
    office.env = office.env | {"MITR_TOKEN": "mitr_wrong"}
    assert "the gate did not say which tools to show" in office.line().ask("tools/list")["message"]
