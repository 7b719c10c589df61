"""Finds connections, and decides whose connection a request uses."""

from sqlalchemy import Select, or_, select

from orchestrator.domain.json import digest
from orchestrator.domain.principals import Principal
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.credentials.resolver import CredentialScope


def key_of(server: OAuthServer, who: CredentialScope) -> str:
    """Returns the key of the connection that this user's calls to the server use.

    A service chooses its users' names, so the key includes the service's account too.
    """
    holder = [who.owner_id, who.user_id] if server.auth.per == "user" else []
    return digest([server.tenant_id, server.id, server.binding, *holder])


async def lock_consents(tx: Tx, key: str) -> None:
    """Makes a consent and a call that begins to wait for it take turns, so one sees the other."""
    await tx.lock(lock_key("connection", key))


async def lock(tx: Tx, key: str) -> ServerConnection | None:
    return await tx.scalar(select(ServerConnection).filter_by(key=key).with_for_update())


def in_tenant(tenant_id: str) -> Select[ServerConnection]:
    return select(ServerConnection).filter_by(tenant_id=tenant_id)


def held_by(person: Principal) -> Select[ServerConnection]:
    """Selects the person's own connections and, for an administrator, the tenant's."""
    own = ServerConnection.account_id == person.id
    shared = ServerConnection.account_id.is_(None)
    return in_tenant(person.tenant_id).where(or_(own, shared) if person.is_admin else own)
