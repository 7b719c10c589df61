"""A tenant in memory that starts empty, so that the server's own code can validate files."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

from orchestrator.domain.principals import DEFAULT_TENANT, FIRST_ADMIN, Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change, Outcome
from orchestrator.infra.resources.names import Names
from orchestrator.infra.resources.row_cache import RowCache, Rows
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow

R = TypeVar("R", bound=ResourceRow)


class MemoryRows(Names, RowCache):
    """Holds every row that a change writes."""

    def __init__(self) -> None:
        self.by_id: defaultdict[type[ResourceRow], dict[str, Any]] = defaultdict(dict)
        self._by_key: defaultdict[type[ResourceRow], dict[str, Any]] = defaultdict(dict)

    async def rows(self, table: type[R], name: str) -> list[R]:
        return [row for index in (self.by_id, self._by_key) if (row := index[table].get(name))]

    def note(self, row: ResourceRow) -> None:
        self.by_id[type(row)][row.id] = self._by_key[type(row)][row.key] = row

    async def read(self, tx: Tx, tenant_id: str, *tables: type[ResourceRow]) -> list[Rows[Any]]:
        return [Rows(by_version=self.by_id[table]) for table in tables]


class _NoDatabase:
    """The part of a transaction that creating an object uses. SQL finds nothing in it."""

    def __init__(self, rows: MemoryRows):
        self._rows = rows

    @property
    def no_autoflush(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def get(self, table: type[ResourceRow], key: tuple[str, str]) -> Any:
        return self._rows.by_id[table].get(key[1])

    async def scalar(self, *query: object) -> None:
        return None

    async def scalars(self, *query: object) -> list[Any]:
        return []

    def add(self, row: object) -> None:
        """The store also gives each of its rows to `MemoryRows.note`."""

    async def flush(self) -> None:
        pass


class UnauditedStore(Store):
    def announce(
        self, change: Change, row: ResourceRow, action: Any, *more: Any, **named: Any
    ) -> None:
        change.outcomes.append(Outcome(resource=self.resource.name, id=row.id, action=action))


def change_in(rows: MemoryRows) -> Change:
    admin = Principal(DEFAULT_TENANT, FIRST_ADMIN, frozenset({Role.ADMIN}))
    change = Change(cast(Tx, _NoDatabase(rows)), admin, {})
    change.names = rows
    return change
