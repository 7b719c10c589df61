"""The emergency stop resource. While a stop exists, the calls that it covers are denied."""

from orchestrator.domain.errors import Invalid
from orchestrator.governance.policy.tables import Stop, StopSpec
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, referenced
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import Tool

WHOLE_TENANT = "tenant"


class Stops(Resource[StopSpec, Stop]):
    """While an emergency stop exists, the calls that it covers are denied."""

    name = "stops"
    noun = "emergency stop"
    spec = StopSpec
    table = Stop
    fixed_fields = ("agent_id", "tool_id", "tenant")
    is_urgent = True

    def key(self, spec: StopSpec) -> str:
        if spec.tenant:
            return WHOLE_TENANT
        return f"agent:{spec.agent_id}" if spec.agent_id else f"tool:{spec.tool_id}"

    def suggested_id(self, spec: StopSpec) -> str:
        return self.key(spec)

    async def resolve(self, change: Change, spec: StopSpec) -> StopSpec:
        if sum(map(bool, (spec.agent_id, spec.tool_id, spec.tenant))) != 1:
            raise Invalid("Say what to stop: one of `agentId`, `toolId` and `tenant: true`.")
        if spec.agent_id:
            agent = await referenced(change, Agent, "agent", spec.agent_id)
            return spec.model_copy(update={"agent_id": agent.id})
        if spec.tool_id:
            tool = await referenced(change, Tool, "tool", spec.tool_id)
            return spec.model_copy(update={"tool_id": tool.id})
        return spec
