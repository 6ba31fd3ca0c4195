"""A model on loopback that speaks Anthropic's and OpenAI's protocols, and makes the calls that it is given."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def messages_events(name, calls):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{name}_{index}", "name": tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(args)},
        )
        for index, (tool, args) in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "done"})]
    yield {"type": "message_start", "message": message | {"usage": usage}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(name, calls):
    for index, (tool, args) in enumerate(calls):
        namespace, _, tool = tool.rpartition("__")
        item = {"type": "function_call", "arguments": json.dumps(args)}
        if isinstance(args, str):
            item = {"type": "custom_tool_call", "input": args}
        if tool == "tool_search":
            item = {"type": "tool_search_call", "execution": "client", "arguments": args}
        item |= {"call_id": f"call_{name}_{index}", "name": tool} | ({"namespace": namespace} if namespace else {})
        yield {"type": "response.output_item.done", "item": item}
    if not calls:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"r_{name}"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        events = responses_events if self.path.endswith("/responses") else messages_events
        turn = self.server.next_turn(body)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events(*turn)).encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """It is the host's HTTP proxy too, so nothing else gets out."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self._scripts, self._results = f"http://127.0.0.1:{self.server_port}", [], {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def prompt(self, *turns):
        """The prompt on which it takes these turns. Each is a call, a list of parallel calls, or a function that
        gives a call."""
        self._scripts.append(turns)
        return f"script-{len(self._scripts) - 1}"

    def results(self, prompt):
        """What it was shown of each call that it made on that prompt."""
        return [text for place, text in sorted(self._results.items()) if f"script-{place[0]}" == prompt]

    def next_turn(self, body):
        script, taken = None, set()
        for message in body.get("messages") or body["input"]:
            content = message.get("content") or [message]
            for part in [{"text": content}] if isinstance(content, str) else content:
                if place := re.fullmatch(r"\w+?_(\d+)_(\d+)_(\d+)", part.get("tool_use_id") or part.get("call_id", "")):
                    place = tuple(map(int, place.groups()))
                    self._results[place] = json.dumps(part.get("content") or part.get("output") or part.get("tools"))
                    taken.add(place[:2])
                elif message.get("role") == "user" and (named := re.match(r"script-(\d+)", part.get("text", ""))):
                    script = int(named[1])
        if script is None or not body.get("tools"):
            return "aside", []
        self.last_request = json.dumps(body)
        step = sum(place[0] == script for place in taken)
        turn = [*self._scripts[script], []][step]
        turn = turn() if callable(turn) else turn
        return f"{script}_{step}", turn if isinstance(turn, list) else [turn]
