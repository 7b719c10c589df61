"""The tools that the orchestrator itself provides."""

from collections.abc import Sequence

from orchestrator.domain.json import JsonObject
from orchestrator.domain.segments import OfferedTool
from orchestrator.tools.tables import INVOKE_AGENT, Tool, ToolSpec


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


BUILT_IN = {
    INVOKE_AGENT: Tool(
        id=INVOKE_AGENT,
        key=INVOKE_AGENT,
        server_name="",
        remote_name=INVOKE_AGENT,
        spec=ToolSpec(
            name=INVOKE_AGENT, mcp_endpoint="built in", input_schema=_invocation_schema({})
        ),
    )
}


def invocation_of(agents: Sequence[tuple[str, str | None]]) -> OfferedTool:
    """`invoke_agent`, as one caller sees it: with the ids and descriptions of its own delegates."""
    listed = "".join(f"\n- {id}" + (f": {about}" if about else "") for id, about in agents)
    return OfferedTool(
        INVOKE_AGENT,
        f"Hands a task to another agent, and returns its reply. The agents:{listed}",
        _invocation_schema({"enum": [id for id, _ in agents]}),
    )
