"""Stands between an adapter and a real node, so that a test can act while a request is under way."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import httpx
from harness.grpc_api import from_message, rpcs

from .wire import in_background


class Relay:
    """`url` is for Python, and `env` for the commands. A test replaces `before` and `after`."""

    def __init__(self, node, env):
        self.node, self.url, self.env = node, None, dict(env)
        # Gets "decide", "report" or the like. If it gives true, the request is turned away as one too many.
        self.before = lambda route: False
        # Gets the body of a request over HTTP, and gives the one to send.
        self.rewrite = lambda body: body
        # Gets the body of an answer, and gives the one to send.
        self.after = lambda body: body
        self.requests = []

    def sent(self, route):
        return [body for each, body in self.requests if each == route]


@contextmanager
def over_http(relay):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            route, status, content = self.path.split("/")[2], 429, b'{"error": {"code": "busy", "message": "later"}}'
            relay.requests.append((route, json.loads(body or "{}")))
            if not relay.before(route):
                headers = {"authorization": self.headers["authorization"]}
                answer = node.request(self.command, self.path, content=relay.rewrite(body), headers=headers)
                status, content = answer.status_code, relay.after(answer.content)
            self.send_response(status)
            self.send_header("content-length", len(content))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with (
        httpx.Client(base_url=relay.node, trust_env=False, timeout=30) as node,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        in_background(server.serve_forever, 0.01)
        relay.url = f"http://127.0.0.1:{server.server_port}"
        yield
        server.shutdown()


@contextmanager
def over_grpc(relay):
    options = [("grpc.enable_http_proxy", 0)]

    def handler(rpc):
        def serve(body, context):
            relay.requests.append((rpc.name.lower(), from_message(rpc.request.FromString(body))))
            if relay.before(rpc.name.lower()):
                context.set_trailing_metadata([("mitr-code", "busy")])
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "later")
            credential = [each for each in context.invocation_metadata() if each.key == "authorization"]
            try:
                return relay.after(node.unary_unary(rpc.path)(body, metadata=credential))
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(serve)

    handlers = grpc.method_handlers_generic_handler(
        "mitr.v1.Gate", {name: handler(rpc) for name, rpc in rpcs().items()}
    )
    with grpc.insecure_channel(relay.node.removeprefix("http://"), options) as node, ThreadPoolExecutor(8) as pool:
        server = grpc.server(pool, [handlers])
        relay.env["MITR_URL"] = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        yield
        server.stop(0).wait()
