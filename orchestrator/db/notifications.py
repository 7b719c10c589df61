"""One LISTEN connection for each process wakes all that wait, so none of them holds its own."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.db.database import Database, is_outage
from orchestrator.db.last_write import CHANNEL

logger = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.5
_PROBE_SECONDS = 10


class Subscription:
    """Subscribe first, then read: a change in between ends the next wait at once."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()

    async def wait(self, seconds: float | None = None) -> None:
        """Also returns for no reason, so read again to learn what happened."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.changed.wait()
        self.changed.clear()


class Notifications:
    def __init__(self, database: Database):
        self._database = database
        self._subscriptions: defaultdict[str, set[Subscription]] = defaultdict(set)
        self.closing = False
        """The process is stopping: readers should let go, and their clients reconnect."""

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

    def release_readers(self) -> None:
        self.closing = True
        self._wake_all()

    async def listen(self) -> None:
        while True:
            try:
                await self._listen_until_lost()
            except Exception as error:
                if not is_outage(error):
                    logger.exception("Listening to PostgreSQL failed")
            # The pooled connections have most likely gone the same way.
            await self._database.engine.dispose()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_until_lost(self) -> None:
        connection = await self._database.connect_directly()
        try:
            lost = Subscription()
            connection.add_termination_listener(lambda _: lost.changed.set())
            await connection.add_listener(CHANNEL, lambda *args: self._wake(args[-1]))
            self._wake_all()  # for what was sent while nobody listened
            while not connection.is_closed():
                await connection.execute("select", timeout=_PROBE_SECONDS)
                await lost.wait(_PROBE_SECONDS)
            logger.warning("Lost the connection to PostgreSQL; reconnecting")
        finally:
            connection.terminate()

    def _wake(self, topic: str) -> None:
        for subscription in self._subscriptions.get(topic, ()):
            subscription.changed.set()

    def _wake_all(self) -> None:
        for topic in self._subscriptions:
            self._wake(topic)
