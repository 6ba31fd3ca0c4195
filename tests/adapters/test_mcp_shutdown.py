"""The proxy on stdio ends its server, and whatever that started."""

import json
import signal
import subprocess
import sys

import pytest

from .wire import DEADLINE_S, request, result

# It says what befalls it, and outlives all but SIGKILL, for a minute.
STUBBORN = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: print("terminated", file=sys.stderr))
print("ready", file=sys.stderr)
sys.stdin.read()
print("closed", file=sys.stderr)
time.sleep(60)
"""
LAUNCHER = ["sh", "-c", '"$@"; exit', "launcher"]


@pytest.mark.parametrize("ending", ["input", signal.SIGTERM, signal.SIGHUP])
def test_a_server_behind_a_launcher_loses_its_input_then_gets_sigterm_then_sigkill(gate, agent, ending):
    command = [gate.binary, "mcp", "--", *LAUNCHER, sys.executable, "-c", STUBBORN]
    proxy = subprocess.Popen(command, env=agent.env, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        assert proxy.stderr.readline() == "ready\n"
        if ending != "input":
            proxy.send_signal(ending)
            proxy.wait(DEADLINE_S)
        # The standard error ends only when the server has.
        assert proxy.communicate(timeout=DEADLINE_S)[1].split()[:2] == ["closed", "terminated"]
    finally:
        proxy.kill()


def test_a_client_that_closes_its_output_still_gets_a_slow_answer(gate, agent):
    server = ["sh", "-c", 'cat >/dev/null; sleep 2.5; echo "$0"', json.dumps(result(1))]
    ping = json.dumps(request(1, "ping"))
    said = subprocess.check_output([gate.binary, "mcp", "--", *server], env=agent.env, input=ping, text=True)
    assert json.loads(said) == result(1)
