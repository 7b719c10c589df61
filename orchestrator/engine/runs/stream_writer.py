"""Writes the streamed text of all this process's runs together, in one statement."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import text

from orchestrator.domain.json import JsonObject
from orchestrator.engine.runs import stream
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.batched_writes import CHANNEL
from orchestrator.infra.db.database import Database

# It only tries each session's lock, so that one busy session never delays the others.
_APPEND = text("""
    with free as materialized (
        select * from unnest(
            cast(:run_ids as text[]), cast(:conversations as bigint[]),
            cast(:attempts as bigint[]), cast(:sizes as bigint[]), cast(:topics as text[])
        ) with ordinality as batch (run_id, conversation, attempt, size, topic, batch)
        where pg_try_advisory_xact_lock(conversation)
    ), live as materialized (
        select free.*, runs.last_event, turns.draft_after
        from free join runs on runs.id = free.run_id join turns on turns.run_id = free.run_id
        where turns.attempt = free.attempt and runs.finished_at is null
        for no key update of runs, turns
    ), counted as (
        update runs set last_event = live.last_event + live.size
        from live where runs.id = live.run_id
    ), opened as (
        update turns set draft_after = live.last_event
        from live where turns.run_id = live.run_id and live.draft_after is null
    ), appended as (
        insert into run_events (run_id, number, event)
        select live.run_id, live.last_event + each.position, cast(each.event as json)
        from live join unnest(
            cast(:batches as bigint[]), cast(:positions as bigint[]), cast(:events as text[])
        ) as each (batch, position, event) on each.batch = live.batch
    )
    select batch, pg_notify(:channel, topic) from live
""")


@dataclass(frozen=True)
class _Batch:
    run: Run
    events: Sequence[JsonObject]
    written: asyncio.Future[bool]


class StreamWriter:
    def __init__(self, database: Database):
        self._database = database
        self._pending: list[_Batch] = []
        self._flushing: asyncio.Task[None] | None = None

    async def append(self, run: Run, events: Sequence[JsonObject]) -> bool:
        """Adds events to the draft of the attempt that `run` was read for.

        Returns False, having written nothing, if the session is locked or the attempt is over.
        """
        batch = _Batch(run, events, asyncio.get_running_loop().create_future())
        self._pending.append(batch)
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        return await batch.written

    async def _flush(self) -> None:
        while self._pending:
            await asyncio.sleep(0.001)  # for the other runs that are due at this tick
            batches, self._pending = self._pending, []
            failure, written = None, set[int]()
            try:
                written = await self._write(batches)
            except Exception as error:
                failure = error
            for number, batch in enumerate(batches, 1):
                if batch.written.cancelled():
                    continue
                if failure:
                    batch.written.set_exception(failure)
                else:
                    batch.written.set_result(number in written)

    async def _write(self, batches: Sequence[_Batch]) -> set[int]:
        events = [
            (number, position, json.dumps(event))
            for number, batch in enumerate(batches, 1)
            for position, event in enumerate(batch.events, 1)
        ]
        values = {
            "run_ids": [batch.run.id for batch in batches],
            "conversations": [batch.run.conversation for batch in batches],
            "attempts": [batch.run.turn.attempt for batch in batches],
            "sizes": [len(batch.events) for batch in batches],
            "topics": [stream.topic(batch.run.id) for batch in batches],
            "batches": [number for number, _, _ in events],
            "positions": [position for _, position, _ in events],
            "events": [event for _, _, event in events],
            "channel": CHANNEL,
        }
        async with self._database.reading() as tx:  # one statement commits by itself
            return set(await tx.scalars(_APPEND, values))
