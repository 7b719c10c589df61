"""Ends connections, and records what happens to them in the audit trail."""

from typing import Literal

from sqlalchemy import ColumnElement, delete

from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.registry.connections.tables import ServerConnection

Action = Literal["connected", "revoked", "ended", "dropped"]


def audit(tx: Tx, connection: ServerConnection, action: Action, actor_id: str) -> None:
    data = {
        "connectionId": connection.id,
        "action": action,
        "server": connection.server_name,
        "userId": connection.user_id,
        "accountId": connection.account_id,
        "scopes": connection.scopes,
    }
    scope = trail.Scope(connection.tenant_id)
    trail.record(tx, scope, trail.EventType.CONFIG_CONNECTION, actor_id, data)


async def drop(tx: Tx, tenant_id: str, actor_id: str, *which: ColumnElement[bool]) -> int:
    """Deletes connections without telling their providers. Returns how many."""
    deletion = delete(ServerConnection).filter_by(tenant_id=tenant_id).where(*which)
    dropped = list(await tx.scalars(deletion.returning(ServerConnection)))
    for connection in dropped:
        audit(tx, connection, "dropped", actor_id)
    return len(dropped)
