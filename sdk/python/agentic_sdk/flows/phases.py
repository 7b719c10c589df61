"""Groups a flow's calls into phases. The server stores each phase's history."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

from agentic_sdk.errors import ConflictError
from agentic_sdk.flows.events import PhaseEnded, PhaseStarted
from agentic_sdk.flows.scope import OpenPhase, Scope, current_scope, enter_scope
from agentic_sdk.results import Run

_BUSY_SECONDS = 0.5


@asynccontextmanager
async def phase(
    label: str, share_context: bool = True, persist: bool = False
) -> AsyncIterator[SimpleNamespace]:
    """Gives the block's calls a shared scratch history on top of the session's history.

    Without `share_context`, each call sees only the history from before the block. With `persist`,
    the last reply is kept if the block succeeds. The yielded namespace has `label`, and can hold
    your own notes.
    """
    async with current_scope() as outer:
        id = outer.progress.next_id("phase", label, outer.session_id, outer.open_phases)
        opened, began = OpenPhase(share_context, id), time.monotonic()
        await outer.emit(PhaseStarted(label))
        try:
            with enter_scope(replace(outer, phases=(*outer.phases, opened))):
                yield SimpleNamespace(label=label, data={})
            if persist and opened.last_run:
                await _keep(outer, opened.last_run)
        finally:
            await outer.emit(PhaseEnded(label, round((time.monotonic() - began) * 1000)))


async def _keep(scope: Scope, run: Run) -> None:
    """Adds the reply to the history, waiting while another call is writing to it."""
    while True:
        try:
            await scope.client.keep_reply(scope.session_id, run["id"], phases=scope.open_phases)
            return scope.replied(run)
        except ConflictError as error:
            if error.code != "session_busy":
                raise
        await asyncio.sleep(_BUSY_SECONDS)
