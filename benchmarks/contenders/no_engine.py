"""The calls that every contender but ours makes, and the bare loop over them."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeAlias
from uuid import uuid4

import httpx
from mcp import Client

from benchmarks.contenders import Approve

Message: TypeAlias = dict[str, Any]


class Calls:
    def __init__(self, http: httpx.AsyncClient, tools: Client):
        self._http = http
        self._tools = tools

    async def agent(self, messages: list[Message]) -> Message:
        body = {"threadId": "thread", "runId": uuid4().hex, "messages": messages}
        stream = (await self._http.post("/ag-ui", json=body)).text
        _, step, _ = (json.loads(line[6:]) for line in stream.splitlines() if line)
        return {"role": "assistant", "content": step["delta"], "tool": step.get("toolCallName")}

    async def tool(self, asked: Message) -> Message:
        result = await self._tools.call_tool(asked["tool"], json.loads(asked["content"]))
        return {"role": "tool", "content": result.structured_content["result"]}


@asynccontextmanager
async def calls(peer_url: str) -> AsyncIterator[Calls]:
    async with (
        httpx.AsyncClient(base_url=peer_url, trust_env=False, timeout=60) as http,
        Client(f"{peer_url}/mcp", validate_tool_results=False) as tools,
    ):
        yield Calls(http, tools)


def opening(script: str) -> list[Message]:
    return [{"role": "user", "content": script}]


class NoEngine:
    def __init__(self, calls: Calls):
        self._calls = calls

    async def turn(self, script: str) -> str:
        messages = opening(script)
        return await self._go_on([*messages, await self._calls.agent(messages)])

    async def until_approval(self, script: str) -> Approve:
        messages = opening(script)
        messages.append(await self._calls.agent(messages))
        return lambda: self._go_on(messages)

    async def _go_on(self, messages: list[Message]) -> str:
        while messages[-1]["tool"]:
            messages.append(await self._calls.tool(messages[-1]))
            messages.append(await self._calls.agent(messages))
        return str(messages[-1]["content"])
