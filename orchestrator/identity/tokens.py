"""Issues, checks and revokes bearer tokens. Only their digests are stored."""

import hashlib
import re
import secrets
from datetime import timedelta

from sqlalchemy import Select, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, NotFound, Unauthenticated
from orchestrator.domain.principals import Principal
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import Token, User
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id

CONFIGURED_TOKEN_ID = "configured"
KEY_PREFIX = "aok_"
ACCESS_PREFIX = "aoa_"
PROVIDER_TOKEN = re.compile(r"([\w.:@+-]+/)?eyJ[\w-]*\.[\w-]+\.[\w-]*", re.ASCII)
"""Matches a JWT, prefixed with `TENANT/` outside the default tenant."""


def new_secret() -> str:
    return f"ao_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def principal_of(user: User) -> Principal:
    spec = user.spec
    return Principal(user.tenant_id, user.id, frozenset(spec.roles), frozenset(spec.groups))


def require_a_role(person: Principal) -> Principal:
    if not person.roles:
        raise Unauthenticated(
            f"The groups of {person.id!r} at the identity provider give no role here. "
            "Ask an administrator.",
            code="no_role",
        )
    return person


async def authenticate(tx: Tx, secret: str) -> Principal:
    token = await tx.find(Token, digest=digest_of(secret))
    if token is None and secret.startswith(KEY_PREFIX):
        raise Unauthenticated("That is an agent key, which only calls tools. Use your own token.")
    if token is None and secret.startswith(ACCESS_PREFIX):
        raise Unauthenticated("That token opens one agent's /mcp address only. Use your own token.")
    if token is None and PROVIDER_TOKEN.fullmatch(secret):
        raise Forbidden(
            "An identity provider's token signs no browser in. Use the Portal's button."
        )
    if token is None or (user := await tx.get(User, (token.tenant_id, token.user_id))) is None:
        raise Unauthenticated("That token is unknown or revoked. Ask an administrator for one.")
    if token.expires_at and token.expires_at <= now():
        raise Unauthenticated("That token has expired. Ask an administrator for another.")
    await require_recent_sign_in(tx, user, token.created_at)
    return require_a_role(principal_of(user))


def issue(tx: Tx, tenant_id: str, user_id: str, seconds: float | None = None) -> tuple[Token, str]:
    secret = new_secret()
    token = Token(
        id=new_id(),
        tenant_id=tenant_id,
        user_id=user_id,
        digest=digest_of(secret),
        created_at=now(),
        expires_at=now() + timedelta(seconds=seconds) if seconds else None,
    )
    tx.add(token)
    return token, secret


async def issue_another(
    tx: Tx, actor: Principal, user_id: str, seconds: float | None
) -> tuple[Token, str]:
    # Users cannot issue their own tokens, or a thief could replace one before it is revoked.
    actor.require(to="issue tokens")
    await _require_owner_or_admin(tx, actor, user_id)
    token, secret = issue(tx, actor.tenant_id, user_id, seconds)
    _audit(tx, actor, token, "created")
    return token, secret


async def of_user(tx: Tx, actor: Principal, user_id: str) -> Select[Token]:
    await _require_owner_or_admin(tx, actor, user_id)
    return select(Token).where(Token.tenant_id == actor.tenant_id, Token.user_id == user_id)


async def revoke(tx: Tx, actor: Principal, user_id: str, token_id: str) -> None:
    token = await tx.scalar((await of_user(tx, actor, user_id)).where(Token.id == token_id))
    if token is None:
        raise NotFound(f"{user_id!r} has no token with the id {token_id!r}.")
    if token.id == CONFIGURED_TOKEN_ID:
        raise Conflict("To replace this token, set ORCHESTRATOR_ADMIN_TOKEN and restart.")
    await tx.delete(token)
    _audit(tx, actor, token, "deleted")


async def _require_owner_or_admin(tx: Tx, actor: Principal, user_id: str) -> None:
    if actor.id != user_id:
        actor.require(to="manage another user's tokens")
    if await tx.get(User, (actor.tenant_id, user_id)) is None:
        raise NotFound(f"There is no user with the id {user_id!r}.")


def _audit(tx: Tx, actor: Principal, token: Token, action: str) -> None:
    data = {"resource": "tokens", "id": token.id, "action": action, "userId": token.user_id}
    trail.record_change(tx, actor.tenant_id, actor.id, data)
