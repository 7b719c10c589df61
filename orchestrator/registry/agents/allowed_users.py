"""Checks who may use an agent. The live definition decides, whichever version runs."""

from collections.abc import Iterable

from sqlalchemy import ARRAY, ColumnElement, Text, cast, or_, true

from orchestrator.domain.approvals import audience
from orchestrator.domain.errors import Forbidden
from orchestrator.domain.principals import Principal
from orchestrator.identity.tables import AgentKey, User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import Agent, AgentSpec


def audience_of(spec: AgentSpec) -> list[str] | None:
    """Returns the labels of those who may use the agent, or None if everyone may."""
    if (allowed := spec.allowed_users) is None:
        return None
    return sorted(audience(users=allowed.users, groups=allowed.groups, admins=True))


def is_narrowed(before: AgentSpec, after: AgentSpec) -> bool:
    old, new = audience_of(before), audience_of(after)
    return old is None or (new is not None and set(new) <= set(old))


def refusal(account: Principal, agents: Iterable[Agent]) -> str | None:
    """Returns why the account may not use one of the agents, if so.

    A service's own users count as the service.
    """
    for agent in agents:
        if agent.audience is not None and _labels(account).isdisjoint(agent.audience):
            return (
                f"{account.id!r} is not among the `allowedUsers` of the agent {agent.id!r}. "
                "Ask its owner or an administrator."
            )
    return None


def require(account: Principal, agent: Agent) -> None:
    if message := refusal(account, [agent]):
        raise Forbidden(message)


def is_open_to(account: Principal, agent: Agent) -> bool:
    """Whether the account may connect a client by OAuth, which needs `allowedUsers` to be set."""
    return agent.audience is not None and refusal(account, [agent]) is None


async def require_for_key(tx: Tx, key: AgentKey) -> None:
    user = await tx.get(User, (key.tenant_id, key.user_id))
    agent = await tx.get(Agent, (key.tenant_id, key.agent_id))
    if user and agent:  # Deleting either one also deletes the key.
        require(principal_of(user), agent)
        if key.client and agent.audience is None:
            raise Forbidden(f"The agent {agent.id!r} has no `allowedUsers`, so it takes only keys.")


def listed_for(reader: Principal) -> ColumnElement[bool]:
    if reader.can_read_all:
        return true()
    is_named = Agent.audience.op("&&")(cast(sorted(_labels(reader)), ARRAY(Text)))
    return or_(Agent.audience.is_(None), Agent.owner_id == reader.id, is_named)


def _labels(account: Principal) -> set[str]:
    return audience(users=[account.id], groups=account.groups, admins=account.is_admin)
