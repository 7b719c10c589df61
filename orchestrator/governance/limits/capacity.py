"""Limits how many runs execute at once, and shares that capacity fairly between tenants."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from orchestrator.domain.errors import OverCapacity
from orchestrator.infra.db.database import Database, Tx

CountRunning = Callable[[Tx], Awaitable[Mapping[str, int]]]
"""Returns the number of running runs for each tenant."""


def has_room(capacity: int, running: Mapping[str, int], tenant_id: str) -> bool:
    """A tenant may use all idle capacity, but cannot keep another tenant from its equal share."""
    share = capacity / len({*running, tenant_id})
    return sum(running.values()) < capacity or running.get(tenant_id, 0) < share


class Capacity:
    """Uses the last count plus this process's starts since then, so a start needs no query."""

    def __init__(self, database: Database, most_running: int, count_running: CountRunning):
        self._count_running = count_running
        self._database = database
        self._most_running = most_running
        self._running: Counter[str] = Counter()
        self._starts_begun: Counter[str] = Counter()
        self._starts_ended: Counter[str] = Counter()

    async def take(self, tx: Tx, tenant_id: str) -> None:
        """Takes a slot for a new root run. The later work of a run is never refused."""
        if not has_room(self._most_running, self._running, tenant_id):
            # Some runs may have ended since the last count.
            await self._count(tx)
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
        """Adds the starts that were uncommitted when the query was sent, since it may miss them."""
        visible = self._starts_ended.copy()
        counted = Counter(await self._count_running(tx))
        self._running = counted + (self._starts_begun - visible)
