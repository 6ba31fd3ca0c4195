"""The file of servers, and servers that fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from adapters.test_mcp_shutdown import LAUNCHER, STUBBORN
from adapters.wire import DEADLINE_S, request
from harness import BINARY, mitr, reserve_ports, wait_for

from .office import DESK, HELLO, program


def test_a_server_that_dies_fails_only_its_own_call_and_is_started_again(office):
    line = office.line()
    before = {name: json.loads(line.call(f"{name}__me"))["pid"] for name in office.servers}
    assert line.call("old__die") == "mitr: old: the server has ended"
    after = {name: json.loads(line.call(f"{name}__me"))["pid"] for name in office.servers}
    assert [after[name] == before[name] for name in ["old", "new"]] == [False, True]
    # It may have run, so it earns no refund.
    assert "budget.risks" in line.call("old__die")


def test_servers_that_hang_or_cannot_start_hold_up_no_other(office, agent):
    gate_file = office.folder / "go"
    late = ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done; exec "$@"', gate_file]
    with reserve_ports() as port:
        office.servers |= {
            "late": program([*late, *DESK, "handshake", office.folder / "late"]),
            "missing": {"command": "no-such-program"},
            "away": {"url": f"http://127.0.0.1:{port}/mcp?key=not-for-models"},
        }
        line = office.line(office.command(wait="1s"))
        wait_for(lambda: {"old__post", "new__post"} <= line.tools())
        assert "missing: cannot start no-such-program" in line.call("missing__post")
        assert "away: the server did not answer" in (said := line.call("away__post"))
    assert "not-for-models" not in said
    assert not [record for record in agent.records() if record["kind"] == "decision"]

    line.begin("tools/call", name="old__stall")
    wait_for(lambda: office.ran("old"))
    assert line.call("new__post") == "post at new"
    assert {name.partition("__")[0] for name in line.tools() if "__" in name} == {"old", "new"}
    while not line.news.empty():
        line.news.get()
    gate_file.touch()
    line.hears("notifications/tools/list_changed")
    wait_for(lambda: "late__post" in line.tools())


def test_a_server_that_failed_at_first_is_announced_once_it_works(office):
    folder = office.folder / "not yet"
    office.servers["old"]["cwd"] = str(folder)
    office.describe("new", post=["no text"])
    line = office.line()
    assert {"old__pay", "new__pay", "new__post"} & line.tools() == {"new__pay"}
    folder.mkdir()
    line.hears("notifications/tools/list_changed")
    assert "old__pay" in line.tools()


def test_an_http_server_gets_the_files_headers_and_a_new_session_when_its_own_has_ended(office, serve):
    port = serve([*DESK, "handshake", office.folder / "far"])
    office.env["FAR_KEY"] = "k-1"
    office.servers = {"far": {"httpUrl": f"http://127.0.0.1:{port}", "headers": {"Authorization": "Bearer ${FAR_KEY}"}}}
    line = office.line()
    assert line.call("far__post") == "post at far"
    (office.folder / "far.expired").touch()
    assert line.call("far__post") == "post at far"
    first, second = (message["headers"] for message in office.got("far", "tools/call"))
    assert first["mcp-session-id"] != second["mcp-session-id"]
    assert {message["headers"]["authorization"] for message in office.got("far")} == {"Bearer k-1"}


def test_a_file_as_editors_save_it_sets_a_servers_environment_and_folder(office, agent):
    env = {"A": "${HOME}/a", "B": "${UNSET:-plain}", "C": "${env:HOME} ${1}", "D": 7}
    office.servers = {
        "Почта 2": office.desk("old", env=env, cwd=str(agent.home), timeout=5),
        "off": {"command": "no-such-program", "disabled": True},
        "also-off": {"command": "no-such-program", "enabled": False},
        "older": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
    }
    office.env["COPY"], command = agent.token, office.command()
    office.file.write_text("\ufeff" + json.dumps({"servers": office.servers}, indent=2), newline="\r\n")
    line = office.line(command)
    [name] = [name for name in line.tools() if name.endswith("__me")]
    seen = json.loads(line.call(name))
    assert [seen["env"][key] for key in "ABCD"] == [f"{agent.home}/a", "plain", f"{agent.home} ${{1}}", "7"]
    assert Path(seen["cwd"]) == agent.home
    assert agent.token not in json.dumps(seen)
    assert "Почта 2.me" in {record.get("tool") for record in agent.records()}


@pytest.mark.parametrize(
    ("servers", "said"),
    [
        ("{,}", "line 1 column"),
        ("[]", "mcpServers"),
        ("{}", "names no server"),
        ('{"a": {}}', "either a `command` or a `url`"),
        ('{"a": {"command": "x", "args": "--key=secret"}}', "`args` must be a list"),
        ('{"a": {"command": "x", "env": {"K": "${NO_SUCH}"}}}', "the variable NO_SUCH is not set"),
        ('{"a": {"url": "ftp://x"}}', "must start with http"),
        ('{"a": {"url": "http://127.0.0.1:1", "headers": {"k": "secret\\nx"}}}', 'the header "k"'),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "named twice"),
        ('{"a": {"command": "x"}, "a.b": {"command": "y"}}', "could not be told from"),
        ('{"a*": {"command": "x"}}', "a policy cannot name"),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_cause_and_no_secret(tmp_path, servers, said):
    (tmp_path / "mcp.json").write_text(f'{{"mcpServers": {servers}}}')
    error = mitr("mcp", "--config", tmp_path / "mcp.json", status=2, input="").stderr
    assert said in error
    assert "secret" not in error


def test_a_file_that_names_its_own_gateway_does_not_start_it_for_ever(office):
    office.servers["gate"] = program([BINARY, "mcp", "--config", office.file])
    assert "names its own gateway" in mitr("policy", "init", *office.config(), status=2).stderr


def test_a_client_that_closes_its_output_gets_its_answers_and_all_servers_end(office):
    office.servers["stubborn"] = program([*LAUNCHER, sys.executable, "-c", STUBBORN])
    asked = [request(1, "initialize", **HELLO), request(2, "tools/call", name="old__me")]
    # The standard error ends only when the servers have.
    done = subprocess.run(
        office.command(wait="1s"),
        env=office.env,
        input="".join(json.dumps(it) + "\n" for it in asked),
        capture_output=True,
        text=True,
        timeout=DEADLINE_S,
    )
    answers = {answer["id"]: answer for answer in map(json.loads, done.stdout.splitlines()) if "id" in answer}
    assert (done.returncode, "terminated" in done.stderr) == (0, True)
    with pytest.raises(ProcessLookupError):
        os.kill(json.loads(answers[2]["result"]["content"][0]["text"])["pid"], 0)
