"""Runs a flow with its client, session and event handler."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Generic, TypeVar

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.run_follower import OnSurface
from agentic_sdk.flows.agent import Agent
from agentic_sdk.flows.default_client import default_client
from agentic_sdk.flows.events import Handler, Printer
from agentic_sdk.flows.progress import track_progress
from agentic_sdk.flows.scope import Scope, enclosing_progress, enter_scope

T = TypeVar("T")


@dataclass(frozen=True)
class Runner(Generic[T]):
    flow: Callable[[str], Awaitable[T]]
    session: str | None = None
    """The session's id. Without one, each message starts a new conversation."""
    handler: Handler | None = None
    _: KW_ONLY
    client: PlatformClient | None = None
    """The default connects to AGENTIC_PLATFORM_URL, or else to a server that this process starts.
    """
    on_surface: OnSurface | None = None
    on_behalf_of: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.session, str | None):
            raise TypeError(
                '`session` is an id, such as "chat-1". The orchestrator keeps the history.'
            )

    async def __call__(self, user_message: str, *, key: str | None = None) -> T:
        """Runs the flow, resuming it if it is unfinished. With a `key`, its calls never repeat."""
        async with AsyncExitStack() as stack:
            client = self.client or await stack.enter_async_context(await default_client())
            progress = enclosing_progress(client) if key is None else None
            progress = progress or await stack.enter_async_context(
                track_progress(
                    client,
                    user_message,
                    flow_name=_name_of(self.flow),
                    session=self.session,
                    on_behalf_of=self.on_behalf_of,
                    key=key,
                )
            )
            session = self.session or progress.next_id("session", user_message)
            handler = self.handler or Printer()
            scope = Scope(client, progress, session, handler, self.on_surface, self.on_behalf_of)
            with enter_scope(scope):
                return await self.flow(user_message)

    def run(self, user_message: str, *, key: str | None = None) -> "RunHandle[T]":
        """Nothing runs until the handle is awaited, or its `sync` is called."""
        return RunHandle(self, user_message, key)

    def run_sync(self, user_message: str, *, key: str | None = None) -> T:
        async def on_a_new_loop() -> T:
            if self.client is None:
                return await self(user_message, key=key)
            async with self.client._clone() as client:
                return await replace(self, client=client)(user_message, key=key)

        if not _is_in_a_loop():
            return asyncio.run(on_a_new_loop())
        with ThreadPoolExecutor(1) as thread:  # A notebook already has a running loop.
            return thread.submit(asyncio.run, on_a_new_loop()).result()


@dataclass(frozen=True, eq=False)
class RunHandle(Generic[T]):
    _runner: Runner[T]
    _message: str
    _key: str | None = None

    def sync(self) -> T:
        return self._runner.run_sync(self._message, key=self._key)

    def __await__(self) -> Generator[Any, None, T]:
        return self._runner(self._message, key=self._key).__await__()


def _name_of(flow: object) -> str:
    if isinstance(flow, Agent):
        return flow.id
    named = flow if hasattr(flow, "__qualname__") else type(flow)
    return f"{named.__module__}.{named.__qualname__}"


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
