"""The driver of every declarative run, whatever its kind."""

from dataclasses import dataclass

from orchestrator.db.database import Database
from orchestrator.domain.segments import Segment, SegmentRequest, Show
from orchestrator.flows import one_call
from orchestrator.flows.composite import Composite
from orchestrator.flows.model_turn import ModelTurns
from orchestrator.flows.readiness import Readiness
from orchestrator.flows.situation import Situation, situation_of
from orchestrator.manifests.format import Flow, Llm
from orchestrator.manifests.values import Unusable
from orchestrator.policy.rulebook import Rulebooks


@dataclass(frozen=True)
class ManifestDriver:
    database: Database
    rulebooks: Rulebooks
    readiness: Readiness
    model_turns: ModelTurns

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
                return await one_call.next_segment(tx, here, node, show)
        except Unusable as unusable:
            return here.failed(unusable.code, unusable.message)

    async def _situation(self, request: SegmentRequest) -> Situation:
        async with self.database.reading() as tx:
            return await situation_of(tx, self.rulebooks, request)
