"""Delivers PostgreSQL notifications to subscribers over one LISTEN connection per process."""

import asyncio
import logging
import math
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any
from urllib.parse import quote

import asyncpg
from sqlalchemy import ARRAY, Text, bindparam, func, select

from orchestrator.infra.db.batched_writes import CHANNEL
from orchestrator.infra.db.database import IS_READ_ONLY, Database, Tx
from orchestrator.infra.db.errors import DatabaseUnavailable, is_outage
from orchestrator.infra.db.prepared import Query

logger = logging.getLogger(__name__)

SHARED_CHANNEL = f"{CHANNEL}_shared"
"""A notice on this channel names its sender, and then many topics."""
_MESSAGE_CHANNEL = f"{CHANNEL}_messages"
"""A notice on this channel holds its sender, one topic, and a text."""
_TOPICS_IN_A_NOTICE = 100  # PostgreSQL allows 8,000 bytes, and these topics hold one id each.
_MAX_HANDED = 32
_PROGRESS_SECONDS = 0.05
_NOTICES = func.unnest(bindparam("notices", type_=ARRAY(Text))).column_valued("notice")
_SEND = Query(select(func.pg_notify(SHARED_CHANNEL, _NOTICES)))
_PUBLISH = Query(select(func.pg_notify(_MESSAGE_CHANNEL, bindparam("notice", type_=Text))))

WORKER_PROBE = f"{IS_READ_ONLY} -- worker "
"""A worker's identity follows, so that `pg_stat_activity` shows which workers are alive."""

_RECONNECT_SECONDS = 0.5
_PROBE_INTERVAL = 0.4  # as a fraction of the probe's timeout
_PROBE_STEPS = 5
_CONNECTION_ERRORS = (OSError, asyncpg.InterfaceError)


class Subscription:
    """Subscribe before you read, so that a change in between ends the next wait at once."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.must_read = False
        """Something has changed that was not handed over. Clear this before you read."""
        self._handed: list[Any] = []

    async def wait(self, seconds: float | None = None) -> None:
        """Waits for a change. It may wake spuriously, so read again to see what happened."""
        if seconds is None:
            await self.changed.wait()
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.changed.wait()
        self.changed.clear()

    def wake(self) -> None:
        self.must_read = True
        self.changed.set()

    def hand(self, change: object) -> None:
        """A subscriber that falls behind is handed no more, and reads from the database."""
        if len(self._handed) < _MAX_HANDED:
            self._handed.append(change)
            self.changed.set()
        else:
            self.wake()

    def take_handed(self) -> list[Any]:
        handed, self._handed = self._handed, []
        return handed


class Notifications:
    def __init__(self, database: Database):
        self._database = database
        self._subscriptions: defaultdict[str, set[Subscription]] = defaultdict(set)
        self.listening = asyncio.Event()
        self._has_listened = False
        self._probe_query = IS_READ_ONLY
        self._sender = secrets.token_hex(8)
        self._unsent: set[str] = set()
        self._sending: asyncio.Task[None] | None = None
        database.on_commit.append(self._committed)
        self.closing = False
        """True when the process is stopping. Readers should end, so that clients reconnect."""

    def show_as_worker(self, identity: str) -> None:
        self._probe_query = WORKER_PROBE + quote(identity, safe="@")

    @contextmanager
    def subscribe(self, *topics: str) -> Iterator[Subscription]:
        subscription = Subscription()
        for topic in topics:
            self._subscriptions[topic].add(subscription)
        try:
            yield subscription
        finally:
            for topic in topics:
                self._subscriptions[topic].discard(subscription)
                if not self._subscriptions[topic]:
                    del self._subscriptions[topic]

    def wake(self, topic: str) -> None:
        """Wakes the topic's subscribers in this process."""
        for subscription in self._subscriptions.get(topic, ()):
            subscription.wake()

    def hand_over(self, topic: str, change: object) -> None:
        """Gives a committed change to the subscribers in this process, to save them a query."""
        for subscription in self._subscriptions.get(topic, ()):
            subscription.hand(change)

    async def publish(self, topic: str, text: str) -> None:
        """Hands up to 7,000 bytes to subscribers in every process. Nothing is stored or resent."""
        self.hand_over(topic, text)
        await self._database.fetch(_PUBLISH, notice=f"{self._sender} {topic} {text}")

    def for_others(self, topics: Sequence[str]) -> list[str]:
        """Returns notices for SHARED_CHANNEL, which wake subscribers in other processes only."""
        return [
            " ".join([self._sender, *topics[start : start + _TOPICS_IN_A_NOTICE]])
            for start in range(0, len(topics), _TOPICS_IN_A_NOTICE)
        ]

    def _committed(self, tx: Tx) -> None:
        """Wakes this process's subscribers without waiting for PostgreSQL's notification."""
        for topic in tx.topics | tx.progress_topics:
            self.wake(topic)
        self._unsent |= tx.progress_topics
        self._unsent -= tx.topics
        if self._unsent and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send_progress(), context=Context())

    async def _send_progress(self) -> None:
        while self._unsent:
            await asyncio.sleep(_PROGRESS_SECONDS)
            topics, self._unsent = list(self._unsent), set()
            try:
                if topics:
                    await self._database.fetch(_SEND, notices=self.for_others(topics))
            except Exception as error:
                if not is_outage(error):
                    raise
                self._unsent.update(topics)
                await asyncio.sleep(_RECONNECT_SECONDS)

    def release_readers(self) -> None:
        self.closing = True
        self._wake_all()

    async def listen(self) -> None:
        """Listens for ever. It also detects outages, as this connection is never idle."""
        is_reported = False
        while True:
            try:
                await self._listen_until_lost()
            except Exception as error:
                if not is_outage(error) and not isinstance(error, _CONNECTION_ERRORS):
                    logger.exception("Listening to PostgreSQL failed")
                elif self.listening.is_set() or not is_reported:
                    cause = str(error) or type(error).__name__
                    logger.warning("Cannot LISTEN to PostgreSQL (%s); reconnecting", cause)
                is_reported = True
            if self.listening.is_set():
                self.listening.clear()
                self._database.pools.renew()  # The pooled connections are probably lost too.
            else:
                await self._poll()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_until_lost(self) -> None:
        connection = await self._database.connect_directly()
        try:
            lost = Subscription()
            connection.add_termination_listener(lambda _: lost.changed.set())
            await self._probe(connection)
            await connection.add_listener(CHANNEL, lambda *args: self.wake(args[-1]))
            await connection.add_listener(SHARED_CHANNEL, lambda *args: self._on_notice(args[-1]))
            await connection.add_listener(_MESSAGE_CHANNEL, lambda *args: self._on_text(args[-1]))
            await self._probe(connection)  # `pg_stat_activity` shows only the last statement.
            if self._has_listened:
                logger.warning("Listening to PostgreSQL again")
                self._database.pools.renew()  # Connections opened meanwhile may point to a standby.
            self._has_listened = True
            self.listening.set()
            self._wake_all()  # Notifications may have been missed meanwhile.
            while True:
                await lost.wait(self._database.probe_seconds * _PROBE_INTERVAL)
                await self._probe(connection)
        finally:
            connection.terminate()

    async def _probe(self, connection: asyncpg.Connection) -> None:
        seconds = self._database.probe_seconds
        is_read_only = asyncio.create_task(connection.fetchval(self._probe_query, timeout=math.inf))
        try:
            # Wait in steps, so that a pause of this process is not mistaken for a dead server.
            for _ in range(_PROBE_STEPS):
                await asyncio.wait([is_read_only], timeout=seconds / _PROBE_STEPS)
                if is_read_only.done():
                    break
            else:
                # Statements on the other connections would each wait for their own timeout.
                self._database.pools.terminate()
                raise DatabaseUnavailable(f"it did not answer in {seconds:g} s")
        finally:
            is_read_only.cancel()
        if is_read_only.result():
            raise DatabaseUnavailable("it is read-only")

    async def _poll(self) -> None:
        """Wakes subscribers if only LISTEN is failing, so that they find changes by polling."""
        try:
            await self._database.require_writable()
        except Exception as error:
            if not is_outage(error):
                raise
        else:
            self._wake_all()

    def _on_notice(self, notice: str) -> None:
        if not notice.startswith(self._sender):
            for topic in notice.split()[1:]:
                self.wake(topic)

    def _on_text(self, notice: str) -> None:
        sender, topic, text = notice.split(" ", 2)
        if sender != self._sender:
            self.hand_over(topic, text)

    def _wake_all(self) -> None:
        for topic in self._subscriptions:
            self.wake(topic)
