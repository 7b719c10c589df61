"""Issues and checks agent keys, which use an agent's grants through `/mcp` on a user's behalf.

Only their digests are stored.
"""

import secrets
from datetime import timedelta

from sqlalchemy import Select, bindparam, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Forbidden, Invalid, Unauthenticated
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Principal, Role
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import AgentKey, User
from orchestrator.identity.tokens import KEY_PREFIX, digest_of, principal_of
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id

RUNNING_ROLES = (Role.USER, Role.SERVICE, Role.DEVELOPER)

_UNKNOWN = "That key is unknown or revoked. Ask an administrator for one."
_HELD = Query(
    select(AgentKey.id)
    .filter_by(id=bindparam("id"))
    .with_for_update(read=True, key_share=True, skip_locked=True)
)


async def issue(
    tx: Tx, actor: Principal, agent_id: str, user_id: str, seconds: float | None
) -> tuple[AgentKey, str]:
    # A key can make any call that the agent can, which is more than its users or owner can do.
    actor.require(to="make agent keys")
    user = await tx.get(User, (actor.tenant_id, user_id), with_for_update={"read": True})
    if user is None:
        raise Invalid(f"There is no user {user_id!r}. Create it first.", code="unknown_reference")
    if not _may_run_agents(user):
        raise Invalid(f"The user {user_id!r} may not run agents. Give them the role user first.")
    secret = f"{KEY_PREFIX}{secrets.token_urlsafe(32)}"
    key = AgentKey(
        id=new_id(),
        tenant_id=actor.tenant_id,
        agent_id=agent_id,
        user_id=user_id,
        digest=digest_of(secret),
        created_by=actor.id,
        created_at=now(),
        expires_at=now() + timedelta(seconds=seconds) if seconds else None,
    )
    add(tx, actor.id, key)
    return key, secret


def add(tx: Tx, actor_id: str, key: AgentKey) -> None:
    tx.add(key)
    _audit(tx, actor_id, key, "created")


async def authenticate(tx: Tx, secret: str) -> AgentKey:
    if not secret.startswith(KEY_PREFIX):
        raise Unauthenticated(
            "That is not an agent key. Make one with `orchestrator keys create AGENT`."
        )
    return await require_valid(tx, digest_of(secret))


async def require_valid(tx: Tx, digest: str) -> AgentKey:
    if (key := await tx.find(AgentKey, digest=digest)) is None:
        raise Unauthenticated(_UNKNOWN)
    await require_usable(tx, key)
    return key


async def require_usable(tx: Tx, key: AgentKey) -> None:
    if (user := await tx.get(User, (key.tenant_id, key.user_id))) is None:
        raise Unauthenticated(_UNKNOWN)
    if has_expired(key):
        raise Unauthenticated(
            "That connection has expired. Sign in again."
            if key.client
            else "That key has expired. Ask an administrator for another."
        )
    # Users make their own connections, so a new one is no sign that they are still employed.
    await require_recent_sign_in(tx, user, None if key.client else key.created_at)
    if not _may_run_agents(user):
        raise Forbidden(f"The key's user, {user.id!r}, may no longer run agents.")


def has_expired(key: AgentKey) -> bool:
    return key.expires_at is not None and key.expires_at <= now()


async def hold(tx: Tx, key: AgentKey) -> bool:
    """Keeps the key from being revoked until the commit. Returns False if it is being revoked."""
    return bool(await tx.assume(_HELD, id=key.id))


async def has_key(tx: Tx, user: Principal, agent_id: str) -> bool:
    held = await tx.scalars(visible_to(user, agent_id).filter_by(user_id=user.id))
    return any(not has_expired(key) for key in held)


def visible_to(reader: Principal, agent_id: str) -> Select[AgentKey]:
    query = select(AgentKey).filter_by(tenant_id=reader.tenant_id, agent_id=agent_id)
    query = query.where(AgentKey.client.is_(None))
    return query if reader.can_read_all else query.filter_by(user_id=reader.id)


async def delete(tx: Tx, actor_id: str, key: AgentKey, reason: str | None) -> None:
    await tx.delete(key)
    _audit(tx, actor_id, key, "deleted", reason)


def audit_fields(key: AgentKey) -> JsonObject:
    """Names the client of a connection."""
    return {"clientId": key.client.id, "clientName": key.client.name} if key.client else {}


def _may_run_agents(user: User) -> bool:
    return principal_of(user).has(*RUNNING_ROLES)


def _audit(tx: Tx, actor_id: str, key: AgentKey, action: str, reason: str | None = None) -> None:
    data = {
        "resource": "clientConnections" if key.client else "keys",
        "id": key.id,
        "action": action,
        "agentId": key.agent_id,
        "userId": key.user_id,
        **audit_fields(key),
        **({"reason": reason} if reason else {}),
    }
    trail.record_change(tx, key.tenant_id, actor_id, data)
