"""An A2A agent made with the official Python SDK, on loopback.

Usage: a2a_agent.py 1.0|0.3 PORT

It echoes each message as an artifact, except `wait`, whose task works until it is cancelled.
"""

import asyncio
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(queue, context.task_id, context.context_id)


class Echo(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task, text = updater(context, event_queue), context.get_user_input()
        await task.start_work()
        if text == "wait":
            await asyncio.Event().wait()
        await task.add_artifact([Part(text=text)])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def card(name: str, version: str, base: str) -> AgentCard:
    return AgentCard(
        name=name,
        description="Echoes",
        version="1",
        capabilities=AgentCapabilities(streaming=True, extended_agent_card=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        supported_interfaces=[
            AgentInterface(url=f"{base}{path}", protocol_binding=binding, protocol_version=version)
            for binding, path in [("GRPC", ""), ("JSONRPC", "/rpc"), ("HTTP+JSON", "/rest")]
        ],
    )


def main(version: str, port: str) -> None:
    base, old = f"http://127.0.0.1:{port}", version == "0.3"
    public, extended = card("public", version, base), card("extended", version, base)
    handler = DefaultRequestHandler(
        Echo(), InMemoryTaskStore(), public, extended_agent_card=extended
    )
    routes = [
        *create_agent_card_routes(public),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=old),
        *create_rest_routes(handler, path_prefix="/rest", enable_v0_3_compat=old),
    ]
    uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
