"""The mock platform's sessions and runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.exchange import TurnResult
from agentic_sdk.server import agui
from agentic_sdk.server.agui_input import RunInput
from agentic_sdk.testing.mock_tools import RecordedCall
from agentic_sdk.testing.segments import Segment, run_input
from agentic_sdk.turns import HITL_RESPONSE, AgentTurnRequest, Skill, Tool
from agentic_sdk.wire import JsonObject, compact, to_wire


@dataclass
class Session:
    id: str
    messages: list[JsonObject] = field(default_factory=list)
    state: JsonObject = field(default_factory=dict)
    """The state left by the last completed run."""


@dataclass
class Run:
    session: Session
    state: JsonObject
    steps: int = 0
    said: str = ""
    calls: list[RecordedCall] = field(default_factory=list)
    """The calls of the latest turn."""
    answer: JsonObject | None = None

    async def turn(
        self, agent: AgenticAgent, tools: Sequence[Tool], skills: Sequence[Skill]
    ) -> Segment:
        """Runs one turn, and re-raises any exception from the agent."""
        props = {"skills": [to_wire(skill) for skill in skills], HITL_RESPONSE: self.answer}
        sent = run_input(
            self.session.id,
            self.session.messages,
            state=self.state,
            tools=[to_wire(tool) for tool in tools],
            forwardedProps=props,
        )
        watched, segment = _Watched(agent), Segment()
        async for event in agui.turn(watched, RunInput.model_validate_json(compact(sent))):
            segment.take(event)
        if watched.raised:
            raise watched.raised
        return segment

    def commit(self, segment: Segment) -> None:
        self.session.messages += segment.messages.values()
        self.state, self.said, self.answer = segment.state, segment.reply or self.said, None
        self.steps += 1
        functions = {id: call["function"] for id, call in segment.calls.items()}
        self.calls = [
            RecordedCall(id, it["name"], json.loads(it["arguments"]), self.session.id)
            for id, it in functions.items()
        ]

    def hand_over_results(self) -> None:
        self.session.messages += [call._message for call in self.calls]
        self.calls = []


class _Watched(AgenticAgent):
    """Captures the agent's exception, which the server would otherwise turn into RUN_ERROR."""

    def __init__(self, agent: AgenticAgent):
        self._agent = agent
        self.raised: Exception | None = None

    async def on_turn(self, request: AgentTurnRequest) -> TurnResult:
        try:
            return await self._agent.on_a2a_message(request)
        except Exception as error:
            self.raised = error
            raise
