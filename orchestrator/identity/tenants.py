"""Creates tenants and their first administrators."""

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden
from orchestrator.domain.principals import DEFAULT_TENANT, FIRST_ADMIN, SYSTEM, Principal, Role
from orchestrator.identity import tokens
from orchestrator.identity.tables import Tenant, Token, UserSpec
from orchestrator.infra.audit import trail
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration


def system_in(tenant_id: str) -> Principal:
    return Principal(tenant_id, SYSTEM, frozenset([Role.ADMIN]))


def require_operator(actor: Principal) -> None:
    if (actor.tenant_id, actor.id) != (DEFAULT_TENANT, FIRST_ADMIN):
        raise Forbidden("Only the first administrator manages tenants.")


async def create(configuration: Configuration, actor: Principal, tenant_id: str) -> str:
    """Returns the token of the new tenant's administrator."""
    require_operator(actor)

    async def write(change: Change) -> str:
        secret = await _create_tenant(configuration, change)
        if secret is None:
            raise Conflict(f"The tenant {tenant_id!r} exists already.", code="already_exists")
        data = {"resource": "tenants", "id": tenant_id, "action": "created"}
        trail.record_change(change.tx, actor.tenant_id, actor.id, data)
        return secret

    secret, _ = await configuration.change(system_in(tenant_id), write)
    return secret


async def ensure_first_admin(configuration: Configuration, configured: str | None) -> str | None:
    """Creates the first administrator, with `configured` as their token.

    If no token is configured, the first start generates one and returns it.
    """

    async def write(change: Change) -> str | None:
        tx = change.tx
        if founding := await _create_tenant(configuration, change):
            await tx.execute(delete(Token).where(Token.digest == tokens.digest_of(founding)))
        secret = configured or founding
        if secret:
            await tx.merge(
                Token(
                    id=tokens.CONFIGURED_TOKEN_ID,
                    tenant_id=DEFAULT_TENANT,
                    user_id=FIRST_ADMIN,
                    digest=tokens.digest_of(secret),
                    created_at=now(),
                )
            )
        return None if configured else secret

    generated, _ = await configuration.change(system_in(DEFAULT_TENANT), write)
    return generated


async def _create_tenant(configuration: Configuration, change: Change) -> str | None:
    new = insert(Tenant).values(id=change.tenant_id, created_at=now()).on_conflict_do_nothing()
    if await change.tx.scalar(new.returning(Tenant.id)) is None:
        return None
    await configuration.stores["users"].create(change, UserSpec(id=FIRST_ADMIN, roles=[Role.ADMIN]))
    return change.outcomes[-1].token
