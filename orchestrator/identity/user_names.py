"""Resolves a bare user name, which an account and any number of services may all use."""

from collections.abc import Collection

from sqlalchemy import cast, or_, select
from sqlalchemy.dialects.postgresql import JSONB

from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import Role
from orchestrator.identity.tables import DeletedId, User
from orchestrator.infra.db.database import Tx

_MAX_OWNERS_IN_ERROR = 20


async def resolve_owners(
    tx: Tx, tenant_id: str, user_id: str, owners: Collection[str], *, parameter: str
) -> list[str]:
    """Returns the account of that name, even if deleted, or else the only owner that uses it."""
    if await tx.get(User, (tenant_id, user_id)):
        return [user_id]
    deleted = select(DeletedId.alias).filter_by(tenant_id=tenant_id, resource="users", id=user_id)
    if aliases := list(await tx.scalars(deleted)):
        return [user_id, *aliases]
    if len(owners) > 1:
        raise Conflict(
            f"Several accounts have a user {user_id!r}: "
            f"{', '.join(sorted(owners)[:_MAX_OWNERS_IN_ERROR])}. Name one as `{parameter}`.",
            code="ambiguous_user",
        )
    return list(owners) or [user_id]


async def is_ambiguous(tx: Tx, tenant_id: str, user_id: str) -> bool:
    """Whether more than one account can start runs under this name."""
    is_service = cast(User.spec, JSONB)["roles"].contains([Role.SERVICE.value])
    able = select(User.id).where(User.tenant_id == tenant_id, or_(User.id == user_id, is_service))
    return await tx.scalar(able.offset(1).limit(1)) is not None
