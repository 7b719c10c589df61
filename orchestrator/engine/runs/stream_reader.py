"""Follows runs' events. A reader gets only what has committed, and cannot slow the run."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import text

from orchestrator.domain.json import JsonObject
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs import queries, stream
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications, Subscription
from orchestrator.infra.db.prepared import Query

Numbered = list[tuple[int, JsonObject]]

_PAGE = 200
_CURSORS_IN_A_QUERY = 100
_AFTER = Query(
    text(f"""
    select cursor, (select status from runs where id = wanted.run_id), page.number, page.event
    from unnest(cast(:run_ids as text[]), cast(:afters as bigint[]))
        with ordinality as wanted (run_id, after, cursor)
    left join lateral (
        select number, event from run_events
        where run_id = wanted.run_id and number > wanted.after order by number limit {_PAGE}
    ) as page on true
""")
)


@dataclass
class _Page:
    status: RunStatus | None
    events: Numbered


class StreamReader:
    """Reads for all the cursors that wake together with one query."""

    def __init__(self, database: Database, notifications: Notifications):
        self._database = database
        self._notifications = notifications
        self._wanted: list[tuple[str, int, asyncio.Future[_Page]]] = []
        self._queries: set[asyncio.Task[None]] = set()

    @contextmanager
    def follow(self, run_id: str, after: int) -> Iterator["Cursor"]:
        topics = stream.topic(run_id), queries.status_topic(run_id)
        with self._notifications.subscribe(*topics) as subscription:
            yield Cursor(self, subscription, run_id, after)

    async def page(self, run_id: str, after: int) -> _Page:
        if len(self._wanted) % _CURSORS_IN_A_QUERY == 0:
            query = asyncio.create_task(self._read_wanted())
            self._queries.add(query)
            query.add_done_callback(self._queries.discard)
        page: asyncio.Future[_Page] = asyncio.get_running_loop().create_future()
        self._wanted.append((run_id, after, page))
        return await page

    async def _read_wanted(self) -> None:
        wanted = self._wanted[:_CURSORS_IN_A_QUERY]
        del self._wanted[:_CURSORS_IN_A_QUERY]
        values = {"run_ids": [id for id, _, _ in wanted], "afters": [n for _, n, _ in wanted]}
        try:
            rows = await self._database.fetch(_AFTER, **values)
        except Exception as error:
            for _, _, page in wanted:
                if not page.done():
                    page.set_exception(error)
            return
        pages: dict[int, _Page] = {}
        for cursor, status, number, event in rows:
            if cursor not in pages:
                pages[cursor] = _Page(status and RunStatus(status), [])
            if number is not None:
                pages[cursor].events.append((number, json.loads(event)))
        for cursor, (_, _, page) in enumerate(wanted, 1):
            if not page.done():
                pages[cursor].events.sort(key=lambda numbered: numbered[0])
                page.set_result(pages[cursor])


class Cursor:
    """One reader's place in a run's events."""

    def __init__(self, reader: StreamReader, subscription: Subscription, run_id: str, after: int):
        self._reader = reader
        self._subscription = subscription
        self._run_id = run_id
        self.after = after
        self.status: RunStatus | None = None
        """The run's status when the table was last read."""
        subscription.wake()

    async def next(self) -> Numbered:
        """Waits for a change, and returns the new events.

        There may be none, as when only the status has changed or this process is stopping.
        """
        subscription = self._subscription
        await subscription.wait()
        events: Numbered = []
        for batch in subscription.take_handed():
            events += (each for each in batch if each[0] > self.after)
        is_gapless = not events or events[-1][0] == self.after + len(events)
        if subscription.must_read or not is_gapless:
            subscription.must_read = False
            page = await self._reader.page(self._run_id, self.after)
            self.status, events = page.status, page.events
            if len(events) == _PAGE:
                subscription.wake()
        if events:
            self.after = events[-1][0]
        return events
