"""An MCP server on the official SDK. Usage: shop.py EFFECTS_FILE [PORT]."""

import json
import sys
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import BaseModel, Field

server = MCPServer("shop", log_level="ERROR")


class Consent(BaseModel):
    yes: bool


def effect(tool, **args):
    with open(sys.argv[1], "a") as file:
        print(json.dumps([tool, args]), file=file)


def mirrored(header):
    return Annotated[str, Field(json_schema_extra={"x-mcp-header": header})]


@server.tool()
def get_order(id: str) -> dict[str, str]:
    return {"status": "pending"}


@server.tool()
def cancel_order(id: str) -> str:
    effect("cancel_order", id=id)
    return "cancelled"


@server.tool()
def pay(amount: int, account: mirrored("Account")) -> dict[str, int]:
    effect("pay", amount=amount, account=account)
    return {"paid": amount}


@server.tool()
def notify(to: mirrored("Recipient"), text: mirrored("Body")) -> str:
    effect("notify", to=to, text=text)
    return "sent"


@server.tool()
async def confirm(ctx: Context) -> str | InputRequiredResult:
    if ctx.protocol_version != "2026-07-28":
        await ctx.elicit("Sure?", Consent)
    elif ctx.request_state != "asked twice":
        question = ElicitRequestFormParams(message="Sure?", requested_schema=Consent.model_json_schema())
        state = "asked twice" if ctx.request_state else "asked"
        return InputRequiredResult(input_requests={"sure": ElicitRequest(params=question)}, request_state=state)
    effect("confirm")
    return "confirmed"


@server.tool()
async def wait(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, 2, "halfway")
        await anyio.sleep_forever()
    finally:
        effect("stopped")


if len(sys.argv) > 2:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
