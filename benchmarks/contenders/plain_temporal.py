"""One activity for each agent call and each tool call, with a worker in this process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from temporalio import activity
from temporalio.client import Client, WorkflowHandle
from temporalio.worker import Worker

from benchmarks.contenders import Approve
from benchmarks.contenders.no_engine import Calls, Message, opening
from benchmarks.plain_workflow import PlainTurn

_QUEUE = "plain"


class PlainTemporal:
    def __init__(self, client: Client, eager: bool):
        self._client = client
        self._eager = eager

    async def turn(self, script: str) -> str:
        return await (await self._start(script)).result()

    async def until_approval(self, script: str) -> Approve:
        handle = await self._start(script)
        while not await handle.query(PlainTurn.is_waiting):  # noqa: ASYNC110
            await asyncio.sleep(0.02)

        async def approve() -> str:
            await handle.signal(PlainTurn.approve)
            return await handle.result()

        return approve

    async def _start(self, script: str) -> WorkflowHandle[PlainTurn, str]:
        return await self._client.start_workflow(
            PlainTurn.run,
            opening(script),
            id=uuid4().hex,
            task_queue=_QUEUE,
            request_eager_start=self._eager,
        )


@asynccontextmanager
async def plain_temporal(
    address: str, calls: Calls, *, eager: bool
) -> AsyncIterator[PlainTemporal]:
    @activity.defn
    async def agent(messages: list[Message]) -> Message:
        return await calls.agent(messages)

    @activity.defn
    async def tool(asked: Message) -> Message:
        return await calls.tool(asked)

    client = await Client.connect(address)
    async with Worker(client, task_queue=_QUEUE, workflows=[PlainTurn], activities=[agent, tool]):
        yield PlainTemporal(client, eager)
