"""Routes for tenants, the current user and users' tokens."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import select

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.approvals import DAY
from orchestrator.domain.model import Id, Model
from orchestrator.domain.principals import Role
from orchestrator.engine.commands import connection_access
from orchestrator.identity import tenants, tokens
from orchestrator.identity.tables import AgentKey, Tenant, Token
from orchestrator.infra.db.paging import Paging, page

router = routing.router("access")


class Me(Model):
    id: str
    tenant_id: str
    roles: list[Role]
    groups: list[str]


class TenantBody(Model):
    id: Id


class NewTenant(TenantBody):
    token: str
    """The token of the tenant's administrator."""


class TokenRequest(Model):
    expires_in_seconds: float | None = Field(None, gt=0, le=3660 * DAY)


class TokenView(Model):
    id: str
    created_at: datetime
    expires_at: datetime | None


class NewToken(TokenView):
    token: str


@router.get("/me")
async def get_me(actor: Actor) -> Me:
    return Me(
        id=actor.id,
        tenant_id=actor.tenant_id,
        roles=sorted(actor.roles),
        groups=sorted(actor.groups),
    )


@router.post("/tenants", status_code=201)
async def create_tenant(services: ServicesDep, actor: Actor, body: TenantBody) -> NewTenant:
    return NewTenant(id=body.id, token=await tenants.create(services.configuration, actor, body.id))


@router.get("/tenants")
async def list_tenants(
    services: ServicesDep, actor: Actor, paging: Annotated[Paging, Query()]
) -> Listing[TenantBody]:
    tenants.require_operator(actor)
    async with services.database.reading() as tx:
        found = await page(tx, select(Tenant), Tenant.seq, paging)
    return Listing(items=[TenantBody(id=t.id) for t in found.items], next_cursor=found.next_cursor)


@router.post("/users/{id}/tokens", status_code=201)
async def create_token(
    services: ServicesDep, actor: Actor, id: str, body: TokenRequest | None = None
) -> NewToken:
    async with services.database.transaction() as tx:
        seconds = body.expires_in_seconds if body else None
        token, secret = await tokens.issue_another(tx, actor, id, seconds)
    return NewToken(
        id=token.id, created_at=token.created_at, expires_at=token.expires_at, token=secret
    )


@router.get("/users/{id}/tokens")
async def list_tokens(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[TokenView]:
    async with services.database.reading() as tx:
        found = await page(tx, await tokens.of_user(tx, actor, id), Token.seq, paging)
    items = [TokenView.model_validate(token, from_attributes=True) for token in found.items]
    return Listing(items=items, next_cursor=found.next_cursor)


@router.delete("/users/{id}/tokens/{token_id}", status_code=204)
async def revoke_token(services: ServicesDep, actor: Actor, id: str, token_id: str) -> None:
    async with services.database.transaction() as tx:
        await tokens.revoke(tx, actor, id, token_id)
        await connection_access.end_among(tx, services.run_control, actor, AgentKey.user_id == id)
