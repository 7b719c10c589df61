"""Builds the agent card for A2A 1.0 and 0.3, with the agent's requirements in an extension."""

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.wire import GOVERNANCE, JsonObject, to_wire

A2UI_EXTENSION = "https://a2ui.org/a2a-extension/a2ui/v0.9"


def card(agent: AgenticAgent, url: str) -> JsonObject:
    needs = {
        "agUiUrl": f"{url}/ag-ui",
        "supportsA2a": agent.supports_a2a,
        "riskClassification": agent.risk_classification,
        "capabilities": list(agent.capabilities),
        "config": dict(agent.config),
        "requiredTools": [to_wire(each) for each in agent.required_tools],
        "newTools": [to_wire(each) for each in agent.new_tools],
        "skills": [to_wire(each) for each in agent.skills],
        "newSkills": [to_wire(each) for each in agent.new_skills],
        "delegates": list(agent.delegates),
    }
    description = agent.description or agent.name
    return {
        "name": agent.name,
        "description": description,
        "version": agent.version,
        "supportedInterfaces": [
            {"url": f"{url}/", "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ],
        "url": f"{url}/",
        "protocolVersion": "0.3",
        "preferredTransport": "JSONRPC",
        "capabilities": {
            "streaming": True,
            "extensions": [{"uri": GOVERNANCE, "params": needs}, {"uri": A2UI_EXTENSION}],
        },
        "defaultInputModes": ["text/plain", "*/*"],
        "defaultOutputModes": ["text/plain"],
        "skills": [
            {"id": ability, "name": ability, "description": description, "tags": [ability]}
            for ability in agent.capabilities or [agent.name]
        ],
    }
