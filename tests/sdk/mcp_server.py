"""An MCP server made with the official Python SDK, on loopback.

Usage: mcp_server.py (stdio | stateful PORT | stateless PORT | 2026 PORT | sse PORT)

Its first four tools have the names that server-everything uses, so one client checks both.
"""

import asyncio
import sys
from collections import defaultdict
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.types import CreateMessageResult, SamplingMessage, TextContent
from pydantic import BaseModel, Field
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

server = MCPServer("test")
cancelled: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)


class Person(BaseModel):
    name: str


def ask_model(prompt: str) -> Sample:
    content = TextContent(type="text", text=prompt)
    return Sample([SamplingMessage(role="user", content=content)], max_tokens=10)


def ask_user() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


@server.tool()
def echo(message: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Message"})]) -> str:
    return f"Echo: {message}"


@server.tool("trigger-long-running-operation")
async def count(duration: float, steps: int, context: Context) -> str:
    for step in range(1, steps + 1):
        await asyncio.sleep(duration / steps)
        await context.report_progress(step, steps)
    return "Long running operation completed."


@server.tool("trigger-sampling-request")
def sample(prompt: str, answer: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
    return answer.model_dump_json()


@server.tool("trigger-elicitation-request")
def elicit(person: Annotated[Person, Resolve(ask_user)]) -> str:
    return person.name


@server.tool()
async def wait(key: str, context: Context) -> None:
    """Reports progress, and runs until it is cancelled."""
    try:
        await context.report_progress(0)
        await asyncio.Event().wait()
    finally:
        cancelled[key].set()


@server.tool()
async def outcome(key: str) -> str:
    """Returns once the `wait` with this key has been cancelled."""
    await cancelled[key].wait()
    return "cancelled"


def without_sessions(app: ASGIApp) -> ASGIApp:
    """Hands every request to the SDK's 2026-07-28 code, which a version header selects."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = MutableHeaders(scope=scope)
            if headers.get("mcp-protocol-version", "") < "2026":
                headers["mcp-protocol-version"] = "unsupported"
        await app(scope, receive, send)

    return serve


def main(kind: str, port: str = "") -> None:
    if kind == "stdio":
        return server.run()
    app: ASGIApp = (
        server.sse_app(sse_path="/mcp")
        if kind == "sse"
        else server.streamable_http_app(stateless_http=kind == "stateless")
    )
    uvicorn.run(without_sessions(app) if kind == "2026" else app, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
