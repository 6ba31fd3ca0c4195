"""A receiver of webhooks."""

import contextlib
import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

PATH = "/hooks/path-that-is-a-password"


@dataclasses.dataclass
class Post:
    path: str
    headers: dict
    body: bytes
    status: int | None

    @property
    def id(self):
        return self.headers["webhook-id"]

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(contextlib.AbstractContextManager):
    """It answers with `status` and `headers`, or not at all if that is None. Until `start` its port is closed."""

    def __init__(self, port, status=204, context=None):
        self.port, self.status, self.context, self.headers = port, status, context, {}
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{port}{PATH}"
        self.posts, self._server, self._ended = [], None, threading.Event()

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                post = Post(self.path, dict(self.headers), body, receiver.status)
                receiver.posts.append(post)
                if post.status is None:
                    receiver._ended.wait()
                    return
                self.send_response(post.status)
                for name, value in {**receiver.headers, "Content-Length": "0"}.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self.context:
            self._server.socket = self.context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def taken(self):
        """The bodies that it answered with success, each once, in the order of their first arrival."""
        return list({post.id: json.loads(post.body) for post in list(self.posts) if post.status == 204}.values())

    def holds(self, kind):
        return [notice["data"]["hold"] for notice in self.taken() if notice["type"] == kind]

    def __exit__(self, *_):
        self._ended.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
