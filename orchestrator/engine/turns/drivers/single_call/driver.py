"""Drives a run that consists of one tool call, such as a call made through `/mcp`."""

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.segments import EmitEvent, Segment, SegmentRequest
from orchestrator.infra.db.tables import new_id


def single_call_input(tool_name: str, arguments: JsonObject) -> str:
    """Encodes a tool call as the input of a single-call run."""
    return FunctionCall(name=tool_name, arguments=compact(arguments)).model_dump_json()


def first_segment(input: str, state: Json) -> Segment:
    call = ToolCall(id="call", function=FunctionCall.model_validate_json(input))
    declaration = Message(id=new_id(), role="assistant", tool_calls=[call])
    return Segment(messages=[declaration], state=state, calls=[call])


def last_segment(state: Json) -> Segment:
    return Segment(messages=[], state=state)


class SingleCallDriver:
    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        if request.number > 1:
            return last_segment(request.state)
        return first_segment(request.messages[0].text, request.state)
