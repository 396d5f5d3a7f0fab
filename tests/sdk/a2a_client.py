"""Drives the official Python A2A client.

Usage: a2a_client.py URL (BINDING | SERVICE)

With JSONRPC or HTTP+JSON it checks a2a_agent.py. With any other name it calls that MCP service
through a node's built-in agent. It fails if any request leaves URL, since on one machine a card
that still named the agent's own address would work too.
"""

import asyncio
import json
import sys

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetExtendedAgentCardRequest,
    GetTaskRequest,
    Role,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)

TEXT = "naïve ☃ 日本語 🌳"
BINDINGS = ["JSONRPC", "HTTP+JSON"]


def message(text: str) -> SendMessageRequest:
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))


async def send(client: Client, text: str) -> Task:
    [reply] = [event async for event in client.send_message(message(text))]
    task = await client.get_task(GetTaskRequest(id=reply.task.id))
    assert task.status.state == TaskState.TASK_STATE_COMPLETED, task
    assert task.artifacts == reply.task.artifacts, task
    return task


async def stream(client: Client) -> None:
    events = [event async for event in client.send_message(message(TEXT))]
    kinds = [event.WhichOneof("payload") for event in events]
    assert kinds == ["task", "status_update", "artifact_update", "status_update"], kinds
    assert get_artifact_text(events[2].artifact_update.artifact) == TEXT


async def rejoin_and_cancel(client: Client, first_update: str) -> None:
    """The task never ends by itself, so its events can only arrive as they are sent."""
    first = client.send_message(message("wait"))
    task = (await anext(first)).task
    assert (await anext(first)).HasField(first_update)
    second = client.subscribe(SubscribeToTaskRequest(id=task.id))
    assert (await anext(second)).task.id == task.id
    cancelled = await client.cancel_task(CancelTaskRequest(id=task.id))
    assert cancelled.status.state == TaskState.TASK_STATE_CANCELED, cancelled
    for events in (first, second):
        last = [event async for event in events][-1]
        assert last.status_update.status.state == TaskState.TASK_STATE_CANCELED, last


async def main(url: str, subject: str) -> None:
    async def confine(request: httpx.Request) -> None:
        assert str(request.url).startswith(url), request.url

    async with httpx.AsyncClient(event_hooks={"request": [confine]}, timeout=30) as http:
        card = await A2ACardResolver(http, url).get_agent_card()

        async def connect(binding: str, streaming: bool) -> Client:
            config = ClientConfig(
                streaming=streaming, httpx_client=http, supported_protocol_bindings=[binding]
            )
            return await create_client(card, config)

        if subject not in BINDINGS:
            assert [skill.id for skill in card.skills] == [subject], card
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            text = json.dumps({"service": subject, "request": request})
            task = await send(await connect("JSONRPC", streaming=True), text)
            print(get_artifact_text(task.artifacts[0]))
            return

        task = await send(await connect(subject, streaming=False), TEXT)
        assert get_artifact_text(task.artifacts[0]) == TEXT
        client = await connect(subject, streaming=True)
        await stream(client)
        await rejoin_and_cancel(client, "status_update")
        extended = await client.get_extended_agent_card(GetExtendedAgentCardRequest())
        assert extended.name == "extended", extended
        for interfaces in (card.supported_interfaces, extended.supported_interfaces):
            assert {interface.protocol_binding for interface in interfaces} == set(BINDINGS)
            assert all(interface.url.startswith(url) for interface in interfaces), interfaces
        print(card.supported_interfaces[0].protocol_version)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
