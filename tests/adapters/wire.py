"""The real proxy, with the test as both its client and its server, so that every byte can be compared."""

import http.client
import json
import os
import queue
import re
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEADLINE_S = 30
PENDING = {"content": [{"type": "text", "text": '{"status": "pending"}'}]}


def call(id, name, args=None, **params):
    return {
        "jsonrpc": "2.0",
        "id": id,
        "method": "tools/call",
        "params": {"name": name, "arguments": args or {}, **params},
    }


def result(id, **fields):
    return {"jsonrpc": "2.0", "id": id, "result": fields}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def failure(id, code=-32603, message="no"):
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def violated(answer):
    assert answer["result"]["isError"] is True
    return [each["rule"] for each in answer["result"]["_meta"]["dev.mitr/retry_of"]["violated"]]


def said(answer):
    return "\n".join(block["text"] for block in answer["result"]["content"])


def next_step(answer):
    """The tool and the arguments that a refusal tells the model to use."""
    tool, args = re.search(r"call (\S+) with ({.*})", said(answer)).groups()
    return tool, json.loads(args)


def text_of(message):
    return message if isinstance(message, str) else json.dumps(message)


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def listen(command, env):
    """Starts an HTTP proxy, and gives it with its port."""
    proxy = subprocess.Popen([*command, "--listen", "127.0.0.1:0"], env=env, stderr=subprocess.PIPE, text=True)
    port = next(found[1] for line in proxy.stderr if (found := re.search(r"listening on .*:(\d+)/", line)))
    in_background(proxy.stderr.read)
    return proxy, int(port)


class Wire:
    def __init__(self):
        self.at_client, self.at_server = queue.Queue(), queue.Queue()

    def server_gets(self):
        return self.at_server.get(timeout=DEADLINE_S)

    def client_gets(self):
        return self.at_client.get(timeout=DEADLINE_S)

    def answer(self):
        return json.loads(self.client_gets())

    def passes(self, request, response):
        """Asserts that both go through byte for byte."""
        self.send(request)
        assert self.server_gets() == text_of(request)
        self.reply(response)
        assert self.client_gets() == text_of(response)

    def stopped(self, request):
        """Gives the proxy's own answer, and asserts that the server saw nothing."""
        self.send(request)
        answer = self.answer()
        self.passes({"jsonrpc": "2.0", "id": "next", "method": "ping"}, result("next"))
        return answer


class StdioWire(Wire):
    def __init__(self, command, env, folder):
        super().__init__()
        requests, responses = folder / "requests", folder / "responses"
        os.mkfifo(requests)
        os.mkfifo(responses)
        relay = ["sh", "-c", 'exec 3<&0; cat <&3 >"$0" & cat "$1"; kill $! 2>&-; wait', requests, responses]
        self.proxy = subprocess.Popen([*command, "--", *relay], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        # Opened for both, a FIFO does not wait for its other end.
        self._responses = os.fdopen(os.open(responses, os.O_RDWR), "wb")
        in_background(self._read, lambda: requests.open("rb"), self.at_server)
        in_background(self._read, lambda: self.proxy.stdout, self.at_client)

    def _read(self, opened, lines):
        with opened() as file:
            for line in file:
                lines.put(line.decode().removesuffix("\n"))

    def send(self, message):
        self.proxy.stdin.write(text_of(message).encode() + b"\n")
        self.proxy.stdin.flush()

    def reply(self, message, last=True):
        self._responses.write(text_of(message).encode() + b"\n")
        self._responses.flush()

    def crash(self):
        self._responses.close()

    def close(self):
        self.proxy.stdin.close()
        self.crash()
        self.proxy.terminate()
        self.proxy.wait(DEADLINE_S)


class HttpWire(Wire):
    """`reply` answers the latest request that is still open."""

    def __init__(self, command, env, streams):
        super().__init__()
        self.headers = {"mcp-session-id": f"s-{id(self)}", "content-type": "application/json"}
        self.seen_headers, self.status, self.reply_status, self._open = None, None, 200, []
        wire = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                wire._serve(self, streams)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        in_background(self._server.serve_forever, 0.01)
        self.proxy, self.port = listen(
            [*command, "--upstream", f"http://127.0.0.1:{self._server.server_port}/mcp"], env
        )

    def _serve(self, handler, streams):
        body = handler.rfile.read(int(handler.headers["content-length"])).decode()
        self.seen_headers, replies = handler.headers, queue.Queue()
        is_request = '"method"' in body and '"id"' in body
        if is_request:
            self._open.append(replies)
        self.at_server.put(body)
        if not is_request:
            return self._head(handler, 202, {"content-length": 0})
        if streams:
            self._head(handler, 200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        while reply := replies.get():
            data, last = reply
            if not streams:
                self._head(
                    handler, self.reply_status, {"content-type": "application/json", "content-length": len(data)}
                )
                return handler.wfile.write(data)
            event = b"event: message\r\ndata: %s\r\n\r\n" % data
            handler.wfile.write(b"%x\r\n%s\r\n%s" % (len(event), event, b"0\r\n\r\n" if last else b""))
            if last:
                return None
        handler.close_connection = True
        return handler.connection.shutdown(socket.SHUT_RDWR)

    def _head(self, handler, status, headers):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name, value)
        handler.end_headers()

    def send(self, message):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/mcp", text_of(message).encode(), self.headers)
        in_background(self._read, connection)

    def _read(self, connection):
        with suppress(OSError, http.client.HTTPException), connection.getresponse() as response:
            self.status = response.status
            if response.getheader("content-type") == "application/json":
                self.at_client.put(response.read().decode())
            for line in response:
                if line.startswith(b"data: "):
                    self.at_client.put(line.decode().removeprefix("data: ").rstrip("\r\n"))
        connection.close()

    def reply(self, message, last=True):
        (self._open.pop() if last else self._open[-1]).put((text_of(message).encode(), last))

    def crash(self):
        while self._open:
            self._open.pop().put(None)

    def close(self):
        self.proxy.terminate()
        self.proxy.wait(DEADLINE_S)
        self.crash()
        self._server.shutdown()
        self._server.server_close()
