"""Where a run stands between two turns. It travels with the request: no server keeps one."""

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

# Whoever starts a run chooses its state, and must not be able to put an answer in it.
_NEVER_IN_STATE = (HITL_RESPONSE, AG_UI_INVOCATION)


class Conversation(Model):
    messages: list[AgentMessage] = []
    state: JsonObject = {}
    initial_state: JsonObject = {}
    """What the run began with. Its first turn sets this."""
    turn_number: int = 0
    calls: list[ToolCall] = []
    """Those that have no result yet."""
    results: list[ToolResult] = []
    answer: JsonObject | None = None

    def context(self) -> JsonObject:
        state = {key: value for key, value in self.state.items() if key not in _NEVER_IN_STATE}
        return deepcopy(state | ({HITL_RESPONSE: self.answer} if self.answer else {}))

    def add(self, response: AgentTurnResponse) -> None:
        """Patches merge within a run, and `hitl_*` keys last one turn. The next run gets what
        this one began with and the last patch, so that a phase set on the way does not reach it."""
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
            AgentMessage(role="tool", content=result.output, tool_call_id=result.tool_call_id)
            for result in results
        ]
        self.calls, self.results = [], results


def _lasting(state: JsonObject) -> JsonObject:
    return {key: value for key, value in state.items() if not key.startswith("hitl_")}
