"""The tools that the orchestrator itself provides."""

from collections.abc import Sequence

from orchestrator.domain.json import JsonObject
from orchestrator.domain.segments import OfferedTool
from orchestrator.registry.tools.tables import (
    APPROVE_RELEASE,
    APPROVE_STEP,
    INVOKE_AGENT,
    RiskLevel,
    Tool,
    ToolSpec,
)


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

_RELEASE_SCHEMA = {
    "type": "object",
    "properties": {
        "rights": {"description": "Changes to what it may do, who is asked, and where it lives."},
        "approvalPolicy": {"type": "string"},
    },
}


def _built_in(name: str, schema: JsonObject, risk: RiskLevel = "medium") -> Tool:
    spec = ToolSpec(name=name, mcp_endpoint="built in", input_schema=schema, risk_level=risk)
    return Tool(id=name, key=name, server_name="", remote_name=name, spec=spec)


BUILT_IN = {
    INVOKE_AGENT: _built_in(INVOKE_AGENT, _invocation_schema({})),
    APPROVE_STEP: _built_in(APPROVE_STEP, _APPROVAL_SCHEMA),
    # It is critical so that, with no policy, only administrators can approve it.
    APPROVE_RELEASE: _built_in(APPROVE_RELEASE, _RELEASE_SCHEMA, "critical"),
}


def invocation_of(agents: Sequence[tuple[str, str | None]]) -> OfferedTool:
    """Returns `invoke_agent` as one caller sees it, listing that caller's delegates."""
    listed = "".join(f"\n- {id}" + (f": {about}" if about else "") for id, about in agents)
    return OfferedTool(
        INVOKE_AGENT,
        f"Hands a task to another agent, and returns its reply. The agents:{listed}",
        _invocation_schema({"enum": [id for id, _ in agents]}),
    )
