"""The base class of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from agentic_sdk import tool_loop
from agentic_sdk.declarations import (
    SkillDefinition,
    SkillRequirement,
    ToolDefinition,
    ToolRequirement,
)
from agentic_sdk.exchange import TurnResult
from agentic_sdk.turns import AG_UI_INVOCATION, AgentTurnRequest


class AgenticAgent(ABC):
    """One instance serves all sessions concurrently, so keep session state in `state_patch`."""

    name: str = "agent"
    description: str = ""
    version: str = "0.1.0"
    capabilities: Sequence[str] = ()
    risk_classification: Literal["supervised", "semi-autonomous", "autonomous"] = "semi-autonomous"
    config: Mapping[str, Any] = {}

    required_tools: Sequence[ToolRequirement] = ()
    new_tools: Sequence[ToolDefinition] = ()
    skills: Sequence[SkillRequirement] = ()
    new_skills: Sequence[SkillDefinition] = ()
    delegates: Sequence[str] = ()
    """The agents that this one asks permission to call through `invoke_agent`."""

    supports_a2a: bool = True
    max_turns: int = 50
    """Limits the agent's own loop over A2A. Over AG-UI the orchestrator's `maxSteps` applies."""

    @abstractmethod
    async def on_turn(self, request: AgentTurnRequest) -> TurnResult:
        """Returns one step: a reply, some tool calls, or a question for a person."""

    async def on_a2a_message(self, request: AgentTurnRequest) -> TurnResult:
        """Both endpoints call this. It runs the loop over A2A; over AG-UI the orchestrator does."""
        if request.context.get(AG_UI_INVOCATION):
            return await self.on_turn(request)
        return await tool_loop.run_loop(request._exchange, self.on_turn, self.max_turns)
