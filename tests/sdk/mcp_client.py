"""Drives the official Python MCP client.

Usage: mcp_client.py auto|legacy CHECK[,CHECK...] (http URL | sse URL | stdio COMMAND...)

Prints the revision that was agreed, then the name of each check as it passes.
"""

import asyncio
import sys
import uuid

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import CreateMessageResult, ElicitResult, TextContent

TEXT = "naïve ☃ 日本語 🌳"


async def call(
    client: Client, tool: str, on_progress: ProgressFnT | None = None, **arguments: object
) -> str:
    result = await client.call_tool(tool, arguments, progress_callback=on_progress)
    assert not result.is_error, result
    return "\n".join(part.text for part in result.content if isinstance(part, TextContent))


async def echo(client: Client) -> None:
    assert "echo" in [tool.name for tool in (await client.list_tools()).tools]
    messages = [f"{n} {TEXT}" for n in range(10)]
    echoes = await asyncio.gather(*(call(client, "echo", message=text) for text in messages))
    assert echoes == [f"Echo: {text}" for text in messages], echoes


async def progress(client: Client) -> None:
    steps = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(progress)

    await call(client, "trigger-long-running-operation", note, duration=0.3, steps=3)
    # The last notification races with the result inside the client.
    assert steps[:2] == [1, 2], steps


async def sampling(client: Client) -> None:
    assert "sampled words" in await call(client, "trigger-sampling-request", prompt="?")


async def elicitation(client: Client) -> None:
    assert "elicited name" in await call(client, "trigger-elicitation-request")


async def cancellation(client: Client) -> None:
    key, started = uuid.uuid4().hex, asyncio.Event()

    async def note(progress: float, total: float | None, message: str | None) -> None:
        started.set()

    waiting = asyncio.create_task(call(client, "wait", note, key=key))
    await started.wait()
    waiting.cancel()
    assert await call(client, "outcome", key=key) == "cancelled"


async def files(client: Client) -> None:
    folder = (await call(client, "list_allowed_directories")).splitlines()[-1]
    path = f"{folder}/python.txt"
    await call(client, "write_file", path=path, content=TEXT)
    assert await call(client, "read_text_file", path=path) == TEXT


CHECKS = {
    check.__name__: check for check in (echo, progress, sampling, elicitation, cancellation, files)
}


async def sample(context: object, params: object) -> CreateMessageResult:
    content = TextContent(type="text", text="sampled words")
    return CreateMessageResult(role="assistant", model="test", content=content)


async def elicit(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "elicited name"})


async def main(mode: str, names: str, transport: str, target: str, *args: str) -> None:
    stdio = StdioServerParameters(command=target, args=list(args))
    async with Client(
        stdio if transport == "stdio" else sse_client(target) if transport == "sse" else target,
        mode=mode,
        sampling_callback=sample,
        elicitation_callback=elicit,
    ) as client:
        print(client.protocol_version)
        for name in names.split(","):
            await CHECKS[name](client)
            print(name)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
