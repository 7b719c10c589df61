"""Helpers that build an `AgentTurnResponse`."""

from collections.abc import Sequence
from typing import TypeAlias

from agentic_sdk.turns import AgentMessage, AgentTurnResponse, Role, ToolCall, TurnUsage, new_id
from agentic_sdk.wire import JsonObject

MessageOrText: TypeAlias = AgentMessage | str


def message(role: Role, content: str) -> AgentMessage:
    return AgentMessage(role=role, content=content)


def tool_call(name: str, arguments: JsonObject | None = None, id: str | None = None) -> ToolCall:
    return ToolCall(id=id or new_id(), name=name, arguments=arguments or {})


def done(
    *messages: MessageOrText,
    state_patch: JsonObject | None = None,
    token_usage: TurnUsage | None = None,
) -> AgentTurnResponse:
    """Ends the run. The next run gets this run's initial state plus this `state_patch`."""
    return AgentTurnResponse(
        messages=as_messages(*messages), state_patch=state_patch or {}, token_usage=token_usage
    )


def request_tools(
    *messages: MessageOrText,
    tool_calls: Sequence[ToolCall],
    state_patch: JsonObject | None = None,
    token_usage: TurnUsage | None = None,
) -> AgentTurnResponse:
    """Asks the orchestrator to run the calls together. The next turn has their `tool_results`."""
    return AgentTurnResponse(
        messages=as_messages(*messages),
        tool_calls=list(tool_calls),
        next_action="await_tool_results",
        state_patch=state_patch or {},
        token_usage=token_usage,
    )


def await_approval(
    *messages: MessageOrText,
    state_patch: JsonObject | None = None,
    token_usage: TurnUsage | None = None,
) -> AgentTurnResponse:
    """Asks a person the question in the `hitl_*` keys. The next turn has `hitl_response`."""
    return AgentTurnResponse(
        messages=as_messages(*messages),
        next_action="await_approval",
        state_patch=state_patch or {},
        token_usage=token_usage,
    )


def as_messages(*said: MessageOrText | None) -> list[AgentMessage]:
    return [message("assistant", each) if isinstance(each, str) else each for each in said if each]
