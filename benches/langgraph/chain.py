"""Runs a chain of trivial LangGraph steps with the SQLite checkpointer, and prints steps a second.

Usage: chain.py DATABASE STEPS AT_ONCE SECONDS. The figure is the better of the blocking and the
asyncio checkpointer. Each commits a step before the next begins, in WAL mode with
synchronous=NORMAL.
"""

import asyncio
import sqlite3
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

DATABASE = sys.argv[1]
STEPS, AT_ONCE, SECONDS = map(int, sys.argv[2:])
PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"


class State(TypedDict):
    step: int


def step(state: State) -> State:
    return {"step": state["step"] + 1}


async def async_step(state: State) -> State:
    return step(state)


def chain(*, is_async: bool) -> StateGraph[State]:
    graph = StateGraph(State)
    graph.add_sequence([(f"n{n}", async_step if is_async else step) for n in range(STEPS)])
    return graph.add_edge(START, "n0")


def new_thread() -> RunnableConfig:
    return {"configurable": {"thread_id": uuid.uuid4().hex}}


def with_threads() -> float:
    connection = sqlite3.connect(f"{DATABASE}.threads", check_same_thread=False)
    connection.executescript(PRAGMAS)
    graph = chain(is_async=False).compile(SqliteSaver(connection))

    def repeat(until: float) -> int:
        steps = 0
        while not steps or time.monotonic() < until:
            steps += graph.invoke({"step": 0}, new_thread(), durability="sync")["step"]
        return steps

    repeat(0)
    start = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return sum(pool.map(repeat, [start + SECONDS] * AT_ONCE)) / (time.monotonic() - start)


async def with_asyncio() -> float:
    async with aiosqlite.connect(f"{DATABASE}.asyncio") as connection:
        await connection.executescript(PRAGMAS)
        graph = chain(is_async=True).compile(AsyncSqliteSaver(connection))

        async def repeat(until: float) -> int:
            steps = 0
            while not steps or time.monotonic() < until:
                steps += (await graph.ainvoke({"step": 0}, new_thread(), durability="sync"))["step"]
            return steps

        await repeat(0)
        start = time.monotonic()
        counts = await asyncio.gather(*(repeat(start + SECONDS) for _ in range(AT_ONCE)))
        return sum(counts) / (time.monotonic() - start)


print(max(with_threads(), asyncio.run(with_asyncio())))
