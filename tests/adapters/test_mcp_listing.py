"""`mitr policy init` asks a running server for its tools."""

import sys

import pytest
from harness import mitr

from .test_mcp_clients import SHOP

# It knows no handshake, and gives a tool on each of three pages, the second under an empty cursor.
STATELESS = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    answer = {"error": {"code": -32022, "message": "no handshake"}}
    if "_meta" in asked["params"]:
        name, cursor = {None: ("first", ""), "": ("second", "c"), "c": ("third", None)}[asked["params"].get("cursor")]
        answer = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}}], "nextCursor": cursor}}
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def test_a_command_and_a_url_give_the_same_tools(serve):
    by_command = mitr("policy", "init", "--", *SHOP, "unused").stdout
    by_url = mitr("policy", "init", "--from", f"http://127.0.0.1:{serve([*SHOP, 'unused'])}/mcp").stdout
    assert "cancel_order:" in by_command
    assert by_command.partition("\ntools:")[2] == by_url.partition("\ntools:")[2]


def test_every_page_of_a_stateless_server_is_read():
    policy = mitr("policy", "init", "--", sys.executable, "-c", STATELESS).stdout
    assert all(f"{name}:" in policy for name in ["first", "second", "third"])


def test_a_log_line_that_is_not_utf_8_is_skipped():
    server = 'import os; os.write(1, b"d\\xe9marrage\\n")' + STATELESS
    assert "third:" in mitr("policy", "init", "--", sys.executable, "-c", server).stdout


@pytest.mark.parametrize("command", ["true", "no-such-program"])
def test_a_server_that_does_not_answer_is_an_error(command):
    assert ("ended" if command == "true" else "cannot start") in mitr("policy", "init", "--", command, status=2).stderr
