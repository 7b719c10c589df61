"""The tools that the orchestrator itself provides."""

from collections.abc import Sequence

from orchestrator.domain.json import JsonObject
from orchestrator.domain.segments import OfferedTool
from orchestrator.tools.tables import APPROVE_STEP, INVOKE_AGENT, Tool, ToolSpec


def _invocation_schema(agent_id: JsonObject) -> JsonObject:
    return {
        "type": "object",
        "properties": {
            "agentId": {"type": "string", **agent_id},
            "message": {
                "type": "string",
                "minLength": 1,
                "description": "The whole task. The agent sees nothing else of this conversation.",
            },
            "state": {"type": "object", "description": "The state that the agent starts with."},
        },
        "required": ["agentId", "message"],
    }


_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {
        "step": {"type": "string"},
        "message": {"type": "string", "description": "What the flow's author asks."},
        "input": {"description": "What the next step gets."},
        "approvalPolicy": {"type": "string"},
    },
    "required": ["step"],
}

BUILT_IN = {
    name: Tool(
        id=name,
        key=name,
        server_name="",
        remote_name=name,
        spec=ToolSpec(name=name, mcp_endpoint="built in", input_schema=schema),
    )
    for name, schema in ((INVOKE_AGENT, _invocation_schema({})), (APPROVE_STEP, _APPROVAL_SCHEMA))
}


def invocation_of(agents: Sequence[tuple[str, str | None]]) -> OfferedTool:
    """`invoke_agent`, as one caller sees it: with the ids and descriptions of its own delegates."""
    listed = "".join(f"\n- {id}" + (f": {about}" if about else "") for id, about in agents)
    return OfferedTool(
        INVOKE_AGENT,
        f"Hands a task to another agent, and returns its reply. The agents:{listed}",
        _invocation_schema({"enum": [id for id, _ in agents]}),
    )
