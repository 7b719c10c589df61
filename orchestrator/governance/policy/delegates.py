"""The delegate resource, which allows one agent to invoke another."""

from sqlalchemy import ColumnElement, exists, or_, select

from orchestrator.domain.errors import Invalid
from orchestrator.domain.people import Principal, Role
from orchestrator.governance.policy.tables import Delegate, DelegateSpec
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, referenced
from orchestrator.registry.agents.agents import of_own_agents, own_agent
from orchestrator.registry.agents.tables import Agent


class Delegates(Resource[DelegateSpec, Delegate]):
    """A delegate allows one agent to invoke another."""

    name = "delegates"
    noun = "delegate"
    spec = DelegateSpec
    table = Delegate
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("caller_id", "agent_id")
    references = {"caller_id": "agents", "agent_id": "agents"}
    nested_under = "caller_id"

    def key(self, spec: DelegateSpec) -> str:
        return f"{spec.caller_id}/{spec.agent_id}"

    def suggested_id(self, spec: DelegateSpec) -> str:
        return f"{spec.caller_id}.{spec.agent_id}"

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return of_own_agents(reader, Delegate.caller_id)

    async def resolve(self, change: Change, spec: DelegateSpec) -> DelegateSpec:
        caller = await own_agent(change, spec.caller_id)
        agent = await referenced(change, Agent, "agent", spec.agent_id)
        if agent is caller:
            raise Invalid("An agent cannot invoke itself. Name another.")
        return spec.model_copy(update={"caller_id": caller.id, "agent_id": agent.id})

    def is_request(self, actor: Principal) -> bool:
        return not actor.is_admin

    async def saving(self, change: Change, row: Delegate, before: DelegateSpec | None) -> None:
        row.caller_id, row.agent_id = row.spec.caller_id, row.spec.agent_id


async def takes_part_in_delegation(tx: Tx, agent: Agent) -> bool:
    either_end = or_(Delegate.caller_id == agent.id, Delegate.agent_id == agent.id)
    return bool(
        await tx.scalar(select(exists().where(Delegate.tenant_id == agent.tenant_id, either_end)))
    )
