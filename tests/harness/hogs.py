"""Clients that take what they can of a node. They are for nodes on loopback that a test or a benchmark has started."""

import contextlib
import itertools
import socket
import threading
from urllib.parse import urlsplit

import grpc

from harness.grpc_api import rpcs


def address(url):
    return urlsplit(url).hostname, urlsplit(url).port


@contextlib.contextmanager
def connections(place, count, sent=b""):
    """Sockets that send this, and then nothing."""
    with contextlib.ExitStack() as stack:
        sockets = []
        for _ in range(count):
            sockets.append(stack.enter_context(socket.create_connection(place, timeout=30)))
            sockets[-1].sendall(sent)
        yield sockets


def half_sent_bodies(node, token, count):
    head = (
        f"POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: 99\r\n\r\n{{"
    )
    return connections(address(node.url), count, head.encode())


@contextlib.contextmanager
def unread_streams(node, token, count, calls_max=20_000):
    """Streams that send calls of `look`, stay open, and read no answer."""
    rpc, ended = rpcs()["DecideStream"], threading.Event()
    options = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]

    def calls():
        yield from itertools.repeat(rpc.request(session="s", tool="look"), calls_max)
        ended.wait()

    with grpc.insecure_channel(urlsplit(node.url).netloc, options) as channel:
        stream = channel.stream_stream(rpc.path, rpc.request.SerializeToString, rpc.response.FromString)
        try:
            yield [stream(calls(), metadata=[("authorization", f"Bearer {token}")]) for _ in range(count)]
        finally:
            ended.set()
