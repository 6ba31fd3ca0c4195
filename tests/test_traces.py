"""The OpenTelemetry spans of a node and of `mitr mcp`, as a receiver with the official protos sees them."""

import contextlib
import json
import secrets
import sys

import anyio
import httpx
import mitr as sdk
import pytest
from adapters.wire import HttpWire, call, failure
from gateway.office import program
from harness import BINARY, wait_for
from harness.collector import Collector
from harness.grpc_api import GrpcApi
from harness.pki import Pki
from mcp import Client, StdioServerParameters
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

POLICY = """
policy: traced
tools:
  pay: &pay
    tier: R5
    args: {amount: {type: integer}, memo: {type: string}}
    rules: {small: args.amount <= 100 && args.memo != ''}
  bank.pay: *pay
"""
PARENT = "00f067aa0ba902b7"
SMALL, LARGE = ({"amount": amount, "memo": "for-no-collector"} for amount in (5, 500))


class Traced:
    """An agent whose requests continue one trace."""

    def __init__(self, cluster, flags="01"):
        self.node, self.trace = cluster.nodes[0], secrets.token_hex(16)
        self.token = cluster.token(f"agent-{self.trace[:8]}")
        self.headers = {"traceparent": f"00-{self.trace}-{PARENT}-{flags}", "tracestate": "vendor=a1"}

    def request(self, method, path, body=None, **headers):
        headers = {"authorization": f"Bearer {self.token}", **self.headers, **headers}
        return httpx.request(method, self.node.url + path, json=body, headers=headers, trust_env=False, verify=False)

    def decide(self, args=SMALL, tool="pay", **headers):
        return self.request("POST", "/v1/decide", {"session": "s", "tool": tool, "args": args}, **headers).json()

    def grpc(self):
        class Api(GrpcApi):
            metadata = [("authorization", f"Bearer {self.token}"), *self.headers.items()]

        return self.node.api(transport=Api)


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def cluster(make_module_cluster, collector):
    return make_module_cluster(POLICY, nodes=1, env=collector.env)


@pytest.fixture
def agent(cluster):
    return Traced(cluster)


def test_one_trace_goes_from_a_python_agent_through_the_gate(cluster, agent, collector):
    provider = TracerProvider(resource=Resource({"service.name": "agent"}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{collector.url}/v1/traces")))
    pay = sdk.Gate(agent.node.url, agent.token).guard(name="pay")(lambda amount, memo: "result-for-no-collector")
    with provider.get_tracer("test").start_as_current_span("turn") as turn:
        pay(**SMALL)
    spans = {span.name: span for span in collector.trace(f"{turn.get_span_context().trace_id:032x}", 3)}
    own, decide, report = spans["turn"], spans["POST /v1/decide"], spans["POST /v1/report"]
    assert (decide.parent, report.parent, decide.kind) == (own.id, own.id, "SERVER")
    records = {record["kind"]: record for record in cluster.settle()}
    decision, outcome = records["decision"], records["outcome"]
    assert decide.attributes == {
        "http.request.method": "POST",
        "http.route": "/v1/decide",
        "http.response.status_code": 200,
        "gen_ai.tool.name": decision["tool"],
        "mitr.verdict": "allow",
        "mitr.seq": decision["seq"],
        "mitr.tier": "R5",
        "mitr.proceed": True,
    }
    assert report.attributes["mitr.seq"] == outcome["seq"]
    assert {"service.name": "mitr", "service.instance.id": "n1"}.items() <= decide.resource.items()
    assert b"for-no-collector" not in collector.raw


def test_grpc_and_each_call_of_a_stream_continue_the_trace(agent, collector):
    api = agent.grpc()
    single = api.decide("pay", LARGE).ok()
    events = api.decide_stream([{"session": "s", "tool": "pay", "args": SMALL}] * 2)
    spans = collector.trace(agent.trace, 3)
    assert {(span.name, span.attributes["mitr.verdict"], span.attributes["mitr.seq"]) for span in spans} == {
        ("mitr.v1.Gate/Decide", "deny", single["seq"]),
        *(("mitr.v1.Gate/DecideStream", "allow", event["decision"]["seq"]) for event in events),
    }
    assert {(span.parent, span.state, span.failed) for span in spans} == {(PARENT, "vendor=a1", False)}


def test_an_error_shows_only_its_code_and_a_tools_name_is_screened(agent, collector):
    assert "for-no-collector" in agent.request("POST", "/v1/decide", {"for-no-collector": 1}).text
    agent.decide(tool="write to ann@example.com")
    malformed, unknown = collector.trace(agent.trace, 2)
    assert (malformed.attributes["mitr.error"], malformed.attributes["http.response.status_code"]) == ("malformed", 400)
    assert unknown.attributes["gen_ai.tool.name"] == "write to [email]"
    assert b"for-no-collector" not in collector.raw


@pytest.mark.parametrize(
    "broken",
    ["", "junk", f"00-{'0' * 32}-{PARENT}-01", f"00-abc-{PARENT}-01", f"ff-{'a' * 32}-{PARENT}-01", "0" * 5000],
)
def test_a_broken_traceparent_starts_a_new_trace(agent, collector, broken):
    seq = agent.decide(traceparent=broken)["seq"]
    (span,) = wait_for(lambda: [span for span in collector.spans if span.attributes.get("mitr.seq") == seq])
    assert (span.parent, span.state) == ("", "")


def test_no_span_is_sent_for_an_unsampled_trace_or_an_untraced_look(cluster, agent, collector):
    unsampled = Traced(cluster, flags="00")
    assert unsampled.decide()["proceed"]
    cluster.admin.get("/v1/status").ok()
    assert agent.request("GET", "/v1/holds/h-404").status_code == 404
    assert [span.name for span in collector.trace(agent.trace, 1)] == ["GET /v1/holds/{hold}"]
    assert not [span for span in collector.spans if span.trace == unsampled.trace or "status" in span.name]


def test_a_busy_collector_gets_the_batch_again(agent, collector):
    collector.refusals = [503]
    seq = agent.decide()["seq"]
    assert [span.attributes["mitr.seq"] for span in collector.trace(agent.trace, 1)] == [seq]
    assert not collector.refusals


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_the_variables_give_tls_headers_and_names_and_a_stopping_node_sends_its_spans(make_cluster, tmp_path, protocol):
    pki, files = Pki(tmp_path / "pki"), (tmp_path / "chain.pem", tmp_path / "key.pem")
    for path, text in zip(files, pki.issue("collector"), strict=True):
        path.write_text(text)
    cluster = make_cluster(POLICY, nodes=1, start=False)
    node = cluster.nodes[0]
    with Collector(protocol, tls=(*files, node.folder / "ca.pem")) as collector:
        node.env |= collector.env | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1",
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": collector.url + ("" if protocol == "grpc" else "/own/path"),
            "OTEL_EXPORTER_OTLP_CERTIFICATE": str(pki.root),
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(node.folder / "node.pem"),
            "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(node.folder / "node.key"),
            "OTEL_EXPORTER_OTLP_HEADERS": "api-key=a%20b=, team = pay",
            "OTEL_SERVICE_NAME": "gate",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,deployment.environment.name=test",
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
        }
        agent = Traced(cluster.start())
        agent.decide()
        agent.node.terminate()
        (span,), ((path, headers),) = collector.spans, collector.requests
    assert {"service.name": "gate", "deployment.environment.name": "test"}.items() <= span.resource.items()
    assert (path, headers["api-key"], headers["team"]) == (None if protocol == "grpc" else "/own/path", "a b=", "pay")


def test_a_collector_that_hangs_delays_no_call_and_no_stop(make_cluster):
    with Collector() as collector:
        collector.refusals = [None]
        agent = Traced(make_cluster(POLICY, nodes=1, env=collector.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600000"}))
        agent.decide()
        wait_for(lambda: not collector.refusals)
        assert all(agent.decide()["proceed"] for _ in range(5))
        agent.node.terminate()
        assert not collector.spans


@pytest.mark.parametrize(
    ("env", "warning"),
    [
        ({"OTEL_SDK_DISABLED": "TRUE"}, None),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
        ({"OTEL_EXPORTER_OTLP_HEADERS": "key-for-no-log"}, "OTEL_EXPORTER_OTLP_HEADERS must have the form"),
    ],
)
def test_a_node_decides_without_spans_if_they_are_off_or_a_variable_is_wrong(make_cluster, env, warning):
    with Collector() as collector:
        agent = Traced(make_cluster(POLICY, nodes=1, env=collector.env | env))
        assert agent.decide()["proceed"]
        agent.node.terminate()
        assert not collector.requests
    log = agent.node.log.read_text()
    assert warning in log if warning else "spans" not in log
    assert "for-no-log" not in log


# The official server, which continues the trace in `_meta` by itself.
TRACED_SERVER = """
from mcp.server.mcpserver import MCPServer
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider(resource=Resource({"service.name": "bank"}))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
server = MCPServer("bank", log_level="ERROR")

@server.tool()
def pay(amount: int, memo: str) -> str:
    return "result-for-no-collector"

server.run()
"""


@pytest.mark.parametrize("adapter", ["gateway", "proxy"])
def test_one_trace_goes_from_an_agent_through_mcp_and_the_gate_to_the_server(
    cluster, agent, collector, adapter, tmp_path
):
    server, file = [sys.executable, "-c", TRACED_SERVER], tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"bank": program(server)}}))
    args, tool = (["--config", str(file)], "bank.pay") if adapter == "gateway" else (["--", *server], "pay")
    env = cluster.client_env(agent.token) | collector.env
    provider = TracerProvider(resource=Resource({"service.name": "agent"}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{collector.url}/v1/traces")))

    async def turn():
        async with Client(StdioServerParameters(command=str(BINARY), args=["mcp", *args], env=env)) as client:
            with provider.get_tracer("test").start_as_current_span("turn") as own:
                for amounts in (LARGE, SMALL):
                    await client.call_tool(tool.replace(".", "__"), amounts)
        return f"{own.get_span_context().trace_id:032x}"

    spans = collector.trace(anyio.run(turn), 8)

    def below(parent):
        children = [span for span in spans if span.parent == parent and "tools/list" not in span.name]
        return sorted((it.resource["service.name"], it.kind, it.name, below(it.id)) for it in children)

    name = f"tools/call {tool}"
    decide, report = (("mitr", "SERVER", f"mitr.v1.Gate/{rpc}", []) for rpc in ("Decide", "Report"))
    onward = ("mitr-mcp", "CLIENT", name, [("bank", "SERVER", "tools/call pay", [])])
    calls = [("mitr-mcp", "SERVER", name, [decide]), ("mitr-mcp", "SERVER", name, [decide, report, onward])]
    assert below("") == [("agent", "INTERNAL", "turn", calls)]
    own = [it for it in spans if (it.resource["service.name"], it.kind) == ("mitr-mcp", "SERVER")]
    decisions = [record for record in cluster.settle() if record["kind"] == "decision"][-2:]
    assert [(it.attributes["mitr.verdict"], it.attributes["mitr.seq"], it.failed) for it in own] == [
        (verdict, record["seq"], False) for verdict, record in zip(["deny", "allow"], decisions, strict=True)
    ]
    named = {"mcp.method.name": "tools/call", "gen_ai.tool.name": tool, "network.transport": "pipe"}
    assert named.items() <= own[1].attributes.items()
    assert b"for-no-collector" not in collector.raw


@pytest.mark.parametrize("has_spans", [True, False])
def test_a_proxy_continues_the_trace_of_an_http_header_with_or_without_spans(cluster, agent, collector, has_spans):
    env = cluster.client_env(agent.token) | (collector.env if has_spans else {})
    with contextlib.closing(HttpWire([BINARY, "mcp"], env, streams=False)) as wire:
        wire.headers |= agent.headers
        wire.send(call(1, "pay", SMALL))
        meta = json.loads(wire.server_gets())["params"].get("_meta")
        wire.reply(failure(1, -32602, "words-for-no-collector"))
        spans = collector.trace(agent.trace, 4 if has_spans else 2)
    own = {span.kind: span for span in spans if span.resource["service.name"] == "mitr-mcp"}
    assert {span.parent for span in spans if span not in own.values()} == {own["SERVER"].id if has_spans else PARENT}
    assert meta == (
        own and {"traceparent": f"00-{agent.trace}-{own['CLIENT'].id}-01", "tracestate": "vendor=a1"} or None
    )
    assert [span.attributes["error.type"] for span in own.values()] == ["-32602"] * 2 * has_spans
    assert b"for-no-collector" not in collector.raw
