"""Replaces the messages that have left the memory window with a summary."""

from dataclasses import dataclass, replace

from orchestrator.domain.segments import Driver, Place, Segment, SegmentRequest, Show
from orchestrator.engine.memory import summaries
from orchestrator.engine.memory.model_use import ModelUse
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.clients.models import Models
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets


@dataclass(frozen=True)
class Summariser:
    """Replaces the messages that have left the memory window with a summary."""

    database: Database
    policy_cache: PolicyCache
    models: Models
    credential_resolver: CredentialResolver

    async def summarised(self, request: SegmentRequest) -> SegmentRequest:
        if request.cut and (summary := await self._summary(request, request.cut)):
            return replace(request, messages=[summaries.as_message(summary), *request.messages])
        return request

    async def _summary(self, request: SegmentRequest, cut: Place) -> str | None:
        async with self.database.reading() as tx:
            run = await tx.get_one(Run, request.run_id)
            snapshot = await self.policy_cache.current(tx, run.tenant_id)
            if (model := snapshot.memory.of(run.agent_id).summary_model) is None:
                return None
            known = await summaries.stored(tx, run)
        if request.number > 1 or run.turn.faults:  # the window moves only between runs
            return known.content if known else None
        secrets = Secrets(self.credential_resolver, run)
        use = ModelUse(self.database, self.models, run.id, secrets, snapshot.prices)
        return await summaries.extended(run, known, cut, model, use)


@dataclass(frozen=True)
class WithSummary:
    """Wraps a driver, adding the summary to each request."""

    summariser: Summariser
    driver: Driver

    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment:
        return await self.driver.next_segment(await self.summariser.summarised(request), show)
