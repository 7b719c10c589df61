"""Finds a change's rows by id or key: in PostgreSQL, or in memory while it writes a long list."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Select, Text, bindparam, or_, select

from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.tables import ResourceRow

R = TypeVar("R", bound=ResourceRow)


class Names:
    def __init__(self, tx: Tx, tenant_id: str):
        self._tx, self._tenant_id = tx, tenant_id
        self._indexes: dict[type[ResourceRow], dict[tuple[str, str], Any]] = {}

    async def rows(self, table: type[R], name: str) -> list[R]:
        """Returns the rows that have this as their id or their key, the one with the id first."""
        if (index := self._indexes.get(table)) is None:
            parameters = {"tenant": self._tenant_id, "name": name}
            return list(await self._tx.scalars(by_id_or_key(table), parameters))
        # A row may have been renamed or deleted since it was noted.
        found = (index.get((column, name)) for column in ("id", "key"))
        return [row for row in found if row and name in (row.id, row.key) and row in self._tx]

    def note(self, row: ResourceRow) -> None:
        """Call this for each row that is written."""
        if (index := self._indexes.get(type(row))) is not None:
            index["id", row.id] = index["key", row.key] = row

    @asynccontextmanager
    async def in_memory(self, tables: Iterable[type[ResourceRow]]) -> AsyncIterator[None]:
        """Reads the tables once. No other transaction may add to them meanwhile."""
        try:
            for table in tables:
                self._indexes[table] = {}
                query = select(table).filter_by(tenant_id=self._tenant_id)
                for row in await self._tx.scalars(query):
                    self.note(row)
            yield
        finally:
            self._indexes.clear()


@cache
def by_id_or_key(table: type[R]) -> Select[R]:
    name = bindparam("name", type_=Text)
    query = select(table).where(table.tenant_id == bindparam("tenant"))
    return query.where(or_(table.id == name, table.key == name)).order_by(table.id != name)
