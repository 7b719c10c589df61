"""Follows a live run, executing its local tool calls and passing on its questions."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeAlias

from agentic_sdk.client.local_tools import LocalTool, call_function
from agentic_sdk.client.retries import retrying
from agentic_sdk.client.surfaces import Surfaces
from agentic_sdk.errors import ApiError, ConflictError
from agentic_sdk.results import Event, JsonObject, Surface

OnEvent: TypeAlias = Callable[[Event], object]
"""An event handler, which may be async."""
OnSurface: TypeAlias = Callable[[Surface], object]
"""A surface handler, which may be async. True approves, False rejects, anything else waits."""

_ORPHANED = "The program that serves this tool was away. The call may or may not have run."


class RunFollower:
    def __init__(
        self,
        client: Surfaces,
        tools: Mapping[str, LocalTool],
        on_surface: OnSurface | None,
        orphans: Collection[str] = (),
    ):
        """`orphans` are the surface ids of calls that an earlier process may have started."""
        self._client = client
        self._tools = tools
        self._on_surface = on_surface
        self._orphans = orphans
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def follow(self, events: AsyncGenerator[Event], on_event: OnEvent | None) -> None:
        """Handles the events until they end, and then cancels any task that is still running."""
        try:
            async with aclosing(events), asyncio.TaskGroup() as group:
                async for event in events:
                    if (
                        event.get("activityType") == "a2ui-surface"
                        and "surface" in event["content"]
                    ):
                        self._on_surface_event(event["content"]["surface"], group)
                    if on_event and inspect.isawaitable(handled := on_event(event)):
                        await handled
                for task in self._tasks.values():
                    task.cancel()
        except ExceptionGroup as failures:
            first = failures.exceptions[0]
            raise first from first.__cause__

    def _on_surface_event(self, surface: Surface, group: asyncio.TaskGroup) -> None:
        id, is_call = surface["id"], surface["kind"] == "client_tool"
        if surface["status"] == "pending":
            if id not in self._tasks:
                self._tasks[id] = group.create_task(self._serve(id) if is_call else self._ask(id))
        elif is_call and surface["status"] != "resolved" and id in self._tasks:
            self._tasks[id].cancel()  # The run no longer waits for this result.

    async def _serve(self, id: str) -> None:
        if not (surface := await self._if_pending(id)) or not (call := surface["toolCall"]):
            return
        answer: JsonObject
        if id in self._orphans:
            answer = {"error": _ORPHANED}
        elif tool := self._tools.get(call["name"]):
            answer = await tool.answer(call["arguments"])
        else:
            answer = {"error": f"The caller has no function for the tool {call['name']!r}."}
        try:
            await self._send(id, answer)
        except ApiError as error:
            if error.status not in (400, 413, 422):
                raise
            await self._send(id, {"error": f"The tool ran, but its result was refused: {error}"})

    async def _ask(self, id: str) -> None:
        if self._on_surface and (surface := await self._if_pending(id)):
            verdict = await call_function(self._on_surface, surface)
            if isinstance(verdict, bool):
                await self._send(id, {"confirmed": verdict})

    async def _if_pending(self, id: str) -> Surface | None:
        """Returns the surface if it is still pending. A resumed stream replays old events."""
        surface = await retrying(partial(self._client.get_surface, id))
        return surface if surface["status"] == "pending" else None

    async def _send(self, id: str, context: JsonObject) -> None:
        # The surface was resolved some other way, and the run continues.
        with suppress(ConflictError):
            await retrying(partial(self._client.answer, id, context))
