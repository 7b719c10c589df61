"""Signs browsers in with a cookie, so that scripts in the page never hold a token."""

import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, exists, or_, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Unauthenticated
from orchestrator.domain.principals import Principal
from orchestrator.identity import tokens
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import SignIn, Token, User
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id

LIFETIME = timedelta(days=7)
LINK_LIFETIME = timedelta(hours=1)
MAX_PER_USER = 100
_SIGNED_OUT = "You have been signed out. Sign in again."


async def with_token(tx: Tx, token: str) -> str:
    """Returns the cookie's secret."""
    person = await tokens.authenticate(tx, token)
    return await _add(tx, person.tenant_id, person.id, tokens.digest_of(token), is_link=False)


async def with_provider(tx: Tx, person: Principal, lasts: timedelta) -> str:
    return await _add(tx, person.tenant_id, person.id, None, is_link=False, lasts=lasts)


async def link(tx: Tx, token: str, public_url: str, path: str = "/") -> str:
    person = await tokens.authenticate(tx, token)
    code = await _add(tx, person.tenant_id, person.id, tokens.digest_of(token), is_link=True)
    return f"{public_url}{path}#code={code}"


async def with_code(tx: Tx, code: str) -> str:
    used = await tx.scalar(delete(SignIn).where(_valid(code), SignIn.is_link).returning(SignIn))
    if used is None:
        raise Unauthenticated(
            "That link has been used, or has expired. `orchestrator portal` prints another."
        )
    return await _add(tx, used.tenant_id, used.user_id, used.token_digest, is_link=False)


async def authenticate(tx: Tx, secret: str) -> Principal:
    theirs = and_(SignIn.tenant_id == User.tenant_id, SignIn.user_id == User.id)
    holder = select(User, Token.created_at).select_from(User).join(SignIn, theirs)
    holder = holder.outerjoin(Token, Token.digest == SignIn.token_digest)
    found = (await tx.execute(holder.where(_valid(secret), ~SignIn.is_link))).first()
    if found is None:
        raise Unauthenticated(_SIGNED_OUT)
    user, token_issued_at = found
    if token_issued_at:
        await require_recent_sign_in(tx, user, token_issued_at)
    return tokens.require_a_role(tokens.principal_of(user))


async def token_digest_of(tx: Tx, secret: str) -> str | None:
    """Returns the digest of the token that the browser signed in with, if it used one."""
    if (sign_in := await tx.scalar(select(SignIn).where(_valid(secret)))) is None:
        raise Unauthenticated(_SIGNED_OUT)
    return sign_in.token_digest


async def end(tx: Tx, secret: str) -> None:
    await tx.execute(delete(SignIn).filter_by(digest=tokens.digest_of(secret)))


async def end_all(tx: Tx, user: User) -> None:
    await tx.execute(delete(SignIn).filter_by(tenant_id=user.tenant_id, user_id=user.id))


def _valid(secret: str) -> ColumnElement[bool]:
    token_stands = (
        exists()
        .where(
            Token.digest == SignIn.token_digest,
            or_(Token.expires_at.is_(None), Token.expires_at > now()),
        )
        .correlate(SignIn)
    )
    return and_(
        SignIn.digest == tokens.digest_of(secret),
        SignIn.expires_at > now(),
        or_(SignIn.token_digest.is_(None), token_stands),
    )


async def _add(
    tx: Tx,
    tenant_id: str,
    user_id: str,
    token_digest: str | None,
    *,
    is_link: bool,
    lasts: timedelta = LIFETIME,
) -> str:
    theirs = select(SignIn.id).filter_by(tenant_id=tenant_id, user_id=user_id)
    oldest = theirs.order_by(SignIn.seq.desc()).offset(MAX_PER_USER - 1)
    await tx.execute(delete(SignIn).where(SignIn.id.in_(oldest)))
    secret = secrets.token_urlsafe(32)
    tx.add(
        SignIn(
            id=new_id(),
            tenant_id=tenant_id,
            user_id=user_id,
            digest=tokens.digest_of(secret),
            token_digest=token_digest,
            is_link=is_link,
            created_at=now(),
            expires_at=now() + (LINK_LIFETIME if is_link else lasts),
        )
    )
    return secret
