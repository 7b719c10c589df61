"""Relays a tool's progress to whichever process holds the request of its `/mcp` client."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from orchestrator.domain.json import JsonObject, ascii_only, well_formed_text
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.infra.clients.mcp.progress import listening
from orchestrator.infra.db.database import is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator.registry.credentials.scrubbing import Scrubber

MAX_MESSAGE_CHARACTERS = 500
_LARGEST_NUMBER = 1e15
_BURST = 10
_PAUSE_SECONDS = 0.1
_FLUSH_SECONDS = 1


def topic(run_id: str) -> str:
    return f"progress:{run_id}"


def read(published: str) -> tuple[float, float | None, str | None]:
    progress, total, message = json.loads(published)
    return progress, total, message


@asynccontextmanager
async def relaying(
    notifications: Notifications, admitted: Admitted, scrubber: Scrubber
) -> AsyncIterator[None]:
    if not admitted.run.wants_progress:
        yield
        return
    # Guardrails judge a whole result, and could not take back words that came ahead of it.
    relay = _Relay(notifications, admitted.run.id, scrubber, not admitted.call.screens_result)
    try:
        with listening(relay.report):
            yield
    finally:
        await relay.finish()


class _Relay:
    """Sends the first few reports as they come, and then the latest one after each pause."""

    def __init__(
        self, notifications: Notifications, run_id: str, scrubber: Scrubber, shows_text: bool
    ):
        self._notifications = notifications
        self._topic = topic(run_id)
        self._scrubber = scrubber
        self._shows_text = shows_text
        self._unsent = deque[JsonObject]()
        self._count = 0
        self._sending: asyncio.Task[None] | None = None
        self._finished = asyncio.Event()

    def report(self, params: JsonObject) -> None:
        if self._number(params.get("progress")) is None:
            return
        self._count += 1
        if self._count > _BURST:
            self._unsent.clear()
        self._unsent.append(params)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def finish(self) -> None:
        """Lets the last report go ahead of the result. A failure must not cost that result."""
        self._finished.set()
        if self._sending:
            await asyncio.wait([self._sending], timeout=_FLUSH_SECONDS)
            self._sending.cancel()

    async def _send(self) -> None:
        while self._unsent:
            try:
                await self._notifications.publish(self._topic, self._shown(self._unsent.popleft()))
            except Exception as error:
                if not is_outage(error):
                    raise
            if self._count > _BURST:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._finished.wait(), _PAUSE_SECONDS)

    def _shown(self, params: JsonObject) -> str:
        text, message = params.get("message"), None
        if self._shows_text and isinstance(text, str):
            # Scrub first: a secret that was cut in two would not be recognised.
            message = well_formed_text(self._scrubber.text(text)[:MAX_MESSAGE_CHARACTERS])
        return ascii_only([params["progress"], self._number(params.get("total")), message])

    def _number(self, value: object) -> float | None:
        if not isinstance(value, int | float) or isinstance(value, bool):
            return None
        is_shown = 0 <= value < _LARGEST_NUMBER and self._scrubber.json(value) == value
        return value if is_shown else None
