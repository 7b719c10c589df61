from datetime import datetime

from agentic_sdk.client.connection import Connection
from agentic_sdk.results import AuditEvent


class Audit(Connection):
    async def list_audit_events(
        self,
        *,
        run_id: str | None = None,
        actor: str | None = None,
        tool: str | None = None,
        type: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
        limit: int | None = None,
    ) -> list[AuditEvent]:
        """A time without a zone is local time."""
        params = {
            "runId": run_id,
            "actor": actor,
            "tool": tool,
            "type": type,
            "from": since.astimezone().isoformat() if since else None,
            "to": until.astimezone().isoformat() if until else None,
            "order": "desc" if newest_first else "asc",
        }
        return await self._list("/api/audit", params, limit)
