"""Drives a manifest agent, by passing each segment to the driver for the run's node."""

from dataclasses import dataclass, replace

from orchestrator.domain.segments import Driver, EmitEvent, Segment, SegmentRequest
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.turns.attachments import Attachments, WithAttachments
from orchestrator.engine.turns.drivers.call_step.driver import CallStepDriver
from orchestrator.engine.turns.drivers.flow.driver import FlowDriver
from orchestrator.engine.turns.drivers.media.driver import MediaDriver
from orchestrator.engine.turns.drivers.model.driver import ModelDriver
from orchestrator.engine.turns.drivers.model.failover import Failover
from orchestrator.engine.turns.drivers.model.handoffs import Handoffs, without_handoff_messages
from orchestrator.engine.turns.drivers.node_context import NodeContext, load_node_context
from orchestrator.engine.turns.requests import Summariser
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.db.database import Database
from orchestrator.registry.manifests.format import Flow, Llm, Media
from orchestrator.registry.manifests.values import InvalidValue


@dataclass(frozen=True)
class ManifestDriver:
    database: Database
    policy_cache: PolicyCache
    readiness: Readiness
    failover: Failover
    summariser: Summariser
    artifacts: Artifacts

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        context = await self._load_context(request)
        try:
            # A delegated run came through no entrance, so nothing has finished its provisioning.
            if context.run.parent_call_id and request.number == 1:
                await self.readiness.finish_provisioning(
                    context.run.tenant_id, [context.run.agent_id]
                )
                context = await self._load_context(request)
            if isinstance(node := context.node, Llm):
                if segment := await Handoffs(context, node, self.database).next_segment(show):
                    # The session is this run's, so it writes the summary that the next agent reads.
                    await self.summariser.add_summary(request)
                    return segment
                # This comes before the files are added, or the input's would count twice.
                messages = without_handoff_messages(request.messages, context.run)
                request = replace(request, messages=messages)
            return await self._driver_for(context).next_segment(request, show)
        except InvalidValue as unusable:
            return context.failed(unusable.code, unusable.message)

    def _driver_for(self, context: NodeContext) -> Driver:
        node = context.node
        if isinstance(node, Llm):
            model = ModelDriver(context, node, self.failover, self.summariser)
            attachments = Attachments(self.database, self.artifacts)
            return WithAttachments(attachments, model, takes_links=False)
        if isinstance(node, Media):
            return MediaDriver(context, node, self.database, self.failover, self.artifacts)
        if isinstance(node, Flow):
            return FlowDriver(context, node, self.database)
        return CallStepDriver(context, node, self.database)

    async def _load_context(self, request: SegmentRequest) -> NodeContext:
        async with self.database.reading() as tx:
            return await load_node_context(tx, self.policy_cache, request)
