"""An MCP server on stdio with one tool, whose description is its argument."""

import json
import sys

TOOL = {"name": "add_note", "description": sys.argv[1], "inputSchema": {"type": "object", "properties": {"note": {}}}}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "crm", "version": "1"}}
ANSWERS = {"initialize": {"result": HELLO}, "tools/list": {"result": {"tools": [TOOL]}}}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = ANSWERS.get(request["method"], {"error": {"code": -32601, "message": "no such method"}})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
