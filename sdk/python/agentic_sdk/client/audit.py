"""Client methods for the audit trail."""

import csv
import json
from collections.abc import AsyncIterator
from datetime import datetime

from agentic_sdk.client.connection import Connection, without_none
from agentic_sdk.client.periods import period_params
from agentic_sdk.errors import PlatformError
from agentic_sdk.results import AuditEvent

_LONGEST_FAILURE = 4096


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
        """Lists the matching events. A time without a zone is taken as local time."""
        params = {
            "runId": run_id,
            "actor": actor,
            "tool": tool,
            "type": type,
            **period_params(since, until),
            "order": "desc" if newest_first else "asc",
        }
        return await self._list("/api/audit", params, limit)

    async def export_audit_trail(
        self, *, since: datetime | None = None, until: datetime | None = None, format: str = "jsonl"
    ) -> AsyncIterator[bytes]:
        """Streams the export as `jsonl` or `csv`, and raises at the end if it is incomplete."""
        params, tail = without_none({**period_params(since, until), "format": format}), b""
        with self._translate_network_errors():
            async with self._http.stream("GET", "/api/audit/export", params=params) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._api_error(response)
                if "content-disposition" not in response.headers:
                    raise self._unexpected(response)
                async for chunk in response.aiter_bytes():
                    tail = (tail + chunk)[-_LONGEST_FAILURE:]
                    yield chunk
        _raise_failure(tail)


def _raise_failure(tail: bytes) -> None:
    last = tail.rstrip().rpartition(b"\n")[2]
    if last.startswith(b'{"type":"failure"'):
        failure = json.loads(last)
        raise PlatformError(failure["detail"], code=failure["code"])
    if last.startswith(b'"failure",'):
        _, code, detail = next(csv.reader([last.decode()]))
        raise PlatformError(detail, code=code)
