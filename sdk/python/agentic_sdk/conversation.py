"""The state of a run between two turns. It travels with each request, so no server stores it."""

from copy import deepcopy

from agentic_sdk.turns import (
    AG_UI_INVOCATION,
    HITL_RESPONSE,
    AgentMessage,
    AgentTurnResponse,
    ToolCall,
    ToolResult,
)
from agentic_sdk.wire import JsonObject, Model

# The caller chooses a run's initial state, and must not be able to forge an answer with it.
_NEVER_IN_STATE = (HITL_RESPONSE, AG_UI_INVOCATION)


class Conversation(Model):
    messages: list[AgentMessage] = []
    state: JsonObject = {}
    initial_state: JsonObject = {}
    """The state that the run started with. The first turn sets this."""
    turn_number: int = 0
    calls: list[ToolCall] = []
    """The tool calls that have no result yet."""
    results: list[ToolResult] = []
    answer: JsonObject | None = None

    def context(self) -> JsonObject:
        state = {key: value for key, value in self.state.items() if key not in _NEVER_IN_STATE}
        return deepcopy(state | ({HITL_RESPONSE: self.answer} if self.answer else {}))

    def add(self, response: AgentTurnResponse) -> None:
        """Applies a response to the conversation.

        Patches merge within a run, and `hitl_*` keys last one turn. The next run gets this run's
        initial state plus the last patch, so intermediate values such as a phase do not carry over.
        """
        if self.turn_number == 0:
            self.initial_state = _lasting(self.state)
        if response.next_action == "done":
            state = _lasting(self.initial_state | response.state_patch)
        else:
            state = _lasting(self.state) | response.state_patch
        self.state = {key: value for key, value in state.items() if key not in _NEVER_IN_STATE}
        added = [message.model_copy() for message in response.messages]
        if response.tool_calls:
            added = added or [AgentMessage(role="assistant")]
            added[-1].tool_calls = response.tool_calls
        self.messages = [*self.messages, *added]
        self.turn_number += 1
        self.calls, self.results, self.answer = response.tool_calls, [], None

    def settle(self, results: list[ToolResult]) -> None:
        self.messages += [
            AgentMessage(
                role="tool", content=it.output, parts=it.parts, tool_call_id=it.tool_call_id
            )
            for it in results
        ]
        self.calls, self.results = [], results


def _lasting(state: JsonObject) -> JsonObject:
    return {key: value for key, value in state.items() if not key.startswith("hitl_")}
