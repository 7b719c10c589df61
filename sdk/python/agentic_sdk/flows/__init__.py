"""Flows are ordinary async functions in which each agent call is one governed run."""

from agentic_sdk.flows.agent import Agent
from agentic_sdk.flows.events import (
    AgentResult,
    Event,
    Handler,
    PhaseEnded,
    PhaseStarted,
    TextDelta,
)
from agentic_sdk.flows.execution import ExecutionSpec
from agentic_sdk.flows.models import ModelSettings, RunConfig, reasoning
from agentic_sdk.flows.phases import phase
from agentic_sdk.flows.runner import RunHandle, Runner
from agentic_sdk.flows.tool_context import RunContext

__all__ = [
    "Agent",
    "AgentResult",
    "Event",
    "ExecutionSpec",
    "Handler",
    "ModelSettings",
    "PhaseEnded",
    "PhaseStarted",
    "RunConfig",
    "RunContext",
    "RunHandle",
    "Runner",
    "TextDelta",
    "phase",
    "reasoning",
]
