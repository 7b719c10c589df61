"""Finds connections, and decides whose connection a request uses."""

from sqlalchemy import Select, or_, select

from orchestrator.domain.json import digest
from orchestrator.domain.principals import Principal
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.registry.connections.spec import OAuth, OAuthServer, binding_of
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.credentials.resolver import CredentialScope
from orchestrator.registry.tools.tables import Server


def key_of(server: OAuthServer, who: CredentialScope) -> str:
    """Returns the key of the connection that this user's calls to the server use.

    A service chooses its users' names, so the key includes the service's account too.
    """
    return _key(server.tenant_id, server.id, server.url, server.auth, who)


async def hold_key(tx: Tx, server_name: str, who: CredentialScope) -> str | None:
    """Like `key_of`, and keeps the server from changing until the transaction ends.

    Returns None if it is gone, needs no connection, or is being changed. Waiting for that change
    could deadlock, since a change locks runs and the caller may hold one.
    """
    query = select(Server.id, Server.spec).filter_by(tenant_id=who.tenant_id, key=server_name)
    server = (await tx.execute(query.with_for_update(read=True, skip_locked=True))).first()
    if server is None or not isinstance(server.spec.auth, OAuth):
        return None
    return _key(who.tenant_id, server.id, server.spec.url, server.spec.auth, who)


def _key(tenant_id: str, server_id: str, url: str, auth: OAuth, who: CredentialScope) -> str:
    holder = [who.owner_id, who.user_id] if auth.per == "user" else []
    return digest([tenant_id, server_id, binding_of(url, auth), *holder])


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
