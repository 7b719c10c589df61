"""Lists the tools and agents that a manifest node uses, under any of its keys."""

from collections.abc import Iterator

from orchestrator.domain.json import JsonObject, Place
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.manifests.format import (
    Llm,
    Node,
    SpawnedByName,
    ToolStep,
    nodes_in,
    steps_of,
)
from orchestrator.registry.manifests.tools import (
    AgentReference,
    AgentTool,
    HttpTool,
    LocalCall,
    LocalTools,
    McpCall,
    McpTools,
    Renamed,
    ToolEntry,
)
from orchestrator.registry.tools.memory_tools import MEMORY_SERVER, MEMORY_TOOLS

USE_SKILL, REPLY, SPAWN_AGENT = "use_skill", "reply", "spawn_agent"


def tools_of(node: Node) -> Iterator[tuple[Place, ToolEntry]]:
    match node:
        case Llm():
            yield from ((("tools", number), entry) for number, entry in enumerate(node.tools))
            if memory := node.resources.memory:
                names = [
                    Renamed(tool=name)
                    for name, tool in MEMORY_TOOLS.items()
                    if memory.mode == "read-write" or tool.category == "read-only"
                ]
                yield ("resources",), McpTools(kind="mcp", server=MEMORY_SERVER, tools=names)
        case ToolStep(tool=McpCall() as call):
            only = [Renamed(tool=call.name)]
            entry = McpTools(kind="mcp", server=call.server, headers=call.headers, tools=only)
            yield ("tool",), entry
        case ToolStep(tool=LocalCall(name=name)):
            yield ("tool",), LocalTools(kind="local", tools=[name])
        case ToolStep(tool=tool) if not isinstance(tool, McpCall | LocalCall):
            yield ("tool",), tool


def params_of(node: ToolStep) -> JsonObject:
    """Returns the step's arguments. An HTTP tool has none: its `params` are in its request."""
    return {} if isinstance(node.tool, HttpTool) else node.tool.params


def spawnable_by(node: Llm, agent_id: str) -> dict[str, AgentReference]:
    """Maps the names that the model sees to agents. An inline one is registered as PARENT.ID."""
    named = {}
    for each in node.spawnable:
        if isinstance(each, SpawnedByName):
            named[each.agent_id] = AgentReference(agent=each.agent_id, version=each.version)
        else:
            id = each.definition.id
            named[id] = AgentReference.model_construct(agent=f"{agent_id}.{id}", version=None)
    return named


def agents_of(node: Node, agent_id: str) -> Iterator[tuple[Place, str]]:
    for place, step in steps_of(node):
        if step.ref:
            yield (*place, "ref"), step.ref
    for place, entry in tools_of(node):
        if isinstance(entry, AgentTool):
            yield place, entry.agent
    if isinstance(node, Llm):
        yield from ((("spawnable",), each.agent) for each in spawnable_by(node, agent_id).values())
        yield from ((("handoffs", number), id) for number, id in enumerate(node.handoffs))


def is_handoff(place: Place) -> bool:
    """Whether a place that `agents_of` yielded is an item of `handoffs`."""
    return len(place) > 1 and place[-2] == "handoffs"


def handoffs_in(manifest: Node | None) -> set[str]:
    nodes = nodes_in(manifest) if manifest else ()
    return {id for _, node in nodes if isinstance(node, Llm) for id in node.handoffs}


def name_for_handoff(agent_id: str) -> str:
    return plain_name(f"transfer_to_{agent_id}")[:64]


def name_for_agent(agent_id: str) -> str:
    return plain_name(f"invoke_{agent_id}")[:64]


def offered_names(node: Llm) -> Iterator[str]:
    """Yields the tool names offered to the model, as far as the manifest alone shows them."""
    for _, entry in tools_of(node):
        match entry:
            case McpTools():
                yield from (plain_name(each.name or each.tool) for each in entry.tools or ())
            case LocalTools():
                yield from map(plain_name, entry.tools)
            case AgentTool():
                yield name_for_agent(entry.agent)
            case _:
                yield plain_name(entry.name)
    yield from map(name_for_handoff, node.handoffs)
    own = {USE_SKILL: node.skills, REPLY: node.reply, SPAWN_AGENT: node.spawnable}
    yield from (name for name, is_used in own.items() if is_used)
