"""Issues and checks a connection's code, access tokens and refresh tokens.

Every refresh token of a connection starts with the same secret, whose digest is that of the
connection's key. So a replay is recognised however old it is, without keeping each used token.
"""

import hmac
import re
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, or_, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Unauthenticated
from orchestrator.identity import pkce
from orchestrator.identity.tables import AgentKey, ClientToken, ClientTokenKind
from orchestrator.identity.tokens import ACCESS_PREFIX, digest_of
from orchestrator.infra.db.database import Tx

CODE_LIFETIME = timedelta(minutes=5)
ACCESS_LIFETIME = timedelta(hours=1)
REFRESH_LIFETIME = timedelta(days=30)
REUSE_PERIOD = timedelta(seconds=60)
"""A refresh token works again for this long, since a client's windows share it and race."""
MAX_OF_EACH_KIND = 100

_VERIFIER = re.compile(r"[\w.~-]{43,128}", re.ASCII)


@dataclass(frozen=True)
class TokenPair:
    access: str
    refresh: str


def new_family() -> str:
    return f"aor_{secrets.token_urlsafe(24)}"


def family_of(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]


def issue_code(tx: Tx, key: AgentKey) -> str:
    return _add(tx, key, ClientTokenKind.CODE, "", CODE_LIFETIME)


async def issue_pair(tx: Tx, key: AgentKey, family: str) -> TokenPair:
    """The caller must hold the key's row lock."""
    await _prune(tx, key)
    key.digest, key.refreshed_at = digest_of(family), now()
    key.expires_at = now() + REFRESH_LIFETIME
    return TokenPair(
        _add(tx, key, ClientTokenKind.ACCESS, ACCESS_PREFIX, ACCESS_LIFETIME),
        _add(tx, key, ClientTokenKind.REFRESH, f"{family}.", REFRESH_LIFETIME),
    )


async def find(tx: Tx, kind: ClientTokenKind, secret: str) -> ClientToken | None:
    token = await tx.find(ClientToken, digest=digest_of(secret))
    return token if token and token.kind is kind else None


async def authenticate(tx: Tx, secret: str, agent_id: str) -> AgentKey:
    """Returns the connection of a live access token for this agent."""
    token = await find(tx, ClientTokenKind.ACCESS, secret)
    key = await tx.get(AgentKey, token.key_id) if token and token.expires_at > now() else None
    if key is None or key.agent_id != agent_id:
        raise Unauthenticated(
            "That is not a live access token for this address. Refresh it, or sign in again. "
            "An agent key works at /mcp."
        )
    return key


def is_verifier_of(challenge: str, verifier: str) -> bool:
    """Checks PKCE's S256."""
    if not _VERIFIER.fullmatch(verifier):
        return False
    return hmac.compare_digest(pkce.challenge_of(verifier).encode(), challenge.encode())


def _add(tx: Tx, key: AgentKey, kind: ClientTokenKind, prefix: str, lasts: timedelta) -> str:
    secret = f"{prefix}{secrets.token_urlsafe(32)}"
    tx.add(
        ClientToken(digest=digest_of(secret), key_id=key.id, kind=kind, expires_at=now() + lasts)
    )
    return secret


async def _prune(tx: Tx, key: AgentKey) -> None:
    """Keeps the code and expired refresh tokens, to tell a replay from a window that was idle."""
    for kind, is_spent in (
        (ClientTokenKind.ACCESS, ClientToken.expires_at <= now()),
        (ClientTokenKind.REFRESH, ClientToken.used_at <= now() - REUSE_PERIOD),
    ):
        own = (ClientToken.key_id == key.id, ClientToken.kind == kind)
        newest = select(ClientToken.digest).where(*own).order_by(ClientToken.expires_at.desc())
        is_surplus = ClientToken.digest.in_(newest.offset(MAX_OF_EACH_KIND - 1))
        await tx.execute(delete(ClientToken).where(*own, or_(is_spent, is_surplus)))
