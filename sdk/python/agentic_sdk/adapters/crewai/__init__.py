"""Runs a CrewAI crew as an agent."""

import os

from agentic_sdk.adapters._common import requires_extra

# CrewAI reads these on every use, so they apply even if it was imported first.
os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")
os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")

with requires_extra("crewai"):
    from agentic_sdk.adapters.crewai.adapter import CrewAIAdapter

__all__ = ["CrewAIAdapter"]
