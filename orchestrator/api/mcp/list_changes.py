"""Tells a client when its lists change, on a GET stream or through `subscriptions/listen`."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from operator import attrgetter
from typing import Any

import anyio
from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
    event_to_notification,
)
from starlette.requests import Request
from starlette.types import Send

from orchestrator.api.mcp import cancellation
from orchestrator.api.mcp.listing import Listing
from orchestrator.api.services import Services
from orchestrator.api.sse import event_stream
from orchestrator.domain.errors import Problem, TooMany
from orchestrator.domain.json import JsonObject
from orchestrator.domain.memo import once_per_object
from orchestrator.engine.calls import mcp_subscriptions
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.commands.mcp_listings import readers_of
from orchestrator.engine.commands.mcp_updates import ResourceUpdates
from orchestrator.engine.runs import queries
from orchestrator.infra.audit import trail
from orchestrator.infra.clients.mcp import Feature
from orchestrator.infra.db.database import is_outage

Authenticate = Callable[[], Awaitable[Caller]]

MAX_STREAMS = 5000
MAX_STREAMS_OF_A_CALLER = 100
_RECHECK_SECONDS = 30
"""Nothing announces that a key has expired."""
_CHECKS_AT_ONCE = 2


class _OpenStreams:
    """The streams of one API process."""

    def __init__(self) -> None:
        self._by_caller = Counter[str]()
        self._count = 0
        self._most = min(MAX_STREAMS, _allow_open_files(2 * MAX_STREAMS) // 2)
        self.checks = asyncio.Semaphore(_CHECKS_AT_ONCE)
        """A change wakes all of a tenant's streams, which must leave connections for calls."""

    @contextmanager
    def holding(self, caller_id: str) -> Iterator[None]:
        if self._by_caller[caller_id] >= MAX_STREAMS_OF_A_CALLER or self._count >= self._most:
            raise TooMany(
                f"A caller may have {MAX_STREAMS_OF_A_CALLER} notification streams open, and a "
                f"process {self._most:,}. Close one, or try later. Calls work without a stream.",
                code="too_many_streams",
                retry_after=_RECHECK_SECONDS,
            )
        self._by_caller[caller_id] += 1
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1
            self._by_caller[caller_id] -= 1
            if not self._by_caller[caller_id]:
                del self._by_caller[caller_id]


def _allow_open_files(wanted: int) -> int:
    """Returns how many files the process may open. The usual soft limit is only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            return raised
        return soft
    return wanted


@once_per_object
def _streams_of(services: Services) -> _OpenStreams:
    return _OpenStreams()


class ListChanges:
    def __init__(
        self, services: Services, caller: Caller, request: Request, authenticate: Authenticate
    ):
        self._notifications = services.notifications
        self._streams = _streams_of(services)
        self._caller = caller
        self._request = request
        self._authenticate = authenticate
        self._services = services

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Raises TooMany if no more streams may be opened."""
        with self._streams.holding(self._caller.id):
            yield

    async def serve_get(self, send: Send) -> None:
        async def messages() -> AsyncIterator[tuple[None, JsonObject]]:
            async for event in events:
                message = {"jsonrpc": "2.0", "method": event_to_notification(event, {}).method}
                about = {"params": {"uri": event.uri}} if isinstance(event, ResourceUpdated) else {}
                yield None, {**message, **about}

        async with aclosing(self._events()) as events:
            await event_stream(messages())(self._request.scope, self._request.receive, send)

    async def listen(
        self, context: ServerRequestContext[Any], params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)

        async def publish() -> None:
            async with aclosing(self._events()) as events:
                async for event in events:
                    await bus.publish(event)
            handler.close()

        # The acknowledgement must not promise updates of single resources.
        lists = params.notifications.model_copy(update={"resource_subscriptions": None})
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(publish)
            result = await handler(context, params.model_copy(update={"notifications": lists}))
            tasks.cancel_scope.cancel()
        return result

    async def _events(self) -> AsyncGenerator[ServerEvent]:
        """Ends when the caller's key or token does, or the process stops."""
        topics = [trail.change_topic(self._caller.tenant_id)]
        if self._caller.key_digest is None:
            topics.append(queries.status_topic(self._caller.id))
        services = self._services
        session = cancellation.session_of(self._caller, self._request.headers)
        topics.append(mcp_subscriptions.topic(session))
        updates = ResourceUpdates(services.database, services.listings, services.catalogue, session)
        with self._notifications.subscribe(*topics) as subscription, closing(updates):
            while not self._notifications.closing:
                try:
                    async with self._streams.checks:
                        with anyio.CancelScope(shield=True):
                            current = await self._authenticate()
                            updated = await updates.take(current, subscription.wake)
                except Problem:
                    return
                except Exception as error:
                    if not is_outage(error):
                        raise
                else:
                    before, self._caller = self._caller, current
                    for event in self._differences(before, current):
                        yield event
                    for uri in updated:
                        yield ResourceUpdated(uri)
                await subscription.wait(_RECHECK_SECONDS)

    def _differences(self, before: Caller, after: Caller) -> Iterator[ServerEvent]:
        old, new = (Listing(each, self._request.headers).tools for each in (before, after))
        by_name = attrgetter("name")
        if old != new and sorted(old, key=by_name) != sorted(new, key=by_name):
            yield ToolsListChanged()
        for feature, event in (
            (Feature.RESOURCES, ResourcesListChanged()),
            (Feature.PROMPTS, PromptsListChanged()),
        ):
            if readers_of(before, feature).keys() != readers_of(after, feature).keys():
                yield event
