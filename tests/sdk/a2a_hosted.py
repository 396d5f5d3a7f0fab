"""Drives a hosted agent with the official Python A2A client.

Usage: a2a_hosted.py URL VERSION

The agent's model must echo, and never finish its answer to "wait".
"""

import asyncio
import sys

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text
from a2a.types import TaskState

from a2a_client import TEXT, message, rejoin_and_cancel, send


async def converse(client: Client) -> None:
    task = await send(client, TEXT)
    assert get_artifact_text(task.artifacts[0]) == f"echo: {TEXT}", task
    again = message("again")
    again.message.context_id = task.context_id
    [reply] = [event async for event in client.send_message(again)]
    assert reply.task.context_id == task.context_id, reply


async def stream(client: Client) -> None:
    first, *updates, last = [event async for event in client.send_message(message("a b"))]
    assert first.task.status.state == TaskState.TASK_STATE_WORKING, first
    texts = [get_artifact_text(event.artifact_update.artifact) for event in updates]
    assert texts == ["echo: ", "a ", "b", "echo: a b"], texts
    assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED, last


async def main(url: str, version: str) -> None:
    async with httpx.AsyncClient(timeout=30) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        [interface] = [it for it in card.supported_interfaces if it.protocol_version == version]
        assert interface.url == url, card
        del card.supported_interfaces[:]
        card.supported_interfaces.append(interface)

        async def connect(streaming: bool) -> Client:
            return await create_client(card, ClientConfig(streaming=streaming, httpx_client=http))

        await stream(await connect(streaming=True))
        await rejoin_and_cancel(await connect(streaming=True), "artifact_update")
        await converse(await connect(streaming=False))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
