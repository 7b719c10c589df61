"""How many runs may work at once, and whose are refused when that many do."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from orchestrator.domain.errors import OverCapacity
from orchestrator.infra.db.database import Database, Tx

CountRunning = Callable[[Tx], Awaitable[Mapping[str, int]]]
"""How many runs each tenant has running."""


def has_room(capacity: int, running: Mapping[str, int], tenant_id: str) -> bool:
    """A tenant may use all that is idle, but cannot keep another from its equal share."""
    share = capacity / len({*running, tenant_id})
    return sum(running.values()) < capacity or running.get(tenant_id, 0) < share


class Capacity:
    """Works from the last count and its own starts since, so that a start costs no query."""

    def __init__(self, database: Database, most_running: int, count_running: CountRunning):
        self._count_running = count_running
        self._database = database
        self._most_running = most_running
        self._running: Counter[str] = Counter()
        self._starts_begun: Counter[str] = Counter()
        self._starts_ended: Counter[str] = Counter()

    async def take(self, tx: Tx, tenant_id: str) -> None:
        """For a new root run. What a run goes on to do is never refused."""
        if not has_room(self._most_running, self._running, tenant_id):
            await self._count(tx)  # some may have ended
        if not has_room(self._most_running, self._running, tenant_id):
            raise OverCapacity(
                "The orchestrator is at capacity, so the run was not started. Try again shortly, "
                "or have the operator add workers and raise ORCHESTRATOR_MAX_RUNNING."
            )
        self._running[tenant_id] += 1
        self._starts_begun[tenant_id] += 1
        tx.after_end.callback(self._starts_ended.update, [tenant_id])

    async def recount(self) -> None:
        async with self._database.reading() as tx:
            await self._count(tx)

    async def _count(self, tx: Tx) -> None:
        """The query may miss a start whose transaction had not ended when it was sent."""
        visible = self._starts_ended.copy()
        counted = Counter(await self._count_running(tx))
        self._running = counted + (self._starts_begun - visible)
