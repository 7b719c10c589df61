"""Converts a turn to a graph's input, and the graph's output to a state patch."""

from typing import Any

from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.pregel import Pregel

from agentic_sdk.adapters._common import PAUSE
from agentic_sdk.adapters.langgraph.codec import Codec
from agentic_sdk.turns import AG_UI_INVOCATION, HITL_RESPONSE, TOKEN_USAGE, AgentTurnRequest
from agentic_sdk.wire import JsonObject

_NEVER_CARRIED = {
    *("messages", "tool_calls", "next_action", "state_patch", "tool_results", "turn_number"),
    *(TOKEN_USAGE, HITL_RESPONSE, AG_UI_INVOCATION, PAUSE),
}


def input_for(graph: Pregel[Any], request: AgentTurnRequest, messages: list[Any]) -> JsonObject:
    codec = Codec(graph)
    carried = {
        key: codec.decode(value)
        for key, value in request.context.items()
        if key in graph.channels and key not in _NEVER_CARRIED and not key.startswith("hitl_")
    }
    given = {
        "messages": messages,
        "tool_results": [result.model_dump(exclude={"parts"}) for result in request.tool_results],
        "turn_number": request.turn_number,
        "tool_calls": [],
        "next_action": "",
        "state_patch": {},
        TOKEN_USAGE: {},
    }
    answer = {key: request.context[key] for key in request.context.keys() & {HITL_RESPONSE}}
    return {k: v for k, v in (carried | given | answer).items() if k in graph.channels}


def patch_of(graph: Pregel[Any], values: JsonObject) -> JsonObject:
    """Returns the graph's own state keys, overridden by its `state_patch`."""
    captured = {
        key: value
        for key, value in values.items()
        if key not in _NEVER_CARRIED
        and key in graph.output_channels
        and not isinstance(graph.channels[key], EphemeralValue | UntrackedValue)
    }
    codec = Codec(graph)
    return {k: codec.encode(v) for k, v in (captured | (values.get("state_patch") or {})).items()}
