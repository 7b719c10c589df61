"""Governs the tools of an agent that runs in your own program. One module for each framework."""

import sys
from importlib import import_module
from typing import Any

# A framework's package, and the module here that knows its agents.
_MODULES = {
    "agents.run": "openai_agents",
    "claude_agent_sdk": "claude_agent_sdk",
    "google.adk.agents": "google_adk",
    "langgraph.prebuilt": "langgraph",
    "pydantic_ai": "pydantic_ai",
}


def tools_of(agent: object) -> list[dict[str, Any]] | None:
    """The declarations of an agent's tools, or None if it is no agent of a known framework."""
    for package, module in _MODULES.items():
        # A framework that the program has not imported cannot have made the object.
        if package in sys.modules:
            ours = import_module(f"{__name__}.{module}")
            found: list[dict[str, Any]] | None = ours.tools_of(agent)
            if found is not None:
                return found
    return None
