"""The driver of every declarative run, whatever its kind."""

from dataclasses import dataclass

from orchestrator.domain.segments import Segment, SegmentRequest, Show
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.turns.drivers.flow import call_step
from orchestrator.engine.turns.drivers.flow.driver import Composite
from orchestrator.engine.turns.drivers.model.driver import ModelDriver
from orchestrator.engine.turns.drivers.node_context import NodeContext, situation_of
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.db.database import Database
from orchestrator.registry.manifests.format import Flow, Llm
from orchestrator.registry.manifests.values import Unusable


@dataclass(frozen=True)
class ManifestDriver:
    database: Database
    policy_cache: PolicyCache
    readiness: Readiness
    model_turns: ModelDriver

    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment:
        here = await self._situation(request)
        node = here.node
        try:
            if here.run.parent_call_id and request.number == 1:  # no entrance has checked it
                await self.readiness.catch_up(here.run.tenant_id, [here.run.agent_id])
                here = await self._situation(request)
            if isinstance(node, Llm):
                return await self.model_turns.take(here, node, show)
            async with self.database.reading() as tx:
                if isinstance(node, Flow):
                    return await Composite(here, node).advance(tx, show)
                return await call_step.next_segment(tx, here, node, show)
        except Unusable as unusable:
            return here.failed(unusable.code, unusable.message)

    async def _situation(self, request: SegmentRequest) -> NodeContext:
        async with self.database.reading() as tx:
            return await situation_of(tx, self.policy_cache, request)
