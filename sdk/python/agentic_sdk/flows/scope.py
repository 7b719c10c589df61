"""The current flow's client, session and open phases. Tasks that the flow starts inherit them."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.run_follower import OnSurface
from agentic_sdk.flows.default_client import default_client
from agentic_sdk.flows.events import Event, Handler, Printer
from agentic_sdk.flows.progress import Progress
from agentic_sdk.results import JsonObject, Run


@dataclass
class OpenPhase:
    shares_context: bool
    id: str
    last_run: Run | None = None


@dataclass(frozen=True)
class Scope:
    client: PlatformClient
    progress: Progress
    session_id: str
    handler: Handler = field(default_factory=Printer)
    on_surface: OnSurface | None = None
    on_behalf_of: str | None = None
    phases: tuple[OpenPhase, ...] = ()

    @property
    def open_phases(self) -> list[JsonObject]:
        return [{"id": each.id, "shareContext": each.shares_context} for each in self.phases]

    def replied(self, run: Run) -> None:
        """Records the phase's last reply by server time, as a resumed flow gets replies in any
        order.
        """
        if self.phases:
            runs = filter(None, [run, self.phases[-1].last_run])
            self.phases[-1].last_run = max(runs, key=_end_of)

    async def emit(self, event: Event) -> None:
        if inspect.isawaitable(handled := self.handler(event)):
            await handled


def _end_of(run: Run) -> datetime:
    return datetime.fromisoformat(run["finishedAt"] or run["createdAt"])


_current: ContextVar[Scope | None] = ContextVar("flow", default=None)


def enclosing_progress(client: PlatformClient) -> Progress | None:
    """Returns the calling flow's progress, if it is still running and uses the same credentials."""
    outer = _current.get()
    if outer is None or outer.progress.has_ended:
        return None
    is_same = (outer.client.url, outer.client._token) == (client.url, client._token)
    return outer.progress if is_same else None


@contextmanager
def enter_scope(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


@asynccontextmanager
async def current_scope() -> AsyncIterator[Scope]:
    """Yields the current scope. Outside a runner, it yields a default one."""
    if scope := _current.get():
        yield scope
    else:
        async with await default_client() as client:
            progress = Progress(client)
            yield Scope(client, progress, progress.next_id("session"))
