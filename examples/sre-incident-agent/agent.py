"""Triages an incident. It follows fixed rules and calls no model, so it needs no key."""

import triage

from agentic_sdk import (
    AgenticAgent,
    AgentTurnRequest,
    AgentTurnResponse,
    SkillDefinition,
    ToolDefinition,
    run,
)

PROCEDURE = """\
# Operating a service in trouble

1. Name one person to lead the incident.
2. Freeze deployments of the service.
3. Change one thing at a time, and note it on the ticket.
4. Close the ticket after half an hour of normal error rates.
"""


def tool(name: str, **fields) -> ToolDefinition:
    """Declares a tool. Its description and schema come from tools_server.py."""
    return ToolDefinition(name=name, mcp_endpoint=f"mcp://sre-tools/{name}", **fields)


class IncidentAgent(AgenticAgent):
    name = "sre-incident-agent"
    description = "Triages incidents by fixed rules, with no model, on stand-in data"
    version = "1.0.0"
    capabilities = ["incident-triage"]
    risk_classification = "semi-autonomous"
    config = {"suggestedPrompts": ["Checkout is timing out", "Something is slow", "Status"]}

    new_tools = [
        tool("search_knowledge_base", category="read-only", risk_level="low"),
        tool("web_search", category="read-only", risk_level="low"),
        tool("query_database", category="read-only", risk_level="low"),
        tool("run_script", category="read-only"),
        tool("create_ticket", category="write", conditions={"requireApproval": True}),
        tool("post_to_slack", category="write"),
    ]
    new_skills = [SkillDefinition(name=triage.SKILL, instructions=PROCEDURE, category="operations")]

    async def on_turn(self, request: AgentTurnRequest) -> AgentTurnResponse:
        step = request.context["next"] if request.turn_number else "begin"
        return triage.STEPS[step](request)


if __name__ == "__main__":
    run(IncidentAgent(), port=8400)
