"""Drives a hosted agent with the official Python A2A client.

Usage: a2a_hosted.py URL VERSION

The agent's model must echo, and never finish its answer to "wait".
"""

import asyncio
import sys

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text
from a2a.types import CancelTaskRequest, SubscribeToTaskRequest, TaskState

from a2a_client import TEXT, message, send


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


async def rejoin_and_cancel(client: Client) -> None:
    first = client.send_message(message("wait"))
    task = (await anext(first)).task
    assert (await anext(first)).HasField("artifact_update")
    second = client.subscribe(SubscribeToTaskRequest(id=task.id))
    assert (await anext(second)).task.id == task.id
    canceled = await client.cancel_task(CancelTaskRequest(id=task.id))
    assert canceled.status.state == TaskState.TASK_STATE_CANCELED, canceled
    for events in (first, second):
        last = [event async for event in events][-1]
        assert last.status_update.status.state == TaskState.TASK_STATE_CANCELED, last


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
        await rejoin_and_cancel(await connect(streaming=True))
        await converse(await connect(streaming=False))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
