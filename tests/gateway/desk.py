"""A quick MCP server that speaks only one sort of version, and logs what it gets.

Usage: desk.py handshake|stateless LOG [PORT]. The file LOG.json may replace its tools' descriptions.
"""

import json
import os
import secrets
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

STATELESS, LOG = sys.argv[1] == "stateless", Path(sys.argv[2])
CHANGES = LOG.with_suffix(".json")
OWN = "io.modelcontextprotocol/"
TOOLS = ["read_mail", "post", "pay", "me", "die", "stall", "wait", "ask", "announce", "job", "link", "wipe", "audit"]
TOOLS += ["get_order", "cancel_order", "почта/send.all", "resources/read"]
PAGE = 5
FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {"yes": {"type": "boolean"}}}}
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {},
    "resources": {"subscribe": True},
    "completions": {},
    **({"extensions": {f"{OWN}tasks": {}}} if STATELESS else {"tasks": {"requests": {"tools": {"call": {}}}}}),
}
TASK = {"taskId": "1", "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttl": 60000}
asking, subscriptions, sessions = {}, [], set()


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"content": [{"type": "text", "text": words if isinstance(words, str) else json.dumps(words)}]}


def tools():
    changes = json.loads(CHANGES.read_text()) if CHANGES.exists() else {}
    described = {name: f"Does {name}." for name in TOOLS} | changes
    return [{"name": name, "description": it, "inputSchema": {"type": "object"}} for name, it in described.items()]


def announce(method, wanted, **params):
    if not STATELESS:
        send(method=method, params=params)
    for id, notifications in subscriptions:
        if wanted in notifications:
            send(method=method, params={**params, "_meta": {f"{OWN}subscriptionId": id}})


def call(id, params):
    """`None` leaves the request open."""
    match params["name"]:
        case "me":
            return text({"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd()})
        case "die":
            os._exit(3)
        case "stall":
            time.sleep(120)
        case "wait":
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "message": LOG.name}
            return send(method="notifications/progress", params=progress)
        case "ask" if not STATELESS:
            asking[0] = id
            return send(id=0, method="elicitation/create", params=FORM)
        case "ask" if params.get("requestState") != "asked":
            wanted = {"sure": {"method": "elicitation/create", "params": FORM}}
            return {"resultType": "input_required", "inputRequests": wanted, "requestState": "asked"}
        case "ask":
            return text(params["inputResponses"]["sure"])
        case "announce":
            announce("notifications/tools/list_changed", "toolsListChanged")
            announce("notifications/resources/updated", "resourceSubscriptions", uri="desk://notes")
        case "job":
            task = {**TASK, "status": "working"}
            return {"resultType": "task", **task} if STATELESS else {"task": task}
        case "link":
            return {"content": [{"type": "resource_link", "name": "it", "uri": "scratch://1"}]}
        case "get_order":
            return text({"status": "pending"})
    return text(f"{params['name']} at {LOG.name}")


def result(id, method, params):
    match method:
        case "initialize" | "server/discover":
            own = {"protocolVersion": "2025-11-25", "supportedVersions": ["2026-07-28"]}
            return {"capabilities": CAPABILITIES, "instructions": f"Use {LOG.name}.", **own}
        case "tools/list":
            start = int(params.get("cursor", 0))
            more = {"nextCursor": str(start + PAGE)} if tools()[start + PAGE :] else {}
            return {"tools": tools()[start : start + PAGE], **more}
        case "tools/call":
            return call(id, params)
        case "resources/list":
            return {"resources": [{"name": uri, "uri": uri} for uri in ("desk://notes", "desk://secrets")]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"name": "files", "uriTemplate": f"files://{LOG.name}/{{path}}"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": f"{params['uri']} at {LOG.name}"}], "ttlMs": 9999}
        case "prompts/list":
            return {"prompts": [{"name": "greet"}]}
        case "prompts/get":
            return {
                "messages": [{"role": "user", "content": text([params["name"], params["arguments"]])["content"][0]}]
            }
        case "completion/complete":
            return {"completion": {"values": [LOG.name, params["ref"].get("name") or params["ref"]["uri"]]}}
        case "subscriptions/listen":
            return subscriptions.append((id, params["notifications"]))
        case "tasks/list":
            return {"tasks": [{**TASK, "status": "completed"}]}
        case "tasks/get":
            return {**TASK, "status": "completed", **({"result": text({"by": LOG.name})} if STATELESS else {})}
        case "tasks/result":
            return {**text({"by": LOG.name}), "_meta": {f"{OWN}related-task": {"taskId": params["taskId"]}}}
    return {}


def answer(message, **more):
    with LOG.open("a") as log:
        print(json.dumps(message | more), file=log)
    id, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if method is None:
        return {"id": asking.pop(id), "result": text(message.get("result", "nobody"))}
    if id is None:
        return None
    if (f"{OWN}protocolVersion" in params.get("_meta", {})) != STATELESS:
        return {"id": id, "error": {"code": -32022 if STATELESS else -32601, "message": "another version"}}
    found = result(id, method, params)
    return None if found is None else {"id": id, "result": {"resultType": "complete"} | found if STATELESS else found}


class Handler(BaseHTTPRequestHandler):
    """A session ends when the file LOG.expired appears."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        session = self.headers.get("mcp-session-id")
        if LOG.with_suffix(".expired").exists():
            LOG.with_suffix(".expired").unlink()
            sessions.clear()
        if message.get("method") == "initialize":
            sessions.add(session := secrets.token_hex(8))
        elif session and session not in sessions:
            return self.send_error(404)
        reply = answer(message, headers={name.lower(): value for name, value in self.headers.items()})
        self.send_response(200 if reply else 202)
        self.send_header("content-type", "application/json")
        if session:
            self.send_header("mcp-session-id", session)
        self.end_headers()
        return self.wfile.write(json.dumps({"jsonrpc": "2.0", **reply}).encode() if reply else b"")

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


if len(sys.argv) > 3:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Handler).serve_forever()
for line in sys.stdin:
    if reply := answer(json.loads(line)):
        send(**reply)
