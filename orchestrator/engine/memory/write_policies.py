"""Reads a manifest's `writePolicy`, which narrows the scopes that the memory settings allow."""

from typing import get_args

from pydantic import ValidationError

from orchestrator.domain.json import JsonObject
from orchestrator.domain.runs import Protocol
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import AgentVersion
from orchestrator.registry.manifests.format import Llm, WritePolicy, node_at
from orchestrator.registry.memory_settings.tables import MemoryScope

_SCOPES: dict[str, tuple[MemoryScope, ...]] = {
    "none": ("user",),
    "parent": ("user", "agent"),
    "ancestors": get_args(MemoryScope),
}


async def allowed_scopes(tx: Tx, run: Run) -> dict[str, set[MemoryScope]]:
    """Returns the scopes allowed by the policies of the run and its ancestors, by agent id.

    The ancestors' policies apply too, because delegation only narrows rights.
    """
    policies: dict[str, set[MemoryScope]] = {}
    while True:
        if run.protocol is Protocol.MANIFEST:
            key = (run.tenant_id, run.agent_id, run.agent_version)
            manifest = (await tx.get_one(AgentVersion, key)).spec.manifest
            node = manifest and node_at(manifest, run.assignment.place if run.assignment else ())
            memory = node.resources.memory if isinstance(node, Llm) else None
            if memory and memory.write_policy is not None:
                allowed = _allowed_by(memory.write_policy)
                policies[run.agent_id] = policies.get(run.agent_id, allowed) & allowed
        if run.parent_run_id is None:
            return policies
        run = await tx.get_one(Run, run.parent_run_id)


def _allowed_by(written: JsonObject) -> set[MemoryScope]:
    try:
        return set(_SCOPES[WritePolicy.model_validate(written).ancestor_promotion])
    except ValidationError:
        return set()
