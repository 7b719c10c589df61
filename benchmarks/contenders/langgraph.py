"""A graph of two nodes with LangGraph's PostgreSQL saver, in this process."""

import operator
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.contenders import Approve
from benchmarks.contenders.no_engine import Calls, Message, opening


class State(TypedDict):
    messages: Annotated[list[Message], operator.add]


class LangGraph:
    def __init__(self, calls: Calls, saver: AsyncPostgresSaver):
        async def agent(state: State) -> State:
            return {"messages": [await calls.agent(state["messages"])]}

        async def tool(state: State) -> State:
            if (asked := state["messages"][-1])["tool"] == "guarded":
                interrupt("Approve?")
            return {"messages": [await calls.tool(asked)]}

        async def route(state: State) -> str:
            return "tool" if state["messages"][-1]["tool"] else END

        graph = StateGraph(State).add_node(agent).add_node(tool)
        graph.add_edge(START, "agent").add_edge("tool", "agent").add_conditional_edges(
            "agent", route
        )
        self._graph = graph.compile(saver)

    async def turn(self, script: str) -> str:
        return await self._invoke(uuid4().hex, {"messages": opening(script)})

    async def until_approval(self, script: str) -> Approve:
        await self._invoke(thread := uuid4().hex, {"messages": opening(script)})
        return lambda: self._invoke(thread, Command(resume=True))

    async def _invoke(self, thread: str, input: Any) -> str:
        state = await self._graph.ainvoke(input, {"configurable": {"thread_id": thread}})
        return str(state["messages"][-1]["content"])


@asynccontextmanager
async def langgraph(database_url: str, calls: Calls) -> AsyncIterator[LangGraph]:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: Any = AsyncConnectionPool(database_url, max_size=20, kwargs=options, open=False)
    async with pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        yield LangGraph(calls, saver)
