"""The attributes of `resource` and `principal`, which come from the configuration."""

from orchestrator.domain.facts import AGENT_TAGS, RESOURCE, Facts, Note, ResourceFacts
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.tables import ToolKind


async def read(tx: Tx, query: FactQuery) -> Facts:
    agents = query.snapshot.agents
    agent_tags = {id: agents[id].spec.tags for id in query.caller.chain if id in agents}
    resource = _resource(query) if RESOURCE in query.names else None
    notes = []
    if resource and resource.tags:
        subject = "agent" if query.tool.kind is ToolKind.AGENT else "tool"
        text = f"This {subject} is tagged {', '.join(resource.tags)}."
        notes.append(Note(fact=RESOURCE, text=text))
    return Facts(
        resource=resource, agent_tags=agent_tags if AGENT_TAGS in query.names else None, notes=notes
    )


def _resource(query: FactQuery) -> ResourceFacts:
    tool = query.tool
    if tool.kind is ToolKind.AGENT:
        return ResourceFacts(tags=query.snapshot.agents[query.arguments["agentId"]].spec.tags)
    return ResourceFacts(
        category=tool.spec.category or "",
        risk_level=tool.spec.risk_level,
        server=tool.server_name if tool.kind is ToolKind.MCP else "",
        tags=tool.spec.tags,
    )
