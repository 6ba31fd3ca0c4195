"""The TypeScript package, and the table of cases that it shares with the Python one."""

import contextlib
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import mitr
import pytest
from harness import ROOT

from .packed import RUNTIMES, Project

CASES = json.loads((ROOT / "sdk/cases.json").read_text(), parse_float=Decimal)["cases"]
PAYMENTS = """
policy: payments
tools:
  pay: {tier: R1}
"""


def exact(text):
    return json.loads(text, parse_float=Decimal)


def dumps(value):
    marked = json.dumps(value, default=lambda number: f"<number {number}>")
    return re.sub(r'"<number (.*?)>"', r"\1", marked)


class Python:
    """Does what typescript/cases.mjs does."""

    def __call__(self, step):
        if options := step.get("gate"):
            confirm = (lambda _: options["confirm"]) if "confirm" in options else None
            self.gate = mitr.Gate(**options | {"confirm": confirm, "timeout": float(options.get("timeout", 0))})
            return None
        seen = {"ran": None}

        def run(**args):
            seen["ran"] = args
            if "throws" in step:
                raise RuntimeError(step["throws"])
            return step.get("returns")

        guard = self.gate.guard(name=step["tool"], on_notice=lambda result, text: seen.update(notice=text) or result)
        block = step.get("session") and self.gate.session(step["session"], step.get("context"))
        try:
            with block or contextlib.nullcontext():
                seen["result"] = guard(run)(**step["args"])
        except mitr.Refused as error:
            seen |= {"error": type(error).__name__, "says": str(error), "hold": error.decision.hold}
        except mitr.GateError as error:
            seen |= {"error": type(error).__name__, "says": str(error), "code": error.code}
        except RuntimeError as error:
            seen |= {"error": "own", "says": str(error)}
        return seen


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("typescript"))


@pytest.fixture(scope="module", params=["python", *RUNTIMES])
def sdk(request):
    """A function that makes a gate or takes a step, and says what happened."""
    if request.param == "python":
        yield Python()
        return
    with request.getfixturevalue("project").start(request.param, "cases.mjs") as process:

        def take(step):
            print(dumps(step), file=process.stdin, flush=True)
            return exact(process.stdout.readline())

        yield take


@pytest.mark.parametrize("name", CASES)
def test_the_shared_case(sdk, gate, relay, name):
    agent, bodies, hold = gate.agent(may_confirm=True), [], None
    options = {"url": "NODE", "token": agent.token, **CASES[name].get("gate", {})}
    sdk({"gate": options | {"url": options["url"].replace("NODE", relay.url)}})
    relay.rewrite = lambda body: bodies.append(exact(body)) or body
    for step in CASES[name]["steps"]:
        bodies.clear()
        relay.before = lambda route, step=step: route == step.get("busy")
        if step.get("sign"):
            gate.sign(hold)
        if step.get("replays"):
            with mitr.Client(**agent.settings) as client:
                allowed = client.decide("pay", {"amount": 5}, session="s")
            relay.after = lambda _, allowed=allowed: json.dumps(vars(allowed)).encode()
        seen = sdk(step)
        hold = seen.get("hold")
        assert (seen["ran"], seen.get("error")) == (step["ran"], step.get("error")), seen
        assert seen.get("result") == step.get("returns")
        assert "code" not in step or seen["code"] == step["code"]
        assert step.get("says", step.get("throws", "")) in seen.get("says", "")
        assert step["notice"] in seen["notice"] if "notice" in step else "notice" not in seen
        if "sent" in step:
            last = [body for body in bodies if "tool" in body][-1]
            assert {key: last.get(key) for key in step["sent"]} == step["sent"]
        if "reports" in step:
            reports = [body for body in bodies if "ok" in body]
            assert [{key: body[key] for key in body.keys() - {"id", "args"}} for body in reports] == step["reports"]


def test_a_silent_node_is_named_rather_than_a_closed_port(sdk):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        sdk({"gate": {"url": f"{url},http://127.0.0.1:1", "token": "mitr_any", "timeout": 3}})
        step = pool.submit(sdk, {"tool": "pay", "args": {"amount": 5}})
        # It is silent once. Every later try meets a closed port.
        with silent.accept()[0]:
            silent.close()
            seen = step.result()
    assert (seen["ran"], seen["code"]) == (None, "unreachable")
    assert re.search(f"{url}: (timed out|no answer in time)", seen["says"]), seen


@pytest.fixture(scope="module")
def own_checks(project):
    """Compiles them, and the docs' examples, against the installed package's types."""
    examples = re.findall(r"```ts\n(.*?)```", (ROOT / "docs/typescript.md").read_text(), re.DOTALL)
    (project.folder / "docs.mts").write_text("".join(examples))
    flags = ["--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck"]
    project.run("tsc", *flags, "own.mts", "docs.mts")
    return re.findall(r'^  async "(.*)"\(', (project.folder / "own.mts").read_text(), re.MULTILINE)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_strictly_typed_program_passes_its_own_checks(project, own_checks, agent, runtime):
    passed = project.run(*project.command(runtime, "own.mjs"), env=agent.env).splitlines()
    assert passed == own_checks != []
    assert project.run(*project.command(runtime, "docs.mjs"), env=agent.env).count("a director must sign") >= 2


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_stalled_node_is_left_and_a_trace_is_passed_on(project, agent, runtime):
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        env = agent.env | {"MITR_URL": f"http://127.0.0.1:{stalled.getsockname()[1]},{agent.env['MITR_URL']}"}
        assert project.run(*project.command(runtime, "traced.mjs"), env=env) == "allow\n"
        with stalled.accept()[0] as connection:
            request = connection.makefile().read()
    assert "traceparent: 00-ab-01" in request and "baggage" not in request
    assert exact(request.partition("\n\n")[2])["id"] == agent.records()[-1]["id"]


def test_the_installed_package_brings_no_other(project):
    installed = json.loads((project.folder / "package-lock.json").read_text())["packages"]
    assert installed.keys() == {"", "node_modules/mitr"}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_no_call_is_lost_or_decided_twice_when_the_leader_is_killed(project, make_cluster, runtime):
    project.command(runtime, "payer.mjs")
    cluster = make_cluster(PAYMENTS, init=["--host", ",".join(["127.0.0.1"] * 3)])
    leader, env = cluster.leader(), cluster.client_env(cluster.token("payer"))
    env["MITR_URL"] = ",".join(node.url for node in [leader, *cluster.followers()])
    with project.start(runtime, "payer.mjs", env) as payer:
        paid = [payer.stdout.readline() for _ in range(8)]
        leader.kill()
        payer.stdin.close()
        paid += payer.stdout.readlines()
    assert payer.returncode == 0
    assert sorted(map(int, paid)) == list(range(len(paid))) and len(paid) >= 8 + 4 * 4
    records = cluster.settle()
    decided = [record["id"] for record in records if record["kind"] == "decision"]
    assert len(set(decided)) == len(decided) == len(paid)
    assert len([record for record in records if record["kind"] == "outcome"]) == len(paid)
