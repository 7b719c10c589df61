"""Chooses the guardrails for content that an agent may pass on with its conversation."""

from collections.abc import Sequence

from orchestrator.domain.guardrails import Stage
from orchestrator.governance.guardrails.resources import applicable_guardrails
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.manifests import uses


def guardrails_covering(
    snapshot: PolicySnapshot, stage: Stage, chain: Sequence[str], tool: str | None = None
) -> list[Guardrail]:
    """An agent that takes over reads earlier input and results, so its guardrails screen them."""
    agents = list(chain)
    if snapshot.guardrails and stage in (Stage.INPUT, Stage.RESULTS):
        for id in chain:
            takers = _may_take_over(id, snapshot)
            # The conversation can go back to an agent that handed it on, and from there to others.
            if chain[-1] in (id, *takers):
                agents += takers
    return applicable_guardrails(snapshot.guardrails, stage, agents, tool)


def _may_take_over(agent_id: str, snapshot: PolicySnapshot) -> set[str]:
    found, waiting = set[str](), [agent_id]
    while waiting:
        agent = snapshot.agents.get(waiting.pop())
        new = uses.handoffs_in(agent.spec.manifest if agent else None) - found
        found |= new
        waiting += new
    return found
