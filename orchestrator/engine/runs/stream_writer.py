"""Writes the streamed text of all this process's runs together, in one statement a tick."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextvars import Context
from typing import Protocol

from sqlalchemy import text

from orchestrator.domain.json import JsonObject, ascii_only
from orchestrator.engine.runs import stream
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import SHARED_CHANNEL, Notifications
from orchestrator.infra.db.prepared import Query

_TICK_SECONDS = 0.05
# A tick costs something for each run. With many, ticks grow longer, so that new runs can start.
_RUNS_IN_A_TICK = 50
_MAX_TICK_SECONDS = 0.2
# If the agent finishes within this pause, streaming needs no statement of its own.
_FIRST_PAUSE_SECONDS = 0.002

# It only tries each session's lock, so that one busy session never delays the others. The
# statement's snapshot is older than that lock, so the turn is locked too, which reads it afresh.
_APPEND = Query(
    text("""
    with free as materialized (
        select * from unnest(
            cast(:run_ids as text[]), cast(:conversations as bigint[]),
            cast(:attempts as bigint[]), cast(:sizes as bigint[])
        ) with ordinality as batch (run_id, conversation, attempt, size, batch)
        where pg_try_advisory_xact_lock(conversation)
    ), live as materialized (
        select free.*, turn.draft_after from free, lateral (
            select attempt, draft_after from turns where run_id = free.run_id for no key update
        ) as turn
        where turn.attempt = free.attempt
    ), counted as (
        update runs set last_event = last_event + live.size
        from live where runs.id = any(cast(:run_ids as text[])) and runs.id = live.run_id
            and runs.finished_at is null
        returning live.batch, live.run_id, live.draft_after, runs.last_event - live.size as after
    ), opened as (
        update turns set draft_after = counted.after
        from counted where turns.run_id = counted.run_id and counted.draft_after is null
    ), appended as (
        insert into run_events (run_id, number, event)
        select counted.run_id, counted.after + each.position, cast(each.event as json)
        from counted join unnest(
            cast(:batches as bigint[]), cast(:positions as bigint[]), cast(:events as text[])
        ) as each (batch, position, event) on each.batch = counted.batch
    )
    select batch, after from counted
    where (select count(pg_notify(:channel, it)) from unnest(cast(:notices as text[])) as it) > 0
""")
)


class Source(Protocol):
    """One attempt's unwritten events. After `take`, it is told the outcome exactly once."""

    run: Run
    """As it was read for the attempt."""

    def take(self) -> list[JsonObject]: ...

    def written(self) -> None: ...

    def refused(self, events: list[JsonObject]) -> None:
        """Nothing was written: these events need the session's lock, or the attempt is over."""

    def failed(self, error: Exception) -> None: ...


class StreamWriter:
    def __init__(self, database: Database, notifications: Notifications):
        self._database = database
        self._notifications = notifications
        self._tick = _TICK_SECONDS
        self._at_tick: set[Source] = set()
        self._at_once: set[Source] = set()
        self._due: set[Source] = set()
        self._writing: asyncio.Task[None] | None = None

    def schedule(self, source: Source, *, at_once: bool) -> None:
        waiting = self._at_once if at_once else self._at_tick
        if not waiting:
            until_tick = self._tick - time.monotonic() % self._tick
            seconds = _FIRST_PAUSE_SECONDS if at_once else until_tick
            asyncio.get_running_loop().call_later(seconds, self._start, waiting, context=Context())
        waiting.add(source)

    def withdraw(self, source: Source) -> None:
        for waiting in (self._at_tick, self._at_once, self._due):
            waiting.discard(source)

    def _start(self, waiting: set[Source]) -> None:
        if waiting is self._at_tick:
            ticks = max(1, math.ceil(len(waiting) / _RUNS_IN_A_TICK))
            self._tick = min(ticks * _TICK_SECONDS, _MAX_TICK_SECONDS)
        self._due |= waiting
        waiting.clear()
        if self._due and (self._writing is None or self._writing.done()):
            self._writing = asyncio.create_task(self._write_due())

    async def _write_due(self) -> None:
        while self._due:
            sources, self._due = self._due, set()
            batches = []
            for source in sources:
                # A flow's step also copies its events to the flow's stream.
                if source.run.assignment and source.run.assignment.audience:
                    source.refused(source.take())
                else:
                    batches.append((source, source.take()))
            if batches:
                await self._write(batches)

    async def _write(self, batches: Sequence[tuple[Source, list[JsonObject]]]) -> None:
        try:
            starts = await self._append([(source.run, events) for source, events in batches])
        except Exception as error:
            for source, _ in batches:
                self._notifications.wake(stream.topic(source.run.id))  # It may have committed.
                source.failed(error)
            return
        for number, (source, events) in enumerate(batches, 1):
            if number in starts:
                self._database.forget(Run, id=source.run.id)
                numbered = list(enumerate(events, starts[number] + 1))
                self._notifications.hand_over(stream.topic(source.run.id), numbered)
                source.written()
            else:
                source.refused(events)

    async def _append(self, batches: Sequence[tuple[Run, list[JsonObject]]]) -> dict[int, int]:
        """Returns, for each batch that was written, the number of the event before it."""
        rows = [
            (number, position, ascii_only(event))
            for number, (_, events) in enumerate(batches, 1)
            for position, event in enumerate(events, 1)
        ]
        values = {
            "run_ids": [run.id for run, _ in batches],
            "conversations": [run.conversation for run, _ in batches],
            "attempts": [run.turn.attempt for run, _ in batches],
            "sizes": [len(events) for _, events in batches],
            "batches": [number for number, _, _ in rows],
            "positions": [position for _, position, _ in rows],
            "events": [event for _, _, event in rows],
            "channel": SHARED_CHANNEL,
            "notices": self._notifications.for_others([stream.topic(r.id) for r, _ in batches]),
        }
        return {row[0]: row[1] for row in await self._database.fetch(_APPEND, **values)}
