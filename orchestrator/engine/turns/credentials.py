"""Fills in the credentials that an agent's headers refer to, just before the request is sent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from orchestrator.domain.segments import AgentFault, Driver, Segment, SegmentRequest, Show
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets


@dataclass(frozen=True)
class AgentHeaders:
    """Fills in the credentials that an agent's headers refer to, just before a request is sent."""

    database: Database
    credential_resolver: CredentialResolver

    @asynccontextmanager
    async def filled(self, run_id: str, headers: dict[str, str]) -> AsyncIterator[dict[str, str]]:
        """Yields the headers with credentials filled in, and scrubs them from any AgentFault."""
        templates = {name: text for name, text in headers.items() if "{{" in text}
        if not templates:
            yield headers
            return
        async with self.database.reading() as tx:
            secrets = Secrets(self.credential_resolver, await tx.get_one(Run, run_id))
        try:
            yield headers | await secrets.headers(templates)
        except VaultUnavailable as away:
            raise AgentFault("agent_unreachable", away.detail) from None
        except NoCredential as missing:
            raise AgentFault("agent_auth_required", missing.detail) from None
        except AgentFault as fault:
            raise fault.reworded(secrets.scrubber.text(fault.message)) from None


@dataclass(frozen=True)
class WithCredentials:
    """Wraps a driver, filling in the credentials of each request."""

    headers: AgentHeaders
    driver: Driver

    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment:
        async with self.headers.filled(request.run_id, request.headers) as headers:
            return await self.driver.next_segment(replace(request, headers=headers), show)
