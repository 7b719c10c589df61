"""Where a flow stands: its client, session and open phases. Tasks that it starts inherit it."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from uuid import uuid4

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.attendant import OnSurface
from agentic_sdk.flows.default_client import default_client
from agentic_sdk.flows.events import Event, Handler
from agentic_sdk.flows.printing import Printer
from agentic_sdk.results import JsonObject


def fresh_id() -> str:
    return str(uuid4())


@dataclass
class OpenPhase:
    shares_context: bool
    id: str = field(default_factory=fresh_id)
    last_run_id: str | None = None


@dataclass(frozen=True)
class Scope:
    client: PlatformClient
    session_id: str = field(default_factory=fresh_id)
    handler: Handler = field(default_factory=Printer)
    on_surface: OnSurface | None = None
    on_behalf_of: str | None = None
    phases: tuple[OpenPhase, ...] = ()

    @property
    def open_phases(self) -> list[JsonObject]:
        return [{"id": each.id, "shareContext": each.shares_context} for each in self.phases]

    def replied(self, run_id: str) -> None:
        if self.phases:
            self.phases[-1].last_run_id = run_id

    async def emit(self, event: Event) -> None:
        if inspect.isawaitable(handled := self.handler(event)):
            await handled


_current: ContextVar[Scope | None] = ContextVar("flow", default=None)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


@asynccontextmanager
async def current_scope() -> AsyncIterator[Scope]:
    """Outside any runner, that of a runner with no arguments."""
    if scope := _current.get():
        yield scope
    else:
        async with await default_client() as client:
            yield Scope(client)
