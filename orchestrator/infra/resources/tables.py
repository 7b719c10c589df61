"""The base table for configuration resources, and each tenant's configuration version."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from sqlalchemy import ForeignKeyConstraint, Identity, UniqueConstraint
from sqlalchemy.orm import Mapped, declared_attr, mapped_column

from orchestrator.domain.json import JsonObject
from orchestrator.infra.db.tables import JsonText, Table


class Status(StrEnum):
    ACTIVE = "active"
    REQUESTED = "requested"
    """Created by a developer. It has no effect until an administrator approves it."""


class ResourceRow(Table):
    """The base for resource tables. Each subclass adds a typed `spec` column, without secrets."""

    __abstract__ = True
    is_configuration = True

    tenant_id: Mapped[str] = mapped_column(primary_key=True, sort_order=-2)
    id: Mapped[str] = mapped_column(primary_key=True, sort_order=-1)
    seq: Mapped[int] = mapped_column(Identity())
    key: Mapped[str]
    """Unique within the tenant and resource type. It is usually the name."""
    owner_id: Mapped[str]
    status: Mapped[Status]
    requested_change: Mapped[JsonObject | None] = mapped_column(JsonText)
    secrets: Mapped[bytes | None]
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]

    if TYPE_CHECKING:
        spec: Mapped[Any]

    @declared_attr.directive
    def __table_args__(cls) -> tuple[Any, ...]:
        return (
            UniqueConstraint("tenant_id", "key"),
            UniqueConstraint("tenant_id", "seq"),
            *cls.constraints(),
        )

    @classmethod
    def constraints(cls) -> tuple[Any, ...]:
        return ()


class ConfigVersion(Table):
    """Increases with every change, so one read tells a worker whether its cache is current."""

    __tablename__ = "config_versions"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


def refers_to(table: str, column: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["tenant_id", column], [f"{table}.tenant_id", f"{table}.id"])
