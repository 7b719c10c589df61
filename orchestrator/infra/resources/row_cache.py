"""Keeps each tenant's resources in memory, and reads again only the rows that have changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

from sqlalchemy import Executable, bindparam, func, literal, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.row_versions import AT_VERSIONS, ROW_VERSION
from orchestrator.infra.resources.tables import ResourceRow, Status

R = TypeVar("R", bound=ResourceRow)


@dataclass(frozen=True, eq=False)
class Rows(Generic[R]):
    """A tenant's rows of one table, oldest first. They are shared, so never change one.

    While the table is unchanged, this stays the same object, and so does each unchanged row.
    """

    versions: str = ""
    by_version: Mapping[str, R] = field(default_factory=dict)

    def __iter__(self) -> Iterator[R]:
        return iter(self.by_version.values())

    def __len__(self) -> int:
        return len(self.by_version)

    def active(self) -> list[R]:
        return [row for row in self if row.status == Status.ACTIVE]


class RowCache:
    def __init__(self) -> None:
        self._known: dict[tuple[str, type[ResourceRow]], Rows[Any]] = {}

    async def read(self, tx: Tx, tenant_id: str, *tables: type[ResourceRow]) -> list[Rows[Any]]:
        """Returns each table as the transaction sees it, with its own writes."""
        await tx.flush()
        while True:
            current = (await tx.execute(_versions_in(tables), {"tenant": tenant_id})).one()
            found = [
                await self._rows(tx, tenant_id, table, versions or "")
                for table, versions in zip(tables, current, strict=True)
            ]
            if len(whole := [rows for rows in found if rows is not None]) == len(tables):
                return whole

    async def _rows(self, tx: Tx, tenant_id: str, table: type[R], versions: str) -> Rows[R] | None:
        """Returns None if one of these versions has been replaced meanwhile."""
        known: Rows[R] = self._known.setdefault((tenant_id, table), Rows())
        if known.versions == versions:
            return known
        wanted, held = versions.split(), dict(known.by_version)
        if missing := [version for version in wanted if version not in held]:
            names = table.__table__.columns.keys()
            for version, *values in await tx.execute(_rows_of(table), {"versions": missing}):
                # Built apart from the session, which may be changing its own copy of the row.
                held[version] = table(**dict(zip(names, values, strict=True)))
            if not all(version in held for version in missing):
                return None
        rows = self._known[tenant_id, table] = Rows(versions, {each: held[each] for each in wanted})
        return rows


@cache
def _versions_in(tables: Sequence[type[ResourceRow]]) -> Executable:
    return select(
        *(
            select(func.string_agg(ROW_VERSION, aggregate_order_by(literal(" "), table.seq)))
            .where(table.tenant_id == bindparam("tenant"))
            .scalar_subquery()
            for table in tables
        )
    )


@cache
def _rows_of(table: type[ResourceRow]) -> Executable:
    return select(ROW_VERSION, *table.__table__.columns).where(AT_VERSIONS)
