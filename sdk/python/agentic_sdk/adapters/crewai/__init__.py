"""A CrewAI crew as an agent."""

try:
    import crewai  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "CrewAIAdapter needs CrewAI: pip install 'agentic-hub-sdk[crewai]'"
    ) from error

from agentic_sdk.adapters.crewai.adapter import CrewAIAdapter

__all__ = ["CrewAIAdapter"]
