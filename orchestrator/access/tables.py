from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ForeignKeyConstraint, Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.db.tables import Table, Typed
from orchestrator.domain.model import Id, Name
from orchestrator.domain.people import Role
from orchestrator.resources.resource import Spec
from orchestrator.resources.tables import ResourceRow


class Tenant(Table):
    __tablename__ = "tenants"

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    created_at: Mapped[datetime]


class UserSpec(Spec):
    id: Id
    roles: Annotated[list[Role], Field(min_length=1, max_length=len(Role))]
    groups: Annotated[list[Name], Field(max_length=200)] = []


class User(ResourceRow):
    __tablename__ = "users"

    spec: Mapped[UserSpec] = mapped_column(Typed(UserSpec))
    labels: Mapped[list[str]]
    """What an approval's audience is matched against."""

    @classmethod
    def constraints(cls) -> tuple[Any, ...]:
        return (Index(None, "labels", postgresql_using="gin"),)


def _dies_with(table: str, column: str) -> tuple[Any, ...]:
    return (
        ForeignKeyConstraint(
            ["tenant_id", column],
            [f"{table}.tenant_id", f"{table}.id"],
            ondelete="CASCADE",
            deferrable=True,
            initially="DEFERRED",
        ),
        Index(None, "tenant_id", column),
    )


class _Bearer(Table):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    user_id: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]


class Token(_Bearer):
    __tablename__ = "tokens"
    __table_args__ = _dies_with("users", "user_id")


class AgentKey(_Bearer):
    __tablename__ = "agent_keys"
    __table_args__ = (*_dies_with("users", "user_id"), *_dies_with("agents", "agent_id"))

    agent_id: Mapped[str]
    created_by: Mapped[str]


class SignIn(_Bearer):
    """A browser's cookie, or the code in a link that is exchanged for one."""

    __tablename__ = "sign_ins"
    __table_args__ = _dies_with("users", "user_id")

    is_link: Mapped[bool]
    token_digest: Mapped[str | None]
    """It ends when this token is revoked."""
