"""A client of one node, with no retries, that shows a test exactly what the node said."""

import http.client
import json
import re
import select
import ssl
import threading
from urllib.parse import urlsplit


class Raw(str):
    """JSON text that is sent as it is."""


def dumps(value):
    if isinstance(value, Raw):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class Answer(dict):
    """A response's body, with its HTTP status."""

    def __init__(self, status, body):
        super().__init__(body)
        self.status = status

    @property
    def code(self):
        return self.get("error", {}).get("code")

    @property
    def violated(self):
        return [failed["rule"] for failed in self["retry_of"]["violated"]]

    def repair(self, kind):
        return next((repair for repair in self["retry_of"]["repairs"] if repair["kind"] == kind), None)

    def ok(self):
        assert self.status == 200, self
        return self


class Api:
    """Keeps one HTTP connection for each thread. It raises OSError when no answer comes."""

    def __init__(self, url, token=None, ca=None, timeout=30):
        self.url, self.token, self.ca, self.timeout = url, token, ca, timeout
        self._local = threading.local()

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, body=None):
        return self.request("POST", path, body or {})

    def decide(self, tool, args=None, session="s-1", **fields):
        body = {"session": session, "tool": tool, **({} if args is None else {"args": args}), **fields}
        return self.post("/v1/decide", body)

    def report(self, answer, args, result=None, ok=True):
        return self.post("/v1/report", {"id": answer["id"], "args": args, "ok": ok, "result": result})

    def request(self, method, path, body=None):
        """A body that is no JSON object comes back under `text`."""
        headers = {} if self.token is None else {"Authorization": f"Bearer {self.token}"}
        data = body if body is None or isinstance(body, bytes) else dumps(body).encode()
        connection = self._connection()
        try:
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ConnectionError(f"{self.url}: {error!r}") from error
        is_json = re.match("application/json", response.headers.get("Content-Type", ""))
        return Answer(response.status, json.loads(text) if is_json else {"text": text})

    def _connection(self):
        if not hasattr(self._local, "connection"):
            url = urlsplit(self.url)
            if url.scheme == "https":
                context = ssl.create_default_context(cafile=self.ca)
                self._local.connection = http.client.HTTPSConnection(url.netloc, timeout=self.timeout, context=context)
            else:
                self._local.connection = http.client.HTTPConnection(url.netloc, timeout=self.timeout)
        connection = self._local.connection
        # A connection that can be read before anything was asked has been closed by a node that stopped.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection
