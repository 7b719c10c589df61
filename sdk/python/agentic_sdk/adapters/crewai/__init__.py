"""A CrewAI crew as an agent."""

from agentic_sdk.adapters._bridge import needing

with needing("crewai"):
    from agentic_sdk.adapters.crewai.adapter import CrewAIAdapter

__all__ = ["CrewAIAdapter"]
