"""Finds the agents that a manifest can invoke."""

from collections.abc import Iterable

from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import nodes_in


def invoked_by(agent: Agent, *, handoffs: bool = True) -> set[str]:
    nodes = nodes_in(agent.spec.manifest) if agent.spec.manifest else ()
    named = (each for _, node in nodes for each in uses.agents_of(node, agent.id))
    return {id for place, id in named if handoffs or not uses.is_handoff(place)}


async def load_with_dependencies(tx: Tx, tenant_id: str, ids: Iterable[str]) -> dict[str, Agent]:
    """Loads the agents and all that they can invoke, callees first. Unknown ids are skipped."""
    found: dict[str, Agent] = {}
    seen: set[str] = set()
    waiting: list[str | Agent] = list(ids)
    while waiting:
        if isinstance(each := waiting.pop(), Agent):
            found[each.id] = each
        elif each not in seen:
            seen.add(each)
            if agent := await tx.get(Agent, (tenant_id, each)):
                waiting += [agent, *sorted(invoked_by(agent))]
    return found
