"""Checks that the caller may manage or read an agent's versions, evaluations and releases."""

from orchestrator.domain.errors import Forbidden
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.resources import named_agent
from orchestrator.registry.agents.tables import Agent


async def agent_to_manage(tx: Tx, actor: Principal, reference: str, *, to: str) -> Agent:
    actor.require(Role.DEVELOPER, to=f"{to} an agent")
    found = await named_agent(tx, actor, reference)
    if not actor.is_admin and found.owner_id != actor.id:
        raise Forbidden(f"Only its owner or an administrator can {to} {found.id!r}.")
    return found


async def agent_to_read(tx: Tx, reader: Principal, reference: str) -> Agent:
    if reader.can_read_all:
        return await named_agent(tx, reader, reference)
    return await agent_to_manage(tx, reader, reference, to="look into")
