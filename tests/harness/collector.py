"""A receiver of spans, built on the official OTLP protos."""

import contextlib
import dataclasses
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service_grpc
from opentelemetry.proto.trace.v1 import trace_pb2

from harness.process import wait_for


@dataclasses.dataclass
class Span:
    """Its ids are in hex, and `kind` is `SERVER`, `CLIENT` or the like."""

    name: str
    kind: str
    trace: str
    id: str
    parent: str
    state: str
    failed: bool
    attributes: dict
    resource: dict


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(contextlib.ExitStack):
    """It speaks `http/protobuf` or `grpc`. `tls` has the files of its chain, its key and its clients' authority.

    Over HTTP it first gives the statuses in `refusals`, where None is no answer at all.
    """

    def __init__(self, protocol="http/protobuf", tls=None):
        super().__init__()
        self.spans, self.requests, self.refusals, self.raw = [], [], [], b""
        self._lock = threading.Lock()
        port = self._serve_grpc(tls) if protocol == "grpc" else self._serve_http(tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "20",
        }

    def trace(self, trace, count):
        """Waits for this many spans of a trace, and gives all that have come."""

        def arrived():
            return [span for span in list(self.spans) if span.trace == trace]

        wait_for(lambda: len(arrived()) >= count, what=f"{count} spans")
        return arrived()

    def _take(self, request, path, headers):
        with self._lock:
            self.requests.append((path, {name.lower(): value for name, value in headers}))
            self.raw += request.SerializeToString()
            self.spans += [
                Span(
                    name=span.name,
                    kind=trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    state=span.trace_state,
                    failed=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
                    attributes=plain(span.attributes),
                    resource=plain(group.resource.attributes),
                )
                for group in request.resource_spans
                for scope in group.scope_spans
                for span in scope.spans
            ]

    def _serve_http(self, tls):
        collector, ended = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = collector.refusals.pop(0) if collector.refusals else 200
                if status is None:
                    ended.wait()
                    return
                if status == 200:
                    collector._take(service.ExportTraceServiceRequest.FromString(body), self.path, self.headers.items())
                self.send_response(status)
                self.send_header("Content-Type", "application/x-protobuf")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls[:2])
            context.load_verify_locations(tls[2])
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        self.callback(ended.set)
        return server.server_port

    def _serve_grpc(self, tls):
        collector = self

        class Service(service_grpc.TraceServiceServicer):
            def Export(self, request, context):
                collector._take(request, None, context.invocation_metadata())
                return service.ExportTraceServiceResponse()

        server = grpc.server(self.enter_context(ThreadPoolExecutor(2)))
        service_grpc.add_TraceServiceServicer_to_server(Service(), server)
        if tls:
            chain, key, clients = (path.read_bytes() for path in tls)
            port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, chain)], clients, True))
        else:
            port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.callback(lambda: server.stop(0).wait())
        return port
