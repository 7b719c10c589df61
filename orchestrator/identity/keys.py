"""Issues and checks agent keys, which use an agent's grants through `/mcp` on a user's behalf.

Only their digests are stored.
"""

import secrets
from datetime import timedelta

from sqlalchemy import Select, bindparam, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Forbidden, Invalid, Unauthenticated
from orchestrator.domain.principals import Principal, Role
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import AgentKey, User
from orchestrator.identity.tokens import KEY_PREFIX, digest_of, principal_of
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id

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
    tx.add(key)
    _audit(tx, actor, key, "created")
    return key, secret


async def authenticate(tx: Tx, secret: str) -> AgentKey:
    if not secret.startswith(KEY_PREFIX):
        raise Unauthenticated(
            "That is not an agent key. Make one with `orchestrator keys create AGENT`."
        )
    return await require_valid(tx, digest_of(secret))


async def require_valid(tx: Tx, digest: str) -> AgentKey:
    key = await tx.find(AgentKey, digest=digest)
    if key is None or (user := await tx.get(User, (key.tenant_id, key.user_id))) is None:
        raise Unauthenticated("That key is unknown or revoked. Ask an administrator for one.")
    if key.expires_at and key.expires_at <= now():
        raise Unauthenticated("That key has expired. Ask an administrator for another.")
    await require_recent_sign_in(tx, user, key.created_at)
    if not _may_run_agents(user):
        raise Forbidden(f"The key's user, {user.id!r}, may no longer run agents.")
    return key


async def hold(tx: Tx, key: AgentKey) -> bool:
    """Keeps the key from being revoked until the commit. Returns False if it is being revoked."""
    return bool(await tx.assume(_HELD, id=key.id))


async def has_key(tx: Tx, user: Principal, agent_id: str) -> bool:
    held = await tx.scalars(visible_to(user, agent_id).filter_by(user_id=user.id))
    return any(key.expires_at is None or key.expires_at > now() for key in held)


def visible_to(reader: Principal, agent_id: str) -> Select[AgentKey]:
    query = select(AgentKey).filter_by(tenant_id=reader.tenant_id, agent_id=agent_id)
    return query if reader.can_read_all else query.filter_by(user_id=reader.id)


async def revoke(tx: Tx, actor: Principal, key: AgentKey) -> None:
    if actor.id != key.user_id:
        actor.require(to="revoke another user's key")
    await tx.delete(key)
    _audit(tx, actor, key, "deleted")


def _may_run_agents(user: User) -> bool:
    return principal_of(user).has(Role.USER, Role.SERVICE, Role.DEVELOPER)


def _audit(tx: Tx, actor: Principal, key: AgentKey, action: str) -> None:
    data = {
        "resource": "keys",
        "id": key.id,
        "action": action,
        "agentId": key.agent_id,
        "userId": key.user_id,
    }
    trail.record_change(tx, actor.tenant_id, actor.id, data)
